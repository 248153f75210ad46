"""Signatures, export, loading an export, the REST and gRPC server, and its page."""

from kith.packages import check_import

check_import(__name__)
