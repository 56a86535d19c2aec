"""The interface that each family of detectors implements."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from labapp.detectors.preprocessing import Preprocessing
from labapp.detectors.registry import DetectorSpec, fetch_weights
from labapp.errors import InputError


class Candidates(NamedTuple):
    """Every box that the network proposes, before any threshold or suppression."""

    boxes: Tensor
    """[batch, n, 4]: left, top, right, bottom in the input's pixels."""
    person_logit: Tensor
    """[batch, n]: its sigmoid is the person confidence."""
    objectness_logit: Tensor
    """[batch, n]: its sigmoid is the objectness. Without objectness, `person_logit` again."""


class Detector(nn.Module):
    """`forward` takes RGB in [0, 1] as [batch, 3, height, width], and is differentiable with respect to it."""

    preprocessing: Preprocessing
    has_objectness: bool = False
    nms_iou: float | None = None
    """The overlap at which the publisher suppresses a weaker box; None where it suppresses none."""

    def forward(self, images: Tensor) -> Candidates:
        raise NotImplementedError


def load_detector(spec: DetectorSpec) -> Detector:
    """Frozen, in evaluation mode, on the CPU."""
    module, function = spec.adapter.split(":")
    detector: Detector = getattr(import_module(module), function)(fetch_weights(spec))
    return detector.eval().requires_grad_(False)


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def person_class(names: Mapping[int, str] | Sequence[str], weights: Path) -> int:
    by_index = names if isinstance(names, Mapping) else dict(enumerate(names))
    if [str(name) for name in by_index.values()] == [str(index) for index in range(80)]:
        return 0  # COCO's 80 classes, saved without their names, as YOLOv10's authors did.
    for wanted in ("person", "pedestrian", "people", "human"):
        for index, name in by_index.items():
            if str(name).strip().lower() == wanted:
                return int(index)
    listed = ", ".join(str(name) for name in list(by_index.values())[:8])
    raise InputError(f"{weights} has no class named 'person'. Its classes begin: {listed}.")


def softmax_logit(logits: Tensor, index: int) -> Tensor:
    """The logit of one class's softmax probability, over the last axis."""
    others = torch.cat([logits[..., :index], logits[..., index + 1 :]], -1)
    return logits[..., index] - others.logsumexp(-1)


def product_logit(a: Tensor, b: Tensor) -> Tensor:
    """The logit of sigmoid(a) × sigmoid(b), exact where either saturates."""
    return -torch.stack([-a, -b, -a - b]).logsumexp(0)


def corners(centre: Tensor, size: Tensor) -> Tensor:
    return torch.cat([centre - size / 2, centre + size / 2], -1)
