"""A low-rank space of what people like. It finds similar items, and what a user of a rating model will take up."""

from typing import NamedTuple

import numpy as np

from models.data.caching import once_for_each
from models.data.sizes import vector_width
from models.data.spectrum import normalised, spectrum, unit_rows
from models.data.view import View

RANK = 64
USER_POWER, ITEM_POWER = 0.35, 0.25
RIDGE = 8.0


class Taste(NamedTuple):
    users: np.ndarray  # [U, rank], of unit length
    items: np.ndarray  # [I, rank], of unit length
    item_weights: np.ndarray  # [I], how much an item says about its user


@once_for_each
def taste_space(view: View) -> Taste:
    liked = normalised(view.problem.matrix(view.positive), USER_POWER, ITEM_POWER)
    users, power, items = spectrum(liked, min(vector_width(sum(liked.shape), RANK), max(min(liked.shape) // 8, 2)))
    gain = 1 / np.sqrt(power + RIDGE)
    items *= gain
    weights = np.linalg.norm(items, axis=1) / np.maximum(view.popularity, 1) ** ITEM_POWER
    return Taste(unit_rows(users * power * gain), unit_rows(items), weights)
