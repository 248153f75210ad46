"""The one reader of users' files and frames: whatever they have goes in, canonical Arrow tables come out.

The readers load on first use, so that a command's `--help` does not wait for pyarrow, pandas and Beam.
"""

import importlib
from typing import TYPE_CHECKING, Any

from features.reading.kinds import CATALOGUE, INTERACTIONS, PAIRS, SCORES, TRUST, USERS, Kind
from features.reading.options import ReadOptions, add_read_arguments
from features.reading.places import locate

if TYPE_CHECKING:
    from features.reading.blocks import Source, read_frame, source_blocks
    from features.reading.files import match
    from features.reading.items import read_item_table
    from features.reading.users import read_users

__all__ = ["CATALOGUE", "INTERACTIONS", "PAIRS", "SCORES", "TRUST", "USERS", "Kind", "ReadOptions", "Source"]
__all__ += ["add_read_arguments", "locate", "match", "read_frame", "read_item_table", "read_users", "source_blocks"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    module = {"read_item_table": "items", "read_users": "users", "match": "files"}.get(name, "blocks")
    return getattr(importlib.import_module(f"features.reading.{module}"), name)
