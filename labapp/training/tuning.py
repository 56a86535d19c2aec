"""Making a detector quick to train against, without changing what it computes."""

import torch
from torch import Tensor, nn

from labapp.detectors.adapter import Detector

_WIDE_STEM = ((6, 6), (2, 2), (2, 2))  # The kernel, stride and padding of YOLOv5's first convolution.


def tuned(detector: Detector, device: torch.device, dtype: torch.dtype) -> Detector:
    """Move a detector to the device, and change it in place for faster passes forward and back."""
    for name, layer in list(detector.named_modules()):
        if isinstance(layer, nn.Conv2d) and (layer.kernel_size, layer.stride, layer.padding) == _WIDE_STEM:
            detector.set_submodule(name, _FoldedStem(layer))
    for layer in detector.on(str(device), training=True).modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):  # Once, where autocast would do it at every step.
            layer.to(dtype)
        if isinstance(layer, nn.SiLU):  # In place, it would first copy its input for the backward pass.
            layer.inplace = False
    return detector


class _FoldedStem(nn.Module):
    """YOLOv5's first convolution, as a 3 × 3 one over blocks of 2 × 2 pixels: the same sums in half the time."""

    def __init__(self, wide: nn.Conv2d) -> None:
        super().__init__()
        self.conv = nn.Conv2d(4 * wide.in_channels, wide.out_channels, 3, padding=1)
        self.conv.weight = nn.Parameter(self._folded(wide.weight), requires_grad=False)
        self.conv.bias = wide.bias

    def forward(self, images: Tensor) -> Tensor:
        return self.conv(self._folded(images))

    @staticmethod
    def _folded(images: Tensor) -> Tensor:
        count, channels, height, width = images.shape
        rows = images.permute(0, 2, 3, 1).reshape(count, height // 2, 2, width // 2, 2 * channels)
        return rows.transpose(2, 3).flatten(3).permute(0, 3, 1, 2)
