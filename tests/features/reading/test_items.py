"""The item table's types, overrides and limits."""

import pandas as pd
import pytest

from features.core.errors import KithError
from features.reading import ReadOptions, items, read_item_table

TABLE = """sku,lng,title,lat,line,tags,price,in_stock,shop_id,size,added
007,2.5,Boot,48,men,a | b,"9,5",Yes,12,38,2024-01-31
8,,,,NULL,,,,,,
007,2.5,Boot,48,men,a|b,9.5,true,12,38,2024-01-31
"""
BOOT = {"item": "007", "name": "Boot", "latitude": 48, "longitude": 2.5, "line": "men", "tags": ["a", "b"]}
BOOT |= {"price": 9.5, "in_stock": True, "shop_id": "12", "size": 38, "added": 1706659200}


@pytest.fixture
def read(tmp_path):
    def read(content, **types):
        (tmp_path / "items.csv").write_text(content)
        return read_item_table(tmp_path / "items.csv", ReadOptions(), types)

    return read


def test_each_column_gets_a_type(read):
    table = read(TABLE)
    assert table.column_names == list(BOOT)
    assert table.to_pylist() == [BOOT, dict.fromkeys(BOOT) | {"item": "8"}]


def test_an_option_overrides_a_type(read):
    (boot, _) = read(TABLE, size="category", line="list", shop_id="number", price="skip").to_pylist()
    assert (boot["size"], boot["line"], boot["shop_id"], "price" in boot) == ("38", ["men"], 12, False)


def test_a_declared_type_rules():
    given = {"item": [1, 2], "size": ["38", "40"], "tags": [["a|b"], None], "new": [True, None], "score": [0.0, 1.0]}
    table = read_item_table(pd.DataFrame(given | {"floor": pd.Categorical([1, 2])}))
    assert table.to_pydict() == given | {"item": ["1", "2"], "floor": ["1", "2"]}
    assert str(table["score"].type) == "double"


@pytest.mark.parametrize(
    ("content", "types", "message"),
    [
        ("item,size\n1,S\n2,S\n1,L\n", {}, "line 4: the item '1' is listed above with another size"),
        ("item,size\n1,38\n2,M\n", {"size": "number"}, "line 3: the size 'M' is not a number"),
        (
            "item,price\n" + "".join(f"{n},{n}.5\n" for n in range(20)) + "x,$3\n",
            {},
            "line 22: the price '.3' is not a number.*price=category",
        ),
        ("item,size\n1,38\n", {"colour": "list"}, "names 'colour'"),
        ("item,size\n1,38\n", {"size": "float"}, "choose from category, list, number, boolean, skip"),
        ("item,size,size\n1,38,2\n", {}, "two columns are called 'size'"),
        ("item,lat,lon\n1,97,30\n", {}, "line 2: the latitude '97.0' is not within ±90"),
        ("item,lat\n1,30\n", {}, "only one of latitude and longitude"),
        (
            "item,text\n1,a\n2,b\n3,c\n",
            {},
            "3 distinct values, and the limit is 2; skip it with --item-types text=skip",
        ),
        ("item" + "".join(f",c{n}" for n in range(101)) + "\n1" + ",a" * 101, {}, "101 columns.* limit is 100"),
    ],
)
def test_refusals(read, monkeypatch, content, types, message):
    monkeypatch.setattr(items, "MAX_VALUES", 2)
    with pytest.raises(KithError, match=message):
        read(content, **types)
