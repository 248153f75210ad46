"""The item table, from a user's frame to typed columns by item number."""

import numpy as np
import pandas as pd
import pytest

from features.core.errors import KithError
from features.core.item_table import MISSING
from features.prepared import load
from features.transforms import rebuild
from pipeline.preprocess import main
from tests.reference.features import assert_same_data, prepare

ROWS = pd.DataFrame({"user": np.arange(60) // 3, "item": np.resize(["b", "d", "unlisted"], 60)})
ITEMS = pd.DataFrame(
    {
        "item": ["d", "a", "b"],
        "name": ["Dune", "Ämma", None],
        "brand": ["zed", "acme", None],
        "tags": ["y|x|y", None, "z"],
        "price": [0.1, None, 40],
        "in_stock": [True, False, None],
    }
)


def test_columns_are_typed_and_aligned_with_the_item_numbers(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("features.prepared.examples.EXAMPLE_ROWS", 2)
    data = prepare(tmp_path, ROWS, item_table=ITEMS, block_rows=20)
    assert data.items.ids.tolist() == ["", "a", "b", "d", "unlisted"]
    assert data.items.count[:, -1].tolist() == [0, 0, 20, 20, 20]
    assert data.item_table.listed.tolist() == [False, True, True, True, False]
    assert data.item_table.names.tolist() == ["", "Ämma", "", "Dune", ""]
    assert list(data.item_table.columns) == ["brand", "tags", "price", "in_stock"]
    brand, tags, price, in_stock = data.item_table.columns.values()
    assert (brand.vocabulary.tolist(), brand.codes.tolist()) == (["acme", "zed"], [MISSING, 0, MISSING, 1, MISSING])
    lists = np.split(tags.vocabulary[tags.codes], tags.offsets[1:-1])
    assert [each.tolist() for each in lists] == [[], [], ["z"], ["x", "y"], []]
    np.testing.assert_array_equal(price.values, [np.nan, np.nan, 40, 0.1, np.nan])
    assert in_stock.values.tolist() == [MISSING, 0, MISSING, 1, MISSING]
    said = capsys.readouterr().err
    for words in ("no events yet: 1\n", "does not list: 1\n", "'tags': list, with 3 distinct values; missing: 1\n"):
        assert words in said


def test_a_rebuild_keeps_the_table_and_the_fingerprint_covers_it(tmp_path):
    data = prepare(tmp_path / "data", ROWS, item_table=ITEMS)
    rebuild(tmp_path / "data", tmp_path / "rebuilt")
    assert_same_data(load(tmp_path / "rebuilt"), data)
    assert (
        prepare(tmp_path / "data", ROWS, item_table=ITEMS.assign(price=[0.2, None, 40])).fingerprint != data.fingerprint
    )


def test_the_command_overrides_a_columns_type(tmp_path):
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    ITEMS.to_csv(tmp_path / "items.csv", index=False)
    files = ["--interactions", f"{tmp_path}/rows.csv", "--item-table", f"{tmp_path}/items.csv"]
    main([*files, "--item-types", "price=category", "tags=skip", "--output", f"{tmp_path}/data"])
    columns = load(tmp_path / "data").item_table.columns
    assert (list(columns), len(columns["price"].vocabulary)) == (["brand", "price", "in_stock"], 2)


def test_a_table_of_other_ids_is_refused(tmp_path):
    with pytest.raises(KithError, match="the table has ids such as 'sku-a', and the events such as 'b'"):
        prepare(tmp_path, ROWS, item_table=ITEMS.assign(item="sku-" + ITEMS.item))
