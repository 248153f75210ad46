"""Kith installed from a wheel, beside an application that has its own `models` package and uses Keras 3."""

import os
import shutil
import subprocess
import sys
import zipfile
from configparser import ConfigParser
from pathlib import Path

import pytest

from kith.packages import TRAINING_PACKAGES
from tests.serving.toy import make_run, served

ROOT = Path(__file__).parents[2]
APPLICATION = """
import os, sys
import kith

assert kith.__file__.startswith(os.environ["PYTHONPATH"])
remote = kith.connect(sys.argv[1], "danser").feed("ann", history=["a"])
assert not {"tensorflow", "numpy"} & sys.modules.keys()
assert kith.load("models").feed("ann", history=["a"]) == remote
assert not {"features", "models", "pipeline", "serving", "tf_keras"} & sys.modules.keys()
assert "TF_USE_LEGACY_KERAS" not in os.environ

import keras, models, tensorflow as tf

assert tf.keras.layers.Dense is keras.layers.Dense and tf.config.experimental.tensor_float_32_execution_enabled()
print(remote.items[1], keras.__version__[0], models.OWNER)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The folder that the wheel is unpacked into."""
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for name in ("kith", *TRAINING_PACKAGES):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, capture_output=True, check=True)
    (wheel,) = source.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    return site


def python(folder, path, *arguments):
    plain = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    environment = plain | {"PYTHONPATH": os.pathsep.join(map(str, path))}
    return subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)


def own_package(folder):
    folder.mkdir(exist_ok=True)
    (folder / "__init__.py").write_text("OWNER = 'application'")


def command(site):
    """The interpreter's arguments that do what the installed `kith` script does."""
    scripts = ConfigParser()
    scripts.read(site.glob("*.dist-info/entry_points.txt"))
    module, function = scripts["console_scripts"]["kith"].split(":")
    return "-P", "-c", f"from {module} import {function}; {function}()"


def test_an_application_keeps_its_own_models_and_keras(site, tmp_path):
    run = make_run(tmp_path / "run", feed=True)
    own_package(shutil.copytree(run / "export", tmp_path / "models"))
    with served(run) as client:
        done = python(tmp_path, [site], "-c", APPLICATION, str(client.base_url))
    assert done.stdout == "a|-1.0| 3 application\n", done.stderr
    assert "deprecated" not in done.stderr
    assert (site / "kith/py.typed").exists()


@pytest.mark.parametrize("name", TRAINING_PACKAGES)
def test_the_command_says_what_shadows_it(site, tmp_path, name):
    own_package(tmp_path / name)
    assert python(tmp_path, [site], *command(site), "train", "--help").stdout.startswith("usage: kith train")
    done = python(tmp_path, [tmp_path, site], *command(site), "train", "--help")
    assert done.returncode == 2
    assert done.stderr.startswith(f"error: {tmp_path / name / '__init__.py'} shadows Kith's own `{name}` package")


def test_functions_and_modules_say_what_shadows_them(site, tmp_path):
    (tmp_path / "models").mkdir()  # of exports
    assert python(tmp_path, [site], "-m", "pipeline.train", "--help").returncode == 0
    (tmp_path / "models.py").touch()
    for module in ("pipeline.train", "serving"):
        done = python(tmp_path, [site], "-m", module, "--help")
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert "models.py shadows Kith's own `models`" in done.stderr
    for code in ("from pipeline.train import train", "import models; from serving.loading import Export"):
        last = python(tmp_path, [site], "-c", code).stderr.splitlines()[-1]
        assert last.startswith(f"kith.errors.KithError: {tmp_path / 'models.py'} shadows")
