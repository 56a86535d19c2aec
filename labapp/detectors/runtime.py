"""What runs a detector's network for scoring, and on which device."""

import os
import platform
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from labapp.base.classes import ModelClasses
from labapp.base.images import Array
from labapp.base.progress import warn
from labapp.detectors.preprocessing import Preprocessing
from labapp.errors import InputError


@dataclass(frozen=True)
class Traits:
    """What a detector is, apart from its network."""

    preprocessing: Preprocessing
    has_objectness: bool
    nms_iou: float | None
    classes: ModelClasses | None = None
    score_floor: float = 0
    """The score under which the model itself leaves boxes out."""


class Runtime(Protocol):
    """Runs a detector's network on inputs that are already scaled and padded."""

    traits: Traits
    description: str

    def run(self, inputs: Iterable[Array], *, with_boxes: bool) -> Iterator[list[Array]]:
        """Give for each uint8 input, in order: confidence [n], objectness [n] and, if wanted, boxes [n, 4]."""


def asked_device(asked: str | None) -> str:
    """Check the spelling of the device that the user wants, without looking for it. It may be `auto`."""
    device = (asked or os.environ.get("LABAPP_DEVICE") or "auto").lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]{1,3})?", device):
        raise InputError(f"Unknown device {device!r}. Choose from: auto, cpu, cuda, cuda:N, mps.")
    return device


def choose_device(asked: str | None = None) -> str:
    """Choose `asked`, or LABAPP_DEVICE, or else the GPU if there is one. One that was asked for must be there."""
    device = asked_device(asked)
    if device == "cpu" or (device == "auto" and not _may_have_gpu()):
        return "cpu"
    import torch

    from labapp.detectors.gpu import why_unsupported

    found = torch.accelerator.current_accelerator(check_available=True)
    if device == "auto":
        if found and (problem := why_unsupported(found.type)):
            warn(f"{problem} Until then, labapp uses the CPU.")
            return "cpu"
        return found.type if found else "cpu"
    kind, _, index = device.partition(":")
    if not found or found.type != kind or int(index or 0) >= torch.accelerator.device_count():
        raise InputError(f"torch finds no device {device!r} on this computer.")
    if problem := why_unsupported(device):
        raise InputError(f"{problem} Or use --device cpu.")
    return device


def _may_have_gpu() -> bool:
    """Asking torch takes seconds, and a compiled model on the CPU does not need it."""
    on_apple_silicon = sys.platform == "darwin" and platform.machine() == "arm64"
    drivers = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg", "/dev/nvmap")
    return on_apple_silicon or bool(shutil.which("nvidia-smi")) or any(Path(driver).exists() for driver in drivers)
