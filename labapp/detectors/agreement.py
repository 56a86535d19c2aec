"""Telling whether two runtimes compute the same detector, from what they make of test cards."""

from itertools import chain, cycle

import cv2
import numpy as np

from labapp.base.images import Array
from labapp.detectors.runtime import Runtime

# Scores on a test card are tiny, so they are compared by ratio; boxes, to a pixel.
_RELATIVE_TOLERANCE = 0.005
_ABSOLUTE_TOLERANCES = (1e-7, 1e-7, 1)  # For confidence, objectness and boxes.
_CHECKED_PX = ((256, 416), (416, 320))


def draw_card(height: int, width: int) -> Array:
    """Draw a picture of coloured blobs, which is the same each time."""
    blobs = np.random.default_rng(height).integers(0, 256, (height // 16, width // 16, 3), np.uint8)
    return cv2.resize(blobs, (width, height), interpolation=cv2.INTER_CUBIC)


def card_outputs(runtime: Runtime) -> list[Array]:
    """Give a runtime's confidences, objectnesses and boxes on cards of two sizes."""
    cards = (runtime.traits.preprocessing(draw_card(*size), resize=False).pixels for size in _CHECKED_PX)
    return list(chain(*runtime.run(cards, with_boxes=True)))


def agree(found: list[Array], expected: list[Array], share: float = 1) -> bool:
    """Tell whether at least this share of the values in each of two results of `card_outputs` is the same."""
    for one, other, tolerance in zip(found, expected, cycle(_ABSOLUTE_TOLERANCES)):
        if one.shape != other.shape:
            return False
        # Sorted, because proposals of equal rank may change places.
        if np.isclose(np.sort(one, 0), np.sort(other, 0), _RELATIVE_TOLERANCE, tolerance).mean() < share:
            return False
    return True
