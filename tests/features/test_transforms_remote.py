"""As much of Dataflow, Flink and Spark as can be shown without them: options, stages, jobs and addresses."""

import logging
import os
import subprocess
import sys
from pathlib import Path

import apache_beam as beam
import pytest
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import HadoopFileSystemOptions, SetupOptions
from apache_beam.portability.api import beam_job_api_pb2 as api
from apache_beam.runners.portability.portable_runner import PipelineResult

from features.core.errors import KithError
from features.transforms import rebuild
from features.transforms.engine import waiting
from features.transforms.engine.options import pipeline_options, threaded
from features.transforms.engine.runner import Runner
from features.transforms.engine.workspace import Workspace
from features.transforms.ptransforms import stages
from pipeline.preprocess import preprocess
from tests.reference.features import assert_same_data, generate, prepare
from tests.stores import store  # noqa: F401

ROOT = Path(__file__).parents[2]
WORKER = """
import sys
from apache_beam.internal import pickler
from apache_beam.portability.api import beam_runner_api_pb2 as api
loaded = set()
for path in sys.argv[1:]:
    for step in api.Pipeline.FromString(open(path, "rb").read()).components.transforms.values():
        if step.spec.urn == "beam:transform:pardo:v1":
            pickler.loads(api.ParDoPayload.FromString(step.spec.payload).do_fn.payload)
            loaded.add(step.unique_name.split("/")[0])
print(*loaded)
"""


@pytest.mark.parametrize(
    "flags",
    [
        "--runner=FlinkRunner --flink_master=flink.invalid:8081 --environment_type=DOCKER --parallelism=4",
        "--runner=SparkRunner --spark_master_url=spark://spark.invalid:7077 --environment_type=DOCKER",
    ],
)
def test_a_remote_runner_takes_its_options_and_our_package(flags):
    options = pipeline_options([*flags.split(), "--setup_file=./setup.py", "--extra_package=kith.whl"])
    setup = options.view_as(SetupOptions)
    assert (setup.setup_file, setup.extra_packages) == ("./setup.py", ["kith.whl"])
    assert threaded(options) is options


def test_every_stage_unpickles_from_its_proto_in_another_process(tmp_path, monkeypatch):
    run, protos = beam.Pipeline.run, []

    def saving(pipeline):
        protos.append(tmp_path / f"{len(protos)}.pb")
        protos[-1].write_bytes(pipeline.to_runner_api().SerializeToString())
        return run(pipeline, test_runner_api=False)

    monkeypatch.setattr(beam.Pipeline, "run", saving)
    generate()[0].to_csv(tmp_path / "rows.csv", index=False)
    preprocess(tmp_path / "rows.csv", output=tmp_path / "data")
    done = subprocess.run([sys.executable, "-c", WORKER, *protos], cwd=ROOT, capture_output=True, text=True)
    assert set(done.stdout.split()) >= {stage.label for stage in stages()}, done.stderr


def test_worker_processes_get_the_file_systems_options_and_show_only_warnings(tmp_path, capfd):
    def ask(_):
        logging.getLogger("a.library").warning("the disk is slow")
        return {
            "process": os.getpid(),
            "host": FileSystems._pipeline_options.view_as(HadoopFileSystemOptions).hdfs_host,
        }

    options = pipeline_options(["--direct_running_mode=multi_processing", "--hdfs_host=namenode.invalid"])
    assert FileSystems._pipeline_options is options
    (report,) = Runner(options, Workspace(str(tmp_path))).map("Ask", 1, ask)
    assert (report["process"] != os.getpid(), report["host"]) == (True, "namenode.invalid")
    said = "".join(capfd.readouterr()).splitlines()
    assert said
    assert all("the disk is slow" in line for line in said)


def test_a_warning_in_a_stage_shows_and_the_traceback_of_our_own_fault_does_not(tmp_path, caplog):
    def fail(_):
        logging.getLogger("apache_beam.runners.common").warning("retrying")
        raise OSError("the disk is gone")

    with pytest.raises(KithError, match=r"^the disk is gone$"):
        Runner(pipeline_options([]), Workspace(str(tmp_path))).map("Ask", 1, fail)
    assert caplog.messages == ["retrying"]


@pytest.mark.parametrize("cancel_works", [True, False])
def test_ctrl_c_cancels_a_remote_job_before_its_scratch_files_go(tmp_path, monkeypatch, capsys, cancel_works):
    scratch_at_each_poll = []

    class JobService:
        def Cancel(self, request):
            if not cancel_works:
                raise ConnectionError("no answer")
            assert request.job_id == "job-7"

        def GetState(self, request):
            scratch_at_each_poll.append(any(tmp_path.glob(".partial-*/*")))
            return api.JobStateEvent(
                state=api.JobState.CANCELLED if scratch_at_each_poll[1:] else api.JobState.CANCELLING
            )

    def interrupted():
        raise KeyboardInterrupt
        yield

    monkeypatch.setattr(beam.Pipeline, "run", lambda _: PipelineResult(JobService(), "job-7", [], interrupted()))
    monkeypatch.setattr(waiting, "POLL_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        preprocess(generate()[0], output=tmp_path)
    assert scratch_at_each_poll == [True, True] * cancel_works
    assert not any(tmp_path.glob(".partial-*"))
    said = capsys.readouterr().err
    assert "MergeEvents runs as Beam job job-7\n" in said
    assert ("Could not cancel Beam job job-7: no answer" in said) != cancel_works


@pytest.mark.parametrize("address", ["bucket://b/data", "cluster://b/data"])
def test_prepared_data_is_written_replaced_and_read_at_an_address(store, tmp_path, monkeypatch, address):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    rows, links = generate()
    local = prepare("local", rows, links)
    preprocess(rows[:50], output=address, beam_options=["--temp_location=bucket://b/scratch"])
    before = dict(store.files)

    def drop_the_line(file):
        if "links-" in file:
            store.watch = lambda _: None
            raise ConnectionError("the line dropped")

    store.watch = drop_the_line
    with pytest.raises(KithError, match="the line dropped"):
        rebuild("local", address)
    assert store.files == before
    assert_same_data(prepare(address, rows, links), local)
    stored = {path.relative_to("local").as_posix() for path in Path("local").rglob("[!.]*.*")}
    assert {file.removeprefix(f"{address}/") for file in store.files} == stored
    assert os.listdir() == ["local"]


def test_an_address_that_holds_other_files_is_left_alone(store):  # noqa: F811
    store.files["bucket://b/data/notes.txt"] = b"mine"
    with pytest.raises(KithError, match="new or empty folder"):
        preprocess(generate()[0], output="bucket://b/data")
    assert list(store.files) == ["bucket://b/data/notes.txt"]


@pytest.mark.parametrize("option", ["data_dir", "manual_dir"])
def test_a_folder_that_cannot_be_remote_refuses_an_address(tmp_path, option):
    with pytest.raises(KithError, match="must be a local path"):
        preprocess(dataset="ciao", output=tmp_path, **{option: "bucket://b/tfds"})
