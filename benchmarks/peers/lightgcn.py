"""SPLITS SETTINGS_JSON: RecBole's LightGCN, until validation Recall@20 stops rising or `limit` seconds have passed."""

import json
import os
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.model.general_recommender.lightgcn import LightGCN
from recbole.trainer import Trainer
from recbole.utils import init_seed

from benchmarks.pairs import read_pairs
from models.tasks.metrics import average, list_quality

K, BLOCK_USERS = 20, 2048
# The LightGCN paper's size and penalty, with RecBole's own batch, learning rate and patience.
SETTINGS = {
    "embedding_size": 64,
    "n_layers": 3,
    "reg_weight": 1e-4,
    "require_pow": True,
    "train_batch_size": 2048,
    "learning_rate": 0.001,
    "stopping_step": 10,
    "limit": 600,
}


def build(train: pd.DataFrame, settings: dict[str, Any]) -> tuple[Any, Any, Any]:
    """RecBole reads files, and writes its logs into the current folder."""
    Path("rows").mkdir()
    train[["user", "item"]].to_csv(
        "rows/rows.all.inter", sep="\t", index=False, header=["user_id:token", "item_id:token"]
    )
    # It wants three splits. We score the lists ourselves, so the other two are never read.
    fixed = {"data_path": ".", "benchmark_filename": ["all", "few", "few"], "use_gpu": False}
    Path("rows/rows.few.inter").write_text("".join(Path("rows/rows.all.inter").read_text().splitlines(True)[:2]))
    config = Config(LightGCN, "rows", config_dict=settings | fixed)
    init_seed(config["seed"], reproducibility=False)
    batches = data_preparation(config, create_dataset(config))[0]
    model = LightGCN(config, batches.dataset)
    return Trainer(config, model), model, batches


@torch.no_grad()
def recall(model: Any, dataset: Any, truth: pd.DataFrame) -> float:
    user_ids, item_ids = (pd.Index(dataset.field2id_token[name]) for name in ("user_id", "item_id"))
    users = np.flatnonzero(user_ids.isin(truth["user"]))
    (queries, keys), seen, found = model.forward(), dataset.inter_matrix("csr"), []
    for block in np.split(users, range(BLOCK_USERS, len(users), BLOCK_USERS)):
        scores = queries[block] @ keys.T
        scores[seen[block].nonzero()] = scores[:, 0] = -torch.inf  # item 0 is padding
        found.append(scores.topk(K).indices.numpy().ravel())
    ranks = np.tile(np.arange(K) + 1, len(users))
    lists = pd.DataFrame({"user": user_ids[users].repeat(K), "rank": ranks, "item": item_ids[np.concatenate(found)]})
    return average(list_quality(truth, lists, K))[f"recall@{K}"]


def fit(splits: Path, settings: dict[str, Any]) -> dict[str, Any]:
    start = time.perf_counter()
    rows = read_pairs(splits)
    trainer, model, batches = build(rows[rows["split"] == "train"], settings)
    curve: list[dict[str, float]] = []
    seconds = time.perf_counter() - start
    while True:
        began = time.perf_counter()
        trainer._train_epoch(batches, len(curve))
        seconds += time.perf_counter() - began
        value = recall(model, batches.dataset, rows[rows["split"] == "validation"])
        curve.append({"epochs": len(curve) + 1, "seconds": seconds, "value": value})
        best, elapsed = max(curve, key=lambda point: point["value"]), time.perf_counter() - start
        settled = len(curve) - best["epochs"] >= settings["stopping_step"]
        if settled or elapsed > settings["limit"]:
            return best | {"cut_short": not settled, "elapsed": elapsed, "curve": curve, "settings": settings}


if __name__ == "__main__":
    # RecBole 1.2.1 uses names that NumPy and SciPy have since dropped. Older releases would slow the other peers.
    vars(np).update(float_=np.float64, complex_=np.complex128, unicode_=np.str_)
    sp.dok_matrix._update = sp.dok_matrix.update  # type: ignore[attr-defined]
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    path, chosen = Path(sys.argv.pop(1)).resolve(), json.loads(sys.argv.pop(1))  # RecBole reads what is left
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        print(json.dumps(fit(path, SETTINGS | chosen)))
