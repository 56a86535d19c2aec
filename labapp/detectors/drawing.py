"""A picture with a detector's boxes on it."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from labapp.base.images import Array

_COLOUR = "#00D68F"
_LINES_A_SIDE = 200
_TEXTS_A_SIDE = 24


def with_boxes(pixels: Array, boxes: Sequence[Sequence[float]]) -> Array:
    """Draw each row of left, top, right, bottom and confidence on a copy of the picture."""
    image = Image.fromarray(pixels)
    pen = ImageDraw.Draw(image)
    line = max(1, max(image.size) // _LINES_A_SIDE)
    height = max(8, max(image.size) // _TEXTS_A_SIDE)
    font = ImageFont.load_default(height)
    width = font.getlength("0.00")
    for left, top, right, bottom, confidence in reversed(boxes):  # The strongest, which comes first, ends up on top.
        pen.rectangle((left, top, max(left, right), max(top, bottom)), outline=_COLOUR, width=line)
        x = min(left, image.width - width)
        y = max(top - height, 0)
        pen.rectangle((x, y, x + width, y + height), fill=_COLOUR)
        pen.text((x, y + height / 2), f"{confidence:.2f}", "black", font, anchor="lm")
    return np.asarray(image)
