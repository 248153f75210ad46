"""The prepared-data format. Reading it needs neither Beam nor TensorFlow."""

from features.prepared.loading import load
from features.prepared.manifest import read_manifest

__all__ = ["load", "read_manifest"]
