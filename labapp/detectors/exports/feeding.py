"""From a picture to an export's inputs."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from labapp.base.images import Array
from labapp.detectors.exports.export_file import Port
from labapp.detectors.exports.misfit import MisfitError
from labapp.detectors.preprocessing import Preprocessing
from labapp.recipes.model_description import MAX_SIDE_PX, InputDescription

_PLACINGS = {"letterbox": "centre", "letterbox-corner": "corner", "stretch": "stretch"}
_CHANNEL_ORDERS = {"rgb": (0, 1, 2), "bgr": (2, 1, 0), "grey": (0,)}
_MAX_BATCH = 256
_LEAST_DISTINCT_LEVELS = 64  # Of 256. Fewer are left only if the stated range is not the quantised input's.


class Feeder:
    """Makes a model's inputs as its description says. It raises `MisfitError` if the model cannot take them."""

    def __init__(self, description: InputDescription, inputs: Sequence[Port]) -> None:
        self._description = description
        self.image, self._others = _roles(description, inputs)
        self._is_last = _has_channels_last(description, self.image)
        self._tables = _level_tables(description, self.image)
        height, width = self.image.shape[-3:-1] if self._is_last else self.image.shape[-2:]
        self.preprocessing = _preprocessing(description, width, height)
        self.batch = (self.image.shape[0] or 1) if len(self.image.shape) == 4 else 1
        """A model with a larger fixed batch gets the picture that many times."""
        if self.batch > _MAX_BATCH:
            raise MisfitError("size", f"Its batch of {self.batch:,} is over {_MAX_BATCH}. Export it with a batch of 1.")

    def __call__(self, pixels: Array) -> dict[str, Array]:
        """Give the inputs for pixels that `preprocessing` has made."""
        height, width = pixels.shape[:2]
        channels = cv2.split(pixels)
        planes = np.empty((len(self._tables), height, width), np.float32)
        for plane, source, table in zip(planes, _CHANNEL_ORDERS[self._description.colours], self._tables, strict=True):
            cv2.LUT(channels[source], table, plane)
        image = planes.transpose(1, 2, 0) if self._is_last else planes
        if len(self.image.shape) == 4:
            image = np.broadcast_to(image, (self.batch, *image.shape)) if self.batch > 1 else image[None]
        feeds = {self.image.name: np.ascontiguousarray(image, self.image.dtype)}
        for port, kind in self._others:
            feeds[port.name] = self._other_input(port, kind, width, height)
        return feeds

    def _other_input(self, port: Port, kind: str, width: int, height: int) -> Array:
        if kind == "ones":
            wanted = (self.batch, height, width)
            return np.ones([side or free for side, free in zip(port.shape, wanted, strict=True)], port.dtype)
        sides = np.array((width, height) if kind == "width-height" else (height, width), port.dtype)
        return np.tile(sides, (self.batch, 1)) if len(port.shape) == 2 else sides


def _roles(description: InputDescription, inputs: Sequence[Port]) -> tuple[Port, list[tuple[Port, str]]]:
    kinds: dict[str, str] = {name.lower(): kind for name, kind in description.other_inputs.items()}
    if unknown := kinds.keys() - {port.name.lower() for port in inputs}:
        raise MisfitError("other_inputs", f"The model has no input {min(unknown)!r}.")
    images = [port for port in inputs if port.name.lower() not in kinds]
    if len(images) != 1:
        raise MisfitError(
            "other_inputs",
            "Under other_inputs, name each input but the picture, with ones, width-height or height-width.",
        )
    others = [(port, kinds[port.name.lower()]) for port in inputs if port is not images[0]]
    for port, kind in others:
        if len(port.shape) not in ((3,) if kind == "ones" else (1, 2)):
            raise MisfitError("other_inputs", f"The input {port.name} does not have the shape for {kind}.")
    if len(images[0].shape) not in (3, 4) or images[0].dtype.kind not in "fiu":
        raise MisfitError("colours", f"The input {images[0].name} is not a picture's pixels.")
    return images[0], others


def _has_channels_last(description: InputDescription, image: Port) -> bool:
    count = description.channel_count
    sides = {"first": image.shape[-3], "last": image.shape[-1]}
    places: list[str]
    if description.channels:
        places = [description.channels] if sides[description.channels] in (count, None) else []
    else:
        places = [place for place, side in sides.items() if side == count]
        if not places and None in sides.values():
            raise MisfitError("channels", "Add channels: first or last, since the input's shape does not say.")
    if not places:
        raise MisfitError("colours", f"The input has no place for the {count} of {description.colours}.")
    return places[0] == "last"


def _level_tables(description: InputDescription, image: Port) -> Array:
    """Give [channels, 256]: what the model gets for each level."""
    mean, std = (np.array(values, np.float32)[:, None] for values in (description.mean, description.std))
    levels = np.tile(np.arange(256, dtype=np.float32), (description.channel_count, 1))
    tables = (levels / np.float32(description.divide_by) - mean) / std
    if image.dtype.kind == "f":
        return tables
    limits = np.iinfo(image.dtype)
    tables = np.rint(tables / image.scale + image.zero).clip(limits.min, limits.max).astype(np.float32)
    if len(np.unique(tables[0])) < _LEAST_DISTINCT_LEVELS:
        low, high = ((limit - image.zero) * image.scale for limit in (limits.min, limits.max))
        raise MisfitError(
            "divide_by",
            f"The input's whole numbers stand for {low:.3g} to {high:.3g}. Make divide_by and mean fit that.",
        )
    return tables


def _preprocessing(description: InputDescription, width: int | None, height: int | None) -> Preprocessing:
    shared: dict[str, Any] = {
        "interpolation": description.interpolation,
        "pad_to_multiple": description.pad_to_multiple,
        "pad_level": description.pad_level or 0,
        "grey": description.colours == "grey",
    }
    size = description.size
    if width and height:
        if max(width, height) > MAX_SIDE_PX:
            raise MisfitError("size", f"The input has a side of over {MAX_SIDE_PX:,} pixels.")
        only = f"The model takes only {width} × {height} pixels"
        if size not in (None, (width, height)):
            raise MisfitError("size", f"{only}, so leave out size.")
        if description.pad_to_multiple > 1:
            raise MisfitError("pad_to_multiple", f"{only}, so leave out pad_to_multiple.")
        if description.resize == "shortest-side":
            raise MisfitError("resize", f"{only}, so write letterbox, letterbox-corner or stretch.")
        size = (width, height)
    if size is None:
        raise MisfitError("size", "The model takes any size, so add size: [width, height].")
    if description.resize == "shortest-side":
        return Preprocessing(max(size), min(size), rounding="long side down", placing="corner", **shared)
    return Preprocessing.into(*size, placing=_PLACINGS[description.resize], **shared)
