"""Scoring on the CPU: a compiled model in float32, with a frame in flight on every core."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import psutil

from labapp.base.images import Array
from labapp.detectors.quiet_openvino import CORE, openvino
from labapp.detectors.runtime import Traits

_MAX_STREAMS = 4  # Each stream keeps its own activations in memory.


class OpenVinoRuntime:
    """The `Runtime` of a model that `compile_detector` has written."""

    def __init__(self, model_file: Path, traits: Traits) -> None:
        self.traits = traits
        self.description = f"OpenVINO {openvino.__version__.split('-')[0]}, cpu, float32"
        self._model = CORE.read_model(model_file)
        self._streams = min(psutil.cpu_count(logical=False) or 1, _MAX_STREAMS)
        self._requests = lru_cache(maxsize=2)(self._new_requests)

    def compiled(self, shape: tuple[int, ...] | None, with_boxes: bool) -> Any:
        """Prepare the model for inputs of one shape, which runs faster, or with None for any shape."""
        model = self._model.clone()
        if not with_boxes:  # What only the boxes need is then left out of the graph.
            model = openvino.Model(model.get_results()[:2], model.get_parameters())
        if shape:
            model.reshape([1, *shape])
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",  # Or it takes bf16 or f16, where the CPU has them.
            "EXECUTION_MODE_HINT": "ACCURACY",
            "PERFORMANCE_HINT": "THROUGHPUT",
            "NUM_STREAMS": str(self._streams),
            "ENABLE_CPU_PINNING": False,
            "CPU_RUNTIME_CACHE_CAPACITY": "1000",  # Kernels for the shapes seen lately; this bounds the memory.
        }
        return CORE.compile_model(model, "CPU", settings)

    def run(self, inputs: Iterable[Array], *, with_boxes: bool) -> Iterator[list[Array]]:
        """Run the inputs in order. The first one's shape gets a model of its own, and all other shapes share one."""
        busy: deque[Any] = deque()
        depth = 2 * self._streams
        first_shape = None
        try:
            for count, pixels in enumerate(inputs):
                first_shape = first_shape or pixels.shape
                if len(busy) == depth:
                    yield _results(busy.popleft())
                requests = self._requests(first_shape if pixels.shape == first_shape else None, with_boxes)
                busy.append(requests[count % depth])
                busy[-1].start_async([pixels[None]])
            while busy:
                yield _results(busy.popleft())
        finally:
            for request in busy:  # They are used again, even after a caller has given up.
                request.wait()

    def _new_requests(self, shape: tuple[int, ...] | None, with_boxes: bool) -> list[Any]:
        compiled = self.compiled(shape, with_boxes)
        return [compiled.create_infer_request() for _ in range(2 * self._streams)]


def _results(request: Any) -> list[Array]:
    request.wait()
    return [tensor.data[0].copy() for tensor in request.output_tensors]
