"""Random weights in the real formats, for the detectors whose published weights the tests cannot count on."""

import numpy as np
import torch
from torchvision.models.detection import fasterrcnn_resnet50_fpn
from torchvision.ops import FrozenBatchNorm2d

# Filters, input channels and kernel of each convolution in yolov2.cfg.
YOLOV2 = (
    *((32, 3, 3), (64, 32, 3), (128, 64, 3), (64, 128, 1), (128, 64, 3), (256, 128, 3), (128, 256, 1), (256, 128, 3)),
    *((512, 256, 3), (256, 512, 1), (512, 256, 3), (256, 512, 1), (512, 256, 3), (1024, 512, 3), (512, 1024, 1)),
    *((1024, 512, 3), (512, 1024, 1), (1024, 512, 3), (1024, 1024, 3), (1024, 1024, 3), (64, 512, 1), (1024, 1280, 3)),
    (425, 1024, 1),
)


def write_yolov2(path):
    """With version 0.1's header, as the published file has."""
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        np.array([0, 1, 0, 32_013_312], "<i4").tofile(file)
        for filters, channels, kernel in YOLOV2:
            parts = [random.normal(0, 0.1, filters)]
            if filters != 425:
                parts += [
                    random.uniform(0.8, 1.2, filters),
                    random.normal(0, 0.1, filters),
                    random.uniform(0.8, 1.2, filters),
                ]
            fan_in = channels * kernel**2
            parts.append(
                random.standard_normal(filters * fan_in, np.float32) * ((1.8 if filters != 425 else 1) / fan_in) ** 0.5
            )
            for part in parts:
                part.astype("<f4").tofile(file)
    return path


def write_faster_rcnn(path):
    """Gives torchvision's own model with these weights, set up as torchvision sets up the published ones."""
    torch.manual_seed(0)
    model = fasterrcnn_resnet50_fpn(
        weights=None, weights_backbone=None, box_score_thresh=0, box_detections_per_img=10**5
    )
    for name, layer in list(model.named_modules()):
        if isinstance(layer, torch.nn.BatchNorm2d):
            frozen = FrozenBatchNorm2d(layer.num_features, eps=0)
            frozen.weight.fill_(0.2 if name.endswith("bn3") else 1.3)
            model.set_submodule(name, frozen)
    with torch.no_grad():
        model.rpn.head.cls_logits.weight *= 10
        model.roi_heads.box_predictor.cls_score.weight *= 5
        model.roi_heads.box_predictor.cls_score.bias[1] += 4
    torch.save(model.state_dict(), path)
    return model.eval()
