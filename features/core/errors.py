"""The failures that a user can act on."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class KithError(Exception):
    """A fault in the user's files or options. Commands print the message, without a traceback."""

    exit_code = 2


class PublishRefused(KithError):
    """A trained model was judged unfit to displace the one being served."""

    exit_code = 3


def bad_setting(error: "ValidationError") -> KithError:
    """The first of pydantic's complaints, in one line."""
    fault = error.errors()[0]
    return KithError(f"setting {fault['loc'][0]} = {fault['input']!r}: {fault['msg']}")
