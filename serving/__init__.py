"""Signatures, export, loading an export, the REST server and the explanation page."""
