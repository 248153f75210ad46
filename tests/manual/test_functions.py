"""Each command is a thin shell over one Python function, with the same options and defaults."""

import inspect
from importlib import import_module
from unittest import mock

import pytest

from features.transforms import DataSettings
from pipeline.__main__ import COMMANDS
from tests.manual import shell
from tests.manual.pages import ROOT

REQUIRED = {
    "train": "--model hosr",
    "evaluate": "--run given",
    "predict": "--run given --pairs given --output given",
    **dict.fromkeys(("recommend", "similar", "people", "audience"), "--run given --output given"),
    "retrain": "--config given",
}
RENAMED = {"set": "settings"}
ONLY_IN_THE_COMMAND = {"help", "json"}
ONLY_IN_PYTHON = {"strategy", "callbacks", "beam_options"}  # objects, and whatever the parser leaves over


def home(name):
    return import_module("serving.rest" if name == "serve" else COMMANDS[name])


def parameters(name):
    found = dict(inspect.signature(getattr(home(name), name)).parameters)
    if name == "preprocess":  # its **settings
        del found["settings"]
        found |= inspect.signature(DataSettings).parameters
    return found


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_and_its_function_have_the_same_options(name):
    parser, *_ = shell.parsed(lambda: shell.main_of(name)(REQUIRED.get(name, "").split()))
    options = {RENAMED.get(action.dest, action.dest) for action in parser._actions}
    assert options - ONLY_IN_THE_COMMAND == parameters(name).keys() - ONLY_IN_PYTHON


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_hands_on_every_option_with_the_functions_default(name):
    given, function = REQUIRED.get(name, "").split(), getattr(home(name), name)
    with mock.patch.object(home(name), name, side_effect=shell.Parsed) as called, pytest.raises(shell.Parsed):
        shell.main_of(name)(given)
    signature = inspect.signature(function)
    passed = signature.bind(*called.call_args.args, **called.call_args.kwargs).arguments
    for key, parameter in signature.parameters.items():
        if key not in ONLY_IN_PYTHON and parameter.kind != parameter.VAR_KEYWORD and f"--{key}" not in given:
            empty = passed[key] in ([], {}) and not parameter.default
            assert empty or passed[key] == parameter.default, key


@pytest.mark.parametrize("name", COMMANDS)
def test_the_python_page_names_every_parameter(name):
    page = (ROOT / "docs/python-api.md").read_text(encoding="utf-8")
    section = page.partition(f"\n## `{name}`\n")[2].partition("\n## ")[0]
    own = inspect.signature(getattr(home(name), name)).parameters
    assert not [key for key in own if f"`{key}`" not in section and f"`**{key}`" not in section]
