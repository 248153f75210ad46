import itertools
import subprocess
import sys
from pathlib import Path

import pytest
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import S3Options

from features import storage
from features.core.errors import KithError
from features.storage import systems
from tests.stores import store  # noqa: F401

pytestmark = pytest.mark.usefixtures("store")
FILES = {"saved_model.pb": b"graph", "variables/data.gz": b"weights", "variables/index": b"index"}


@pytest.fixture(params=["bucket://b/m[1]", "cluster://b/m[1]", "local"])
def base(request, tmp_path):
    return str(tmp_path / "m[1]") if request.param == "local" else request.param


@pytest.fixture
def source(tmp_path):
    for name, content in FILES.items():
        with storage.staged(tmp_path / "source" / name) as draft:
            draft.write_bytes(content)
    return tmp_path / "source"


def fail_at(step):
    steps = itertools.count()

    def watch(address):
        if next(steps) == step:
            raise ConnectionError("the line dropped")

    return watch


@pytest.mark.parametrize("place", ["gs://b/x", "S3://b", " hdfs://x", "file:///x", Path("gs://b/x")])
def test_an_option_that_cannot_be_remote_refuses_an_address(place):
    with pytest.raises(KithError, match="--output must be a local path"):
        storage.local(place, "--output")


@pytest.mark.parametrize("place", ["gs", "C:/data", "runs/12:00/x", "./gs://x", Path("/gs:/x")])
def test_a_colon_alone_makes_no_address(place):
    assert storage.local(place, "--output") == Path(place)


def test_a_folder_is_copied_listed_read_and_removed(base, source):
    assert storage.names(base) == []
    storage.check_writable(base)
    for version in ("1", "10"):
        storage.copy_folder(source, storage.join(base, version), "saved_model.pb")
    assert storage.names(f"{base}/") == ["1", "10"]
    storage.remove(storage.join(base, "1"), "saved_model.pb")
    assert storage.names(base) == ["10"]
    assert {name: storage.read_bytes(storage.join(base, "10", name)) for name in FILES} == FILES


def test_a_file_is_replaced_only_by_a_whole_one(base):
    file = storage.join(base, "scores.csv")
    for content in (b"first", b"second"):
        with storage.staged(file) as draft:
            draft.write_bytes(content)
    with pytest.raises(KeyboardInterrupt), storage.staged(file) as draft:
        draft.write_bytes(b"half")
        raise KeyboardInterrupt
    assert (storage.names(base), storage.read_bytes(file)) == (["scores.csv"], b"second")


@pytest.mark.parametrize(("scheme", "step"), [("bucket", 0), ("bucket", 1), *(("cluster", n) for n in range(3))])
def test_a_failed_upload_leaves_the_earlier_file(store, scheme, step):  # noqa: F811
    file = f"{scheme}://b/scores.csv"
    store.files[file], store.watch = b"first", fail_at(step)
    with pytest.raises(KithError, match=f"cannot write {file}: the line dropped"), storage.staged(file) as draft:
        draft.write_bytes(b"second")
    assert store.files == {file: b"first"}


def test_a_file_never_replaces_a_folder(store):  # noqa: F811
    store.files["cluster://b/out/thesis"] = b"years of work"
    with pytest.raises(KithError, match="is a folder"), storage.staged("cluster://b/out") as draft:
        draft.write_bytes(b"scores")
    assert list(store.files) == ["cluster://b/out/thesis"]


@pytest.mark.parametrize("scheme", ["bucket", "cluster"])
def test_whoever_sees_the_marker_sees_every_file(store, source, scheme):  # noqa: F811
    folder, seen = f"{scheme}://b/1", []
    store.watch = lambda _: seen.append(set(store.under(folder)))
    storage.copy_folder(source, folder, "saved_model.pb")
    storage.remove(folder, "saved_model.pb")
    assert {len(files) for files in seen if f"{folder}/saved_model.pb" in files} == {len(FILES)}


@pytest.mark.parametrize("step", range(9))
def test_a_failed_copy_leaves_nothing(store, source, step):  # noqa: F811
    store.watch = fail_at(step)
    with pytest.raises(KithError, match="the line dropped"):
        storage.copy_folder(source, "bucket://b/1", "saved_model.pb")
    assert not store.files


@pytest.mark.parametrize("theirs", ["1/saved_model.pb", ".partial-0123456789ab-1/saved_model.pb"])
def test_two_jobs_never_mix_their_files_in_one_folder(store, source, theirs):  # noqa: F811
    store.files[f"bucket://b/{theirs}"] = b"theirs"
    with pytest.raises(KithError, match="another job is writing"):
        storage.copy_folder(source, "bucket://b/1", "saved_model.pb")
    assert store.files == {f"bucket://b/{theirs}": b"theirs"}


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("hdfs://models", r"pip install 'apache-beam\[hadoop\]'"),
        ("s3://b/models", r"pip install 'apache-beam\[aws\]'"),
        ("ftp://b/models", "must start with one of gs://"),
        (Path("gs://b/models"), "as a str, not a Path"),
    ],
)
def test_an_address_that_cannot_work_says_why(monkeypatch, address, message):
    monkeypatch.setattr("apache_beam.io.hadoopfilesystem.hdfs", None)
    monkeypatch.setattr("apache_beam.io.aws.s3io.BOTO3_INSTALLED", False)
    monkeypatch.setattr(systems, "find_spec", lambda name: None)
    with pytest.raises(KithError, match=message):
        storage.check_writable(address)


def test_options_are_checked_and_apply_at_once(monkeypatch):
    monkeypatch.setattr("apache_beam.io.hadoopfilesystem.hdfs", object())
    monkeypatch.setattr(FileSystems, "_pipeline_options", FileSystems._pipeline_options)
    storage.configure(["--s3_endpoint_url", "http://127.0.0.1:9"])
    assert storage.file_system("s3://b/x")._options.view_as(S3Options).s3_endpoint_url == "http://127.0.0.1:9"
    with pytest.raises(KithError, match="needs the options --hdfs_host"):
        storage.names("hdfs://models")
    with pytest.raises(KithError, match=r"^--s3_secret is neither"):
        storage.configure(["--s3_secret=hush"])


def test_local_paths_do_not_import_beam(tmp_path):
    code = f"import sys; from features import storage as s; s.configure([]); s.check_writable({str(tmp_path)!r}); "
    code += "s.names('.'); s.exists('x'); sys.exit('apache_beam' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
