"""The speed targets, and what the recorded rows say about each."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from benchmarks.inputs import FIFTH, FIFTIETH, FULL, SMALL
from benchmarks.measures.signatures import FULL_FEED
from benchmarks.plan import (
    ALL_LISTS,
    ANSWERED,
    BUSY_FEED,
    FEED,
    LINEAR,
    LISTS,
    MILLION_LISTS,
    RACES,
    SASREC,
    SERVED,
    SUITES,
    WIDE,
    Key,
    real,
)
from benchmarks.results import Results
from models.registry import MODELS, TASKS

NEXT_HIT = "next_new_hit@10"
PAIRS, FEEDS = "serving_default, 16 callers", "feed, 16 callers"
UNITS = {"seconds": "s", "gibibytes": "GiB"}


class Target(NamedTuple):
    label: str
    value: float  # NaN until its rows are measured
    least: float = -math.inf
    most: float = math.inf

    @property
    def measured(self) -> bool:
        return not math.isnan(self.value)

    @property
    def met(self) -> bool:
        return self.least <= self.value <= self.most

    @property
    def bound(self) -> str:
        return f"at least {self.least:,g}" if self.least > -math.inf else f"at most {self.most:,g}"

    def __str__(self) -> str:
        bounded = self.least > -math.inf or self.most < math.inf
        verdict = f"  (target {self.bound}: {'met' if self.met else 'MISSED'})" if bounded else ""
        return f"{self.label:72} {number(self.value, 4):>10}{verdict}"


def number(value: float, digits: int = 3) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.{digits}g}"


def report(label: str, value: float, least: float = -math.inf) -> bool:
    """Print a figure, and say whether it meets its target, if it has one."""
    target = Target(label, value, least)
    print(target, flush=True)
    return target.met


def targets(results: Results) -> list[Target]:
    return [
        target
        for group in (_commands, _serving, _peers, _scale, _millions, _answers)
        for target in group(_Reader(results))
    ]


class _Reader:
    def __init__(self, results: Results) -> None:
        self.results = results

    def __call__(self, key: Key, *path: str) -> Any:
        """A figure, by default the row's seconds; NaN if the row is missing."""
        if not self.results.holds(key):
            return math.nan
        found: Any = self.results.rows[key]
        for name in path or ["seconds"]:
            found = found[name]
        return found


def _commands(get: _Reader) -> Iterator[Target]:
    yield Target("The slowest `--help`, s", get(Key("help")), most=0.5)
    first = get(Key("preprocess", SMALL)) + get(Key("train", SMALL, "danser", "rating"))
    yield Target("Preprocess the synthetic data and train DANSER, s", first, most=60)
    yield Target("Preprocess ciao, s", get(Key("preprocess", "ciao")), most=10)
    yield Target("Train kith on douban, s", get(real("train", "douban", "kith")), most=15)
    yield Target("GDSRec on ciao at D = 64, examples/s", get(WIDE, "examples_per_second"), least=33_000)
    prepare, danser = Key("preprocess", "epinions"), real("train", "epinions", "danser")
    yield Target("DANSER on epinions, examples/s", get(danser, "examples_per_second"), least=70_000)
    yield Target("epinions from files to a DANSER export, s", get(prepare) + get(danser), most=240)
    peak = max(get(danser, "gibibytes"), get(prepare, "gibibytes"))
    yield Target("epinions from files to a DANSER export, GiB", peak, most=4)


def _serving(get: _Reader) -> Iterator[Target]:
    for name, model in product(SERVED, MODELS):
        rest, run = real("rest", name, model), f"{model} on {name}"
        yield Target(f"{run}: REST pairs/s", get(rest, "signatures", PAIRS, "rate"), least=1000)
        yield Target(f"{run}: REST pairs, p99 ms", get(rest, "signatures", PAIRS, "p99"), most=25)
        yield Target(f"{run}: REST `recommend`, p99 ms", get(rest, "signatures", "recommend", "p99"), most=25)
        yield Target(f"{run}: a million pairs through `predict`, s", get(rest.of("predict")), most=30)
    yield Target(f"{BUSY_FEED}: feeds/s", get(BUSY_FEED, "signatures", FEEDS, "rate"), least=1000)
    yield Target(f"{BUSY_FEED}: feeds, p99 ms", get(BUSY_FEED, "signatures", FEEDS, "p99"), most=40)
    yield Target(f"{ALL_LISTS}: lists/s", get(ALL_LISTS, "rate"), least=5000)
    for key in SUITES["catalogue"]:
        if key.measure == "refresh":
            yield Target(f"{key}: until it is served, s", get(key, "served_seconds"), most=10)


def _peers(get: _Reader) -> Iterator[Target]:
    yield Target("HOSR's lists a second over implicit's", get(LISTS, "rate") / get(LISTS, "their_rate"), least=2)
    share = get(real("train", "douban", "kith")) / get(LINEAR)
    yield Target("Training kith on douban over the linear baseline's time", share, most=0.5)
    for (peer, most), clock in product({"svdpp": 0.5, "lightgcn": 0.1}.items(), ("seconds", "process_seconds")):
        race = RACES[peer]
        rival = race._replace(measure=peer, model="")
        ours = get(race, clock) if get(race, "reached") else math.inf
        if get(race, "goal") != get(rival, "value"):  # the rival has run again since
            ours = math.nan
        note = _cut_short(get, rival)
        label = f"{race.model}'s time over {peer}'s{note}, {'in training' if clock == 'seconds' else 'whole process'}"
        yield Target(label, ours / get(rival, clock), most=most)
    theirs = f"SASRec's{_cut_short(get, SASREC)} on {FEED.input}"
    gain = get(FEED, NEXT_HIT) / max(get(SASREC, NEXT_HIT), 1e-9)
    yield Target(f"kith's {NEXT_HIT} over {theirs}", gain, least=1.3)
    yield Target(f"kith's training time over {theirs}", get(FEED) / get(SASREC), most=0.05)
    for key in SUITES["steps"]:
        if key.model:
            lacking = len(get(key, "lacking", "XLA_GPU_JIT")) if get.results.holds(key) else math.nan
            yield Target(f"{key.model} {key.task}: ops with no XLA kernel for a GPU", lacking, most=0)


def _cut_short(get: _Reader, rival: Key) -> str:
    return " (cut short)" if get.results.rows.get(rival, {}).get("cut_short") else ""


def _scale(get: _Reader) -> Iterator[Target]:
    yield Target("preprocess 10M, s", get(Key("preprocess", "10M")), most=300)
    for key in SUITES["large"]:
        if key.input == "10M" and key.measure != "rest":
            yield Target(f"{key}, GiB", get(key, "gibibytes"), most=8)
            for figure, unit in UNITS.items():
                growth = get(key, figure) / get(key._replace(input="1M"), figure)
                yield Target(f"{key} over 1M, {unit}", growth, most=12)
    for model, task in product(MODELS, TASKS):
        key = Key("epoch", "10M", model, task)
        stages = dict(get(key, "stages")) if get.results.holds(key) else {}
        lead = stages.pop("steps") / max(stages.values()) if "steps" in stages else math.nan
        yield Target(f"{key}: steps over the longest other stage", lead, least=1)


def _millions(get: _Reader) -> Iterator[Target]:
    for key in (Key("preprocess", FULL), Key("train", FULL, "kith", "ranking")):
        yield Target(f"{key}, GiB", get(key, "gibibytes"), most=12)
        yield Target(f"{key} over a fifth of the data, s", get(key) / get(key._replace(input=FIFTH)), most=6)
    rest = Key("rest", FULL, "kith", "ranking")
    yield Target(f"{rest}: {FULL_FEED}, p99 ms", get(rest, "signatures", FULL_FEED, "p99"), most=10)
    yield Target(f"{rest}, GiB", get(rest, "gibibytes"), most=6)
    for key in (rest.of("list"), MILLION_LISTS.of("list")):
        growth = get(key, "feed", "p50") / get(key._replace(input=FIFTIETH), "feed", "p50")
        yield Target(f"{key}: time over that at 20,000 items", growth, most=2)
        yield Target(f"{key}: share of the top 20 kept", get(key, "share"), least=0.95)
    lead = get(MILLION_LISTS, "rate") / get(MILLION_LISTS, "their_rate")
    yield Target("HOSR's lists a second over implicit's, at a million items", lead, least=5)


def _answers(get: _Reader) -> Iterator[Target]:
    for model, names in ANSWERED.items():
        for name in names:
            key = real("answers", name, model)
            seconds = get(Key("preprocess", name)) + get(key.of("train")) + get(key)
            yield Target(f"{model} on {name}: files to answers, s", seconds, most=300 if model == "kith" else 600)
            if key.of("kept") in SUITES["answers"]:
                yield Target(f"{model} on {name}: share of the top 20 kept", get(key.of("kept"), "share"), least=0.95)
