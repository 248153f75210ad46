"""The choice of device, on made-up machines, and what TensorFlow may say on the way."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from features.core.errors import KithError
from models import backend
from models.backend import tf
from pipeline import check_gpu
from pipeline.training import gpu
from pipeline.training.devices import choose_device, out_of_memory_explained
from tests.serving.toy import publish

ROOT = Path(__file__).parents[2]


class Machine:
    """It starts with no GPU, a driver and every CUDA library."""

    def __init__(self, folder, patch):
        self.folder, self.missing, self.registered, self.visible, self.started = folder, set(), [], [], False
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        patch.setenv("PATH", str(folder))
        patch.setattr(gpu, "DEVICE_FILES", folder)
        patch.setattr(gpu, "PCI_DEVICES", folder / "pci")
        patch.setattr(gpu, "_loads", lambda name: name not in self.missing)
        patch.setattr(tf.test, "is_built_with_cuda", lambda: True)
        patch.setattr(tf.config, "list_physical_devices", lambda kind: self.registered)
        patch.setattr(tf.config, "get_visible_devices", lambda kind: self.visible)
        patch.setattr(tf.config, "set_visible_devices", self.show)
        patch.setattr(tf.config.experimental, "get_device_details", lambda name: {"device_name": name})

    def show(self, devices, kind):
        if self.started and devices != self.visible:
            raise RuntimeError("Visible devices cannot be modified after being initialized")
        self.visible = devices

    def plug_in(self, driver=None):
        card = self.folder / "pci/0000:01:00.0"
        card.mkdir(parents=True)
        (card / "vendor").write_text("0x10de\n")
        (card / "class").write_text("0x030200\n")
        if driver:
            (card / "driver").symlink_to(self.folder / driver)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return Machine(tmp_path, monkeypatch)


def test_without_a_gpu_only_asking_for_one_fails(machine):
    assert choose_device() == choose_device("cpu") == "CPU"
    with pytest.raises(KithError, match="has no NVIDIA GPU"):
        choose_device("gpu")
    with pytest.raises(KithError, match="auto, cpu, gpu"):
        choose_device("cuda")


def test_working_gpus_are_used_unless_the_cpu_is_asked_for(machine):
    machine.registered = machine.visible = ["NVIDIA L4", "NVIDIA L4"]
    assert choose_device() == choose_device("gpu") == "GPU (2 x NVIDIA L4)"
    assert choose_device("cpu") == "CPU"
    machine.started = True
    with pytest.raises(KithError, match="already runs on the CPU"):
        choose_device("gpu")


@pytest.mark.parametrize(
    ("missing", "reason"),
    [({"Cusolver"}, r"\(Cusolver\).*\[gpu\]"), ({"CudaDriver"}, "install the driver"), (set(), "nvidia-smi")],
)
def test_a_gpu_that_cannot_be_used_stops_the_job_unless_the_cpu_is_asked_for(machine, monkeypatch, missing, reason):
    (machine.folder / "nvidia0").touch()
    machine.missing = missing
    with pytest.raises(KithError, match=f"{reason}.*--device cpu"):
        choose_device()
    assert choose_device("cpu") == "CPU"
    for value in ("", "-1"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", value)
        assert choose_device() == "CPU"
        with pytest.raises(KithError, match="hides every GPU"):
            choose_device("gpu")


@pytest.mark.parametrize(("driver", "ours"), [(None, True), ("nouveau", True), ("nvidia", False)])
def test_a_card_without_its_driver_counts_and_a_hosts_card_does_not(machine, driver, ours):
    machine.plug_in(driver)
    assert gpu.present() == ours


def test_a_gpu_that_only_the_driver_lists_counts(machine):
    tool = machine.folder / "nvidia-smi"
    tool.write_text("#!/bin/sh\necho 'GPU 0: NVIDIA L4'\n")
    tool.chmod(0o755)
    assert gpu.present()


def test_the_check_needs_the_libraries_and_no_gpu(machine, capsys):
    check_gpu.main([])
    assert "training would use: CPU" in capsys.readouterr().out
    machine.missing = {"Cudnn"}
    with pytest.raises(KithError, match="Cudnn"):
        check_gpu.main([])


@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this TensorFlow has no CUDA loader")
def test_tensorflows_loader_answers_for_each_library():
    """Its functions have C++ names, which a new TensorFlow may change."""
    assert {type(gpu._loads(name)) for name in (*gpu.CUDA_LIBRARIES, "CudaDriver")} == {bool}


def test_only_harmless_lines_are_dropped(capfd):
    trace = "=== Source Location Trace: === \nexternal/xla/xla/stream_executor/cuda/cuda_status.cc:50\n\n"
    warning = "W0000 gpu_device.cc:2342] Cannot dlopen some GPU libraries.\n"
    mismatch = "E0000 cuda_platform.cc:52] failed call to cuInit: CUDA_ERROR_SYSTEM_DRIVER_MISMATCH\n" + trace
    absent = "E0000 cuda_platform.cc:57] failed call to cuInit: INTERNAL: UNKNOWN ERROR (303)\n" + trace
    with backend.without_harmless_lines():
        os.write(
            2, f"{warning}I0000 port.cc:153] oneDNN custom operations are on. You may\n{absent}{mismatch}".encode()
        )
    assert capfd.readouterr().err == warning + mismatch


def test_a_process_that_serves_is_quiet_shares_the_gpu_and_keeps_float32_and_warnings(tmp_path):
    code = f"""
import os, pathlib
from models.backend import tf
from serving.hosting.versions import Version
Version(pathlib.Path({str(publish(tmp_path / "1"))!r}), frozenset())
print(os.environ["TF_FORCE_GPU_ALLOW_GROWTH"], tf.config.experimental.tensor_float_32_execution_enabled())
tf.get_logger().warning("heard")
"""
    plain = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=plain, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("true False\n", "WARNING:tensorflow:heard\n")


def fail(kind, message):
    raise kind(None, None, message)


@pytest.mark.parametrize(
    ("work", "cause"),
    [
        (lambda: np.empty(1 << 60, np.int8), "Unable to allocate 1.00 EiB"),
        # A real failure takes TensorFlow ten seconds of retries. These are its messages.
        (
            lambda: fail(tf.errors.ResourceExhaustedError, "Out of memory while trying to allocate 4.00TiB. [Op:f_7]"),
            "Out of memory while trying to allocate 4.00TiB",
        ),
        (
            lambda: fail(
                tf.errors.ResourceExhaustedError, "{{f}} OOM when allocating tensor with shape[9,9] and\n[Op]"
            ),
            "OOM when allocating tensor with shape[9,9]",
        ),
        (lambda: fail(tf.errors.InternalError, "Failed copying: Dst tensor is not initialized."), "Dst tensor"),
    ],
)
def test_running_out_of_memory_says_what_to_lower(work, cause):
    with pytest.raises(KithError, match=r"ran out of memory.*batch_size") as caught, out_of_memory_explained():
        work()
    assert cause in str(caught.value)
    assert "[Op" not in str(caught.value)


def test_a_full_disk_is_not_a_lack_of_memory():
    with pytest.raises(tf.errors.ResourceExhaustedError), out_of_memory_explained():
        fail(tf.errors.ResourceExhaustedError, "run/logs; No space left on device")
