"""The failures that a user can act on."""


class KithError(Exception):
    """A fault in the user's files or options. Commands print the message, without a traceback."""

    exit_code = 2


class PublishRefused(KithError):
    """A trained model was judged unfit to displace the one being served."""

    exit_code = 3
