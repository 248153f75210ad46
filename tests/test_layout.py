import ast
import graphlib
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

from pipeline.__main__ import COMMANDS

ROOT = Path(__file__).parents[1]
PRODUCT = ("kith", "features", "models", "serving", "pipeline")
MAY_IMPORT = {
    "kith": ("kith",),
    "features/core": ("features.core", "kith.errors", "kith.limits"),
    "features": ("features", "kith.errors", "kith.limits"),
    "models": ("models", "features.core", "kith.backend"),
    "serving": ("serving", "models", "features", "kith"),
    "pipeline": PRODUCT,
}


def imports(path):
    """The full name of all that a file imports, at its top or inside a function."""
    return names_imported(path.read_text(encoding="utf-8"), ".".join(path.relative_to(ROOT).parent.parts))


def names_imported(source, package):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def imported_by(folder):
    found = {
        (path.relative_to(ROOT).as_posix(), name) for path in (ROOT / folder).rglob("*.py") for name in imports(path)
    }
    assert found
    return found


def within(name, packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_go_one_way(folder):
    ours = [(path, name) for path, name in imported_by(folder) if within(name, (*PRODUCT, "benchmarks", "tests"))]
    assert not [(path, name) for path, name in ours if not within(name, MAY_IMPORT[folder])]


@pytest.mark.parametrize(
    ("folder", "barred"),
    [
        ("features/core", ("apache_beam", "tensorflow", "tensorflow_datasets")),
        ("models", ("apache_beam", "argparse", "features.core.atomic", "features.core.command", "pathlib", "shutil")),
    ],
    ids=["the core is light", "models have no files or options"],
)
def test_a_folder_keeps_to_its_job(folder, barred):
    assert not [(path, name) for path, name in imported_by(folder) if within(name, barred)]


def test_no_modules_import_each_other_in_a_circle():
    def module(path):
        return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    sources = {path.relative_to(ROOT).as_posix(): path for folder in PRODUCT for path in (ROOT / folder).rglob("*.py")}
    modules, graph = set(map(module, sources)), {}
    for name, path in sources.items():
        running = ast.parse(path.read_text(encoding="utf-8"))
        running.body = [node for node in running.body if not ast.unparse(node).startswith("if TYPE_CHECKING:")]
        found = names_imported(ast.unparse(running), name.rpartition("/")[0].replace("/", "."))
        graph[module(name)] = {each if each in modules else each.rpartition(".")[0] for each in found} - {module(name)}
    assert "models.query" in graph["models.recommender"]
    graphlib.TopologicalSorter(graph).prepare()


def is_framework(name):
    """TensorFlow's protocol buffers do not depend on the choice of Keras."""
    libraries = ("tensorflow", "keras", "tf_keras", "tensorflow_recommenders")
    return within(name, libraries) and not within(name, ["tensorflow.core"])


def test_tensorflow_and_keras_are_each_imported_in_one_place():
    places = {path for folder in PRODUCT for path, name in imported_by(folder) if is_framework(name)}
    assert places == {"kith/backend.py", "models/framework.py"}


def test_training_and_serving_get_tensorflow_with_their_own_settings():
    """`kith` leaves TensorFlow's settings alone, so only modules that have made them first may take it from there."""
    found = [(path, name) for folder in PRODUCT[1:] for path, name in imported_by(folder)]
    places = {path for path, name in found if within(name, ("kith.backend", "kith.export"))}
    assert places == {"models/backend.py", "serving/loading.py"}


@pytest.mark.parametrize(
    "statement",
    [
        "from tensorflow import keras",
        "import tensorflow.keras",
        "from tf_keras.layers import Dense",
        "import keras as k",
    ],
)
def test_the_import_rule_sees_every_spelling(statement):
    assert [is_framework(name) for name in names_imported(statement, "models")] == [True]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_imports_nothing_heavy(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "pipeline", command, "--help"]
    done = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.stdout.startswith("usage:")
    assert not imported & {"tensorflow", "apache_beam", "pandas", "numpy"}


def test_keras_3_already_running_gets_a_clear_message():
    code = "import os; os.environ['TF_USE_LEGACY_KERAS'] = '0'; "
    code += "import tensorflow as tf; tf.keras.layers; import models.framework"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=False)
    assert "set TF_USE_LEGACY_KERAS=1" in done.stderr.splitlines()[-1]
