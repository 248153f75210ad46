"""Kith's training packages have common names, which an application's own modules can hide."""

import sys
from importlib.util import find_spec
from pathlib import Path

from kith.errors import KithError

TRAINING_PACKAGES = ("features", "models", "pipeline", "serving")


def refuse_shadowed() -> None:
    """Raise `KithError` if importing one of the training packages would give another module.

    A folder without `__init__.py`, such as one of exports, hides nothing.
    """
    home = Path(__file__).parents[1]
    for name in TRAINING_PACKAGES:
        if name in sys.modules:
            origin = getattr(sys.modules[name], "__file__", None)
        else:
            origin = spec.origin if (spec := find_spec(name)) else None
        if origin and Path(origin).resolve() != (home / name / "__init__.py").resolve():
            raise KithError(
                f"{origin} shadows Kith's own `{name}` package, which its commands and training functions need. "
                "Run them in a process that does not have that module on its import path, for example with the `kith` "
                "command and no PYTHONPATH. `kith.load` and `kith.connect` work either way."
            )


def exit_if_shadowed() -> None:
    """The same, for a command: one message and no traceback."""
    try:
        refuse_shadowed()
    except KithError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)


def check_import(package: str) -> None:
    """For a training package's `__init__`, which `python -m` runs before the command can catch anything."""
    command = sys.argv[:1] == ["-m"] and sys.orig_argv[-len(sys.argv)].partition(".")[0] == package
    (exit_if_shadowed if command else refuse_shadowed)()
