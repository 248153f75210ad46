"""What all commands share: strict options, and a user's fault as one message with an exit code."""

import argparse
import atexit
import gc
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from features.core.errors import KithError


def parser(name: str, description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(prog=f"kith {name}", description=description, allow_abbrev=False)


def say(message: str) -> None:
    """Progress and closing words go to standard error; standard output is for results."""
    print(message, file=sys.stderr, flush=True)


@contextmanager
def sigterm_as_exit() -> Iterator[None]:
    """As an exception, a SIGTERM also stops the processes that this one has started."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def run(main: Callable[[list[str]], None], arguments: list[str] | None = None) -> None:
    # Importing and tracing TensorFlow make millions of lasting objects, which the collector would scan again and again.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        main(sys.argv[1:] if arguments is None else arguments)
    except KithError as error:
        say(f"error: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        say(f"error: {error}")
        sys.exit(KithError.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
