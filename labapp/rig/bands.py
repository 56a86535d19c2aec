"""The bands that a flickering lamp lays across a picture, through a rolling shutter.

A band brightens or darkens whole rows by one factor, which a movement never does.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from labapp.base.images import Array

GRID = (96, 96)
"""The width and height at which two pictures are compared."""

_THIRDS = np.full(3, 1 / 3, np.float32)
_PEDESTAL = 3  # In 8-bit levels. It keeps noise in the shadows from making a large ratio.
_USABLE_LEVELS = (8, 245)  # Darker is noise, and brighter may be clipped.
_LEAST_SAMPLES = 8  # In a line.
_DEEPEST_BAND = 1.6  # As a ratio of levels: the crest of a full ripple against the trough of another.
_SIDEWAYS_WHEN_BETTER_BY = 2


@dataclass(frozen=True)
class Bands:
    """How much brighter each line of a picture is than in an earlier one, as a ratio of levels."""

    overall: float
    """What all lines share: a change of the light or of the exposure."""
    lines: Array
    """What is left for each line of the `GRID`."""
    is_sideways: bool = False
    """Whether the lines are columns, as from a camera on its side."""

    @property
    def depth(self) -> float:
        """The largest share by which a line differs from the whole."""
        return float(np.abs(self.lines - 1).max())

    def at(self, rows: Array, columns: Array, shape: tuple[int, ...]) -> Array:
        """Give the bands' factor at these pixels of a picture of this shape."""
        places = (columns + 0.5) / shape[1] if self.is_sideways else (rows + 0.5) / shape[0]
        return np.interp(places * len(self.lines) - 0.5, np.arange(len(self.lines)), self.lines).astype(np.float32)


def brightness(colours: Array) -> Array:
    """Give the mean of each colour's three levels. A product is ten times as fast as NumPy's mean over so few."""
    return (colours.reshape(-1, 3) @ _THIRDS).reshape(colours.shape[:-1])


def sampled(pixels: Array) -> Array:
    """Give a picture's brightness on the `GRID`."""
    small = cv2.resize(pixels, GRID, interpolation=cv2.INTER_LINEAR)
    return brightness(small) if small.ndim == 3 else small.astype(np.float32)


def find_bands(now: Array, then: Array, is_room: Array) -> Bands:
    """Compare two `sampled` pictures, at the places that show nothing but the room."""
    ratios = np.log((now + _PEDESTAL) / (then + _PEDESTAL))
    is_usable = is_room & (then > _USABLE_LEVELS[0]) & (then < _USABLE_LEVELS[1])
    rows, left_by_rows = _line_medians(ratios, is_usable)
    columns, left_by_columns = _line_medians(ratios.T, is_usable.T)
    is_sideways = _SIDEWAYS_WHEN_BETTER_BY * left_by_columns < left_by_rows
    lines = columns if is_sideways else rows
    overall = across_bands(lines)
    return Bands(float(np.exp(overall)), np.exp(lines - overall).clip(1 / _DEEPEST_BAND, _DEEPEST_BAND), is_sideways)


def across_bands(lines: Array) -> Array:
    """Average over lines, with weights that taper, so that a band which the picture's edge cuts counts for little."""
    return np.asarray(np.average(lines, axis=0, weights=np.hanning(len(lines) + 2)[1:-1]))


def _line_medians(values: Array, is_usable: Array) -> tuple[Array, float]:
    """Each row's median, and the mean distance of a value from its row's."""
    counts = is_usable.sum(1)
    known = np.flatnonzero(counts >= _LEAST_SAMPLES)
    if not len(known):
        return np.zeros(len(values)), np.inf
    medians = np.sort(np.where(is_usable, values, np.inf), 1)[known, counts[known] // 2]
    lines = np.interp(np.arange(len(values)), known, medians)
    return lines, float(np.abs(values - lines[:, None])[is_usable].mean())
