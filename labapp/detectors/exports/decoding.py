"""From an export's outputs to candidates, by the layout that its description names."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from labapp.base.images import Array
from labapp.detectors.exports.export_file import Port
from labapp.detectors.exports.misfit import MisfitError
from labapp.recipes.model_description import LISTED_LAYOUTS, ModelDescription

_YOLOX_STRIDES = (8, 16, 32)
_SCORE_SLACK = 0.05  # A quantised score can lie a little outside 0 to 1.
_LARGEST_FRACTION = 4  # A box may reach past the picture, but one in pixels has far larger numbers.
_BOXES_CHECKED = 20
_BOXES_TO_TELL_CORNERS = 20  # Of so many real boxes, some are narrower than their distance from the left edge.


class Decoded(NamedTuple):
    """What a `Runtime` gives for one picture."""

    confidence: Array
    objectness: Array
    boxes: Array


class Decoder:
    """Reads a model's outputs. It raises `MisfitError` if they are not as the description says."""

    def __init__(self, description: ModelDescription, ports: Sequence[Port], batch: int, as_thys: bool) -> None:
        self._description = description
        self._ports = ports
        self._batch = batch
        self._as_thys = as_thys
        self._class_count = max(description.classes) + 1
        written = description.outputs.model_dump(exclude_none=True)
        self._places = {role: _place(name, ports) for role, name in written.items()}
        if len(set(self._places.values())) < len(self._places):
            raise MisfitError("outputs", "Under outputs, one output is given twice. Each holds only one thing.")
        if description.layout not in ("detr", "ssd") and "table" not in written:
            if len(ports) > 1:
                raise MisfitError("outputs", "Under outputs, add table: the name of the one that has the boxes.")
            self._places["table"] = 0

    def __call__(self, outputs: Sequence[Array], subjects: Sequence[int], width: int, height: int) -> Decoded:
        """Give the candidates for these classes, with their boxes in the pixels of an input of this size."""
        confidence, objectness, boxes = self._read(outputs, subjects, width, height)
        if self._description.box_units == "fractions":
            boxes = boxes * np.array([width, height] * 2, np.float32)
        return Decoded(confidence, objectness, boxes)

    def check(self, outputs: Sequence[Array], width: int, height: int) -> None:
        """See that the scores and boxes of every class, on a real picture, make sense as the description has them."""

        def read(**changes: str) -> Decoded:
            other = Decoder(self._description.model_copy(update=changes), self._ports, self._batch, self._as_thys)
            return other._read(outputs, list(self._description.classes), width, height)

        confidence, _, boxes = read()
        self._check_boxes(confidence, boxes)
        if self._description.activation != "none":
            are_probabilities = False
            with suppress(MisfitError):  # As is raised for logits.
                are_probabilities = bool(np.isfinite(read(activation="none").confidence).any())
            if are_probabilities:
                raise MisfitError("activation", "Its scores are from 0 to 1 already, so write activation: none.")
        if self._description.box_format in ("xywh", "cxcywh"):
            as_corners = read(box_format="xyxy").boxes
            is_ordered = (as_corners[:, 2:] >= as_corners[:, :2]).all()
            if is_ordered and len(np.unique(as_corners, axis=0)) >= _BOXES_TO_TELL_CORNERS:
                raise MisfitError("box_format", "Its boxes are pairs of corners, so write box_format: xyxy or yxyx.")

    def _check_boxes(self, confidence: Array, boxes: Array) -> None:
        strongest = np.argsort(-confidence)[:_BOXES_CHECKED]
        boxes = boxes[strongest[confidence[strongest] > 0]]
        if not len(boxes):
            return
        largest = np.median(np.abs(boxes).max(1))
        if (largest <= _LARGEST_FRACTION) != (self._description.box_units == "fractions"):
            other = "fractions" if largest <= _LARGEST_FRACTION else "pixels"
            raise MisfitError(
                "box_units", f"Its boxes have numbers such as {largest:.3g}, so write box_units: {other}."
            )
        if (boxes[:, 2:] < boxes[:, :2]).any(1).mean() > 0.5:
            raise MisfitError("box_format", "Read like that, its boxes end before they begin. Is box_format cxcywh?")

    def _read(self, outputs: Sequence[Array], subjects: Sequence[int], width: int, height: int) -> Decoded:
        named = {role: outputs[place] for role, place in self._places.items()}
        if self._batch > 1 and self._description.layout != "detection-output":  # Whose rows name their picture.
            if any(output.shape[:1] != (self._batch,) for output in named.values()):
                raise MisfitError("layout", "Its outputs do not keep the pictures apart. Export it with a batch of 1.")
            named = {role: output[0] for role, output in named.items()}
        if self._description.layout in LISTED_LAYOUTS:
            boxes, scores, classes = self._listed(named)
            if (classes % 1).any():
                raise MisfitError("layout", "Read like that, its classes are not whole numbers.")
            rows = np.flatnonzero(np.isin(classes, subjects))
            if len(subjects) > 1:
                rows = _one_for_each_box(rows, boxes, scores)
            confidence = self._probabilities(scores[rows])
            found = Decoded(confidence, confidence, boxes[rows])
        elif self._description.layout == "detr":
            found = self._queries(named, subjects)
        else:
            found = self._grid(named["table"], subjects, width, height)
        return found._replace(boxes=_corners(found.boxes.astype(np.float32), self._description.box_format))

    def _listed(self, named: dict[str, Array]) -> tuple[Array, Array, Array]:
        """Give the boxes, scores and classes of the rows that are in use."""
        if self._description.layout == "rows":
            table = _as_table(named["table"], 6 + self._description.extra_columns, "box, score and class")
            return table[:, :4], table[:, 4], table[:, 5]
        if self._description.layout == "detection-output":
            table = _as_table(named["table"], 7, "picture, class, score and box")
            table = table[np.logical_and.accumulate(table[:, 0] == 0)]  # The picture −1 ends the list.
            return table[:, 3:], table[:, 2], table[:, 1]
        boxes = _as_table(named["boxes"], 4, "a box", "outputs")
        scores, classes = named["scores"].ravel(), named["classes"].ravel()
        if not len(boxes) == len(scores) == len(classes) or ("count" in named and named["count"].size != 1):
            raise MisfitError("outputs", "There must be one score and one class for each box, and one count for all.")
        used = slice(int(named["count"].item()) if "count" in named else None)
        return boxes[used], scores[used], classes[used]

    def _queries(self, named: dict[str, Array], subjects: Sequence[int]) -> Decoded:
        boxes = _as_table(named["boxes"], 4, "a box", "outputs")
        scores = named["scores"]
        if not scores.ndim or scores.shape[:-1] != named["boxes"].shape[:-1]:
            raise MisfitError("outputs", "There must be one row of scores for each box.")
        if scores.shape[-1] < self._class_count:
            raise MisfitError("classes", f"The classes go up to {self._class_count - 1}, past the model's last.")
        scores = scores.reshape(len(boxes), scores.shape[-1]).astype(np.float32)
        if self._description.activation == "softmax":
            if scores.shape[1] == 1:
                raise MisfitError("activation", "The softmax of a single score is always 1. Is activation sigmoid?")
            scores = np.exp(scores - np.logaddexp.reduce(scores, 1, keepdims=True))
        confidence = self._probabilities(scores[:, subjects].max(1))
        return Decoded(confidence, confidence, boxes)

    def _grid(self, output: Array, subjects: Sequence[int], width: int, height: int) -> Decoded:
        first = 5 if self._description.has_objectness else 4
        columns = first + self._class_count + self._description.extra_columns
        if output.ndim > 1 and output.shape[-2] == columns != output.shape[-1]:
            output = output.swapaxes(-1, -2)
        meaning = f"a box, {'an objectness, ' if first == 5 else ''}and the scores of the {self._class_count} classes"
        table = _as_table(output, columns, meaning)
        scores = table[:, first : first + self._class_count]
        best = scores[:, subjects].max(1)
        confidence = objectness = self._probabilities(best)
        if self._description.has_objectness:
            objectness = self._probabilities(table[:, 4])
            confidence = objectness * ((best >= scores.max(1)) if self._as_thys else confidence)
        boxes = _from_cells(table[:, :4], width, height) if self._description.layout == "yolox" else table[:, :4]
        return Decoded(confidence, objectness, boxes)

    def _probabilities(self, scores: Array) -> Array:
        scores = scores.astype(np.float32)
        if self._description.activation == "sigmoid":
            return np.exp(-np.logaddexp(0, -scores))
        if (outside := scores[(scores < -_SCORE_SLACK) | (scores > 1 + _SCORE_SLACK)]).size:
            raise MisfitError(
                "activation",
                f"Read like that, it has a score of {outside[0]:.3g}. Check the layout, or write activation: sigmoid.",
            )
        return scores.clip(0, 1)


def _place(name: str, ports: Sequence[Port]) -> int:
    names = [port.name for port in ports]
    # An output may be named by a number, so a place comes first only if there is such a place.
    if name in map(str, range(len(ports))):
        return int(name)
    if name not in names:
        raise MisfitError("outputs", f"The model has no output {name!r}.")
    return names.index(name)


def _one_for_each_box(rows: Array, boxes: Array, scores: Array) -> Array:
    """An end-to-end model lists a box once for each of its classes. It counts once, with the highest score."""
    ranked = rows[np.argsort(-scores[rows], kind="stable")]
    _, firsts = np.unique(boxes[ranked], axis=0, return_index=True)
    return ranked[np.sort(firsts)]


def _as_table(output: Array, columns: int, meaning: str, key: str = "layout") -> Array:
    if output.shape[-1:] != (columns,) or any(side != 1 for side in output.shape[:-2]):
        raise MisfitError(
            key, f"That needs rows of {columns} numbers ({meaning}), but the output's shape is {list(output.shape)}."
        )
    return output.reshape(-1, columns)


def _from_cells(raw: Array, width: int, height: int) -> Array:
    """YOLOX gives each centre as a shift from its cell, and each size as a logarithm, both in strides."""
    grids = [np.mgrid[: height // stride, : width // stride][::-1].reshape(2, -1).T for stride in _YOLOX_STRIDES]
    strides = np.repeat(_YOLOX_STRIDES, [len(grid) for grid in grids])[:, None]
    if len(strides) != len(raw):
        raise MisfitError("layout", f"At this size YOLOX has {len(strides):,} rows, not {len(raw):,}.")
    if np.median(raw[:, :2]) > _LARGEST_FRACTION:
        raise MisfitError("layout", "Its boxes are decoded already, so write layout: yolov5.")
    return np.hstack([raw[:, :2] + np.vstack(grids), np.exp(raw[:, 2:])]) * strides


def _corners(boxes: Array, box_format: str) -> Array:
    if box_format == "cxcywh":
        return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
    if box_format == "xywh":
        return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    return boxes[:, [1, 0, 3, 2]] if box_format == "yxyx" else boxes
