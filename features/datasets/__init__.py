"""Named datasets, as TFDS builders. TFDS is imported only when one is loaded."""

import os
from typing import TYPE_CHECKING

from features.core.errors import KithError

if TYPE_CHECKING:
    import pandas as pd

SHOP, SYNTHETIC = "shop", "synthetic"  # the shop log is no builder, as it also has an item table
NAMES = (SYNTHETIC, "filmtrust", "ciao", "epinions", "lastfm")

Folder = str | os.PathLike[str] | None


def load_frames(name: str, data_dir: Folder = None, manual_dir: Folder = None) -> "tuple[pd.DataFrame, pd.DataFrame]":
    """A dataset's interactions (user, item and, where it has them, rating) and trust links (user, friend).

    Downloads are kept under `data_dir`, TFDS's own folder by default. Files found in `manual_dir`, by
    default `data_dir/downloads/manual`, are not downloaded.
    """
    if name not in NAMES:
        raise KithError(f"there is no dataset {name!r}; choose from {', '.join(NAMES)}")
    from features.datasets.builders import BUILDERS

    return BUILDERS[name].frames(data_dir, manual_dir)
