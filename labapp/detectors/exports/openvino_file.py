"""Models in OpenVINO's IR: an `.xml` file, with its weights in a `.bin` file."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

from labapp.base.images import Array
from labapp.base.parallel import thread_count
from labapp.detectors.exports.export_file import ExportFile, Port, Spares
from labapp.detectors.quiet_openvino import CORE, openvino
from labapp.settings.document import read_document

_SHAPES_KEPT = 32


class OpenVinoFile(ExportFile):
    """An IR, with the metadata that Ultralytics or YOLOv5 wrote beside it."""

    def __init__(self, file: Path) -> None:
        super().__init__(file)
        # By this reader alone, since OpenVINO would take a file of any other format, whatever its name.
        reader = openvino.frontend.FrontEndManager().load_by_framework("ir")
        if not reader.supported(str(file)):
            raise ValueError("it does not begin with <net>")
        self.data_files = [self.inside(f"{file.stem}.bin")]
        self._model = reader.convert(reader.load(str(file)))
        for name in ("metadata.yaml", f"{file.stem}.yaml"):
            if file.with_name(name).exists() and isinstance(data := read_document(self.inside(name)).data, dict):
                self.metadata_file = file.with_name(name)
                self.metadata = data
                break

    def start(self) -> "OpenVinoEngine":
        return OpenVinoEngine(self._model)

    def thresholds(self) -> set[float]:
        found = set()
        for node in self._model.get_ops():
            if node.get_type_name() == "Greater":
                source = node.input_value(1).get_node()
                if source.get_type_name() == "Convert":  # As weights are stored in half precision.
                    source = source.input_value(0).get_node()
                if source.get_type_name() == "Constant" and source.data.size == 1 and source.data.dtype.kind == "f":
                    found.add(float(source.data.item()))
        return found


class OpenVinoEngine:
    """The `Engine` of an IR. It is compiled for each shape of input, since free shapes can crash in int8."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._compiling = Lock()
        self._requests = lru_cache(_SHAPES_KEPT)(self._new_requests)
        self.description = f"OpenVINO {openvino.__version__.split('-')[0]}, cpu"
        self.inputs = [_port(each, f"input{place}") for place, each in enumerate(model.inputs)]
        self.outputs = [_port(each, f"output{place}") for place, each in enumerate(model.outputs)]

    def run(self, feeds: Mapping[str, Array]) -> list[Array]:
        arrays = [feeds[port.name] for port in self.inputs]
        with self._compiling:
            requests = self._requests(tuple(array.shape for array in arrays))
        with requests.one() as request:
            request.start_async(arrays, share_inputs=True)
            request.wait()
            return [tensor.data.copy() for tensor in request.output_tensors]

    def _new_requests(self, shapes: tuple[tuple[int, ...], ...]) -> Spares[Any]:
        model = self._model.clone()
        model.reshape({place: openvino.PartialShape(list(shape)) for place, shape in enumerate(shapes)})
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",  # For what is not quantised. Or it takes bf16, where the CPU has that.
            "PERFORMANCE_HINT": "THROUGHPUT",
            "NUM_STREAMS": str(thread_count()),
            "ENABLE_CPU_PINNING": False,
        }
        return Spares(CORE.compile_model(model, "CPU", settings).create_infer_request)


def _port(port: Any, otherwise: str) -> Port:
    sides = port.get_partial_shape()
    shape = () if sides.rank.is_dynamic else tuple(None if side.is_dynamic else side.get_length() for side in sides)
    return Port(min(port.get_names(), default=otherwise), shape, port.get_element_type().to_dtype())
