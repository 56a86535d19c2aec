"""The black-and-white patterns that are shown between patches, each of 4 × 2 blocks.

Every pattern is half white, so that changing among them disturbs neither the exposure nor the room's light.
"""

import cv2
import numpy as np

from labapp.base.images import Array


def _pattern(top: str, bottom: str) -> Array:
    return np.array([[block == "#" for block in row] for row in (top, bottom)])


HALVES = (_pattern("##..", "##.."), _pattern("..##", "..##"), _pattern("####", "...."), _pattern("....", "####"))
"""Left, right, top and bottom: shown in turn to find the screen."""

MARKERS = (_pattern("#.#.", ".#.#"), _pattern("##..", "..##"), _pattern("#.#.", "#.#."), _pattern("#..#", ".##."))
"""One of these is seen before each patch is shown."""


def draw(pattern: Array, size: tuple[int, int]) -> Array:
    """Fill a screen of this `size` with a pattern."""
    grey = cv2.resize(pattern.astype(np.uint8) * 255, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def blocks(brightness: Array) -> Array:
    """Average a picture over each of a pattern's blocks."""
    return cv2.resize(brightness, HALVES[0].shape[::-1], interpolation=cv2.INTER_AREA)


def separation(brightness: Array, pattern: Array) -> float:
    """Measure by how much the darkest of the pattern's white blocks outshines the brightest of its black ones."""
    means = blocks(brightness)
    return float(means[pattern].min() - means[~pattern].max())


def resembles(brightness: Array, pattern: Array) -> bool:
    """Whether a picture has the pattern's light and dark blocks, or their opposite, however faintly.

    A picture has only one set of four brightest blocks, so it resembles one marker at most.
    """
    return max(separation(brightness, pattern), separation(brightness, ~pattern)) > 0
