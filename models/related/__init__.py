"""Answers beside the feed, the same for every model: similar items, whom to follow, and an item's audience."""
