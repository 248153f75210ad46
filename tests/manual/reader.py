"""Someone who follows a page in an empty folder: the files that they have, and Kith's functions made quick."""

import argparse
import inspect
import json
import re
import shutil
import threading
from contextlib import ExitStack
from functools import wraps
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import httpx
import pandas as pd
import pytest

from features import datasets
from features.datasets import shop, synthetic
from models.registry import MODELS
from pipeline.__main__ import COMMANDS
from pipeline.nightly.night import Night
from serving.rest import server
from tests import small
from tests.manual.shell import check_beam

ROWS, LINKS = small.frames()
TOKEN = "the-token-of-the-reader"
WHOLE_SHOP = shop.shop_log
FILES = {
    "interactions": ROWS,
    "trust": LINKS,
    "item_table": small.item_table(),
    "pairs": ROWS[["user", "item"]][:20],
    "users": ROWS[["user"]][:20],
    "catalogue": pd.DataFrame({"item": ROWS["item"].unique(), "name": "A name"}),
    "against": ROWS[["user", "item"]].assign(score=3.0),
}


def elsewhere(value):
    """Whether an option names a place outside the reader's folder."""
    return bool(re.search(r"://|(^|=)(/|~|\.\./)", str(value)))


class Checked(Exception):
    """The options have passed, and the slow work would begin."""


class Reader(ExitStack):
    """`fixture` gives a fixture by its name, and `trains` names the commands that do their slow work."""

    def __init__(self, fixture, trains):
        super().__init__()
        self._fixture, self._trains = fixture, trains
        self._patch = self.enter_context(pytest.MonkeyPatch.context())
        self._port = None

    def __enter__(self):
        for name in COMMANDS.keys() - {"serve"}:
            self._wrap(import_module(f"pipeline.{name}"), name)
        self._wrap(import_module("serving.rest"), "serve")
        self._patch.setattr(datasets, "load_frames", self._load_frames)
        self._patch.setattr("serving.hosting.versions.read_warmup", lambda _: ())  # a second for each signature
        self._patch.setattr(shop, "shop_log", _tiny_shop)
        self._patch.setattr(synthetic, "generate", _at_most_tiny(synthetic.generate))
        return self

    def _wrap(self, module, name):
        function = getattr(module, name)
        signature, quick = inspect.signature(function), getattr(self, f"_{name}", None)

        @wraps(function)
        def wrapper(*arguments, **keywords):
            bound = signature.bind_partial(*arguments)
            options = bound.arguments | keywords
            if for_beam := options.pop("beam_options", None):
                check_beam(for_beam)
            for key, value in (_defaults(signature) | options).items():
                if isinstance(value, str | Path):
                    assert not elsewhere(value), f"an example that the tests run must stay in its folder, not {value}"
                    self._supply(key, Path(str(value).replace("*", "1")))
            return quick(function, options) if quick else function(**options)

        self._patch.setattr(module, name, wrapper)

    def _supply(self, option, path):
        """The reader has their own files, and what other pages write to the default folders."""
        if path.exists():
            return
        if path.name == "events.csv":
            _write(small.timed_frames()[0], path)
        elif option in FILES:
            _write(FILES[option], path if path.suffix else path / "part.csv")
        elif option == "config":
            path.write_text("epochs = 1\n")
        elif option == "data" and path == Path("artifacts/data"):
            shutil.copytree(self._fixture("small_data"), path)
        elif option in ("run", "warm_start") and path.parent == Path("artifacts") and path.name in MODELS:
            shutil.copytree(self._fixture("trained")(path.name, "rating"), path)

    def _load_frames(self, name, *_, **__):
        assert name in datasets.NAMES
        return ROWS, LINKS

    def _train(self, train, options):
        if "train" in self._trains:
            return train(**options | {"settings": dict(options.get("settings") or {}) | {"epochs": 1}})
        with mock.patch("pipeline.training.job.TrainingJob.run", side_effect=Checked), pytest.raises(Checked):
            train(**options)
        if options.get("output") == "artifacts/shop":
            run = self._fixture("shop_run")
        else:
            run = self._fixture("trained")(options["model"], options.get("task") or "rating")
        shutil.copytree(run, options.get("output") or f"artifacts/{options['model']}", dirs_exist_ok=True)
        if options.get("export_to"):
            shutil.copytree(run / "export", options["export_to"], dirs_exist_ok=True)
        return json.loads((run / "metrics.json").read_text())

    def _compare(self, compare, options):
        _, folder, result = self._fixture("compared")()
        with mock.patch("pipeline.comparison.trials.trials_of", side_effect=Checked), pytest.raises(Checked):
            compare(**options)
        shutil.copytree(folder, options.get("output", "artifacts/compare"), dirs_exist_ok=True)
        return result

    def _backtest(self, backtest, options):
        with mock.patch("pipeline.backtesting.windows.window_trials", side_effect=Checked), pytest.raises(Checked):
            backtest(**options)
        return self._fixture("backtested")()[2]

    def _retrain(self, retrain, options):
        if "retrain" in self._trains:
            return retrain(**options)
        with mock.patch.object(Night, "_train", side_effect=Checked), pytest.raises(Checked):
            retrain(**options)
        return {"outcome": "published"}

    def _serve(self, serve, options):
        """The real server, on a free loopback port and in the background."""
        if options.get("token_file"):  # the shell would have written it
            Path(options["token_file"]).write_text(TOKEN)
        web_server, asked = server.web_server, options.get("port", 8501)

        def start(app, listener):
            running = web_server(app)
            thread = threading.Thread(target=running.run, args=([listener],))
            self._port = asked, listener.getsockname()[1]
            thread.start()
            self.callback(thread.join)
            self.callback(setattr, running, "should_exit", True)

        def in_background(app):
            return SimpleNamespace(run=lambda listeners: start(app, listeners[0].dup()))

        with mock.patch.object(server, "web_server", in_background), mock.patch("gc.freeze"):
            serve(**options | {"host": "127.0.0.1", "port": 0})

    def curl(self, options):
        parser = argparse.ArgumentParser("curl")
        parser.add_argument("url")
        parser.add_argument("-d", "--data")
        parser.add_argument("-s", "--silent", action="store_true")
        parser.add_argument("-H", "--header", choices=["Authorization: Bearer 0"])  # `$(cat token)` is read as 0
        asked = parser.parse_args(options)
        assert self._port, "the page has started no server"
        address, _, path = asked.url.removeprefix("http://").partition("/")
        assert address in (f"localhost:{self._port[0]}", f"127.0.0.1:{self._port[0]}")
        url, method = f"http://127.0.0.1:{self._port[1]}/{path}", "POST" if asked.data else "GET"
        headers = {"Authorization": f"Bearer {TOKEN}"} if asked.header else {}
        response = httpx.request(method, url, content=asked.data, headers=headers, timeout=120, trust_env=False)
        assert response.status_code == 200, response.text


def _at_most_tiny(generate):
    def tiny(*arguments, **keywords):
        rows = inspect.signature(generate).bind(*arguments, **keywords).arguments.get("rows")
        return generate(*arguments, **keywords) if rows and rows <= len(ROWS) else (ROWS, LINKS)

    return tiny


def _tiny_shop(seed=0):
    """The log's first week, which has every event type."""
    events, trust, items = WHOLE_SHOP(seed)
    return shop.Shop(events[events["timestamp"] < shop.START + 7 * shop.DAY], trust, items)


def _defaults(signature):
    return {name: parameter.default for name, parameter in signature.parameters.items()}


def _write(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    else:
        frame.to_csv(path, sep="\t" if ".tsv" in path.suffixes else ",", index=False)
