"""A station as its reference showing saw it, and how a later frame differs from that."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from labapp.base.boxes import clipped
from labapp.base.images import GAMMA, Array
from labapp.rig.bands import GRID, Bands, brightness, find_bands, sampled
from labapp.rig.evidence import DIMMEST_LEVEL, SD_PER_MEDIAN_DEVIATION
from labapp.rig.view import ScreenView, light_of

_THUMBNAIL = (24, 64)  # Of the subject: coarse enough to average out noise and sway.
_MOVED_SHARE = 0.04  # Of the subject's box: about a forearm.
# A place has changed if it is off by a share of the brightest levels in the box, and by more than the noise.
_CHANGED_BY = 0.11
_CHANGED_LEVELS = (4, 20)
_CHANGED_SDS = 4
_BRIGHTEST_PERCENTILE = 90
_SWAY_PX = 1  # A tripod trembles, and a cut-out sways, by this much.
_UNEVEN_SHARE = 0.4  # Of a gain. A tone curve, or a second lamp, gives each place a somewhat different one.

_SCREEN_WITH_EDGE = 1.15  # Of the screen's size. What is this near changes with the patch.
_SCREEN_WITH_GLOW = 1.6
_SPILL_AT_EDGE = 0.04  # The most of the screen's light that bloom and reflections put just beside it.
_SPILL_AROUND = 0.015  # The same, over the band around it.
_SPILL_REACH = 0.4  # In screen heights, at which it has halved.
_WIDEST_BOX_LEFT_OUT = 0.7  # Of the picture's width. Beside a wider box, too little of the room is left.


class Change(NamedTuple):
    """How a frame differs from the reference. Changes of light are logarithms of ratios of levels."""

    has_moved: bool
    room: float
    """Of the whole room, without its flicker."""
    near: float
    """Around the screen, without flicker, and less what the screen's own light may have done."""
    bands_near: float
    """What was taken out of `near` as flicker."""


class Reference:
    """What each showing at a station is held against."""

    def __init__(self, pixels: Array, view: ScreenView, box: Sequence[float], run: Sequence[Array] = ()) -> None:
        """A `run` of frames from the same time gives the mean light, where a lamp makes the whole picture pulse."""
        height, width = pixels.shape[:2]
        self.view = view
        self._box = clipped(np.array(box).round().astype(int), width, height)
        self._room = sampled(pixels)
        self._is_room = self._room_mask(width, height)
        self._subject = self._thumbnail(pixels)
        self._surround = brightness(view.surround(pixels))
        self._screen_light = self._light_on_screen(pixels)
        self._is_beside_screen, self._spill = self._beside_screen()
        self._brightest = float(np.percentile(self._subject, _BRIGHTEST_PERCENTILE))
        # In a dark room a share of the level is less than the noise, so a change there counts for less.
        self._room_weight = min(float(np.median(self._room)) / DIMMEST_LEVEL, 1)
        cell_px = (self._box[2:] - self._box[:2]) / _THUMBNAIL
        down, across = np.gradient(self._subject)
        self._sway = _SWAY_PX * np.hypot(across / cell_px[0], down / cell_px[1])
        self.is_averaged = bool(run)
        self._mean_light = np.mean([self._light_in(each)[0] for each in run], 0) if run else np.zeros(3)

    def change_in(self, pixels: Array) -> Change:
        """Compare a frame of the same station."""
        light, bands, screen_change = self._light_in(pixels)
        return Change(self._has_moved(pixels, bands, screen_change), *(light - self._mean_light).tolist())

    def _light_in(self, pixels: Array) -> tuple[Array, Bands, float]:
        """The three measures of a `Change`, the bands, and how much more light the screen gives."""
        bands = find_bands(sampled(pixels), self._room, self._is_room)
        screen_change = self._light_on_screen(pixels) - self._screen_light
        then = float(self._surround.mean())
        banded = float((self._surround * bands.at(*self.view.band(pixels.shape), pixels.shape)).mean())
        excess = _excess(self.view.surround(pixels).mean(), banded, _SPILL_AROUND * screen_change)
        room = np.log(bands.overall) * self._room_weight
        near = np.log1p(excess / max(banded, DIMMEST_LEVEL + 1))
        return np.array([room, near, np.log((banded + 1) / (then + 1))]), bands, screen_change

    def _has_moved(self, pixels: Array, bands: Bands, screen_change: float) -> bool:
        """Whether the subject looks different by more than flicker, exposure and the screen's own light explain."""
        is_beside = self._is_beside_screen
        if not is_beside.any():
            return False
        left, top, right, bottom = self._box
        rows, columns = np.nonzero(is_beside)
        flicker = bands.at(
            top + (rows + 0.5) * (bottom - top) / _THUMBNAIL[1],
            left + (columns + 0.5) * (right - left) / _THUMBNAIL[0],
            pixels.shape,
        )
        now = self._thumbnail(pixels)[is_beside]
        then = self._subject[is_beside]
        gains = flicker * np.median((now + 1) / (flicker * then + 1))
        expected = np.minimum(gains * then, 255)
        noise_sd = SD_PER_MEDIAN_DEVIATION * np.median(np.abs(now - expected))
        allowed = np.clip(max(_CHANGED_BY * self._brightest, _CHANGED_SDS * noise_sd), *_CHANGED_LEVELS)
        excess = np.abs(_excess(now, expected, self._spill[is_beside] * screen_change))
        is_changed = excess > np.hypot(np.hypot(allowed, self._sway[is_beside]), _UNEVEN_SHARE * (gains - 1) * then)
        return bool(np.mean(is_changed) > _MOVED_SHARE)

    def _light_on_screen(self, pixels: Array) -> float:
        return float(light_of(self.view.rectify(pixels)).mean())

    def _thumbnail(self, pixels: Array) -> Array:
        left, top, right, bottom = self._box
        return brightness(cv2.resize(pixels[top:bottom, left:right], _THUMBNAIL, interpolation=cv2.INTER_AREA))

    def _room_mask(self, width: int, height: int) -> Array:
        to_grid = np.divide(GRID, (width, height))
        taken = _filled(self.view.outline(_SCREEN_WITH_GLOW) * to_grid, GRID)
        left, top, right, bottom = (self._box * np.tile(to_grid, 2)).round().astype(int)
        if right - left < _WIDEST_BOX_LEFT_OUT * GRID[0]:
            taken[top:bottom, left:right] = 1
        return taken == 0

    def _beside_screen(self) -> tuple[Array, Array]:
        """For each pixel of a thumbnail: whether it is clear of the screen, and how much light may spill on it."""
        top_left, bottom_right = self._box[:2], self._box[2:]
        cell_px = (bottom_right - top_left) / _THUMBNAIL
        screen = _filled((self.view.outline(_SCREEN_WITH_EDGE) - top_left) / cell_px, _THUMBNAIL)
        screen = cv2.dilate(screen, np.ones((3, 3), np.uint8))
        heights = cv2.distanceTransform(1 - screen, cv2.DIST_L2, 3) * cell_px[1] / self.view.size_px[1]
        return screen == 0, _SPILL_AT_EDGE / (1 + np.minimum(heights / _SPILL_REACH, _THUMBNAIL[1]) ** 2)


def _filled(outline: Array, size: tuple[int, int]) -> Array:
    return cv2.fillConvexPoly(np.zeros(size[::-1], np.uint8), outline.round().astype(np.int32), (1,))


def _excess(levels: Array | float, expected: Array | float, spill: Array | float) -> Array:
    """How far levels lie outside what is expected, with anything from none to all of some `spill` of light."""
    with_spill = 255 * np.maximum(light_of(expected) + spill, 0) ** (1 / GAMMA)
    return np.asarray(levels - np.clip(levels, np.minimum(expected, with_spill), np.maximum(expected, with_spill)))
