"""TFLite models, in LiteRT."""

import ast
import json
import zipfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from labapp.base.images import Array
from labapp.detectors.exports.export_file import ExportFile, Port, Spares
from labapp.errors import InputError

_IDENTIFIER = slice(4, 8)
_MAX_METADATA_BYTES = 2**20


class TfliteFile(ExportFile):
    """A `.tflite` file. Exporters append their metadata to it as a zip archive."""

    def __init__(self, file: Path) -> None:
        super().__init__(file)
        self._content = file.read_bytes()
        if self._content[_IDENTIFIER] != b"TFL3":
            raise ValueError("it does not begin as one does")
        self._model = schema.Model.GetRootAs(self._content)
        if self._model.ExternalBuffersLength():
            raise InputError(f"{file} keeps its weights in other files, which labapp does not read. Export it whole.")
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                self.metadata = _metadata(archive)

    def start(self) -> "TfliteEngine":
        return TfliteEngine(self._content)

    def thresholds(self) -> set[float]:
        found = set()
        graph = self._model.Subgraphs(0)
        for operator in map(graph.Operators, range(graph.OperatorsLength())):
            if self._model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode() == schema.BuiltinOperator.GREATER:
                tensor = graph.Tensors(operator.Inputs(1))
                buffer = self._model.Buffers(tensor.Buffer())
                if tensor.Type() == schema.TensorType.FLOAT32 and buffer.DataLength() == np.float32().nbytes:
                    found.add(float(buffer.DataAsNumpy().view("<f4").item()))
        return found


class TfliteEngine:
    """The `Engine` of a TFLite model, with an interpreter for each thread."""

    def __init__(self, content: bytes) -> None:
        self._interpreters = Spares(lambda: _interpreter(content))
        self.description = f"LiteRT {version('ai-edge-litert')}, cpu"
        with self._interpreters.one() as interpreter:
            self.inputs = list(map(_port, interpreter.get_input_details()))
            self.outputs = list(map(_port, interpreter.get_output_details()))

    def run(self, feeds: Mapping[str, Array]) -> list[Array]:
        with self._interpreters.one() as interpreter:
            inputs = interpreter.get_input_details()
            if any(tuple(each["shape"]) != feeds[each["name"]].shape for each in inputs):
                for each in inputs:
                    interpreter.resize_tensor_input(each["index"], feeds[each["name"]].shape)
                interpreter.allocate_tensors()
            for each in inputs:
                interpreter.set_tensor(each["index"], feeds[each["name"]])
            interpreter.invoke()
            values = [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]
        return list(map(_real, values, self.outputs))


def _interpreter(content: bytes) -> Any:
    interpreter = Interpreter(model_content=content, num_threads=1)
    interpreter.allocate_tensors()
    return interpreter


def _port(details: Mapping[str, Any]) -> Port:
    scale, zero = details["quantization"]
    shape = tuple(int(side) if side > 0 else None for side in details["shape_signature"])
    return Port(details["name"], shape, np.dtype(details["dtype"]), scale or 1, zero)


def _real(values: Array, port: Port) -> Array:
    return values if port.dtype.kind == "f" else (values.astype(np.float32) - port.zero) * port.scale


def _metadata(archive: zipfile.ZipFile) -> dict[str, Any]:
    """Ultralytics writes JSON. YOLOv5, and Ultralytics before it, write a Python literal. Others add only labels."""
    for entry in archive.infolist():
        if entry.file_size <= _MAX_METADATA_BYTES and (text := archive.read(entry)).startswith(b"{"):
            return json.loads(text) if entry.filename.endswith(".json") else dict(ast.literal_eval(text.decode()))
    return {}
