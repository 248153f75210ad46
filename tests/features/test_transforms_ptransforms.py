"""The stages inside a pipeline that is not ours."""

import apache_beam as beam
import pandas as pd
import pyarrow as pa

from features.prepared import load
from features.reading import ReadOptions
from features.transforms.ptransforms import PrepareData
from tests.reference.features import assert_same_data, generate, prepare


def test_a_users_pipeline_prepares_its_own_collection_as_preprocess_does(tmp_path):
    rows, links = generate()
    rows["timestamp"] += rows.index  # a collection has no order to keep among equal times
    items = pd.DataFrame({"item": ["i1", "new"], "brand": ["acme", "zed"]})
    links.to_parquet(tmp_path / "links.parquet")
    items.to_csv(tmp_path / "items.csv", index=False, encoding="utf-16")
    files = {"trust": f"{tmp_path}/links.parquet", "item_table": f"{tmp_path}/items.csv"}
    files["read_options"] = ReadOptions(encoding="utf-16")
    settings = {"tau": 2, "block_rows": 250, "edge_features": ["calls"]}
    table = pa.Table.from_pandas(rows)
    with beam.Pipeline("FnApiRunner") as pipeline:
        _ = (
            pipeline
            | beam.Create(table.to_pylist())
            | beam.io.WriteToParquet(f"{tmp_path}/rows", table.schema, file_name_suffix=".parquet")
            | PrepareData(f"{tmp_path}/rows-*", tmp_path / "data", scratch=f"{tmp_path}/scratch", **files, **settings)
        )
    assert_same_data(load(tmp_path / "data"), prepare(tmp_path / "direct", rows, links, item_table=items, **settings))
    assert not any((tmp_path / "scratch").iterdir())
