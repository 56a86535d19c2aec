"""How a picture becomes a network's input. It is data, so that a session can record it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Literal

import cv2
import numpy as np

from labapp.base.images import Array

_RECORDED_IF_USED = ("frame_px", "placing", "shrink_to_multiple", "grey")


@dataclass(frozen=True)
class Prepared:
    """A network's input, and how it lies relative to the picture that it was made from."""

    pixels: Array
    scale: tuple[float, float]
    offset: tuple[int, int]
    source_size: tuple[int, int]

    @property
    def extent(self) -> Array:
        """The picture's box inside its padding."""
        return self.from_source(np.array([0, 0, *self.source_size]))

    def from_source(self, boxes: Array) -> Array:
        """Move boxes [..., 4] from the source picture's pixels to the input's."""
        return boxes * np.array(self.scale * 2) + np.array(self.offset * 2)

    def to_source(self, boxes: Array) -> Array:
        """Move boxes [..., 4] from the input's pixels to the source picture's."""
        return (boxes - np.array(self.offset * 2, np.float32)) / np.array(self.scale * 2, np.float32)


@dataclass(frozen=True)
class Preprocessing:
    """How a detector's publisher scales and pads a picture. Call it with one, as uint8 RGB."""

    long_side: int
    short_side: int | None = None
    """The picture is scaled, keeping its shape, until either side reaches its length."""
    rounding: Literal["nearest", "long side down", "down"] = "nearest"
    """Each publisher has its own way, and one pixel moves DETR's scores by several hundredths."""
    interpolation: Literal["linear", "antialiased", "in the network"] = "linear"
    pad_to_multiple: int = 1
    pad_to_square: bool = False
    pad_level: int = 114
    frame_px: tuple[int, int] | None = None
    """A width and height to scale the picture into. It is padded to all of that, unless it is to a multiple."""
    placing: Literal["centre", "corner", "stretch"] = "centre"
    """How the picture lies in its padding, or that it is stretched to fill the frame."""
    shrink_to_multiple: int = 1
    grey: bool = False

    @classmethod
    def into(cls, width: int, height: int, **settings: Any) -> "Preprocessing":
        """Give the preprocessing that scales every picture into one frame."""
        return cls(max(width, height), frame_px=(width, height), **settings)

    @property
    def fixed_px(self) -> tuple[int, int] | None:
        """The width and height of the network's input, if it takes no other."""
        return self.frame_px if self.pad_to_multiple == 1 else None

    def record(self) -> dict[str, Any]:
        """Give the settings as a session stores them, which must stay the same for the same detector."""
        settings = asdict(self) | {"frame_px": self.frame_px and list(self.frame_px)}
        unused = {name for name in _RECORDED_IF_USED if getattr(self, name) == getattr(Preprocessing, name)}
        return {name: value for name, value in settings.items() if name not in unused}

    def __call__(self, image: Array, *, resize: bool = True) -> Prepared:
        """Without `resize`, the picture keeps its own pixels, unless the network takes only one size."""
        height, width = image.shape[:2]
        if self.grey:
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        if self.interpolation == "in the network":
            return Prepared(np.ascontiguousarray(image), (1, 1), (0, 0), (width, height))
        size = self._size(width, height) if resize or self.fixed_px else (width, height)
        if size != (width, height):
            image = _antialiased(image, size) if self.interpolation == "antialiased" else cv2.resize(image, size)
        wanted = self.fixed_px or ([max(size)] * 2 if self.pad_to_square else size)
        pad_x, pad_y = (full + -full % self.pad_to_multiple - side for full, side in zip(wanted, size, strict=True))
        left, top = (0, 0) if self.placing == "corner" else (pad_x // 2, pad_y // 2)
        padded = cv2.copyMakeBorder(
            image, top, pad_y - top, left, pad_x - left, cv2.BORDER_CONSTANT, value=(self.pad_level,) * 3
        )
        return Prepared(padded, (size[0] / width, size[1] / height), (left, top), (width, height))

    def _size(self, width: int, height: int) -> tuple[int, int]:
        if self.frame_px and self.placing == "stretch":
            return self.frame_px
        short, long = sorted((width, height))
        if self.rounding == "long side down":
            scaled = min(self.long_side * short / long, self.short_side or self.long_side)
            sides = (short, long) if round(scaled) == short else (round(scaled), int(scaled * long / short))
        else:
            ratio = min(self.long_side / long, (self.short_side or self.long_side) / short)
            if self.frame_px:
                ratio = min(self.frame_px[0] / width, self.frame_px[1] / height)
            rounded: Callable[[float], int] = round if self.rounding == "nearest" else int
            sides = (rounded(short * ratio), rounded(long * ratio))
        multiple = self.shrink_to_multiple
        short, long = (max(side - side % multiple, multiple) for side in sides)
        return (long, short) if width >= height else (short, long)


def _antialiased(image: Array, size: tuple[int, int]) -> Array:
    """As torchvision does it. Pillow and OpenCV each round a few pixels differently."""
    import torch

    batch = torch.tensor(image)[None].permute(0, 3, 1, 2)
    resized = torch.nn.functional.interpolate(batch, size[::-1], mode="bilinear", antialias=True)
    return resized[0].permute(1, 2, 0).contiguous().numpy()
