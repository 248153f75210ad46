"""Reading what the exports of Kith 0.1 and 0.2 hold only in their variables: the rows, and the catalogue."""

from pathlib import Path

import numpy as np
import pandas as pd

from features.core.errors import KithError
from models.backend import tf

VARIABLES = "variables"
USERS, ITEMS = 0, 1  # the order of the lookup tables


class EarlyExport:
    """The arrays have numbers for names, so they are found by their types and their order."""

    def __init__(self, path: Path) -> None:
        try:
            reader = tf.train.load_checkpoint(str(path / VARIABLES / "variables"))
            types = reader.get_variable_to_dtype_map()
            self._tables = {name: reader.get_tensor(name) for name in types if name.startswith("lookups/")}
            numbered = sorted((int(name.split("/")[1]), name) for name in types if name.startswith("arrays/"))
            self._arrays = [reader.get_tensor(name) for _, name in numbered if not types[name].is_floating]
        except (ValueError, RuntimeError, IndexError, tf.errors.OpError) as error:
            raise KithError(f"the variables of {path} are damaged: {error}") from error

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The user's and the item's id of every row. Their graph (start, count, owner, target) follows the item ids."""
        at = max(position for position, array in enumerate(self._arrays) if array.dtype == object)
        owner, target = (array[:-1] for array in self._arrays[at + 3 : at + 5])  # the last edge is padding
        return self._ids(USERS).loc[owner].to_numpy(), self._ids(ITEMS).loc[target].to_numpy()

    def catalogue(self) -> np.ndarray | None:
        """The ids that may be listed, or None if all may. Those that had no rows are numbered -1."""
        ids = self._ids(ITEMS)
        masks = [array for array in self._arrays if array.dtype == bool and array.shape == (ids.index.max() + 1,)]
        return ids[(ids.index < 0) | masks[-1][ids.index]].to_numpy() if masks else None

    def _ids(self, side: int) -> pd.Series:
        keys, values = (self._tables[f"lookups/{side}/.ATTRIBUTES/table-{part}"] for part in ("keys", "values"))
        return pd.Series([key.decode() for key in keys], values, dtype=object)
