"""A detector on a GPU, checked against the CPU the first time that the two meet."""

import hashlib
import platform
from contextlib import suppress
from pathlib import Path

import torch

from labapp.base.folders import cache_folder
from labapp.base.progress import notify
from labapp.detectors.adapter import Detector, load_detector
from labapp.detectors.agreement import agree, card_outputs
from labapp.detectors.cache_key import cache_key
from labapp.detectors.registry import DetectorSpec
from labapp.detectors.torch_runtime import TorchRuntime
from labapp.errors import LabError

_SHARE_IF_PROPOSALS_ARE_PICKED = 0.5  # Of the values that must agree. A faulty GPU gets nearly all of them wrong.
_REMEDY = "Update the GPU's driver and torch, or use --device cpu."


def gpu_runtime(spec: DetectorSpec, weights: Path, weights_sha256: str, device: str) -> TorchRuntime:
    """Give a detector's runtime on a GPU, or refuse a GPU whose results are not the CPU's."""
    detector = load_detector(spec)
    check_once(detector, spec.name, cache_key(spec, weights, weights_sha256), device)
    return TorchRuntime(detector, device)


def check_once(detector: Detector, name: str, key: str, device: str) -> None:
    """Compare the two devices, unless the cache says that they have agreed on the detector with this key."""
    gpu = torch.cuda.get_device_name(device) if device.startswith("cuda") else device
    digest = hashlib.sha256(f"{key} {gpu} {platform.platform()}".encode()).hexdigest()
    passed = cache_folder() / "checked-gpus" / digest
    if passed.exists():
        return
    notify(f"Checking {name} on {device} against the CPU. This is done once.")
    expected = card_outputs(TorchRuntime(detector, "cpu"))
    try:
        found = card_outputs(TorchRuntime(detector, device))
    except RuntimeError as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise LabError(f"{name} cannot run on {device}: {cause}. {_REMEDY}") from error
    if not agree(found, expected, _SHARE_IF_PROPOSALS_ARE_PICKED if detector.picks_proposals else 1):
        raise LabError(f"{name} gives other results on {device} than on the CPU, so nothing was scored. {_REMEDY}")
    with suppress(OSError):  # Without a cache, the check is merely done again.
        passed.parent.mkdir(parents=True, exist_ok=True)
        passed.touch()
