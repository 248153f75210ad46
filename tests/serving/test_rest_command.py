import asyncio
import re
import socket
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from features.core import command
from features.core.errors import KithError
from serving.__main__ import main
from serving.hosting import limits
from serving.rest import server
from tests.serving.toy import make_run, publish

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("run"))


@pytest.fixture
def start(monkeypatch):
    """Run the command up to the point where it would accept connections, and return a way to call its application."""
    apps = []
    monkeypatch.setattr(server, "web_server", lambda app: SimpleNamespace(run=lambda _: apps.append(app)))
    monkeypatch.setattr(server.gc, "freeze", lambda: None)

    async def get(url):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(apps[-1])) as client:
            return await client.get(url)

    def start(*arguments):
        main([*map(str, arguments), "--port", "0"])
        return lambda path, host="localhost": asyncio.run(get(f"http://{host}{path}"))

    return start


@pytest.fixture
def unbound(monkeypatch):
    """Any address may be named, and no socket is opened."""

    def bind(host, port):
        return nullcontext(SimpleNamespace(getsockname=lambda: (host, port), listen=lambda: None))

    monkeypatch.setattr(server, "_bind", bind)
    monkeypatch.delenv("KITH_TOKEN", raising=False)


def test_off_loopback_the_server_needs_a_token_and_never_says_it(start, run, unbound, monkeypatch, tmp_path, capsys):
    arguments, token = ("--run", run, "--host", "0.0.0.0"), "a-token-that-is-long-enough"
    with pytest.raises(KithError, match="a token is needed"):
        start(*arguments)
    for text, cause in (("", "holds no token"), (f"{token}\nhunter2\n", "line 2")):
        (tmp_path / "token").write_text(text)
        with pytest.raises(KithError, match=cause) as refused:
            start(*arguments, "--token-file", tmp_path / "token")
        assert "hunter2" not in str(refused.value)
    monkeypatch.setenv("KITH_TOKEN", token)
    for options in ((), ("--behind-gateway",)):
        assert start(*arguments, *options)("/v1/models/danser").status_code == 401
    assert token not in capsys.readouterr().err


def test_the_command_serves_on_loopback_and_stops_quietly(run):
    arguments = [sys.executable, "-m", "serving", "--run", run, "--port", "0", "--name", "shop"]
    with subprocess.Popen(arguments, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stderr if not line.startswith("loaded ")).split()[-1]
            assert url.startswith("http://127.0.0.1:")
            body = {"instances": [{"user": "ann", "item": "a"}]}
            response = httpx.post(f"{url}:predict", json=body, timeout=60, trust_env=False)
            assert response.json()["predictions"][0]["score"] == 2
        finally:
            process.terminate()
        assert "Traceback" not in process.stderr.read()


@pytest.mark.parametrize(
    ("options", "explains", "any_host"),
    [
        ([], True, False),
        (["--no-explain"], False, False),
        (["--host", "0.0.0.0", "--behind-gateway"], False, True),
        (["--host", "0.0.0.0", "--behind-gateway", "--explain", "--allow-host", "kith.example"], True, False),
    ],
)
def test_personal_data_stays_on_loopback_unless_asked_for(start, run, unbound, options, explains, any_host):
    get = start("--run", run, *options)
    for path in ("/", "/page/users", "/v1/models/danser-explain"):
        assert get(path).status_code == (200 if explains else 404)
    assert get("/v1/models/danser", "other.example").status_code == (200 if any_host else 403)
    assert get("/v1/models/danser", "kith.example").status_code == (200 if "--host" in options else 403)


def test_under_compose_the_host_and_sibling_containers_are_answered(start, run):
    (options,) = re.findall(r"command: serve .* --host \S+ (.*)", (ROOT / "compose.yaml").read_text())
    get = start("--run", run, *options.split())
    statuses = [get("/v1/models/danser", host).status_code for host in ("localhost:8501", "serve:8501", "shop.example")]
    assert statuses == [200, 200, 403]


def test_tf_servings_batching_takes_every_request_that_this_server_does():
    (rows,) = re.findall(r"^max_batch_size { value: (\d+) }", (ROOT / "deploy/batching.config").read_text(), re.M)
    assert int(rows) >= max(limits.MAX_PAIRS, limits.MAX_LIST_ROWS)


def test_a_shared_base_is_served_and_not_explained_by_another_run(start, run, tmp_path):
    publish(tmp_path / "5", fingerprint="other data")
    about = start("--run", run, "--base", tmp_path)("/page/about").json()
    assert (about["version"], about["explains"]) == (5, False)
    assert start("--base", tmp_path)("/v1/models/danser/versions/5").status_code == 200


def test_faults_exit_2_with_one_message(run, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(server.gc, "freeze", lambda: None)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, message in [
            ([], "--run"),
            (["--run", tmp_path], "holds no export"),
            (["--run", "gs://bucket/run"], "--run must be a local path"),
            (["--base", "s3://bucket/models"], "--base must be a local path"),
            (["--run", run, "--name", "a/b"], "--name"),
            (["--base", run / "export", "--explain"], "needs --run"),
            (["--run", run, "--port", 70000], "cannot listen"),
            (["--run", run, "--port", taken.getsockname()[1]], "cannot listen"),
            (["--run", run, "--grpc-port", 70000], "--grpc-port"),
            (["--run", run, "--token-file", tmp_path / "missing"], "missing"),
        ]:
            with pytest.raises(SystemExit, match="2"):
                command.run(main, ["--port", "0", *map(str, arguments)])
            (line,) = capsys.readouterr().err.splitlines()
            assert message in line
