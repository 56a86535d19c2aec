"""What the metadata and shapes of Ultralytics' and YOLOv5's exports say, as the keys of a description."""

import ast
import math
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationError

from labapp.base.images import Array
from labapp.detectors.exports.export_file import ExportFile, Port
from labapp.errors import InputError
from labapp.recipes.model_description import Side

_YOLOV5_SIZE_PX = 640  # For an export of any size, whose metadata gives none.
_MASK_COLUMNS = 32
_ROW_COLUMNS = 6
_FLOOR_DIGITS = 6  # The graph holds it in float32.
_PAD_LEVEL = 114


def _literal(value: Any) -> Any:
    """ONNX keeps every value as Python's text of it."""
    try:
        return ast.literal_eval(value) if isinstance(value, str) else value
    except (SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise ValueError("it is no literal") from error


Literally = BeforeValidator(_literal)


class Metadata(BaseModel):
    """YOLOv5 writes the first two, and Ultralytics any of the rest."""

    stride: int
    names: Annotated[dict[int, str] | list[str], Literally]
    author: str = ""
    description: str = ""
    task: str = "detect"
    head: str = ""
    imgsz: Annotated[tuple[Side, Side], Literally] = (_YOLOV5_SIZE_PX, _YOLOV5_SIZE_PX)
    channels: int = 3
    end2end: bool = False
    args: Annotated[dict[str, Any], Literally] = {}
    kpt_shape: Annotated[tuple[int, int], Literally] = (0, 0)

    @property
    def is_rt_detr(self) -> bool:
        return re.search(r"rt-?detr", self.head or self.description, re.IGNORECASE) is not None

    @property
    def suppresses(self) -> bool:
        return str(self.args.get("nms")).lower() == "true"


def read_metadata(export: ExportFile) -> Metadata | None:
    """Give the metadata, if it is Ultralytics' or YOLOv5's."""
    try:
        metadata = Metadata.model_validate(export.metadata)
    except ValidationError:
        return None
    if metadata.task not in ("detect", "segment", "pose"):
        raise InputError(f"{export.file} is a model for the task {metadata.task!r}, which gives no upright boxes.")
    return metadata if metadata.author in ("", "Ultralytics") else None


def input_keys(metadata: Metadata, image: Port) -> dict[str, Any]:
    """Give the keys for the input, as the exporter's own prediction prepares it."""
    is_last = image.shape[-1:] == (metadata.channels,)
    keys: dict[str, Any] = {
        "resize": "stretch" if metadata.is_rt_detr else "letterbox",
        "pad_level": _PAD_LEVEL,
        "colours": "grey" if metadata.channels == 1 else "rgb",
        "divide_by": 255,
        "channels": "last" if is_last else "first",
    }
    if None in (image.shape[1:3] if is_last else image.shape[2:]):
        keys |= {"size": metadata.imgsz[::-1], "pad_to_multiple": 1 if metadata.is_rt_detr else metadata.stride}
    return keys


def output_keys(
    metadata: Metadata, export: ExportFile, outputs: Sequence[Array], keys: Mapping[str, Any]
) -> dict[str, Any] | None:
    """Give the keys for the outputs of a trial, or None if they are not what the metadata promises."""
    tables = [place for place, output in enumerate(outputs) if output.ndim == 3]
    if len(tables) != 1:
        return None
    table = outputs[tables[0]]
    has_masks = any(output.ndim == 4 for output in outputs)  # YOLOv5 may also give its raw grids, with five axes.
    layout = _layout(metadata, table, extra=_MASK_COLUMNS if has_masks else math.prod(metadata.kpt_shape))
    if layout is None:
        return None
    is_rows = layout["layout"] == "rows"
    # TFLite exports give fractions, which suit int8; but for the rows of those that were not made through TensorFlow.
    is_scaled = export.file.suffix.lower() == ".tflite" and (not is_rows or keys["channels"] == "last")
    if metadata.suppresses:
        # The metadata leaves out the floor. If the graph is unclear too, the user must say.
        if (floor := graph_floor(export)) is not None:
            layout["score_floor"] = floor
    elif is_rows:
        layout["score_floor"] = 0
    return layout | {
        "outputs": {"table": str(tables[0])},
        "box_format": "xyxy" if is_rows and not metadata.is_rt_detr else "cxcywh",
        "box_units": "fractions" if is_scaled or metadata.is_rt_detr else "pixels",
        "classes": metadata.names,
    }


def _layout(metadata: Metadata, table: Array, extra: int) -> dict[str, Any] | None:
    _, rows, columns = table.shape
    classes = len(metadata.names)
    if not metadata.author:
        return {"layout": "yolov5", "nms_iou": 0.45, "extra_columns": extra} if columns == 5 + classes + extra else None
    # Older releases do not say that a model is end-to-end. Its last column is then of whole numbers.
    if columns == _ROW_COLUMNS + extra and (table[..., 5] % 1 == 0).all():
        return {"layout": "rows", "extra_columns": extra}
    if metadata.end2end or metadata.suppresses or 4 + classes + extra != (columns if metadata.is_rt_detr else rows):
        return None
    return {"layout": "yolov8", "nms_iou": None if metadata.is_rt_detr else 0.7, "extra_columns": extra}


def graph_floor(export: ExportFile) -> float | None:
    """Give the floor of an Ultralytics export's built-in suppression, if it has that and its graph is clear."""
    metadata = read_metadata(export)
    if metadata is None or not metadata.suppresses:
        return None
    thresholds = {round(value, _FLOOR_DIGITS) for value in export.thresholds() if 0 <= value < 1}
    return thresholds.pop() if len(thresholds) == 1 else None
