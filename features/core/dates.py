"""The length of a day, and times in messages."""

from datetime import UTC, datetime, timedelta

DAY = 86_400  # seconds


def day(seconds: float) -> str:
    try:
        return f"{datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds):%Y-%m-%d}"
    except OverflowError:  # times that only give an order
        return f"time {seconds:g}"
