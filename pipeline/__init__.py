"""The commands and their Python functions."""
