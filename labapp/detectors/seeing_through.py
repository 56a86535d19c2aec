"""A defended detector that training can differentiate.

The network gets exactly the defended pixels. The gradient goes back through a smooth likeness of the defence, so
that a defence cannot look strong merely by hiding it.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, pad

from labapp.detectors.adapter import Candidates, Detector
from labapp.detectors.defences import LUMA, Defence, unsuppressed


class Defended(Detector):
    def __init__(self, inner: Detector, defences: Sequence[Defence]) -> None:
        super().__init__()
        self.inner, self._defences = inner, defences
        self.preprocessing, self.has_objectness, self.nms_iou = inner.preprocessing, inner.has_objectness, inner.nms_iou

    def forward(self, images: Tensor) -> Candidates:
        with torch.autocast(images.device.type, enabled=False):
            levels = images.float() * 255
            for defence in self._defences:
                levels = through(defence, levels)
        return self.inner((levels / 255).to(images.dtype))


def through(defence: Defence, levels: Tensor) -> Tensor:
    """`levels` is [batch, 3, height, width], from 0 to 255."""
    given = levels.detach().round().clamp(0, 255)
    pictures = given.byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()
    exact = torch.from_numpy(np.stack([defence(pixels) for pixels in pictures])).to(levels).permute(0, 3, 1, 2)
    if not levels.requires_grad:
        return exact
    if defence.kind == "median":
        likeness = _chosen(levels, given, exact, int(defence.strength))
    elif defence.kind == "jpeg":  # Rounding counts as no change, but colour is kept only for blocks of 2 × 2.
        luma = (levels * levels.new_tensor(LUMA).view(3, 1, 1)).sum(1, keepdim=True)
        likeness = luma + interpolate(avg_pool2d(levels - luma, 2, ceil_mode=True), levels.shape[2:])
    else:
        likeness = levels * unsuppressed(levels.movedim(1, -1), defence.strength, torch, levels.new_tensor)[:, None]
    return exact + (likeness - likeness.detach())


def _chosen(levels: Tensor, given: Tensor, median: Tensor, side: int) -> Tensor:
    """The mean of the pixels in each window that equal its median."""
    height, width = levels.shape[2:]
    levels, given = (pad(each, (side // 2,) * 4, "replicate") for each in (levels, given))
    total, count = torch.zeros_like(median), torch.zeros_like(median)
    for top, left in np.ndindex(side, side):
        window = ..., slice(top, top + height), slice(left, left + width)
        is_median = given[window] == median
        total, count = total + levels[window] * is_median, count + is_median
    return total / count
