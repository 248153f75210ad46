"""Checking and padding `feed` requests, which the `kith` package does for its own callers and for ours."""

from kith.errors import BadRequest
from kith.feed import to_arrays
from kith.requests import FIELDS, FIRST_FORMAT_WITH_FEED, FeedChecker, FeedRequest, too_old

__all__ = ["FIELDS", "FIRST_FORMAT_WITH_FEED", "BadRequest", "FeedChecker", "FeedRequest", "to_arrays", "too_old"]
