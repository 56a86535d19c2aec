"""The screen, as the camera sees it at one station."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from labapp.base.images import GAMMA, Array
from labapp.rig.bands import across_bands, brightness
from labapp.rig.patterns import blocks, separation

RECTIFIED = (64, 32)
"""The width and height to which every view of the screen is brought."""
UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)

_IN_PLACE_WITHIN = 0.03  # Of the screen's width: a cut-out's sway.
_IN_PLACE_WITHIN_PX = 1.5  # A small screen's corners are found no better than this.
# The band around the screen, in its widths and heights from its centre. It starts clear of the bezel and the glow.
_BAND_FROM = 0.7
_BAND_TO = 1.5
_BAND_SAMPLES_A_SIDE = 80
_ROOM_SAMPLES = (48, 64)  # Across the band, and down the whole picture.
_ROOM_PEDESTAL = 4  # In 8-bit levels. It keeps noise in the shadows out of a logarithm.
_LOGS = np.log(np.arange(256, dtype=np.float32) + _ROOM_PEDESTAL)

_LEAST_BLOCK_CONTRAST = 0.15  # Of the whole screen's. In a block under glare, noise would otherwise be magnified.
_BURNT_LEVEL = 180  # A black this bright leaves about half of the camera's range for the screen's own light.
_CENTRE_BLUR = np.ones((5, 5), np.uint8)  # Where the four halves meet, neither black nor white was seen.


def light_of(levels: Array | float) -> Array:
    """Give the light, from 0 to 1, that 8-bit levels stand for. They need not be whole numbers."""
    return np.asarray((np.asarray(levels) / 255) ** GAMMA)


@dataclass(frozen=True)
class ScreenView:
    """Where the screen is in the picture, and how its black and white look there."""

    corners: Array
    """[4, 2]: where the screen's own top left, top right, bottom right and bottom left are in the picture."""
    black: Array = field(default_factory=lambda: np.zeros(RECTIFIED[::-1], np.float32))
    white: Array = field(default_factory=lambda: np.full(RECTIFIED[::-1], 255, np.float32))
    """Rectified views of the screen's black and white, with their glare and their unevenness."""
    grid: Array | None = None
    """[3, 3, 2]: its corners, the middles of its edges and its centre, to a fraction of a pixel."""

    @cached_property
    def contrast(self) -> float:
        """How much brighter its white is than its black, in 8-bit levels."""
        return float(np.median(self.white - self.black))

    @cached_property
    def glare(self) -> Array:
        """For each place of a rectified view, the share of the white's light that is there when it is black too."""
        return light_of(cv2.erode(self.black, _CENTRE_BLUR) / (cv2.dilate(self.white, _CENTRE_BLUR) + 1) * 255)

    @cached_property
    def is_burnt_by_glare(self) -> Array:
        """For each place of a rectified view, whether glare alone brings it near to clipping."""
        return cv2.erode(self.black, _CENTRE_BLUR) > _BURNT_LEVEL

    @cached_property
    def size_px(self) -> tuple[float, float]:
        """Its mean width and height in the picture."""
        top, right, bottom, left = np.linalg.norm(np.roll(self.corners, -1, 0) - self.corners, axis=1)
        return float(top + bottom) / 2, float(left + right) / 2

    def agrees_with(self, other: "ScreenView") -> bool:
        """Whether both views have the screen in the same place."""
        return bool(
            np.abs(self.corners - other.corners).max() <= max(_IN_PLACE_WITHIN * self.size_px[0], _IN_PLACE_WITHIN_PX)
        )

    def separation(self, seen: Array, pattern: Array) -> float:
        """Measure how clearly a rectified view has a pattern: 1 if wholly, whatever glare lies on each block."""
        contrast = np.maximum(blocks(self.white - self.black), _LEAST_BLOCK_CONTRAST * self.contrast + 1)
        return separation(blocks(seen - self.black) / contrast, pattern)

    def rectify(self, pixels: Array) -> Array:
        """Give the screen's brightness, upright and at the size `RECTIFIED` whatever the pose."""
        small = self.colours(pixels)
        return brightness(small) if small.ndim == 3 else small

    def colours(self, pixels: Array) -> Array:
        """Give the screen's colours, upright and at the size `RECTIFIED`."""
        to_picture, size = self._warp
        warped = cv2.warpPerspective(pixels, to_picture, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        return cv2.resize(warped.astype(np.float32), RECTIFIED, interpolation=cv2.INTER_AREA)

    def inside(self, places: Array) -> Array:
        """Give the picture positions of places [..., 2] on the screen, which runs from 0 to 1 each way."""
        return cv2.perspectiveTransform(places.reshape(1, -1, 2).astype(float), self._from_unit).reshape(places.shape)

    def band(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        """Give the rows and columns of a band around the screen; a corner's if the screen fills the picture."""
        rows, columns = self._band
        inside = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])
        return (rows[inside], columns[inside]) if inside.any() else (np.zeros(1, int), np.zeros(1, int))

    def surround(self, pixels: Array) -> Array:
        """Take the pixels of the `band`."""
        rows, columns = self.band(pixels.shape)
        indices = rows * pixels.shape[1] + columns
        return pixels.reshape(-1, *pixels.shape[2:]).take(indices, axis=0)  # Faster than indexing by row and column.

    def room_rows(self, pixels: Array) -> Array:
        """Give the logarithm of the room's colour beside, above and below the screen, [rows, 3]."""
        last = np.array(pixels.shape[1::-1]) - 1
        outer, inner = self.outline(2 * _BAND_TO), self.outline(2 * _BAND_FROM)
        columns = np.linspace(max(outer[:, 0].min(), 0), min(outer[:, 0].max(), last[0]), _ROOM_SAMPLES[0])
        rows = np.linspace(0, last[1], _ROOM_SAMPLES[1])
        (left, top), (right, bottom) = inner.min(0), inner.max(0)
        is_room = ~np.outer((top < rows) & (rows < bottom), (left < columns) & (columns < right))
        is_room[[0, -1], 0] = True
        logs = cv2.LUT(pixels[rows.astype(int)].take(columns.astype(int), 1), _LOGS)
        counts = is_room.sum(1)
        return (is_room[:, None].astype(np.float32) @ logs)[counts > 0, 0] / counts[counts > 0, None]

    def room_colour(self, pixels: Array) -> Array:
        """Give the room's mean colour, over so much of the picture's height that bands of flicker cancel."""
        return np.exp(across_bands(self.room_rows(pixels)))

    @cached_property
    def _warp(self) -> tuple[Array, tuple[int, int]]:
        width, height = (side * int(np.ceil(px / side)) for side, px in zip(RECTIFIED, self.size_px, strict=True))
        # The outermost pixel is left out: the bezel bleeds into it.
        inset = 1 / np.array(self.size_px, np.float32)
        inner = self.inside(inset + UNIT_SQUARE * (1 - 2 * inset)).astype(np.float32)
        edges = (UNIT_SQUARE * (width, height) - 0.5).astype(np.float32)
        return cv2.getPerspectiveTransform(edges, inner), (width, height)

    @cached_property
    def _from_unit(self) -> Array:
        return cv2.getPerspectiveTransform(UNIT_SQUARE, self.corners.astype(np.float32))

    @cached_property
    def _band(self) -> tuple[Array, Array]:
        samples = np.linspace(-_BAND_TO, _BAND_TO, _BAND_SAMPLES_A_SIDE)
        grid = np.stack(np.meshgrid(samples, samples), -1).reshape(-1, 2)
        points = self.at(grid[np.abs(grid).max(1) > _BAND_FROM]).round().astype(int)
        return points[:, 1], points[:, 0]

    def outline(self, scale: float) -> Array:
        """Give the corners that the screen would have at `scale` times its size."""
        return self.at(scale * (UNIT_SQUARE - 0.5))

    def at(self, offsets: Array) -> Array:
        """Give the picture positions of points [n, 2] in the screen's plane, in widths and heights from its centre.

        The map is affine: perspective, measured on a screen 50 px wide, is mostly noise outside it.
        """
        top_left, top_right, bottom_right, bottom_left = self.corners
        across = (top_right - top_left + bottom_right - bottom_left) / 2
        down = (bottom_left - top_left + bottom_right - top_right) / 2
        return self.corners.mean(0) + offsets @ np.array([across, down])
