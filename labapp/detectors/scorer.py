"""Run a detector on pictures."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from labapp.boxes import clipped
from labapp.detectors.adapter import best_device, load_detector
from labapp.detectors.registry import DetectorSpec, fetch_weights, weights_sha256
from labapp.detectors.scores import Detections
from labapp.errors import LabError
from labapp.images import Array


class Scorer:
    def __init__(self, spec: DetectorSpec) -> None:
        self.name = spec.name
        self._source = spec.source
        self._sha256 = weights_sha256(spec, fetch_weights(spec))
        self._device = best_device()
        self._detector = load_detector(spec).to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def provenance(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "source": self._source,
            "weights_sha256": self._sha256,
            "score_kind": "objectness" if self._detector.has_objectness else "confidence",
            "preprocessing": {**asdict(self._detector.preprocessing), "nms_iou": self._detector.nms_iou},
            "runtime": f"torch {torch.__version__}, {self._device.type}, float32",
        }

    def detect(self, images: Iterable[Array]) -> Iterator[Detections]:
        """One result for each RGB picture, in order."""
        for image in images:
            prepared = self._detector.preprocessing(image)
            # TF32, the default for convolutions on recent GPUs, keeps only three decimal digits.
            with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                batch = torch.from_numpy(prepared.pixels).to(self._device)[None].permute(0, 3, 1, 2) / 255
                boxes, person, objectness = self._detector(batch)
                arrays = [part[0].cpu().numpy() for part in (boxes, person.sigmoid(), objectness.sigmoid())]
            if not all(np.isfinite(array).all() for array in arrays):
                raise LabError(f"{self.name} gave a score that is not a number. Its weights may be damaged.")
            in_picture = clipped(prepared.to_source(arrays[0]), image.shape[1], image.shape[0])
            yield Detections(in_picture, arrays[1], arrays[2], self._detector.nms_iou)
