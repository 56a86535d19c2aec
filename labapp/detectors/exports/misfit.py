"""Telling the user what to write, when an export is not understood."""

from pathlib import Path

from labapp.detectors.exports.export_file import Engine, ExportFile
from labapp.errors import InputError
from labapp.settings.document import Document

_MAX_PORTS_LISTED = 12
_TEMPLATE = """
  resize: letterbox    # or letterbox-corner, stretch, shortest-side
  pad_level: 114
  colours: rgb         # or bgr, grey
  divide_by: 255       # with mean and std, if it has them
  layout: yolov8       # or yolov5, yolox, detr, rows, ssd, detection-output
  box_format: cxcywh   # or xyxy, yxyx, xywh
  box_units: pixels    # or fractions
  nms_iou: 0.7         # or none
  classes: [person]    # or coco, coco91, or names by number
"""


class MisfitError(Exception):
    """The description does not fit the model. `key` is the setting at fault."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(cause)
        self.key = key


def misfit_error(misfit: MisfitError, export: ExportFile, engine: Engine, document: Document | None) -> InputError:
    """Make the message for a description that does not fit, which points at its line if the user wrote it."""
    if document:
        return document.error((misfit.key,), f"{misfit} {_ports(export.file, engine)}")
    return InputError(
        f"The metadata of {export.file} does not say enough. {misfit} {_ports(export.file, engine)} "
        f"Write {misfit.key} in a file {export.description_file.name} beside it."
    )


def unknown_model_error(export: ExportFile, engine: Engine) -> InputError:
    """Make the message for a model that has neither known metadata nor a description."""
    return InputError(
        f"labapp cannot tell how to prepare pictures for {export.file.name}, or how to read its outputs, and does not "
        f"guess. {_ports(export.file, engine)} Write {export.description_file} with these keys, and the values that "
        f"are true of your model:{_TEMPLATE}The manual's page on exported models explains each."
    )


def _ports(file: Path, engine: Engine) -> str:
    inputs, outputs = ("; ".join(map(str, ports[:_MAX_PORTS_LISTED])) for ports in (engine.inputs, engine.outputs))
    return f"{file.name} takes {inputs}, and gives {outputs}."
