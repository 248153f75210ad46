"""What every command that writes lists shares. It is quick to import."""

from features.core.errors import KithError
from features.core.limits import MAX_K


def check_length(k: int) -> None:
    if not 1 <= k <= MAX_K:
        raise KithError(f"--k is {k}; it must be from 1 to {MAX_K}")
