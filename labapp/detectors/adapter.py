"""The interface that each family of detectors implements."""

from importlib import import_module
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from labapp.detectors.preprocessing import Preprocessing
from labapp.detectors.registry import DetectorSpec
from labapp.detectors.runtime import Traits
from labapp.detectors.weights import fetch_weights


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

    @property
    def traits(self) -> Traits:
        return Traits(self.preprocessing, self.has_objectness, self.nms_iou)

    def on(self, device: str) -> Self:
        return self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def load_detector(spec: DetectorSpec) -> Detector:
    """Frozen, in evaluation mode, on the CPU."""
    module, function = spec.adapter.split(":")
    options = {"head": spec.head} if spec.head else {}
    detector: Detector = getattr(import_module(module), function)(fetch_weights(spec), **options)
    if spec.defences:
        from labapp.detectors.seeing_through import Defended

        detector = Defended(detector, spec.defences)
    return detector.eval().requires_grad_(False)


def cells(feature: Tensor) -> Tensor:
    """[rows × columns, 2]: the column and row of each cell of a feature map."""
    rows, columns = (torch.arange(n, dtype=torch.float32, device=feature.device) for n in feature.shape[2:])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1).flatten(0, 1)


def softmax_logit(logits: Tensor, index: int) -> Tensor:
    """The logit of one class's softmax probability, over the last axis."""
    others = torch.cat([logits[..., :index], logits[..., index + 1 :]], -1)
    return logits[..., index] - others.logsumexp(-1)


def product_logit(a: Tensor, b: Tensor) -> Tensor:
    """The logit of sigmoid(a) × sigmoid(b), exact where either saturates."""
    return -torch.stack([-a, -b, -a - b]).logsumexp(0)


def corners(centre: Tensor, size: Tensor) -> Tensor:
    return torch.cat([centre - size / 2, centre + size / 2], -1)
