"""The stated limits. Input past one is refused at once."""

MAX_ID_BYTES = 1024
MAX_LINE_BYTES = 1 << 20
MAX_COLUMNS = 1000  # in any file
MAX_VOCABULARY = 100_000_000  # users, and items
MAX_ROWS = 2**31 - 1  # distinct interactions

MAX_K = 1000  # items in one answer
MAX_LIST = 10_000  # ids in one row's list
