"""Devices and clusters are fixed when TensorFlow starts, so these tests run in processes of their own."""

import json
import os
import socket
import subprocess
import sys

import numpy as np

from pipeline.training.checkpoint import read_arrays
from serving.loading import Export

SETTINGS = ["--set", "epochs=1", "steps=6", "heads=1"]
MIRRORED = """
import sys
from models.backend import tf
from pipeline.train import train

[cpu] = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
settings = {"epochs": 1, "steps": 6, "heads": 1}
train("danser", sys.argv[1], sys.argv[2], settings=settings, strategy=strategy, export=False)
"""


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def test_two_workers_and_two_devices_train_the_same_model(small_data, tmp_path):
    cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}
    command = [
        sys.executable,
        "-m",
        "pipeline.train",
        "--model",
        "danser",
        "--data",
        small_data,
        "--output",
        tmp_path / "workers",
    ]
    jobs = [
        subprocess.Popen(
            [*command, *SETTINGS],
            env=os.environ
            | {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})},
        )
        for index in range(2)
    ]
    jobs.append(subprocess.Popen([sys.executable, "-c", MIRRORED, small_data, tmp_path / "devices"]))
    try:
        assert [job.wait(300) for job in jobs] == [0, 0, 0]
    finally:
        for job in jobs:
            job.kill()

    workers, devices = (read_arrays(tmp_path / name / "measured/1/weights.npz") for name in ("workers", "devices"))
    for name, weight in workers.items():
        np.testing.assert_allclose(weight, devices[name], atol=1e-4, err_msg=name)
    assert workers["policy_heads.arms.0.bias"].any()  # it starts at zero, and only the policy's step moves it
    assert np.isfinite(Export.newest(tmp_path / "workers/export")("serving_default", user=["1"], item=["1"])["score"])
