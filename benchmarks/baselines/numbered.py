"""A folder's users and items as numbers, and its rows and links as matrices."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from benchmarks.held_out import HeldOut
from benchmarks.inputs import read_table
from features.core.errors import KithError
from features.reading import read_item_table


class Numbered:
    """The test rows give only their ids, so that every user and item has a number."""

    def __init__(self, held: HeldOut) -> None:
        if not (held.given["split"] == "validation").any():
            raise KithError(f"{held.folder}/interactions.csv needs validation rows, on which the baselines are tuned")
        self.held, folder = held, held.folder
        links, self.table = pd.DataFrame(columns=["user", "friend"]), pd.DataFrame(columns=["item"])
        if any(folder.glob("trust.csv*")):
            links = read_table(folder, "trust")  # it may be a header alone
        if any(folder.glob("items.csv*")):
            self.table = read_item_table(folder / "items.csv*").to_pandas()
        rows = pd.concat([held.given, held.test])
        self.users = pd.Index(pd.concat([rows["user"], links["user"], links["friend"]]).unique())
        self.items = pd.Index(pd.concat([rows["item"], self.table["item"]]).unique())
        self.table = self.table.set_index("item").reindex(self.items)
        self.links = self.link_matrix(links)

    def cells(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        return self.users.get_indexer(rows["user"]), self.items.get_indexer(rows["item"])

    def matrix(self, rows: pd.DataFrame, values: np.ndarray | None = None) -> sp.csr_array:
        """Users by items: each pair's sum of `values`, or else a 1."""
        found = summed(*self.cells(rows), values, (len(self.users), len(self.items)))
        return found.sign() if values is None else found

    def link_matrix(self, links: pd.DataFrame) -> sp.csr_array:
        ends = (self.users.get_indexer(links[end]) for end in ("user", "friend"))
        return summed(*ends, None, (len(self.users),) * 2).sign()

    def lists(self, askers: np.ndarray, items: np.ndarray, column: str = "user") -> pd.DataFrame:
        """Ordered `items [B, k]` as a frame."""
        row, place = np.indices(items.shape).reshape(2, -1)
        return pd.DataFrame({column: np.asarray(askers)[row], "rank": place + 1, "item": self.items[items.ravel()]})


def summed(rows: np.ndarray, columns: np.ndarray, values: np.ndarray | None, shape: tuple[int, int]) -> sp.csr_array:
    weights = np.ones(len(rows), np.float32) if values is None else np.asarray(values, np.float32)
    return sp.csr_array((weights, (rows.astype(np.int32), columns.astype(np.int32))), shape)


def divided(matrix: sp.csr_array, row_power: float, column_power: float = 0.0) -> sp.csr_array:
    """Divide each entry by these powers of its row's and its column's sum, where those are above 1."""
    rows, columns = (np.maximum(matrix.sum(axis), 1) ** -power for axis, power in ((1, row_power), (0, column_power)))
    return sp.csr_array(sp.diags_array(rows) @ matrix @ sp.diags_array(columns), dtype=np.float32)


def best(scores: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's highest scores, in order."""
    count = min(count, scores.shape[1])
    columns = np.argpartition(-scores, count - 1, 1)[:, :count]
    return np.take_along_axis(columns, np.argsort(-np.take_along_axis(scores, columns, 1), 1), 1)
