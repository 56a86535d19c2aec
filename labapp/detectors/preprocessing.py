"""How a picture becomes a network's input. It is data, so that a session can record it."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from PIL import Image

from labapp.images import Array


@dataclass(frozen=True)
class Prepared:
    pixels: Array
    scale: tuple[float, float]
    offset: tuple[int, int]

    def to_source(self, boxes: Array) -> Array:
        """Boxes [..., 4] in the input's pixels, moved to the source picture's."""
        return (boxes - np.array(self.offset * 2, np.float32)) / np.array(self.scale * 2, np.float32)


@dataclass(frozen=True)
class Preprocessing:
    long_side: int
    short_side: int | None = None
    """The picture is scaled, keeping its shape, until either side reaches its length."""
    interpolation: Literal["linear", "antialiased"] = "linear"
    pad_to_multiple: int = 1
    pad_level: int = 114

    def __call__(self, image: Array) -> Prepared:
        height, width = image.shape[:2]
        ratio = self.long_side / max(height, width)
        if self.short_side:
            ratio = min(ratio, self.short_side / min(height, width))
        size = max(round(width * ratio), 1), max(round(height * ratio), 1)
        if size != (width, height):
            if self.interpolation == "linear":
                image = cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
            else:
                image = np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BILINEAR))
        pad_x, pad_y = (-side % self.pad_to_multiple for side in size)
        left, top = pad_x // 2, pad_y // 2
        padded = cv2.copyMakeBorder(
            image, top, pad_y - top, left, pad_x - left, cv2.BORDER_CONSTANT, value=(self.pad_level,) * 3
        )
        return Prepared(padded, (size[0] / width, size[1] / height), (left, top))
