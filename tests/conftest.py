import gc
import os

import pandas as pd
import pytest
from filelock import FileLock

from features.datasets.synthetic import generate
from pipeline.backtest import backtest
from pipeline.compare import compare
from pipeline.preprocess import preprocess
from pipeline.train import train
from serving import export
from tests import small

# On the tests' tiny data, optimising a step takes far longer than running it. XLA reads this at its first compilation.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With `--dist loadgroup`, one process takes all the tests of a file, or of one model's contract."""
    for item in items:
        in_contract = "run" in item.fixturenames and item.path.parent.name == "contract"
        group = "-".join(item.callspec.params["run"]) if in_contract else item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="module", autouse=True)
def quick_collections():
    """TensorFlow keeps much of what it has traced, and each garbage collection would walk all of it for seconds."""
    gc.set_threshold(200_000)
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def check_export():
    """The check of a new export, which is off in this process: it takes seconds, and tests load what they export."""
    with pytest.MonkeyPatch.context() as patch:
        check = export.check_export
        patch.setattr(export, "check_export", lambda _: None)
        yield check


@pytest.fixture(scope="session")
def once(tmp_path_factory, worker_id):
    """`once(name, fill)` gives a folder that only the first test to ask has filled, in whichever process."""
    root = tmp_path_factory.getbasetemp()
    root = root if worker_id == "master" else root.parent

    def once(name, fill):
        folder, filled = root / name, root / f"{name}.filled"
        with FileLock(root / f"{name}.lock"):
            if not filled.exists():
                folder.mkdir(exist_ok=True)
                fill(folder)
                filled.touch()
        return folder

    return once


@pytest.fixture(scope="session")
def small_data(once):
    """The folder of `small.frames()`, prepared."""
    return once("small", lambda folder: small.prepare(folder, *small.frames()))


@pytest.fixture(scope="session")
def timed_data(once):
    """The folder of `small.timed_frames()`, prepared."""
    return once("timed", lambda folder: small.prepare(folder, *small.timed_frames(), **small.TYPES))


@pytest.fixture(scope="session")
def trained(once, small_data):
    """`trained(model, task)` gives a run to read. It has no refit, so its export can be held to the measured model."""

    def trained(name, task):
        options = {"task": task, "settings": small.settings(name), "refit": False}
        return once(f"{name}-{task}", lambda folder: train(name, small_data, folder, **options))

    return trained


@pytest.fixture(scope="session")
def shop_run(once):
    """A run to read, of `kith` on the timed log with an item table and private users. Its data is beside it."""

    def fill(folder):
        private = pd.DataFrame({"user": small.PRIVATE})
        small.prepare(
            folder / "data", *small.timed_frames(), item_table=small.item_table(), private=private, **small.TYPES
        )
        train("kith", folder / "data", folder / "run", settings=small.settings("kith") | {"lists": 3000})

    return once("shop", fill) / "run"


@pytest.fixture(scope="session")
def compared(once):
    """`compared()` gives the data, the folder and the result of `small.COMPARISON`, which trains three times."""

    def fill(folder):
        rows, links = generate(600)
        rows.to_csv(folder / "<i>rows.csv", index=False)  # a name that the report must escape
        preprocess(folder / "<i>rows.csv", links, output=folder / "data", folds=2)
        pd.to_pickle(compare(folder / "data", output=folder / "out", **small.COMPARISON), folder / "result")

    def compared():
        folder = once("compared", fill)
        return folder / "data", folder / "out", pd.read_pickle(folder / "result")

    return compared


@pytest.fixture(scope="session")
def backtested(once, timed_data):
    """`backtested()` gives the data, the folder and the table of `small.BACKTEST`, which trains twice."""

    def fill(folder):
        backtest(timed_data, output=folder / "out", **small.BACKTEST).to_pickle(folder / "result")

    def backtested():
        folder = once("backtested", fill)
        return timed_data, folder / "out", pd.read_pickle(folder / "result")

    return backtested
