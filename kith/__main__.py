"""The `kith` command. It starts here because `pipeline`, which does the work, may be shadowed."""

import runpy

from kith.packages import exit_if_shadowed


def main() -> None:
    exit_if_shadowed()
    runpy.run_module("pipeline", run_name="__main__")


if __name__ == "__main__":
    main()
