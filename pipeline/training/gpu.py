"""Whether this machine has an NVIDIA GPU, and why TensorFlow does not use it."""

import ctypes
import os
import shutil
import subprocess
from pathlib import Path

from models.backend import tf

DEVICE_FILES = Path("/dev")
PCI_DEVICES = Path("/sys/bus/pci/devices")
# TensorFlow registers a GPU only if all of these load.
CUDA_LIBRARIES = ("CudaRuntime", "Cublas", "CublasLt", "Cufft", "Cusolver", "Cusparse", "Cudnn")


def hidden() -> bool:
    """Whether `CUDA_VISIBLE_DEVICES` asks for no GPU."""
    return os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1")


def present() -> bool:
    """Whether there is a GPU for this process. A host's GPU that was not given to this container does not count."""
    return (
        any(DEVICE_FILES.glob("nvidia[0-9]*")) or _listed_by_driver() or any(map(_lacks_driver, PCI_DEVICES.glob("*")))
    )


def installation_fault() -> str | None:
    """What keeps this installation from using any GPU. Finding out needs no GPU and no driver."""
    if not tf.test.is_built_with_cuda():
        return "this build of TensorFlow has no CUDA support; install Kith's `gpu` extra on x86-64 Linux"
    if missing := [name for name in CUDA_LIBRARIES if not _loads(name)]:
        return f"CUDA's libraries do not load ({', '.join(missing)}); install them with `pip install '.[gpu]'`"
    return None


def why_unused() -> str:
    """Why TensorFlow has registered no GPU, and what to do about it."""
    if hidden():
        return f"CUDA_VISIBLE_DEVICES={os.environ['CUDA_VISIBLE_DEVICES']!r} hides every GPU; unset it"
    if not present():
        return "this machine has no NVIDIA GPU (a container needs `--gpus all`)"
    if fault := installation_fault():
        return fault
    if not _loads("CudaDriver"):
        return "the NVIDIA driver's libcuda.so.1 does not load; install the driver"
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return f"the driver offers no GPU for CUDA_VISIBLE_DEVICES={visible!r}; compare `nvidia-smi -L`"
    return "the driver did not start it; see TensorFlow's warning above, and `nvidia-smi`"


class _StatusOrHandle(ctypes.Structure):
    """C++'s `absl::StatusOr<void*>`, padded so that ctypes too has it returned through memory."""

    _fields_ = (("status", ctypes.c_size_t), ("handle", ctypes.c_void_p), ("padding", ctypes.c_char * 16))
    OK = 1


def _loads(library: str) -> bool:
    """TensorFlow has search paths of its own and does not say which library failed, so ask its C++ loader."""
    framework = ctypes.CDLL(os.path.join(tf.sysconfig.get_lib(), "libtensorflow_framework.so.2"))
    name = f"Get{library}DsoHandle"
    load = framework[f"_ZN3tsl8internal9DsoLoader{len(name)}{name}Ev"]
    load.restype = _StatusOrHandle
    return load().status == _StatusOrHandle.OK


def _listed_by_driver() -> bool:
    """Under WSL a GPU has no device file of NVIDIA's."""
    if not (tool := shutil.which("nvidia-smi")):
        return False
    return subprocess.run([tool, "-L"], capture_output=True, check=False).stdout.startswith(b"GPU ")


def _lacks_driver(device: Path) -> bool:
    """Whether a PCI device is an NVIDIA display or 3D controller that is bound to no driver that could run CUDA."""
    vendor, kind = ((device / name).read_text() for name in ("vendor", "class"))
    is_gpu = vendor.startswith("0x10de") and kind.startswith("0x03")
    return is_gpu and (device / "driver").resolve().name not in ("nvidia", "vfio-pci")
