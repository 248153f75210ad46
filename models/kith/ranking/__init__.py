"""`kith` on ranking."""
