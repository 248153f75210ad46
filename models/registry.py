"""The models by name. A model's module is imported only when it is used, since that imports TensorFlow."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from features.core.errors import KithError

if TYPE_CHECKING:
    from models.recommender import Recommender

TASKS = ("rating", "ranking")
MODELS = {
    "danser": "models.danser.model:Danser",
    "gdsrec": "models.gdsrec.model:GDSRec",
    "hosr": "models.hosr.model:HOSR",
    "kith": "models.kith.{task}.model:Kith",  # a class for each task
}


def model_class(name: str, task: str) -> "type[Recommender]":
    if name not in MODELS:
        raise KithError(f"unknown model {name!r}; choose from: {', '.join(MODELS)}")
    return resolve_name(MODELS[name].format(task=task))
