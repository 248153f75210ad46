"""Kith in an application: `load` an export into this process, or `connect` to a server.

This package imports none of Kith's training packages, and leaves the choice of Keras alone.
"""

import os

from kith.errors import BadRequest, KithError, ServerError
from kith.model import Model
from kith.results import Audience, Explanation, Feed, Items, People, Ranking, Reasons, Score, Similar

__all__ = [
    "Audience",
    "BadRequest",
    "Explanation",
    "Feed",
    "Items",
    "KithError",
    "Model",
    "People",
    "Ranking",
    "Reasons",
    "Score",
    "ServerError",
    "Similar",
    "connect",
    "load",
]


def load(path: str | os.PathLike[str]) -> Model:
    """Load an export into this process. This imports TensorFlow.

    Args:
        path: A model base path, whose newest version is loaded; one version's folder; or the folder that `train`
            wrote, which also has the explaining export.

    Raises:
        KithError: If there is no export, or it is damaged or too new.
    """
    from kith.local import LocalSource

    return Model(LocalSource(path))


def connect(url: str, name: str, *, token: str | None = None, timeout: float = 30.0) -> Model:
    """Use a model on Kith's server or on TF Serving. Nothing is sent until the first call.

    Args:
        url: The server, such as "http://localhost:8501".
        name: The model's name on that server.
        token: Sent with each request as `Authorization: Bearer TOKEN`.
        timeout: Seconds to wait for a connection, and for an answer.
    """
    from kith.remote import RemoteSource

    return Model(RemoteSource(url, name, token, timeout))
