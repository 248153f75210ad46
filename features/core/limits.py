"""The stated limits. Input past one is refused at once."""

from kith.limits import MAX_ID_BYTES as MAX_ID_BYTES
from kith.limits import MAX_K as MAX_K
from kith.limits import MAX_LIST as MAX_LIST

MAX_LINE_BYTES = 1 << 20
MAX_COLUMNS = 1000  # in any file
MAX_VOCABULARY = 100_000_000  # users, and items
MAX_ROWS = 2**31 - 1  # distinct interactions
