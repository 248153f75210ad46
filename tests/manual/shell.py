"""The commands of a shell block: which are ours, and what their parsers make of them. Nothing is given to a shell."""

import argparse
import re
import runpy
import shlex
import sys
from importlib import import_module
from string import Template
from unittest import mock

import pytest

from features.transforms.engine.options import pipeline_options
from pipeline.__main__ import COMMANDS

MODULES = {module.removesuffix(".__main__"): name for name, module in COMMANDS.items()}
REMOTE_RUNNERS = re.compile("dataflow|flink|spark|portable", re.IGNORECASE)


def commands(text):
    """Each command's words, with the block's own variables filled in, and without its redirections."""
    variables, pending = {}, ""
    for line in text.replace("\\\n", "").splitlines():
        pending += re.sub(r"\$\([^)]*\)", "0", line) + "\n"
        lexer = shlex.shlex(Template(pending).safe_substitute(variables), posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            words = list(lexer)
        except ValueError:  # a quote that a later line closes
            continue
        pending = ""
        for command in _separated(words):
            while command and (assigned := re.fullmatch(r"(\w+)=(.*)", command[0], re.DOTALL)):
                variables[assigned[1]] = assigned[2]
                del command[0]
            if command:
                yield command
    assert not pending, "a quote is not closed"


def _separated(words):
    command, words = [], iter(words)
    for word in words:
        if word in ("&&", "||", "|", ";", "&"):
            yield command
            command = []
        elif word in (">", ">>", "<"):
            next(words)
        else:
            command.append(word)
    yield command


def ours(words):
    """A Kith command's name and options, or None for another program."""
    match [words[0].rpartition("/")[2], *words[1:]]:
        case ["kith", name, *options] | ["python", "-m", "pipeline", name, *options]:
            return name, options
        case ["python", "-m", module, *options] if module in MODULES:
            return MODULES[module], options
    return None


def main_of(name):
    return import_module(COMMANDS[name]).main


class Parsed(Exception):
    """Carries a parser, its namespace and the options left over."""


def parsed(program):
    """Call `program` as far as the parsing of its options."""
    parse = argparse.ArgumentParser.parse_known_args

    def lenient(parser, *arguments):
        with mock.patch.object(argparse.ArgumentParser, "parse_known_args", parse):  # for subcommands
            raise Parsed(parser, *parse(parser, *arguments))

    def strict(parser, *arguments):
        try:
            lenient(parser, *arguments)
        except Parsed as found:
            assert not found.args[2], f"unknown options: {found.args[2]}"
            raise

    with (
        mock.patch.multiple(argparse.ArgumentParser, parse_known_args=lenient, parse_args=strict),
        pytest.raises(Parsed) as stopped,
    ):
        program()
    return stopped.value.args


def check_command(name, options):
    *_, for_beam = parsed(lambda: main_of(name)(options))
    check_beam(for_beam)


def check_beam(options):
    """A remote runner needs extras that the tests lack, so its name is left out. Beam still knows its options."""
    runner = argparse.ArgumentParser(allow_abbrev=False)
    runner.add_argument("--runner", default="")
    chosen, others = runner.parse_known_args(options)
    pipeline_options(others if REMOTE_RUNNERS.search(chosen.runner) else options)


def check_benchmark(module, options):
    with mock.patch.object(sys, "argv", [module, *options]):
        parsed(lambda: runpy.run_module(module, run_name="__main__"))
