"""The commands and their Python functions."""

from kith.packages import check_import

check_import(__name__)
