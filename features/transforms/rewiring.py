"""A degree-preserving shuffle of the trust graph: the same numbers of links, to arbitrary people."""

import numpy as np

ROUNDS = 20  # each offers nearly every link one swap


def rewire(user: np.ndarray, friend: np.ndarray, late: np.ndarray, seed: int) -> np.ndarray:
    """New friends for the links, by swaps that turn a→b and c→d into a→d and c→b.

    A link swaps only with one that is like it in being mutual and in being late, and a mutual link moves with
    its opposite. So every user keeps their in- and out-degree in every view, and their number of mutual links.
    """
    random = np.random.default_rng(seed)
    user, friend = user.astype(np.int64), friend.astype(np.int64)
    order = np.argsort(user << 32 | friend)
    at, mutual = _find((user << 32 | friend)[order], friend << 32 | user)
    opposite = order[at]
    kind = late + mutual * (2 + 2 * late[opposite])

    for _ in range(ROUNDS):
        lot = random.random(len(user))
        links = random.permutation(np.flatnonzero(~mutual | (lot < lot[opposite])))  # one of each mutual pair
        links = links[np.argsort(kind[links], kind="stable")]
        taken = np.sort(_tie(user[links], friend[links]))
        first, second = links[0:-1:2], links[1::2]
        proposed = _tie(np.stack([user[first], user[second]]), np.stack([friend[second], friend[first]]))
        ties, which, times = np.unique(proposed, return_inverse=True, return_counts=True)
        free = (times == 1) & ~_find(taken, ties)[1] & (ties >> 32 != ties & 0xFFFFFFFF)
        accepted = free[which].all(axis=0) & (kind[first] == kind[second])
        first, second = first[accepted], second[accepted]
        friend[first], friend[second] = friend[second], friend[first]

        first, second = first[mutual[first]], second[mutual[first]]
        opposite[first], opposite[second] = opposite[second], opposite[first]
        moved = np.concatenate([first, second])
        opposite[opposite[moved]] = moved
        friend[opposite[moved]] = user[moved]
    return friend


def _tie(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A pair of users, whichever way round."""
    return np.minimum(one, other) << 32 | np.maximum(one, other)


def _find(ordered: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    at = np.searchsorted(ordered, wanted).clip(max=len(ordered) - 1)
    return at, ordered[at] == wanted
