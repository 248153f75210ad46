"""Every fenced block of the manual, in its page's order. docs/architecture.md says how far each kind is run."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from features.core.errors import KithError
from pipeline.__main__ import COMMANDS
from pipeline.nightly.job_file import read_job
from tests.manual import shell
from tests.manual.pages import PAGES, ROOT, Block, added_model, blocks
from tests.manual.reader import ROWS, Reader, elsewhere

REALLY_TRAIN = {"README.md": ["train"], "python-api.md": ["train"], "tutorial.md": ["retrain"]}
NOT_RUN = {
    "./run": "installs",
    "pip": "installs",
    "uv": "installs",
    "python -m venv": "installs",
    "docker": "needs an engine",
    "tensorflow_model_server": "is not installed",
    "--enable_batching": "is an option of TF Serving",
    "dask": "starts a cluster",
    "python benchmarks/peers/replay.py": "needs JAX",
    "mkdir": "is not ours",
    "export": "is not ours",
    "openssl": "is not ours",
}


def follow(block, reader, names):
    match block.language:
        case "python":
            assert "://" not in block.text, "an example in Python must reach no address; show a request with curl"
            exec(compile("\n" * block.line + block.text, block.page, "exec"), names)
        case "sh":
            for words in shell.commands(block.text):
                run(words, reader)
        case "cron":
            for line in block.text.splitlines():
                shell.check_command(*shell.ours(line.split()[5:]))
        case "toml" if block.text.startswith("# job.toml"):
            Path("job.toml").write_text(block.text)
            read_job("job.toml")
        case "toml":
            tomllib.loads(block.text)
        case "json":
            json.loads(block.text)
        case "" | "text":  # a diagram, or what a command prints
            assert not re.search(r"^(\$ )?(kith \w+ --|python -m|curl )", block.text, re.MULTILINE), "mark it as sh"
        case _:
            pytest.fail(f"no test follows a block of {block.language}")


def run(words, reader):
    if command := shell.ours(words):
        name, options = command
        if any(map(elsewhere, options)):
            shell.check_command(name, options)
        else:
            shell.main_of(name)(options)
    elif words[0] == "curl":
        reader.curl(words[1:])
    elif words[1:2] == ["-m"] and words[2].split(".")[0] == "benchmarks":
        shell.check_benchmark(words[2], words[3:])
    elif words[:2] == ["docker", "run"] and (
        images := [n for n, word in enumerate(words) if word in ("kith", "kith-gpu")]
    ):
        shell.check_command(*shell.ours(["kith", *words[images[-1] + 1 :]]))
    elif words[0].endswith(".sh"):
        assert (ROOT / words[0]).is_file()
    elif not any(f"{' '.join(words)} ".startswith(f"{program} ") for program in NOT_RUN):
        pytest.fail(f"no test follows `{' '.join(words)}`; teach `run` to, or say why not in NOT_RUN")


@pytest.fixture
def reader(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = request.node.callspec.params.get("page", ROOT)
    with Reader(request.getfixturevalue, REALLY_TRAIN.get(page.name, [])) as reader:
        yield reader


@pytest.mark.parametrize("page", [page for page in PAGES if any(blocks(page))], ids=lambda page: page.name)
def test_a_page_can_be_followed(page, reader):
    names = {"ratings_frame": ROWS}
    for block in blocks(page):
        if block not in added_model():  # which the contract suite runs
            print(f"{page.name}, line {block.line}")
            follow(block, reader, names)


@pytest.mark.parametrize(
    ("language", "text", "error"),
    [
        ("sh", "kith train --model hosr --set widht=3", KithError),
        ("sh", "kith evaluate --run never/trained", KithError),
        ("sh", "kith compare --variants nonsense", KithError),
        ("sh", "kith preprocess --interactions gs://bucket/rows.csv --trsut links.csv", KithError),
        ("sh", 'job="docker run kith"\n$job train --model hosr --epochs 3', KithError),
        ("sh", "curl localhost:8501/v1/models/hosr", AssertionError),
        ("sh", "make all", pytest.fail.Exception),
        ("", "kith train --model hosr", AssertionError),
        ("python", "from pipeline.train import train\ntrain('hosr', epochs=3)", TypeError),
        ("ruby", "", pytest.fail.Exception),
    ],
)
def test_a_wrong_example_fails(reader, language, text, error):
    with pytest.raises(error):
        follow(Block(ROOT, 1, "", language, text), reader, {})


def test_the_python_page_calls_every_command():
    code = "".join(block.text for block in blocks(ROOT / "docs/python-api.md"))
    assert not [name for name in COMMANDS if f"{name}(" not in code]
