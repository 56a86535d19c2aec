"""Running an Ultralytics network for training: quickly, and only as far as its first head's raw outputs."""

from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import conv2d

from labapp.detectors.quiet_ultralytics import modules
from labapp.detectors.yolo import features_of


def fold_batch_norms(network: nn.Module) -> None:
    """Make each convolution take its batch norm into its own weights, which saves a pass over the picture.

    The statistics are then fixed, and every weight can still learn.
    """
    for layer in network.modules():
        if type(layer).forward is modules.Conv.forward:
            layer.forward = partial(_folded, layer)
        if isinstance(layer, nn.SiLU):  # In place, it would first copy its input for the backward pass.
            layer.inplace = False


def backbone_outputs(network: Any) -> list[int]:
    """List, in order, the backbone's inner layers that the neck reads; or its last layer, if it reads no other."""
    last = len(network.yaml["backbone"]) - 1
    read = {source for layer in network.model[last + 1 :] if not isinstance(layer.f, int) for source in layer.f}
    return sorted(source for source in read if 0 <= source < last) or [last]


def raw_outputs(network: Any, images: Tensor) -> dict[str, Any]:
    """Give `scores` and `boxes` as Ultralytics' losses take them, and the `feats` of the backbone and the neck."""
    *body, head = network.model
    features = features_of(body, [*backbone_outputs(network), *head.f], images)
    return head.forward_head(features[-len(head.f) :], **head.one2many) | {"feats": features}


def _folded(layer: Any, images: Tensor) -> Tensor:
    conv, norm = layer.conv, layer.bn
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    mean = norm.running_mean if conv.bias is None else norm.running_mean - conv.bias
    weight = conv.weight * scale.view(-1, 1, 1, 1)
    bias = norm.bias - mean * scale
    return layer.act(conv2d(images, weight, bias, conv.stride, conv.padding, conv.dilation, conv.groups))
