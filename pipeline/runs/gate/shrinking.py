"""When a count has fallen too far to be an ordinary change."""

LEAST_SHARE_KEPT = 0.7
LEAST_NOTABLE_LOSS = 10  # two links where there were three are no fault


def shrunk(size: int, before: int) -> bool:
    return size < LEAST_SHARE_KEPT * before and before - size >= LEAST_NOTABLE_LOSS
