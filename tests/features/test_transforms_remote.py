"""As much of Dataflow, Flink and Spark as can be shown without them: the options parse, and each stage can travel."""

import os
import subprocess
import sys
from pathlib import Path

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import SetupOptions

from features.transforms.engine.options import pipeline_options, threaded
from features.transforms.engine.runner import Runner
from features.transforms.engine.workspace import Workspace
from features.transforms.ptransforms import stages
from pipeline.preprocess import preprocess
from tests.reference.features import generate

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


def test_worker_processes_are_silent(tmp_path, capfd):
    options = pipeline_options(["--direct_running_mode=multi_processing"])
    reports = Runner(options, Workspace(str(tmp_path))).map("Ask", 1, lambda _: {"process": os.getpid()})
    assert reports[0]["process"] != os.getpid()
    assert capfd.readouterr() == ("", "")
