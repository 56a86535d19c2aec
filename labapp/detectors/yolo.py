"""Original YOLOv5, with its objectness, and the current Ultralytics models and their RT-DETR, which have none."""

import math
from collections.abc import Iterable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from labapp.base.classes import ModelClasses, model_classes
from labapp.detectors.adapter import (
    Candidates,
    Detector,
    cells,
    corners,
    from_fractions,
    product_logit,
    stretched,
    strongest,
    thys_logit,
)
from labapp.detectors.checkpoint import Checkpoint, read_checkpoint
from labapp.detectors.defences import LUMA
from labapp.detectors.options import THYS
from labapp.detectors.preprocessing import Preprocessing
from labapp.detectors.quiet_ultralytics import tasks
from labapp.errors import InputError

# What the names of a head's branches begin with.
_ONE_TO_MANY = ""
_ONE_TO_ONE = "one2one_"
_BOX_AND_OBJECTNESS = 5  # The outputs of each YOLOv5 anchor that come before its classes.
_YOLOV5_HEADS = ("models.yolo.Detect", "models.yolo.Segment")
_ULTRALYTICS_HEADS = ("Detect", "v10Detect", "Pose", "Pose26", "Segment", "Segment26")
_RT_DETR_HEAD = "RTDETRDecoder"


def features_of(body: Iterable[Any], levels: Sequence[int], images: Tensor) -> list[Tensor]:
    """Run a YOLO's layers, each of which names those that feed it, and give the outputs of those at `levels`."""
    outputs: list[Tensor] = []
    for layer in body:
        if not outputs:
            outputs.append(layer(images))
        else:
            sources = layer.f
            outputs.append(layer(outputs[sources] if isinstance(sources, int) else [outputs[i] for i in sources]))
    return [outputs[level] for level in levels]


class _Yolo(Detector):
    classes: ModelClasses
    luma: Tensor

    def __init__(self, checkpoint: Checkpoint, classes: ModelClasses) -> None:
        super().__init__()
        head: Any = checkpoint.head
        self.body = checkpoint.body
        self.levels: list[int] = list(head.f)
        self.classes = classes
        self.is_grey = checkpoint.channels == 1
        self.register_buffer("luma", torch.tensor(LUMA).view(3, 1, 1))

    def features(self, images: Tensor) -> list[Tensor]:
        """Run the body, and give the feature maps that the head reads."""
        if self.is_grey:
            images = (images * self.luma.to(images.dtype)).sum(1, keepdim=True)
        return features_of(self.body, self.levels, images)

    def fuse(self) -> None:
        """Fold each batch norm into its convolution, by Ultralytics' own code."""
        holder = tasks.BaseModel()
        holder.model = self
        holder.fuse(verbose=False)


class _GridYolo(_Yolo):
    def __init__(self, checkpoint: Checkpoint, classes: ModelClasses) -> None:
        super().__init__(checkpoint, classes)
        head: Any = checkpoint.head
        self.strides: list[float] = head.stride.tolist()
        stride = int(max(self.strides))
        long_side = math.ceil(checkpoint.image_size / stride) * stride
        self.preprocessing = Preprocessing(long_side, pad_to_multiple=stride, grey=self.is_grey)


class YoloV5(_GridYolo):
    """An original YOLOv5, which has anchors and an objectness."""

    has_objectness = True
    nms_iou = 0.45
    anchors: Tensor

    def __init__(self, checkpoint: Checkpoint, classes: ModelClasses, as_thys: bool) -> None:
        super().__init__(checkpoint, classes)
        head: Any = checkpoint.head
        self.as_thys = as_thys
        needed = range(head.nc) if as_thys else classes.subjects
        kept = [*range(_BOX_AND_OBJECTNESS), *(_BOX_AND_OBJECTNESS + number for number in needed)]
        rows = [anchor * head.no + row for anchor in range(head.na) for row in kept]
        self.rows_an_anchor = len(kept)
        self.outputs = nn.ModuleList(_only_rows(conv, rows) for conv in head.m)
        self.register_buffer("anchors", head.anchors * head.stride.float().view(-1, 1, 1))
        self.fuse()

    def forward(self, images: Tensor) -> Candidates:
        boxes, logits = [], []
        for level, feature in enumerate(self.features(images)):
            raw = (
                self.outputs[level](feature).float().flatten(2).unflatten(1, (-1, self.rows_an_anchor)).transpose(2, 3)
            )
            shift, growth = (raw[..., :4].sigmoid() * 2).split(2, -1)
            centre = (shift - 0.5 + cells(feature)) * self.strides[level]
            boxes.append(corners(centre, growth**2 * self.anchors[level, :, None]).flatten(1, 2))
            logits.append(raw[..., 4:].flatten(1, 2))
        table = torch.cat(logits, 1)
        objectness, classes = table[..., 0], table[..., 1:]
        if self.as_thys:
            person = thys_logit(objectness, classes, self.classes.subjects)
        else:
            person = product_logit(objectness, strongest(classes.unbind(-1)))
        return Candidates(torch.cat(boxes, 1), person, objectness)


class Ultralytics(_GridYolo):
    """YOLOv8 or later, which has neither anchors nor an objectness."""

    def __init__(self, checkpoint: Checkpoint, classes: ModelClasses, prefixes: list[str]) -> None:
        """`prefixes` names the heads to use."""
        super().__init__(checkpoint, classes)
        self.nms_iou = 0.7 if _ONE_TO_MANY in prefixes else None
        self.box_branches, self.class_branches = (
            nn.ModuleList(branch for prefix in prefixes for branch in getattr(checkpoint.head, prefix + name))
            for name in ("cv2", "cv3")
        )
        branch: Any
        for branch in self.class_branches:
            branch[-1] = _only_rows(branch[-1], classes.subjects)
        for branch in self.box_branches:
            self.bin_count: int = branch[-1].out_channels // 4
        self.fuse()

    def forward(self, images: Tensor) -> Candidates:
        boxes, logits = [], []
        levels = cycle(zip(self.features(images), self.strides, strict=True))
        for box_branch, class_branch, (feature, stride) in zip(self.box_branches, self.class_branches, levels):  # noqa: B905
            # Each side's distance from the cell is the mean of a distribution over bins.
            bins = box_branch(feature).float().permute(0, 2, 3, 1).flatten(1, 2).unflatten(2, (4, self.bin_count))
            steps = torch.arange(self.bin_count, dtype=bins.dtype, device=bins.device)
            sides = (bins.softmax(-1) * steps).sum(-1) if self.bin_count > 1 else bins[..., 0]
            centre = cells(feature) + 0.5
            boxes.append(torch.cat([centre - sides[..., :2], centre + sides[..., 2:]], -1) * stride)
            logits.append(class_branch(feature).float().flatten(2))
        person = strongest(torch.cat(logits, 2).unbind(1))
        return Candidates(torch.cat(boxes, 1), person, person)


class RtDetr(_Yolo):
    """Ultralytics' RT-DETR. Its candidates are its queries, which need no suppression."""

    picks_proposals = True

    def __init__(self, checkpoint: Checkpoint, classes: ModelClasses) -> None:
        super().__init__(checkpoint, classes)
        side = checkpoint.image_size
        self.preprocessing = Preprocessing.into(side, side, placing="stretch", grey=self.is_grey)
        self.head: Any = checkpoint.head
        self.fuse()

    def forward(self, images: Tensor) -> Candidates:
        self.head.shapes = []  # Or it keeps its anchors from the last call, which may have been on another device.
        _, (boxes, logits, *_) = self.head(self.features(stretched(images, self.preprocessing)))
        person = strongest([logits[0, ..., number].float() for number in self.classes.subjects])
        return Candidates(from_fractions(boxes[0], images), person, person)


def _only_rows(conv: nn.Conv2d, rows: list[int]) -> nn.Conv2d:
    """The other classes are never logged, so they are not computed."""
    assert conv.bias is not None
    conv.weight = nn.Parameter(conv.weight[rows])
    conv.bias = nn.Parameter(conv.bias[rows])
    conv.out_channels = len(rows)
    return conv


def load_either(weights: Path, head: str | None = None, classes: Sequence[str] = ()) -> Detector:
    """Load a model of whichever kind the file holds."""
    return adapted(read_checkpoint(weights), weights, head, classes)


def adapted(checkpoint: Checkpoint, weights: Path, head: str | None = None, classes: Sequence[str] = ()) -> Detector:
    """Make a detector that takes the checkpoint's layers for its own. `weights` names them in messages."""
    is_yolov5 = checkpoint.head_class in _YOLOV5_HEADS
    head_name = checkpoint.head_class.rpartition(".")[2]
    if not is_yolov5 and head_name not in (*_ULTRALYTICS_HEADS, _RT_DETR_HEAD):
        raise InputError(f"{weights} is not a detector that labapp can read: its head is {checkpoint.head_class}.")
    if checkpoint.channels not in (1, 3):
        raise InputError(f"{weights} takes pictures of {checkpoint.channels} channels, and labapp has colour or grey.")
    chosen = model_classes(checkpoint.names, weights, classes)
    if is_yolov5 and head in (None, THYS):
        return YoloV5(checkpoint, chosen, as_thys=head == THYS)
    if head == THYS:
        raise InputError(f"{weights} has no objectness, so `:{THYS}` means nothing.")
    present = [prefix for prefix in (_ONE_TO_MANY, _ONE_TO_ONE) if getattr(checkpoint.head, f"{prefix}cv2", None)]
    wanted = {None: present[:1], "one2one": [_ONE_TO_ONE], "both": [_ONE_TO_MANY, _ONE_TO_ONE]}[head]
    if not set(wanted) <= set(present):
        raise InputError(f"{weights} has only one head, so `:{head}` means nothing.")
    return RtDetr(checkpoint, chosen) if head_name == _RT_DETR_HEAD else Ultralytics(checkpoint, chosen, wanted)


def load_yolov5(weights: Path, head: str | None = None, classes: Sequence[str] = ()) -> Detector:
    """Load a file that must hold an original YOLOv5."""
    if not isinstance(detector := load_either(weights, head, classes), YoloV5):
        raise InputError(f"{weights} is not an original YOLOv5: it has no objectness. Is it a renamed 'u' model?")
    return detector


def load_ultralytics(weights: Path, head: str | None = None, classes: Sequence[str] = ()) -> Detector:
    """Load a file that must hold YOLOv8 or later."""
    if not isinstance(detector := load_either(weights, head, classes), Ultralytics):
        kind = "an original YOLOv5" if isinstance(detector, YoloV5) else "an RT-DETR"
        raise InputError(f"{weights} holds {kind}, not the model that its name promises.")
    return detector


def load_rt_detr(weights: Path, classes: Sequence[str] = ()) -> Detector:
    """Load a file that must hold Ultralytics' RT-DETR."""
    if not isinstance(detector := load_either(weights, None, classes), RtDetr):
        raise InputError(f"{weights} holds a YOLO, not the model that its name promises.")
    return detector
