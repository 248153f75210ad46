"""The stated limits of a request. One past a limit is refused at once."""

MAX_ID_BYTES = 1024
MAX_K = 1000  # items in one answer
MAX_LIST = 10_000  # ids in one row's list
