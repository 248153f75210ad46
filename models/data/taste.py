"""A low-rank space of what people like. Every model serves newcomers and similar items from it.

It blends over everyone with a like taste, so an answer does not repeat any one friend's history.
"""

import numpy as np

from models.data.spectrum import normalised, spectrum, unit_rows
from models.data.view import View

RANK = 64
USER_POWER, ITEM_POWER = 0.35, 0.25
RIDGE = 8.0


def taste_space(view: View) -> dict[str, np.ndarray]:
    """An item's vector is its `direction` times a length: `evidence` in a history, and `appeal` as a candidate."""
    problem = view.problem
    liked = normalised(problem.matrix(view.rows & problem.liked), USER_POWER, ITEM_POWER)
    users, power, items = spectrum(liked, min(RANK, max(min(liked.shape) // 8, 2)))
    gain = 1 / np.sqrt(power + RIDGE)
    items *= gain
    length, degree = np.linalg.norm(items, axis=1), np.maximum(view.popularity, 1) ** ITEM_POWER
    return {
        "user_taste": unit_rows(users * power * gain),
        "direction": unit_rows(items),
        "evidence": length / degree,
        "appeal": length * degree,
    }
