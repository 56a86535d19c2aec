"""ONNX models, in ONNX Runtime."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import onnx

from labapp.base.images import Array
from labapp.detectors.exports.export_file import ExportFile, Port
from labapp.errors import InputError

_ONLY_FATAL_ERRORS = 4  # Of ONNX Runtime's log. All others are raised too.


class OnnxFile(ExportFile):
    """An `.onnx` file, and any external data that it names."""

    def __init__(self, file: Path) -> None:
        super().__init__(file)
        self._model = onnx.load(file, format="protobuf", load_external_data=False)
        if not self._model.graph.output:
            raise ValueError("it has no outputs")
        self.metadata = {entry.key: entry.value for entry in self._model.metadata_props}
        locations = {
            entry.value for tensor in _tensors(self._model) for entry in tensor.external_data if entry.key == "location"
        }
        self.data_files = [self.inside(location) for location in sorted(locations)]

    def start(self) -> "OnnxEngine":
        graph = self._model.graph
        weights = {tensor.name for tensor in graph.initializer}  # Old files list these among their inputs.
        inputs = [self._port(value) for value in graph.input if value.name not in weights]
        return OnnxEngine(self.file, inputs, [self._port(value) for value in graph.output])

    def thresholds(self) -> set[float]:
        graph = self._model.graph
        constants = {tensor.name: tensor for tensor in graph.initializer}
        constants |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
        compared = [constants.get(node.input[1]) for node in graph.node if node.op_type == "Greater"]
        values = [onnx.numpy_helper.to_array(tensor) for tensor in compared if tensor and not tensor.external_data]
        return {float(value.item()) for value in values if value.size == 1 and value.dtype.kind == "f"}

    def _port(self, value: Any) -> Port:
        tensor = value.type.tensor_type
        if not tensor.elem_type:
            raise InputError(f"{self.file} has {value.name!r}, which is not a plain tensor. Export it with only those.")
        shape = tuple(side.dim_value if side.dim_value > 0 else None for side in tensor.shape.dim)
        return Port(value.name, shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))


class OnnxEngine:
    """The `Engine` of an ONNX model. No library of custom operators is ever registered, so none can run."""

    def __init__(self, file: Path, inputs: list[Port], outputs: list[Port]) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read as the library starts.
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = _ONLY_FATAL_ERRORS
        self._session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        self.description = f"ONNX Runtime {onnxruntime.__version__}, cpu"
        self.inputs = inputs
        self.outputs = outputs

    def run(self, feeds: Mapping[str, Array]) -> list[Array]:
        return self._session.run(None, feeds)


def _tensors(message: Any) -> Iterator[Any]:
    """Give every tensor, wherever it is: in subgraphs, functions, attributes and sparse tensors too."""
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for each in value if field.is_repeated else [value]:
                yield from _tensors(each)
