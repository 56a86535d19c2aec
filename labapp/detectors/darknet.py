"""YOLOv2 for COCO, built in torch and read from Darknet's `.weights` format."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from labapp.base.classes import ModelClasses, model_classes
from labapp.base.coco_classes import COCO_CLASSES
from labapp.base.images import Array
from labapp.detectors.adapter import (
    Candidates,
    Detector,
    cells,
    corners,
    product_logit,
    softmax_logit,
    strongest,
    thys_logit,
)
from labapp.detectors.options import THYS
from labapp.detectors.preprocessing import Preprocessing
from labapp.errors import InputError

_STRIDE = 32
_ANCHORS = ((0.57273, 0.677385), (1.87446, 2.06253), (3.33843, 5.47434), (7.88282, 3.52778), (9.77052, 9.16828))
# Each convolution as (filters, kernel); None is a 2 × 2 max-pool.
_POOL = None
_FINE = (
    *((32, 3), _POOL, (64, 3), _POOL, (128, 3), (64, 1), (128, 3), _POOL, (256, 3), (128, 1), (256, 3), _POOL),
    *((512, 3), (256, 1), (512, 3), (256, 1), (512, 3)),
)
_COARSE = (_POOL, (1024, 3), (512, 1), (1024, 3), (512, 1), (1024, 3), (1024, 3), (1024, 3))


class YoloV2(Detector):
    """The network of Darknet's `yolov2.cfg`, with batch norm folded into its convolutions."""

    has_objectness = True
    nms_iou = 0.45
    preprocessing = Preprocessing(608, pad_to_multiple=_STRIDE, pad_to_square=True, pad_level=128)
    anchors: Tensor
    classes: ModelClasses

    def __init__(self, classes: ModelClasses, as_thys: bool) -> None:
        """`as_thys` gives the network and the score of Thys's code, both of which differ from Darknet's."""
        super().__init__()
        self.classes = classes
        self.as_thys = as_thys
        # In the order of the weights file.
        self.fine = _stack(3, *_FINE)
        self.coarse = _stack(512, *_COARSE)
        self.passthrough = _stack(512, (64, 1))
        self.joined = _stack(1280, (1024, 3))
        self.region = nn.Conv2d(1024, len(_ANCHORS) * (5 + len(COCO_CLASSES)), 1)
        self.register_buffer("anchors", torch.tensor(_ANCHORS)[:, None] * _STRIDE)

    def forward(self, images: Tensor) -> Candidates:
        fine = self.fine(images)
        shrink = space_to_depth if self.as_thys else reorg
        feature = self.joined(torch.cat([shrink(self.passthrough(fine)), self.coarse(fine)], 1))
        raw = self.region(feature).float().flatten(2).unflatten(1, (len(_ANCHORS), -1)).transpose(2, 3)
        boxes = corners((raw[..., :2].sigmoid() + cells(feature)) * _STRIDE, raw[..., 2:4].exp() * self.anchors)
        objectness = raw[..., 4].flatten(1)
        logits = raw[..., 5:].flatten(1, 2)
        subjects = self.classes.subjects
        if self.as_thys:
            person = thys_logit(objectness, logits, subjects)
        else:
            person = product_logit(objectness, strongest([softmax_logit(logits, number) for number in subjects]))
        return Candidates(boxes.flatten(1, 2), person, objectness)


def reorg(feature: Tensor) -> Tensor:
    """Darknet's space-to-depth, which the weights were trained with.

    It is not the usual one: it first reads its input as a quarter of the channels at twice the size.
    """
    batch, channels, height, width = feature.shape
    shuffled = feature.reshape(batch, channels // 4, height, 2, width, 2).permute(0, 3, 5, 1, 2, 4)
    return shuffled.reshape(batch, channels * 4, height // 2, width // 2)


def space_to_depth(feature: Tensor) -> Tensor:
    """The usual space-to-depth, which Thys's code has in place of `reorg`: all channels of each corner in turn."""
    return torch.cat([feature[..., row::2, column::2] for row in (0, 1) for column in (0, 1)], 1)


def _stack(channels: int, *layers: tuple[int, int] | None) -> nn.Sequential:
    stack = nn.Sequential()
    for layer in layers:
        if layer is None:
            stack.append(nn.MaxPool2d(2))
        else:
            filters, kernel = layer
            stack.extend([nn.Conv2d(channels, filters, kernel, padding=kernel // 2), nn.LeakyReLU(0.1, inplace=True)])
            channels = filters
    return stack


def load(weights: Path, head: str | None = None, classes: Sequence[str] = ()) -> Detector:
    """Load a `.weights` file, which must have exactly YOLOv2's number of values."""
    detector = YoloV2(model_classes(COCO_CLASSES, weights, classes), as_thys=head == THYS)
    convolutions = [layer for layer in detector.modules() if isinstance(layer, nn.Conv2d)]
    # Each has biases; then, but for the last, batch norm's scales, means and variances; then its kernels.
    sizes = [(1 if conv is detector.region else 4) * conv.out_channels + conv.weight.numel() for conv in convolutions]
    for conv, values in zip(convolutions, torch.from_numpy(_floats(weights, sum(sizes))).split(sizes), strict=True):
        biases = values[: -conv.weight.numel()]
        kernels = values[-conv.weight.numel() :].view_as(conv.weight)
        if conv is not detector.region:
            shift, scale, mean, variance = biases.view(4, -1)
            gain = scale / (variance + 1e-5).sqrt()
            biases = shift - mean * gain
            kernels = kernels * gain.view(-1, 1, 1, 1)
        conv.weight = nn.Parameter(kernels.clone())
        conv.bias = nn.Parameter(biases.clone())
    return detector


def _floats(weights: Path, count: int) -> Array:
    major, minor = np.append(np.fromfile(weights, "<i4", 2), [0, 0]).tolist()[:2]
    # Three integers of version, then the number of images seen: 64 bits from version 0.2 on.
    header = 20 if major * 10 + minor >= 2 and major < 1000 and minor < 1000 else 16
    if (size := weights.stat().st_size) != header + 4 * count:
        raise InputError(
            f"{weights} is cut short, or is not YOLOv2 for COCO: it has {size:,} bytes, not {header + 4 * count:,}."
        )
    return np.fromfile(weights, "<f4", offset=header)
