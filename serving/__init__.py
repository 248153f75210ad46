"""Signatures, export, loading an export, the REST server and the explanation page."""

from kith.packages import check_import

check_import(__name__)
