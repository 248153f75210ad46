"""Named datasets, as TFDS builders. Importing this package does not import TFDS."""

NAMES = ("synthetic", "filmtrust", "ciao", "epinions", "lastfm")
