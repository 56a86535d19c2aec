"""Scoring in torch: in batches, on a GPU."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice

import numpy as np
import torch
from torch import Tensor, nn

from labapp.base.images import Array
from labapp.detectors.adapter import Detector
from labapp.detectors.gpu import GpuMemoryError, explaining_memory

_PIXELS_A_GPU_BATCH = 32 * 640 * 384  # 32 frames of 16:9, as YOLO sees them.
_LESS_MEMORY = "Not even one picture fits."


class ScoringNetwork(nn.Module):
    """A detector from uint8 pixels [batch, height, width, 3] to confidence, objectness and boxes."""

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        boxes, person, objectness = self.detector(pixels.permute(0, 3, 1, 2).float() / 255)
        return person.sigmoid(), objectness.sigmoid(), boxes


class TorchRuntime:
    """The `Runtime` of a detector's own network. Inputs of one shape that follow each other share a batch."""

    def __init__(self, detector: Detector, device: str) -> None:
        self.traits = detector.traits
        self.description = f"torch {torch.__version__}, {device}, float32"
        self.batch_pixels = 0 if device == "cpu" else _PIXELS_A_GPU_BATCH
        self._device = device
        self._network = ScoringNetwork(detector)
        with explaining_memory("Not even the detector fits."):
            detector.on(device)

    def run(self, inputs: Iterable[Array], *, with_boxes: bool) -> Iterator[list[Array]]:
        # A batch's results are fetched only once the next is prepared, so the GPU works meanwhile.
        running: tuple[Tensor, ...] = ()
        for shape, alike in groupby(inputs, key=np.shape):
            while batch := list(islice(alike, max(self.batch_pixels // (shape[0] * shape[1]), 1))):
                pixels = torch.from_numpy(np.stack(batch))
                finished = _fetched(running)
                # TF32, the default for convolutions on recent GPUs, keeps only three decimal digits.
                with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                    running = self._outputs(pixels)[: 3 if with_boxes else 2]
                yield from finished
        yield from _fetched(running)

    def _outputs(self, pixels: Tensor) -> tuple[Tensor, ...]:
        """Run a batch. One that does not fit in the GPU's memory is halved, and so are all later ones."""
        try:
            with explaining_memory(_LESS_MEMORY):
                return self._network(pixels.to(self._device))
        except GpuMemoryError:
            if len(pixels) == 1:
                raise
        # Outside the handler, whose traceback holds on to the failed batch's tensors.
        self.batch_pixels = min(self.batch_pixels, pixels[..., 0].numel() // 2)
        halves = [self._outputs(half) for half in pixels.chunk(2)]
        return tuple(map(torch.cat, zip(*halves, strict=True)))


def _fetched(outputs: tuple[Tensor, ...]) -> list[list[Array]]:
    return [list(each) for each in zip(*(output.cpu().numpy() for output in outputs), strict=True)]
