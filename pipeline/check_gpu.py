"""Check that TensorFlow can load CUDA's libraries, which needs no GPU, and say which device training would use."""

import argparse

from features.core import command
from features.core.errors import KithError


def main(arguments: list[str]) -> None:
    argparse.ArgumentParser(prog="python -m pipeline.check_gpu", description=__doc__).parse_args(arguments)

    from pipeline.training import gpu
    from pipeline.training.devices import choose_device

    if fault := gpu.installation_fault():
        raise KithError(fault)
    print("TensorFlow loads all of CUDA's libraries")
    print(f"training would use: {choose_device()}")


if __name__ == "__main__":
    command.run(main)
