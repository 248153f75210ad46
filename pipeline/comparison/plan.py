"""What a comparison trains. Every name and value is checked here, before any work."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from features.core.errors import KithError
from features.transforms import DataSettings, GraphChoice
from models.registry import model_class
from models.settings import Settings

DEFAULT = "default"
CONTROLS = {"none": "no graph", "shuffled": "a shuffled graph"}


@dataclass(frozen=True)
class Arm:
    """One row of the table, trained once for each seed."""

    model: str
    variant: str
    sweep: str  # the swept setting, or "" for an arm outside the sweep
    value: str
    graph: GraphChoice
    settings: dict[str, Any]  # the model's, resolved
    data_settings: dict[str, Any]  # those that differ from the prepared data's

    @property
    def label(self) -> str:
        """What sets it apart among its model's arms."""
        parts = [
            self.variant if self.variant != DEFAULT else "",
            self.sweep and f"{self.sweep}={self.value}",
            CONTROLS.get(self.graph, ""),
        ]
        return ", ".join(filter(None, parts)) or DEFAULT


def plan(
    manifest: dict[str, Any],
    task: str,
    models: Sequence[str],
    variants: Sequence[str],
    sweep: Mapping[str, Sequence[Any]],
    graphs: Sequence[str] | None,
    chosen: Mapping[str, Any],
) -> list[Arm]:
    """For each model: each variant at each swept value, and the default with each control graph.

    An arm comes after the one that it is tested against.
    """
    if not models:
        raise KithError("--models names no model")
    kinds = {model: model_class(model, task).Settings for model in models}
    named = {model: _variants(kind) for model, kind in kinds.items()}
    known = dict.fromkeys([DEFAULT, "all", *(name for names in named.values() for name in names)])
    if unknown := [name for name in variants if name not in known]:
        raise KithError(f"unknown variant {unknown[0]!r} for {', '.join(kinds)}; choose from: {', '.join(known)}")
    controls, points = _controls(manifest, graphs), list(_points(sweep))

    def arm(model: str, variant: str, point: dict[str, Any], graph: Any = "real") -> Arm:
        given = {**chosen, **point}
        data = {key: given.pop(key) for key in DataSettings.model_fields if key in given}
        try:
            settings = _resolve(kinds[model], task, variant, given)
        except KithError as error:
            raise KithError(f"{model}: {error}") from None
        before = manifest["settings"]
        after = DataSettings.checked(**before | data).model_dump(mode="json")
        key, value = next(((key, _text(value)) for key, value in point.items()), ("", ""))
        return Arm(model, variant, key, value, graph, settings, {k: v for k, v in after.items() if v != before[k]})

    arms = []
    for model, names in named.items():
        if controls or not points:
            arms += [arm(model, DEFAULT, {}, graph) for graph in ("real", *controls)]
        arms += [arm(model, DEFAULT, point) for point in points]
        wanted = [name for name in names if name in variants or "all" in variants]
        arms += [arm(model, name, point) for name in wanted for point in points or [{}]]
    return arms


def _variants(kind: type[Settings]) -> list[str]:
    return [*kind.PRESETS, *kind.VARIANTS]


def _resolve(kind: type[Settings], task: str, variant: str, given: dict[str, Any]) -> dict[str, Any]:
    if variant != DEFAULT:
        key = "preset" if variant in kind.PRESETS else "variant"
        # A row must be what its label says. A preset is a starting point, so its values may be replaced.
        for name, value in {key: variant, **kind.VARIANTS.get(variant, {})}.items():
            if given.get(name, value) != value:
                raise KithError(f"{name} = {given[name]!r} would undo the variant {variant}; leave one of them out")
        given = given | {key: variant}
    return kind.resolve(task, given).model_dump()


def _controls(manifest: dict[str, Any], graphs: Sequence[str] | None) -> list[str]:
    if unknown := [graph for graph in graphs or () if graph not in get_args(GraphChoice)]:
        raise KithError(f"unknown graph {unknown[0]!r}; choose from: {', '.join(get_args(GraphChoice))}")
    controls = [graph for graph in CONTROLS if graphs is None or graph in graphs]
    if has_links(manifest):
        return controls
    if graphs and controls:
        raise KithError(f"--graphs {controls[0]} needs links to train on, and the data has none")
    return []


def has_links(manifest: dict[str, Any]) -> bool:
    """Whether the measured model has any: it does not see those made after a split by time."""
    return manifest["counts"]["links"] > manifest["counts"]["late_links"]


def _points(sweep: Mapping[str, Sequence[Any]]) -> Iterator[dict[str, Any]]:
    if len(sweep) > 1:
        raise KithError(f"--sweep takes one setting, not {', '.join(sweep)}")
    for key, values in sweep.items():
        if isinstance(values, str) or not len(values):
            raise KithError(f"--sweep {key} needs a list of values, not {values!r}")
        yield from ({key: value} for value in {_text(value): value for value in values}.values())


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)
