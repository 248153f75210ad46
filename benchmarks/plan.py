"""Every row that the benchmarks can measure, by suite and in the order in which they run."""

from collections.abc import Collection, Iterator, Mapping
from itertools import product
from typing import NamedTuple

from benchmarks.inputs import FIFTH, FIFTIETH, FULL, LARGE, SHAPES, SKEWED, SMALL
from models.registry import MODELS, TASKS


class Key(NamedTuple):
    measure: str
    input: str = ""
    model: str = ""
    task: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, self))

    def of(self, measure: str) -> Key:
        return self._replace(measure=measure)


TIMED = ("douban-music", "gowalla-checkins", "foursquare", "beauty")  # the datasets that ask for the next event


def real(measure: str, name: str, model: str = "") -> Key:
    return Key(measure, name, model, "ranking" if name in ("lastfm", "yelp", "douban", *TIMED) else "rating")


SERVED = ("epinions", "douban")  # the inputs of the serving targets
# The real runs that a target needs whole. One epoch does for the others: serving is no quicker after more.
WHOLE = (
    real("train", "epinions", "danser"),
    real("train", "douban", "kith"),
    real("train", "yelp", "hosr"),
    real("train", "foursquare", "kith"),
)
ANSWERED = {
    "danser": ("epinions", "lastfm"),
    "gdsrec": ("ciao", "epinions-tang", "lastfm"),
    "hosr": ("filmtrust", "lastfm", "yelp", "douban"),
    "kith": ("filmtrust", "ciao", "ciao-timed", "epinions", "epinions-tang", "lastfm", "yelp", "douban"),
}
WIDE = real("wide", "ciao", "gdsrec")
LISTS, LINEAR = real("implicit", "douban", "hosr"), real("linear", "douban")
MILLION_LISTS = Key("implicit", "1M-items", "hosr", "ranking")
AT_SCALE = (FIFTIETH, FIFTH, FULL, MILLION_LISTS.input)
ALL_LISTS, BUSY_FEED = real("all-lists", "douban", "kith"), real("rest", "foursquare", "kith")
FEED, SASREC = real("feed", "douban-music", "kith"), real("sasrec", "douban-music")
RACES = {"svdpp": real("race", "epinions", "danser"), "lightgcn": real("race", "yelp", "hosr")}
RELATED = ("similar", "people", "audience")


def training(key: Key) -> Key:
    """The row whose run serves this one."""
    if key.input in AT_SCALE and key.model == "hosr":  # each of its steps updates every item's vector
        return key.of("short")
    whole = (
        key.input == SMALL or key.measure in ("answers", "kept") or key.of("train") in WHOLE or key.input in AT_SCALE
    )
    return key.of("train" if whole else "epoch")


def _served(key: Key) -> Iterator[Key]:
    yield training(key)
    yield from map(key.of, ("rest", "predict", "recommend", "evaluate", "py-serve", *RELATED))


def _start() -> Iterator[Key]:
    yield from (Key("help"), Key("preprocess", SMALL), Key("train", SMALL, "danser", "rating"))


def _small() -> Iterator[Key]:
    yield Key("py-preprocess", SMALL)
    for model, task in product(MODELS, TASKS):
        yield from _served(Key("", SMALL, model, task))
    yield from (Key(measure, SMALL, "hosr", "rating") for measure in ("compare", "py-report"))


def _real() -> Iterator[Key]:
    yield from (Key("preprocess", "ciao"), WIDE)
    for name in SERVED:
        yield Key("preprocess", name)
        for model in MODELS:
            yield from _served(real("", name, model))
    yield from (ALL_LISTS, Key("preprocess", BUSY_FEED.input), training(BUSY_FEED), BUSY_FEED)


def _answers() -> Iterator[Key]:
    for model, names in ANSWERED.items():
        measures = ("train", "answers", "kept") if model in ("danser", "gdsrec") else ("train", "answers")
        yield from (real(measure, name, model) for name, measure in product(names, measures))


def _large() -> Iterator[Key]:
    for name in LARGE:
        yield Key("preprocess", name)
        for model, task, measure in product(MODELS, TASKS, ("epoch", "recommend")):
            yield Key(measure, name, model, task)
    yield from (Key("rest", "10M", *case) for case in product(MODELS, TASKS))


def _catalogue() -> Iterator[Key]:
    yield Key("preprocess", "100k-items")
    for model in ("hosr", "kith"):
        yield from (*_served(key := Key("", "100k-items", model, "ranking")), key.of("refresh"))
    yield Key("preprocess", SKEWED)
    yield from (Key(measure, SKEWED, "kith", "ranking") for measure in ("epoch", "rest"))


def _scale() -> Iterator[Key]:
    for name in (FIFTIETH, FIFTH, FULL):
        yield Key("preprocess", name)
        yield from (Key(measure, name, "kith", "ranking") for measure in ("train", "list"))
    yield Key("rest", FULL, "kith", "ranking")
    for name in (FIFTIETH, MILLION_LISTS.input):
        yield from (Key(measure, name, "hosr", "ranking") for measure in ("short", "list"))
    yield MILLION_LISTS


def _shapes() -> Iterator[Key]:
    """Each model meets each shape, on the two tasks in turn."""
    for row, name in enumerate(SHAPES):
        yield Key("preprocess", name)
        yield from (Key("py-epoch", name, model, TASKS[(row + column) % 2]) for column, model in enumerate(MODELS))


def _peers() -> Iterator[Key]:
    yield from (LISTS, LINEAR)
    for peer, race in RACES.items():
        yield from (race._replace(measure=peer, model=""), race)
    yield from (real(measure, name, model) for name in TIMED for measure, model in (("sasrec", ""), ("feed", "kith")))


def _steps() -> Iterator[Key]:
    yield Key("machine")
    yield from (Key("step", "1M", *case) for case in product(MODELS, TASKS))


SUITES = {
    suite.__name__.lstrip("_"): tuple(suite())
    for suite in (_start, _small, _real, _peers, _steps, _shapes, _catalogue, _large, _scale, _answers)
}


def select(suites: Collection[str], filters: Mapping[str, Collection[str]]) -> list[Key]:
    """The rows of `suites` that pass each filter. A row that has no model or task passes those two."""

    def passes(key: Key, field: str) -> bool:
        value = getattr(key, field)
        return not filters[field] or value in filters[field] or (not value and field in ("model", "task"))

    keys = dict.fromkeys(key for suite in suites for key in SUITES[suite])
    return [key for key in keys if all(passes(key, field) for field in filters)]
