"""torchvision's Faster R-CNN, with a ResNet-50 and a feature pyramid, for COCO."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import pad
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import FrozenBatchNorm2d

from labapp.base.classes import ModelClasses, model_classes
from labapp.base.coco_classes import COCO_CATEGORIES
from labapp.detectors.adapter import Candidates, Detector, softmax_logit
from labapp.detectors.preprocessing import Preprocessing
from labapp.errors import InputError

_CLASSES = 91
_PROPOSALS = 1000  # The most that torchvision keeps for one picture.
_NO_PROPOSAL = -100.0  # The logit of a row that only fills the table.


class FasterRcnn(Detector):
    """Faster R-CNN, whose candidates are its proposals with their person boxes. Their choice has no gradient."""

    nms_iou = 0.5
    can_be_compiled = False
    picks_proposals = True
    preprocessing = Preprocessing(1333, 800, rounding="down")
    mean: Tensor
    std: Tensor
    classes: ModelClasses

    def __init__(self, classes: ModelClasses) -> None:
        super().__init__()
        self.classes = classes
        # The published weights were trained with no epsilon in their batch norm.
        backbone = resnet_fpn_backbone(
            backbone_name="resnet50", weights=None, norm_layer=lambda width: FrozenBatchNorm2d(width, eps=0)
        )
        self.network = FasterRCNN(backbone, num_classes=_CLASSES)
        self.register_buffer("mean", torch.tensor(self.network.transform.image_mean).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(self.network.transform.image_std).view(3, 1, 1))

    def forward(self, images: Tensor) -> Candidates:
        height, width = images.shape[2:]
        padded = pad((images - self.mean) / self.std, (0, -width % 32, 0, -height % 32))
        sizes = [(height, width)] * len(images)
        features = self.network.backbone(padded)
        proposals, _ = self.network.rpn(ImageList(padded, sizes), features)
        heads = self.network.roi_heads
        logits, shifts = heads.box_predictor(heads.box_head(heads.box_roi_pool(features, proposals, sizes)))
        # Each class has its own box, and a proposal counts with that of its likeliest subject.
        subjects = self.classes.subjects
        person, best = torch.stack([softmax_logit(logits.float(), number) for number in subjects], 1).max(1)
        shifts = shifts.unflatten(1, (-1, 4))[:, subjects].take_along_dim(best[:, None, None], 1)[:, 0]
        boxes = heads.box_coder.decode_single(shifts.float(), torch.cat(proposals))
        counts = [each.shape[0] for each in proposals]
        rows = torch.cat([boxes, person[:, None]], 1).split(counts)
        filler = boxes.new_tensor([0, 0, 0, 0, _NO_PROPOSAL]).expand(_PROPOSALS, 5)
        table = torch.stack([torch.cat([each, filler])[:_PROPOSALS] for each in rows])
        return Candidates(table[..., :4], table[..., 4], table[..., 4])


def load(weights: Path, classes: Sequence[str] = ()) -> Detector:
    """Load the state dictionary that torchvision publishes."""
    detector = FasterRcnn(model_classes(COCO_CATEGORIES, weights, classes))
    try:
        detector.network.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
    except Exception as error:  # A file that is something else can fail in many ways.
        raise InputError(
            f"{weights} is damaged, or is not torchvision's Faster R-CNN ResNet-50 FPN for COCO."
        ) from error
    return detector
