"""Whether a graph says anything about taste."""

import numpy as np

from models.data.spectrum import normalised
from models.data.view import View

LINKS = 20_000  # the sample


def homophily(view: View) -> float:
    """From 0, where friends are no more alike than the same people paired at random, to 1 for twice as alike or more.

    Two standard errors come off the friends' lead first. The answer is in quarters, so one row seldom moves it.
    """
    random = np.random.default_rng(0)
    liked = normalised(view.problem.matrix(view.positive), 0.5, 0.25)
    user, friend = view.trust().tocoo().coords
    chosen = random.permutation(len(user))[:LINKS]
    user, friend = user[chosen], friend[chosen]
    stranger = random.permutation(friend)
    real, chance = (liked[user].multiply(liked[other]).sum(1) * (user != stranger) for other in (friend, stranger))
    lead = (real - chance).sum() - 2 * np.linalg.norm(real - chance)
    return float(np.clip(np.floor(4 * lead / (chance.sum() + 1e-9)) / 4, 0, 1))
