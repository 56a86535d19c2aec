"""A user's Python function, scored as a detector."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np

from labapp.base.images import Array, read_rgb
from labapp.detectors.preprocessing import Preprocessing
from labapp.detectors.registry import DetectorSpec
from labapp.detectors.runtime import Traits
from labapp.detectors.sample import sample_picture
from labapp.errors import InputError

_COLUMNS = 5
_CONTRACT = "It must give a row for each person: left, top, right, bottom, and a confidence from 0 to 1."


class FunctionRuntime:
    """The `Runtime` of a function from a picture to boxes. The function gets one whole picture at a time."""

    description = "a Python function"

    def __init__(self, spec: DetectorSpec) -> None:
        assert spec.function
        self._function = spec.function
        self._name = spec.name
        self.traits = Traits(Preprocessing(0, interpolation="in the network"), False, None, None, spec.score_floor)

    def fingerprint(self) -> str:
        """Hash the function's name and its boxes on the sample picture, since it has no weights to hash."""
        rows = self._rows(read_rgb(sample_picture()))
        rounded = np.rint(rows * (1, 1, 1, 1, 1000)).astype("<i8")
        return hashlib.sha256(self._name.encode() + rounded.tobytes()).hexdigest()

    def run(self, inputs: Iterable[Array], *, with_boxes: bool) -> Iterator[list[Array]]:
        for rows in map(self._rows, inputs):
            yield [rows[:, 4], rows[:, 4], rows[:, :4]][: 3 if with_boxes else 2]

    def _rows(self, pixels: Array) -> Array:
        given = self._function(pixels.copy())  # It may draw on its picture, which other detectors share.
        try:
            rows = np.array(given.tolist() if hasattr(given, "tolist") else list(given), np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(f"{self._name} gave {type(given).__name__}, not rows of numbers. {_CONTRACT}") from error
        if not rows.size:
            return np.zeros((0, _COLUMNS), np.float32)
        if rows.shape[1:] != (_COLUMNS,):
            raise InputError(f"{self._name} gave numbers in the shape {list(rows.shape)}. {_CONTRACT}")
        is_box = np.isfinite(rows).all(1) & (rows[:, :2] <= rows[:, 2:4]).all(1)
        is_valid = is_box & (rows[:, 4] >= 0) & (rows[:, 4] <= 1)
        if not is_valid.all():
            wrong = ", ".join(f"{value:g}" for value in rows[~is_valid][0])
            raise InputError(f"{self._name} gave the row {wrong}. {_CONTRACT}")
        return rows
