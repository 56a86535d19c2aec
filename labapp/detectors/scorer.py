"""Run a detector on pictures, by the fastest way that this computer has."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from labapp.base.boxes import clipped
from labapp.base.images import Array
from labapp.base.parallel import ahead
from labapp.base.progress import notify
from labapp.detectors.defences import defended
from labapp.detectors.floors import FLOOR_KEY
from labapp.detectors.function_runtime import FunctionRuntime
from labapp.detectors.identity import DetectorIdentity
from labapp.detectors.options import THYS
from labapp.detectors.preprocessing import Prepared
from labapp.detectors.registry import AnyDetector, DetectorSpec, resolve_any, with_head
from labapp.detectors.runtime import Runtime, asked_device, choose_device
from labapp.detectors.scores import Detections
from labapp.detectors.weights import fetch_weights, weights_sha256
from labapp.errors import LabError


class Scorer:
    """One detector, loaded and ready to score pictures.

    Pictures are uint8 RGB. Results come lazily and in order; finish one call before making the next.
    """

    def __init__(self, detector: AnyDetector, device: str | None = None) -> None:
        self.spec = spec = resolve_any(detector)
        self._device = choose_device(device) if spec.has_gradients else asked_device(device)
        self.runtime: Runtime
        if spec.function:
            self.runtime = FunctionRuntime(spec)
            sha256 = self.runtime.fingerprint()
        else:
            weights = fetch_weights(spec)
            sha256 = weights_sha256(spec, weights)
            # Here the defences act on pixels, before the runtime.
            self.runtime = _runtime(replace(spec, defences=()), weights, sha256, self._device)
        self.identity = DetectorIdentity.of(spec, sha256)
        self.name = spec.name
        self.score_kind = "objectness" if self.runtime.traits.has_objectness else "confidence"

    def as_thys(self) -> "Scorer":
        """Give this detector as Thys's code runs it, under the same name. One with no objectness stays as it is."""
        if self.spec.head or not (self.spec.may_have_thys_head and self.runtime.traits.has_objectness):
            return self
        scorer = Scorer(with_head(self.spec, THYS), self._device)
        scorer.name = self.name
        return scorer

    def provenance(self) -> dict[str, Any]:
        """Give what a session stores about this detector. `DetectorIdentity.from_provenance` reads it back."""
        traits = self.runtime.traits
        preprocessing = {**traits.preprocessing.record(), "nms_iou": traits.nms_iou}
        if traits.score_floor:
            preprocessing[FLOOR_KEY] = traits.score_floor
        if self.identity.defences:
            preprocessing["defences"] = list(self.identity.defences)
        return {
            "name": self.name,
            "source": self.spec.source,
            "weights_sha256": self.identity.weights_sha256,
            "score_kind": self.score_kind,
            "preprocessing": preprocessing,
            "runtime": self.runtime.description,
        }

    def detect(self, images: Iterable[Array], *, resize: bool = True) -> Iterator[Detections]:
        """Give every candidate of each picture. Without `resize`, a network of any input size sees its own pixels."""
        traits = self.runtime.traits
        waiting: deque[Prepared] = deque()

        def inputs() -> Iterator[Array]:
            for image in images:
                waiting.append(traits.preprocessing(image, resize=resize))
                yield waiting[-1].pixels

        for confidence, objectness, boxes in self._run(inputs(), with_boxes=True):
            prepared = waiting.popleft()
            in_picture = clipped(prepared.to_source(boxes), *prepared.source_size)
            yield Detections(in_picture, confidence, objectness, traits.nms_iou, self.spec.head == THYS)

    def maxima(self, images: Iterable[Array]) -> Iterator[tuple[float, float]]:
        """Give each picture's `max_objectness` and `max_score`. No boxes are computed."""
        inputs = (self.runtime.traits.preprocessing(image).pixels for image in images)
        for confidence, objectness in self._run(inputs, with_boxes=False):
            yield float(objectness.max(initial=0)), float(confidence.max(initial=0))

    def _run(self, inputs: Iterable[Array], with_boxes: bool) -> Iterator[list[Array]]:
        if self.spec.defences:
            inputs = ahead(partial(defended, defences=self.spec.defences), inputs)
        for outputs in self.runtime.run(inputs, with_boxes=with_boxes):
            if any(np.isnan(output).any() for output in outputs):
                raise LabError(f"{self.name} gave a score that is not a number. Its weights may be damaged.")
            if floor := self.runtime.traits.score_floor:  # A stated floor holds, even if the model gives weaker boxes.
                outputs = [np.where(outputs[0] < floor, 0, scores) for scores in outputs[:2]] + outputs[2:]
            yield outputs


def _runtime(spec: DetectorSpec, weights: Path, sha256: str, device: str) -> Runtime:
    """Each runtime is imported only when it is needed, since its libraries take seconds."""
    if spec.is_export:
        from labapp.detectors.exports.export_runtime import ExportRuntime

        if device not in ("auto", "cpu"):
            notify(f"{spec.name} runs on the CPU, as all exports do.")
        return ExportRuntime(weights, spec.head, spec.classes)
    if device == "cpu":
        from labapp.detectors.model_cache import cpu_runtime

        return cpu_runtime(spec, weights, sha256)
    from labapp.detectors.gpu_check import gpu_runtime

    return gpu_runtime(spec, weights, sha256, device)
