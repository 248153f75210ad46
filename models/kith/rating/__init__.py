"""`kith` on ratings."""
