"""Opening an export of any format. Each format's libraries are imported only when they are needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from textwrap import shorten

from labapp.detectors.exports.export_file import ExportFile
from labapp.errors import InputError, LabError

_FORMATS = {
    ".onnx": ("ONNX", "onnx_file", "OnnxFile"),
    ".xml": ("OpenVINO IR", "openvino_file", "OpenVinoFile"),
    ".tflite": ("TFLite", "tflite_file", "TfliteFile"),
}
_MAX_CAUSE_LENGTH = 500


def open_export(file: Path) -> ExportFile:
    """Read what an export's files say, by its suffix."""
    name, module, kind = _FORMATS[file.suffix.lower()]
    try:
        opened = getattr(import_module(f"{__package__}.{module}"), kind)
    except ModuleNotFoundError as error:
        raise LabError(f"Reading {file.name} needs the package {error.name}. Install labapp again.") from error
    with explaining_failure(f"{file} is damaged, or is not a model in the {name} format"):
        return opened(file)


@contextmanager
def explaining_failure(what: str) -> Iterator[None]:
    """Give a runtime's own error as one message, which begins with `what`."""
    try:
        yield
    except LabError:
        raise
    except Exception as error:  # The runtimes' errors share no base class.
        cause = shorten(str(error), _MAX_CAUSE_LENGTH).rstrip(".")
        raise InputError(f"{what}: {cause}.") from error
