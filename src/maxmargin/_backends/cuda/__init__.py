"""Every GPU operation, in PyTorch and Triton.

Importing this file, or `lockstep`, does not import PyTorch. A device has no driver or proof.
"""

import re
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from maxmargin._arrays import on_host
from maxmargin._caller import option
from maxmargin.errors import _UsageError

if TYPE_CHECKING:
    from maxmargin._backends.cuda.device import Device

DEVICE_NAMES = "'cpu', 'auto', 'cuda' or a GPU such as 'cuda:1'"
# It runs a GPU's code on the CPU, which is how that code is tested.
CPU_TENSORS = "torch:cpu"
_NAME = re.compile(f"cpu|auto|cuda(:(0|[1-9][0-9]*))?|{CPU_TENSORS}")


def is_device_name(name: object) -> bool:
    return isinstance(name, str) and _NAME.fullmatch(name) is not None


def find_device(name: str) -> "Device | None":
    """Return the device if this machine has it. None stands for the CPU."""
    if name == "cpu" or not is_device_name(name) or not find_spec("torch"):
        return None
    from maxmargin._backends.cuda.device import Device, gpu_count

    if name == CPU_TENSORS:
        return Device("cpu")
    is_there = int(name.partition(":")[2] or 0) < gpu_count()
    return Device("cuda" if name == "auto" else name) if is_there else None


def left_in_place(X: Any, name: str) -> Any:
    """Return a tensor as a `Resident` if it is on this kind of device, and else on the host."""
    if not (device := find_device(name)):
        return on_host(X)
    from maxmargin._backends.cuda.resident import Resident

    return Resident.of_tensor(X, device if ":" in name else None, device.is_gpu) or on_host(X)


def require_device(name: str) -> "Device | None":
    """As `find_device`, but it is an error to name a device that is not there."""
    if not is_device_name(name):
        raise _UsageError(f"{option('device')} must be {DEVICE_NAMES}, not {name!r}.")
    if (device := find_device(name)) or name in ("cpu", "auto"):
        return device
    asked, otherwise = option("device", name), f"or use {option('device', 'cpu')}."
    if not find_spec("torch"):
        raise ImportError(
            f'{asked} needs PyTorch. Install it with pip install "maxmargin[gpu]", {otherwise}'
        )
    from maxmargin._backends.cuda.device import why_absent

    raise ValueError(f"{asked} is not on this machine: {why_absent()}, {otherwise}")
