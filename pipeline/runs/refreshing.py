"""A run's next version, made of its last one and another catalogue. No TensorFlow."""

import json
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from features import storage
from features.core.atomic import claimed, copy_tree, link_or_copy, remove_partials, staged
from features.core.command import say
from features.core.errors import PublishRefused
from features.core.item_table import ItemTable
from features.prepared import items
from features.reading import CATALOGUE, ReadOptions, Source, read_frame, read_item_table
from features.transforms import spellings
from kith.requests import FIRST_FORMAT_WITH_CATALOGUE, too_old
from kith.versions import METADATA, newest, read_metadata, training_of
from models.catalogue.catalogue import Catalogue, build_catalogue
from pipeline.runs import publishing
from pipeline.runs.gate.shrinking import shrunk
from pipeline.runs.record import MARKER
from serving import catalogue_file

REPLACED = (catalogue_file.CATALOGUE, catalogue_file.NAMES, METADATA)


class Refresh:
    def __init__(self, run: Path, base: storage.Place | None, keep: int, force: bool) -> None:
        own_base = base and not storage.is_address(base) and Path(base).resolve() == run / "export"
        self._run, self._base, self._keep, self._force = run, None if own_base else base, keep, force

    def publish(
        self, source: Source, options: ReadOptions, types: Mapping[str, str], catalogue: Source | Literal[False] | None
    ) -> dict[str, Any]:
        newest(self._run / "export")  # before the lock makes a folder
        with claimed(self._run, MARKER):
            last = newest(self._run / "export")
            metadata = read_metadata(last)
            if metadata["format"] < FIRST_FORMAT_WITH_CATALOGUE:
                raise too_old("catalogue to refresh")
            ids, users, allowed = catalogue_file.trained_items(last)
            listed = None if catalogue is None or catalogue is False else read_frame(catalogue, CATALOGUE)
            if catalogue is not None:
                allowed = None if listed is None else listed["item"].unique().to_numpy(object)
            earlier = {name: column["type"] for name, column in metadata["item_columns"].items()}
            earlier |= dict.fromkeys(metadata["skipped_columns"], "skip")
            every, table = _numbered(read_item_table(source, options, types, earlier), ids)

            facts = catalogue_file.table_facts(table, users)
            self._refuse_first(_table_faults(metadata, facts, ids, allowed))
            self._refuse_first(self._base_faults(metadata))
            built = build_catalogue(every, users, table, allowed)
            names = [listed, pd.DataFrame({"item": every, "name": table.names})]
            version = self._write(last, built, metadata | facts | {"refreshed": time.time()}, names)
            say(f"Wrote {self._run}/export/{version}, with {len(every) - len(ids):,} items added since training")
            if barred := int((~built.eligible[len(ids) :]).sum()):
                say(f"The catalogue lacks {barred:,} of those; to list them, give --catalogue or --no-catalogue")
            self._share(version, metadata)
        return {"version": version, "items": int(table.listed.sum()), "added": len(every) - len(ids)}

    def _write(self, last: Path, built: Catalogue, metadata: dict[str, Any], names: list[pd.DataFrame | None]) -> int:
        """The graph and its variables are never changed, so the versions share them where the disk can."""
        run, explaining = self._run, self._run / "explain" / last.name
        for name in ("export", "explain"):
            remove_partials(run / name)
        version = publishing.next_version(*(run / name for name in ("measured", "export", "explain")))
        with staged(run / "export" / str(version)) as scoring:
            _copy_unchanged(last, scoring, metadata)
            catalogue_file.write_catalogue(built, scoring / catalogue_file.CATALOGUE)
            if explaining.is_dir():  # it may have been removed, as it hands out personal data
                with staged(run / "explain" / str(version)) as draft:
                    _copy_unchanged(explaining, draft, metadata)
                    link_or_copy(scoring / catalogue_file.CATALOGUE, draft / catalogue_file.CATALOGUE)
                    earlier = explaining / catalogue_file.NAMES
                    catalogue_file.write_names(draft, *names, pd.read_parquet(earlier) if earlier.exists() else None)
        return version

    def _share(self, version: int, metadata: dict[str, Any]) -> None:
        if self._base:
            with publishing.holding(self._base):
                self._refuse_first(self._base_faults(metadata))  # a night may have published meanwhile
                say(f"Published {publishing.add(self._run / 'export' / str(version), self._base, link_or_copy)}")
                self._prune(self._base, metadata)
        for name in ("export", "explain"):
            self._prune(self._run / name, metadata)

    def _prune(self, base: storage.Place, metadata: dict[str, Any]) -> None:
        found = {version: publishing.metadata_of(base, version) for version in publishing.exports(base)}
        ours = [
            version
            for version, each in found.items()
            if "refreshed" in each and training_of(each) == training_of(metadata)
        ]
        for version in ours[: -self._keep]:
            storage.remove(storage.join(base, str(version)), publishing.MARKER)

    def _base_faults(self, metadata: dict[str, Any]) -> Iterator[str]:
        for version in publishing.exports(self._base)[-1:] if self._base else ():
            if training_of(publishing.metadata_of(str(self._base), version)) != training_of(metadata):
                yield f"version {version} of {self._base} is not of {self._run}'s model, and would be displaced by it"

    def _refuse_first(self, causes: Iterator[str]) -> None:
        if not self._force and (cause := next(causes, None)):
            raise PublishRefused(f"the item table was not published: {cause}; --force publishes it anyway")


def _numbered(given: pa.Table, ids: np.ndarray) -> tuple[np.ndarray, ItemTable]:
    """The model's `ids` followed by the added ones, and the table in that order."""
    block, facts = items.to_stored(given)
    known = pa.array(ids[1:], pa.large_string())
    spellings.check_alike(spellings.sample(known), "the model", spellings.sample(block["id"]), "the item table")
    every = np.r_[ids, pd.Index(block["id"].to_pylist()).difference(ids).to_numpy(object)]
    return every, items.to_loaded(block, facts, pa.array(every[1:], pa.large_string()))


def _table_faults(
    before: dict[str, Any], now: dict[str, Any], ids: np.ndarray, allowed: np.ndarray | None
) -> Iterator[str]:
    described, earlier = now["described_items"], before["described_items"]
    if not described or shrunk(described, earlier):
        counts = f"it has {described:,} of the items with events, where the last version's had {earlier:,}"
        yield f"{counts}. It must be the whole table, with ids such as {ids[-1]!r}"
    for name, column in before["item_columns"].items():
        if now["item_columns"].get(name, {}).get("type") != column["type"]:
            yield f"it has no {column['type']} column {name!r}, which requests may name"
    if allowed is not None and not pd.Index(ids).isin(allowed).any():
        yield f"the catalogue has none of the model's items, which look like {ids[-1]!r}"


def _copy_unchanged(export: Path, draft: Path, metadata: dict[str, Any]) -> None:
    copy_tree(export, draft, link_or_copy, without=REPLACED)
    for file in REPLACED:
        (draft / file).parent.mkdir(exist_ok=True)
    (draft / METADATA).write_text(json.dumps(metadata, indent=2, allow_nan=False), encoding="utf-8")
