"""The failures that a caller can act on."""


class KithError(Exception):
    """A fault in the user's files, options or requests. Commands print the message, without a traceback."""

    exit_code = 2


class BadRequest(KithError):
    """A request that is refused. `row` counts from 0 among the requests that came together, where it is known."""

    def __init__(self, cause: str, row: int | None = None) -> None:
        super().__init__(cause if row is None else f"request {row + 1}: {cause}")
        self.cause, self.row = cause, row


class ServerError(KithError):
    """A server did not give an answer. `status` is the HTTP status, or None if there was no reply."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
