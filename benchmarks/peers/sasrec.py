"""EVENTS REQUESTS ANSWERS K EPOCHS: RecTools's SASRec, at width 64 on the last 50 events, and otherwise as it comes.

It trains until the loss on some users' last events stops falling, or for EPOCHS, and answers with its best epoch.
"""

import copy
import json
import math
import os
import sys
import time
from typing import Any

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import Callback, Trainer, seed_everything
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel

WIDTH, HISTORY = 64, 50
VALIDATION_USERS, PATIENCE = 1000, 5
RECENT_SHARE = 0.05  # of the events, whose most common items go to users with no history


class BestEpoch(Callback):
    """Stops training, and keeps the best epoch's weights and the seconds that led to them, without validation."""

    def __init__(self) -> None:
        self.loss, self.epochs, self.seconds, self.spent = math.inf, 0, 0.0, 0.0

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        self.began = time.perf_counter()

    def on_validation_start(self, trainer: Trainer, module: Any) -> None:
        self.spent += time.perf_counter() - self.began

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        loss, epochs = float(trainer.callback_metrics["val_loss"]), trainer.current_epoch + 1
        if loss < self.loss:
            self.loss, self.epochs, self.seconds = loss, epochs, self.spent
            self.weights = copy.deepcopy(module.state_dict())
        trainer.should_stop = epochs - self.epochs >= PATIENCE


def as_dataset(events: pd.DataFrame) -> Dataset:
    """The rows' positions stand for their times, so that tied events keep their order."""
    columns = {Columns.User: events["user"].to_numpy(), Columns.Item: events["item"].to_numpy(), Columns.Weight: 1.0}
    return Dataset.construct(pd.DataFrame(columns | {Columns.Datetime: pd.to_datetime(np.arange(len(events)))}))


def last_events(events: pd.DataFrame) -> np.ndarray:
    last = events[events.duplicated(Columns.User)].drop_duplicates(Columns.User, keep="last")
    return events.index.isin(last.sample(frac=1, random_state=0).index[:VALIDATION_USERS])


def new_trainer(epochs: int) -> Trainer:
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    return Trainer(accelerator="cpu", max_epochs=epochs, callbacks=[BestEpoch()], num_sanity_val_steps=0, **quiet)


def fit(events: pd.DataFrame, epochs: int) -> tuple[SASRecModel, dict[str, Any]]:
    model = SASRecModel(
        n_factors=WIDTH,
        session_max_len=HISTORY,
        get_val_mask_func=last_events,
        get_trainer_func=new_trainer,
        get_trainer_func_kwargs={"epochs": epochs},
    ).fit(as_dataset(events))
    (best,) = (callback for callback in model.fit_trainer.callbacks if isinstance(callback, BestEpoch))
    model.lightning_model.load_state_dict(best.weights)
    return model, {"epochs": best.epochs, "seconds": best.seconds, "cut_short": epochs - best.epochs < PATIENCE}


def answer(model: SASRecModel, events: pd.DataFrame, requests: pd.DataFrame, k: int) -> pd.DataFrame:
    """Each request is a user of its own, with the stored events and then the request's. It gets only new items."""
    requests = requests.assign(request=np.arange(len(requests)) + 1)
    stored = requests[["request", "user"]].merge(events[["user", "item"]].reset_index()).sort_values("index")
    fresh = requests.explode("history").dropna(subset="history").rename(columns={"history": "item"})
    histories = pd.concat([stored, fresh])[["request", "item"]]
    known = histories[histories["item"].isin(model.data_preparator.get_known_item_ids())]
    had = histories.groupby("request")["item"].agg(set)
    lists = model.recommend(known["request"].unique(), as_dataset(known.rename(columns={"request": "user"})), k, True)
    lists = lists.rename(columns={Columns.User: "request", Columns.Item: "item"})[["request", "rank", "item"]]
    trending = events["item"].tail(math.ceil(RECENT_SHARE * len(events))).value_counts().index
    others = [
        (request, rank, item)
        for request in np.setdiff1d(requests["request"], known["request"])
        for rank, item in enumerate(trending[~trending.isin(had.get(request, ()))][:k], 1)
    ]
    return pd.DataFrame([*lists.itertuples(index=False), *others], columns=lists.columns)


if __name__ == "__main__":
    events_file, requests_file, answers_file, length, most_epochs = sys.argv[1:]
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    seed_everything(0)
    log = pd.read_parquet(events_file).sort_values("timestamp", kind="stable", ignore_index=True)
    fitted, figures = fit(log, int(most_epochs))
    answer(fitted, log, pd.read_json(requests_file, lines=True, dtype=False), int(length)).to_parquet(answers_file)
    print(json.dumps(figures))
