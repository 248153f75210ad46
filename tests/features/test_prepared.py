"""The stored format: who can read it, how damage shows, and what a crash leaves."""

import errno
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from features.core.errors import KithError
from features.prepared import examples, load, loading, publishing, read_manifest
from features.prepared.schema import TABLES
from features.transforms.engine.hashing import draw, pair_key
from features.transforms.engine.workspace import Workspace
from pipeline.preprocess import preprocess
from tests.reference.features import assert_same_data, events_of, generate

ROWS, LINKS = generate()


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    root = tmp_path_factory.mktemp("originals")
    preprocess(ROWS, LINKS, output=root / "old")
    preprocess(ROWS[:200], output=root / "new")
    return root


@pytest.fixture
def folder(originals, tmp_path):
    return Path(shutil.copytree(originals / "old", tmp_path / "data"))


def publish_copy(source, folder):
    manifest = read_manifest(source)
    files = {table: [entry["name"] for entry in manifest["files"][table]] for table in TABLES}
    facts = {key: value for key, value in manifest.items() if key != "checksum"}
    splits = [pa.Table.from_pandas(pd.read_parquet(source / "splits.parquet"))]
    with publishing.claimed(folder):
        publishing.publish(folder, facts, files, lambda n: (source / manifest["generation"] / n).read_bytes(), splits)


def test_loading_needs_neither_beam_nor_tensorflow(folder):
    code = (
        "import sys, features.prepared as p; p.load(sys.argv[1]); print({'apache_beam', 'tensorflow'} & {*sys.modules})"
    )
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code, folder], cwd=root, text=True) == "set()\n"


def test_tensorflow_parses_every_table_by_the_manifests_schema(tmp_path, monkeypatch):
    from models.framework import tf

    monkeypatch.setattr(examples, "EXAMPLE_ROWS", 100)
    items = pd.DataFrame({"item": ["ü", "new"], "tags": ["a|é", None], "in_stock": [True, False]})
    preprocess(ROWS, LINKS, item_table=items, output=tmp_path, tau=2)
    manifest, tables = loading.read_tables(tmp_path)
    assert list(manifest["schema"]) == list(TABLES)
    for table, schema in manifest["schema"].items():
        files = [str(tmp_path / manifest["generation"] / entry["name"]) for entry in manifest["files"][table]]
        parsed = [tf.train.Example.FromString(record.numpy()) for record in tf.data.TFRecordDataset(files)]
        for name, column in schema.items():
            values = [value for example in parsed for value in example.features.feature[name].bytes_list.value]
            ours = tables[table][name]
            if column["dtype"] == "string":
                assert [text.decode() for text in values] == (ours.flatten() if column["shape"] else ours).to_pylist()
            else:
                found = tf.reshape(tf.io.decode_raw(b"".join(values), column["dtype"]), [-1, *column["shape"]])
                np.testing.assert_array_equal(found.numpy(), ours, strict=True)


def test_the_hash_behind_splits_and_folds_never_changes():
    assert draw(pair_key(pa.array(["ann"]), pa.array(["dune"])), "split")[0] == 0.8933293795330755


def test_splits_parquet_holds_the_events_under_their_ids(folder):
    stored = pd.read_parquet(folder / "splits.parquet")
    pd.testing.assert_frame_equal(stored, events_of(load(folder)).drop(columns=["event", "count"]), check_dtype=False)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: content[:500] + bytes([content[500] ^ 1]) + content[501:],
        lambda content: b"\xff" * 8 + content[8:],
        lambda content: content[:-7],
        lambda content: content * 2,
        lambda content: b"",
    ],
)
def test_a_damaged_file_is_named(folder, spoil):
    (file,) = folder.glob("*/links-*")
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(KithError, match=f"{file.name} is damaged"):
        load(folder)


def test_a_missing_file_is_named_and_a_rerun_repairs_it(folder, originals):
    next(folder.glob("*/users-*")).unlink()
    with pytest.raises(KithError, match=r"users-00000\.tfrecord is missing"):
        load(folder)
    publish_copy(originals / "old", folder)
    assert_same_data(load(folder), load(originals / "old"))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda manifest: json.dumps(manifest | {"format_version": 3}), "newer format"),
        (lambda manifest: json.dumps(manifest | {"scale": [0, 5]}), "damaged"),
        (lambda manifest: json.dumps(manifest)[:99], "damaged"),
        (lambda manifest: "[]", "not a manifest"),
    ],
)
def test_a_bad_manifest_is_named(folder, edit, message):
    (folder / "manifest.json").write_text(edit(read_manifest(folder)))
    with pytest.raises(KithError, match=message):
        load(folder)


def test_a_kill_at_any_rename_leaves_whole_data(folder, originals, tmp_path, monkeypatch):
    moments, replace = [], Path.replace

    def snapshot_then_replace(draft, target):
        moments.append(shutil.copytree(folder, tmp_path / f"killed-{len(moments)}"))
        return replace(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", snapshot_then_replace)
        publish_copy(originals / "new", folder)
    assert len(moments) == len(TABLES) + 2
    for moment in moments:
        assert_same_data(load(moment), load(originals / ("new" if moment == moments[-1] else "old")))
        publish_copy(originals / "new", moment)
        assert {path.name for path in moment.rglob("*")} == {path.name for path in (originals / "new").rglob("*")}


@pytest.mark.parametrize("writer", [(Workspace, "put"), (Path, "write_bytes")])
def test_a_full_disk_leaves_the_folder_as_it_was(folder, originals, monkeypatch, writer):
    write = getattr(*writer)

    def fill(target, *arguments):
        if "links-" in f"{target}{arguments[0]!r:.40}":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(target, *arguments)

    before = set(folder.rglob("*"))
    monkeypatch.setattr(*writer, fill)
    with pytest.raises(KithError, match="No space left on device"):
        preprocess(ROWS[:200], output=folder)
    assert set(folder.rglob("*")) == before
    assert_same_data(load(folder), load(originals / "old"))


def test_a_reader_follows_data_that_is_replaced_under_it(folder, originals, monkeypatch):
    read = loading._read

    def replace_first(*arguments):
        monkeypatch.setattr(loading, "_read", read)
        publish_copy(originals / "new", folder)
        return read(*arguments)

    monkeypatch.setattr(loading, "_read", replace_first)
    assert_same_data(load(folder), load(originals / "new"))


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_a_folder_that_is_not_ours_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(KithError, match="new or empty folder"):
        preprocess(ROWS, output=tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_a_second_job_on_one_folder_is_refused(folder):
    with publishing.claimed(folder), pytest.raises(KithError, match="another job"):
        preprocess(ROWS, output=folder)
