"""The failures that a user can act on."""

from typing import TYPE_CHECKING

from kith.errors import KithError

if TYPE_CHECKING:
    from pydantic import ValidationError

__all__ = ["KithError", "PublishRefused", "WarmStartImpossible", "bad_setting"]


class PublishRefused(KithError):
    """A trained model was judged unfit to displace the one being served."""

    exit_code = 3


class WarmStartImpossible(KithError):
    """The earlier run is damaged, is of another shape, or has learned every row that could measure the new one."""


def bad_setting(error: "ValidationError") -> KithError:
    """The first of pydantic's complaints, in one line."""
    fault = error.errors()[0]
    return KithError(f"setting {fault['loc'][0]} = {fault['input']!r}: {fault['msg']}")
