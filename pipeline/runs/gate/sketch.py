"""Estimating how much of a set is in another, without storing any of its members.

This is a count sketch (Charikar, Chen and Farach-Colton, 2002). Each member adds 1 or -1 to one of a few sums, as its
hash decides. Shared members cancel when two sketches are subtracted, so the squares of the differences add up to about
the number of members that only one set has.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import chdtri

MOST_SUMS = 1024
LEAST_MEMBERS_PER_SUM = 8  # on average, so that a sum does not give one member away
DOUBT = 0.001  # how often `Overlap.at_most` may be too low


class Overlap(NamedTuple):
    """A share of the sketched set's members."""

    estimate: float
    at_most: float


class Sketch(BaseModel):
    size: int
    sums: list[int]

    @classmethod
    def of(cls, members: np.ndarray) -> Sketch:
        """`members` are distinct hashes."""
        width = min(len(members) // LEAST_MEMBERS_PER_SUM, MOST_SUMS)
        return cls(size=len(members), sums=_sums(members, width).tolist() if width else [])

    def found_in(self, members: np.ndarray) -> Overlap:
        width = len(self.sums)
        if not width:  # too few members to tell anything
            return Overlap(1.0, 1.0)
        unshared = np.square(_sums(members, width) - self.sums, dtype=float).sum()
        bounds = np.array([unshared, unshared * width / chdtri(width, DOUBT)])
        shared = np.clip((self.size + len(members) - bounds) / 2, 0, min(self.size, len(members)))
        return Overlap(*(shared / self.size).tolist())


def hash_ids(ids: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(ids, categorize=False)


def hash_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One hash of two arrays of hashes, in which their order counts."""
    return pd.util.hash_array(pd.util.hash_array(first) ^ second)


def _sums(members: np.ndarray, width: int) -> np.ndarray:
    counts = np.bincount((members % np.uint64(2 * width)).astype(np.intp), minlength=2 * width)
    return counts[:width] - counts[width:]
