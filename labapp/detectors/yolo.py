"""Original YOLOv5, with its objectness, and the current Ultralytics models, which have none."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from labapp.detectors.adapter import Candidates, Detector, corners, person_class, product_logit
from labapp.detectors.checkpoint import Checkpoint, read_checkpoint
from labapp.detectors.preprocessing import Preprocessing
from labapp.detectors.quiet_ultralytics import tasks
from labapp.errors import InputError

_YOLOV5_HEADS = ("models.yolo.Detect", "models.yolo.Segment")
_ULTRALYTICS_HEADS = ("Detect", "v10Detect", "Pose", "Pose26", "Segment", "Segment26")


class _Yolo(Detector):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        head: Any = checkpoint.head
        self.body = checkpoint.body
        self.levels: list[int] = list(head.f)
        self.strides: list[float] = head.stride.tolist()
        stride = int(max(self.strides))
        self.preprocessing = Preprocessing(-(-checkpoint.image_size // stride) * stride, pad_to_multiple=stride)

    def features(self, images: Tensor) -> list[Tensor]:
        outputs: list[Tensor] = []
        layer: Any
        for layer in self.body:
            if not outputs:
                outputs.append(layer(images))
            else:
                sources = layer.f
                outputs.append(layer(outputs[sources] if isinstance(sources, int) else [outputs[i] for i in sources]))
        return [outputs[level] for level in self.levels]

    def fuse(self) -> None:
        holder = tasks.BaseModel()
        holder.model = self
        holder.fuse(verbose=False)


class YoloV5(_Yolo):
    has_objectness = True
    nms_iou = 0.45
    anchors: Tensor

    def __init__(self, checkpoint: Checkpoint, person: int) -> None:
        super().__init__(checkpoint)
        head: Any = checkpoint.head
        rows = [anchor * head.no + row for anchor in range(head.na) for row in (0, 1, 2, 3, 4, 5 + person)]
        self.outputs = nn.ModuleList(_only_rows(conv, rows) for conv in head.m)
        self.register_buffer("anchors", head.anchors * head.stride.float().view(-1, 1, 1))
        self.fuse()

    def forward(self, images: Tensor) -> Candidates:
        boxes, logits = [], []
        for level, feature in enumerate(self.features(images)):
            raw = self.outputs[level](feature).float().flatten(2).unflatten(1, (-1, 6)).transpose(2, 3)
            shift, growth = (raw[..., :4].sigmoid() * 2).split(2, -1)
            centre = (shift - 0.5 + _cells(feature)) * self.strides[level]
            boxes.append(corners(centre, growth**2 * self.anchors[level, :, None]).flatten(1, 2))
            logits.append(raw[..., 4:].flatten(1, 2))
        objectness, person = torch.cat(logits, 1).unbind(-1)
        return Candidates(torch.cat(boxes, 1), product_logit(objectness, person), objectness)


class Ultralytics(_Yolo):
    def __init__(self, checkpoint: Checkpoint, person: int) -> None:
        super().__init__(checkpoint)
        head: Any = checkpoint.head
        one_to_one = head.cv2 is None
        self.nms_iou = None if one_to_one else 0.7
        self.box_branches = head.one2one_cv2 if one_to_one else head.cv2
        self.class_branches = head.one2one_cv3 if one_to_one else head.cv3
        for branch in self.class_branches:
            branch[-1] = _only_rows(branch[-1], [person])
        self.fuse()

    def forward(self, images: Tensor) -> Candidates:
        boxes, logits = [], []
        for level, feature in enumerate(self.features(images)):
            # Each side's distance from the cell is the mean of a distribution over bins.
            bins = self.box_branches[level](feature).float().permute(0, 2, 3, 1).flatten(1, 2).unflatten(2, (4, -1))
            count = self.box_branches[level][-1].out_channels // 4
            steps = torch.arange(count, dtype=bins.dtype, device=bins.device)
            sides = (bins.softmax(-1) * steps).sum(-1) if count > 1 else bins[..., 0]
            centre = _cells(feature) + 0.5
            boxes.append(torch.cat([centre - sides[..., :2], centre + sides[..., 2:]], -1) * self.strides[level])
            logits.append(self.class_branches[level](feature).float().flatten(1))
        person = torch.cat(logits, 1)
        return Candidates(torch.cat(boxes, 1), person, person)


def _cells(feature: Tensor) -> Tensor:
    """[rows × columns, 2]: the column and row of each cell."""
    rows, columns = (torch.arange(n, dtype=torch.float32, device=feature.device) for n in feature.shape[2:])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1).flatten(0, 1)


def _only_rows(conv: nn.Conv2d, rows: list[int]) -> nn.Conv2d:
    """The other classes are never logged, so they are not computed."""
    assert conv.bias is not None
    conv.weight, conv.bias = nn.Parameter(conv.weight[rows]), nn.Parameter(conv.bias[rows])
    conv.out_channels = len(rows)
    return conv


def load_either(weights: Path) -> Detector:
    checkpoint = read_checkpoint(weights)
    family: type[YoloV5 | Ultralytics]
    if checkpoint.head_class in _YOLOV5_HEADS:
        family = YoloV5
    elif checkpoint.head_class.rpartition(".")[2] in _ULTRALYTICS_HEADS:
        family = Ultralytics
    else:
        raise InputError(f"{weights} is not a detector that labapp can read: its head is {checkpoint.head_class}.")
    return family(checkpoint, person_class(checkpoint.names, weights))


def load_yolov5(weights: Path) -> Detector:
    if not isinstance(detector := load_either(weights), YoloV5):
        raise InputError(f"{weights} is not an original YOLOv5: it has no objectness. Is it a renamed 'u' model?")
    return detector


def load_ultralytics(weights: Path) -> Detector:
    if not isinstance(detector := load_either(weights), Ultralytics):
        raise InputError(f"{weights} holds an original YOLOv5, not the model that its name promises.")
    return detector
