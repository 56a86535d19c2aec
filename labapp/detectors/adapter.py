"""The interface that each family of detectors implements."""

from collections.abc import Sequence
from functools import reduce
from importlib import import_module
from inspect import signature
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from labapp.base.classes import ModelClasses
from labapp.detectors.defence_gradients import defend_with_gradient
from labapp.detectors.defences import Defence
from labapp.detectors.gpu import memory_format
from labapp.detectors.preprocessing import Preprocessing
from labapp.detectors.registry import DetectorSpec
from labapp.detectors.runtime import Traits
from labapp.detectors.weights import fetch_weights
from labapp.errors import InputError

_NEVER = -100.0  # The logit of a box that is not the subject's at all.


class Candidates(NamedTuple):
    """Every box that the network proposes, before any threshold or suppression."""

    boxes: Tensor
    """[batch, n, 4]: left, top, right, bottom in the input's pixels."""
    person_logit: Tensor
    """[batch, n]: its sigmoid is the person confidence."""
    objectness_logit: Tensor
    """[batch, n]: its sigmoid is the objectness. Without objectness, `person_logit` again."""


class Detector(nn.Module):
    """A network that finds people, as each family's adapter presents it.

    `forward` takes RGB in [0, 1] as [batch, 3, height, width], and is differentiable with respect to it.
    """

    preprocessing: Preprocessing
    has_objectness: bool = False
    nms_iou: float | None = None
    """The overlap at which the publisher suppresses a weaker box; None where it suppresses none."""
    can_be_compiled: bool = True
    """False if its tensors' sizes depend on what is in the picture, which torch cannot export."""
    picks_proposals: bool = False
    """Whether it goes on with only its best proposals, so that rounding can change which candidates it gives."""
    classes: ModelClasses | None = None

    def forward(self, images: Tensor) -> Candidates:
        raise NotImplementedError

    @property
    def traits(self) -> Traits:
        return Traits(self.preprocessing, self.has_objectness, self.nms_iou, self.classes)

    def on(self, device: str, *, training: bool = False) -> Self:
        """Move to a device, in the best memory layout for it. `training` says that gradients will pass through."""
        return self.to(device, memory_format=memory_format(device, training=training))  # type: ignore[call-overload]


class Defended(Detector):
    """A detector behind input defences, which training can differentiate."""

    def __init__(self, inner: Detector, defences: Sequence[Defence]) -> None:
        super().__init__()
        self.inner = inner
        self._defences = defences
        self.preprocessing = inner.preprocessing
        self.has_objectness = inner.has_objectness
        self.nms_iou = inner.nms_iou
        self.classes = inner.classes

    def forward(self, images: Tensor) -> Candidates:
        with torch.autocast(images.device.type, enabled=False):
            levels = images.float() * 255
            for defence in self._defences:
                levels = defend_with_gradient(defence, levels)
        return self.inner((levels / 255).to(images.dtype))


def load_detector(spec: DetectorSpec) -> Detector:
    """Load a detector's network: frozen, in evaluation mode, and on the CPU."""
    if not spec.has_gradients:
        raise InputError(f"{spec.name} has no gradients. A patch is trained against the model that it was made from.")
    module, function = spec.adapter.split(":")
    load = getattr(import_module(module), function)
    options = {key: value for key, value in (("head", spec.head), ("classes", spec.classes)) if value}
    if spec.classes and "classes" not in signature(load).parameters:
        raise InputError(f"The package that adds {spec.name} offers no choice of class.")
    detector: Detector = load(fetch_weights(spec), **options)
    if spec.defences:
        detector = Defended(detector, spec.defences)
    return detector.eval().requires_grad_(False)


def cells(feature: Tensor) -> Tensor:
    """Give the column and row of each cell of a feature map, as [rows × columns, 2]."""
    rows, columns = (torch.arange(n, dtype=torch.float32, device=feature.device) for n in feature.shape[2:])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1).flatten(0, 1)


def softmax_logit(logits: Tensor, index: int) -> Tensor:
    """Give the logit of one class's softmax probability, over the last axis."""
    others = torch.cat([logits[..., :index], logits[..., index + 1 :]], -1)
    return logits[..., index] - others.logsumexp(-1)


def product_logit(a: Tensor, b: Tensor) -> Tensor:
    """Give the logit of sigmoid(a) × sigmoid(b), exact where either saturates."""
    return -torch.stack([-a, -b, -a - b]).logsumexp(0)


def strongest(logits: Sequence[Tensor]) -> Tensor:
    """Give the person logit from those of the classes that are people: a box counts with the likeliest of them."""
    return reduce(torch.maximum, logits)


def thys_logit(objectness: Tensor, classes: Tensor, subjects: Sequence[int]) -> Tensor:
    """Give the score of Thys's code: the objectness, where the likeliest of `classes` [..., c] is the subject's."""
    is_subject = strongest([classes[..., number] for number in subjects]) >= classes.amax(-1)
    return torch.where(is_subject, objectness, _NEVER)


def stretched(images: Tensor, preprocessing: Preprocessing) -> Tensor:
    """Scale images to the one size that a network takes, if it takes no other. Training passes any size."""
    if size := preprocessing.fixed_px:
        return interpolate(images, size[::-1], mode="bilinear")
    return images


def from_fractions(boxes: Tensor, images: Tensor) -> Tensor:
    """Turn centres and sizes [..., 4], as fractions of the images' sides, into boxes in their pixels."""
    height, width = images.shape[2:]
    left, top, right, bottom = corners(*boxes.float().split(2, -1)).unbind(-1)
    return torch.stack([left * width, top * height, right * width, bottom * height], -1)


def corners(centre: Tensor, size: Tensor) -> Tensor:
    """Turn centres and sizes [..., 2] into boxes [..., 4]: left, top, right, bottom."""
    return torch.cat([centre - size / 2, centre + size / 2], -1)
