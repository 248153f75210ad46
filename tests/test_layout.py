import ast
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.__main__ import COMMANDS

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "features/core": ("features.core",),
    "features": ("features",),
    "models": ("models", "features.core"),
    "serving": ("serving", "models", "features"),
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_go_one_way(folder):
    found = {name for path in (ROOT / folder).rglob("*.py") for name in imports(path)}
    ours = {name for name in found if name.split(".")[0] in ("features", "models", "serving", "pipeline")}
    assert ours
    assert not {name for name in ours if not name.startswith(MAY_IMPORT[folder])}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_imports_nothing_heavy(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "pipeline", command, "--help"]
    done = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.stdout.startswith("usage:")
    assert not imported & {"tensorflow", "apache_beam", "pandas"}


def test_keras_3_already_running_gets_a_clear_message():
    code = "import os; os.environ['TF_USE_LEGACY_KERAS'] = '0'; "
    code += "import tensorflow as tf; tf.keras.layers; import models.framework"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=False)
    assert "set TF_USE_LEGACY_KERAS=1" in done.stderr.splitlines()[-1]
