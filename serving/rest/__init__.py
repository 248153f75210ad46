"""The embedded stand-in for TF Serving's REST server."""

from serving.rest.server import serve

__all__ = ["serve"]
