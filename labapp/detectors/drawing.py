"""A picture with a detector's boxes on it."""

from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw

from labapp.base.images import Array

_COLOUR = (0, 230, 118)
_LINES_A_SIDE = 300
_TEXT_LINES = 8  # The height of a score, in widths of a line.


def with_boxes(pixels: Array, boxes: Iterable[Sequence[float]]) -> Array:
    """Draw each row of left, top, right, bottom and confidence on a copy of the picture."""
    image = Image.fromarray(pixels)
    pen = ImageDraw.Draw(image)
    line = max(2, max(image.size) // _LINES_A_SIDE)
    for left, top, right, bottom, confidence in boxes:
        pen.rectangle((left, top, max(left, right), max(top, bottom)), outline=_COLOUR, width=line)
        place = (left + 2 * line, top + line)
        pen.text(place, f"{confidence:.2f}", _COLOUR, font_size=_TEXT_LINES * line, stroke_width=2, stroke_fill="black")
    return np.asarray(image)
