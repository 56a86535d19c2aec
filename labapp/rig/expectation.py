"""Whether the screen, as the camera sees it, shows a given picture.

Levels here run from 0 at the screen's black to 1 at its white, unless a name says otherwise.
"""

from functools import cached_property

import cv2
import numpy as np

from labapp.base.images import GAMMA, LINEAR_LIGHT, Array
from labapp.rig.view import RECTIFIED, ScreenView, light_of

_CELLS = (8, 4)  # The smallest screen that is accepted still has two pixels to a cell.
_THUMBNAIL = (128, 64)
_PIXELS_A_BLUR = 2  # A camera resolves about half as many details as it has pixels.
_TINY = 1e-6  # Keeps a flat picture from dividing by zero.

# What an unknown camera may do to a picture that is really there.
_TONE_CURVES = (0.3, 0.5, 0.7, 1.0, 1.5, 2.2)  # Exponents, from washed out to contrasty.
_GAIN_LIMITS = (0.5, 2.5)  # Automatic exposure, reacting to a picture brighter or darker than a half-white one.
_OFFSET_LIMITS = (-0.25, 0.15)  # The same, and glare, on the level of black.
_LEAST_CELL_CONTRAST = 0.2  # Of the whole screen's. In a cell under glare, noise would otherwise be magnified.
# What may be left unexplained after that.
_MAX_RMS_ERROR = 0.12  # Over all cells: noise, colour balance and blur.
_MAX_CELL_ERROR = 0.35  # In any one: more is something in front of the screen.

# So much freedom would also fit a blank screen. These ask that what the picture has is really there.
_FLAT_BELOW_SD = 0.03  # Such a picture has no pattern to look for, only a brightness.
_LEAST_BRIGHTNESS_SHARE = 0.3  # Of a flat picture's own, which a dark screen lacks.
_DARK_BELOW = 0.25
_BLACKS_WITHOUT_BLOOM = (0.6, 0.3)
_DARK_ALLOWANCE = 0.1  # A dark picture may look blacker than the black that was measured beside white.
_LEAST_CORRELATION = 0.8  # With a picture that has a pattern.
_LEAST_PATTERN_SHARE = 0.15  # Of that pattern's strength: faint unevenness can correlate by chance.

_FULL_WITHIN = 3  # In 8-bit levels, of the camera's ceiling: a little noise.
_WELL_SHORT_OF_FULL = 230  # In 8-bit levels. Anything brighter loses little by being clipped.
_CLIPPED_SHARE = 0.02  # Of the picture's lit pixels.
_LEAST_LIT_PIXELS = 200  # So that a speck does not count as much of a tiny patch.
SPOILING_GLARE = 0.5
"""More light is then reflected than the screen's own white gives."""
_SPOILT_SHARE = 0.05  # Of the picture's lit pixels.


class Expectation:
    """How a picture on the screen should look to a camera whose exposure and tone curve are unknown."""

    def __init__(self, canvas: Array) -> None:
        self._light = cv2.resize(cv2.LUT(canvas, LINEAR_LIGHT), _THUMBNAIL, interpolation=cv2.INTER_AREA)
        self._cells_by_size: dict[tuple[int, int], Array] = {}

    def cells(self, view: ScreenView) -> Array:
        """Predict each cell's level. Light adds up within a camera's pixel, and the pixels' levels within a cell."""
        width, height = np.clip(np.array(view.size_px) / _PIXELS_A_BLUR, _CELLS, _THUMBNAIL).astype(int).tolist()
        if (width, height) not in self._cells_by_size:
            levels = cv2.resize(self._light, (width, height), interpolation=cv2.INTER_AREA) ** (1 / GAMMA)
            self._cells_by_size[width, height] = cell_means(levels.mean(2))
        return self._cells_by_size[width, height]

    def is_clipped(self, pixels: Array, view: ScreenView, ceiling: float = 255) -> bool:
        """Whether the camera records its highest level where the picture is well short of white, and free of glare."""
        is_full = view.colours(pixels) >= ceiling - _FULL_WITHIN
        is_lost = (is_full & (self._brightest_near < LINEAR_LIGHT[_WELL_SHORT_OF_FULL])).any(2)
        return self._share_of_lit(is_lost & ~view.is_burnt_by_glare) > _CLIPPED_SHARE

    def is_spoilt_by_glare(self, view: ScreenView) -> bool:
        """Whether a reflection outshines part of the picture."""
        is_spoilt = (view.glare > SPOILING_GLARE) | view.is_burnt_by_glare
        return self._share_of_lit(is_spoilt & self._brightest_near.any(2)) > _SPOILT_SHARE

    @cached_property
    def _brightest_near(self) -> Array:
        light = cv2.resize(self._light, RECTIFIED, interpolation=cv2.INTER_AREA)
        return cv2.dilate(light, np.ones((3, 3), np.uint8))

    def _share_of_lit(self, where: Array) -> float:
        return int(where.sum()) / max(int(self._brightest_near.any(2).sum()), _LEAST_LIT_PIXELS)

    def met_by(self, seen: Array, view: ScreenView) -> bool:
        """Whether a rectified view could be of this picture.

        It is a coarse test, for a screen that is covered, blank or on a marker. Similar patches all pass it.
        """
        black = cell_means(view.black)
        # Black was seen beside white, whose bloom lifted it. A dark picture has less of that.
        is_dark = self.cells(view).mean() < _DARK_BELOW
        blacks = (black, *(share * black for share in _BLACKS_WITHOUT_BLOOM if is_dark))
        return any(self._met_over(each, seen, view) for each in blacks)

    def _met_over(self, black: Array, seen: Array, view: ScreenView) -> bool:
        white = cell_means(view.white)
        contrast = np.maximum(white - black, _LEAST_CELL_CONTRAST * view.contrast)
        levels = ((cell_means(seen) - black) / contrast).ravel()
        wanted = self.cells(view).ravel()
        toned = wanted ** np.array(_TONE_CURVES)[:, None]
        # The camera's own black adds to the levels. Glare adds to the light, and so takes the shadows' detail.
        light = light_of(black).ravel() + toned**GAMMA * np.maximum(light_of(white) - light_of(black), 0).ravel()
        over_glare = (255 * light ** (1 / GAMMA) - black.ravel()) / contrast.ravel()
        toned = np.vstack([toned, over_glare])
        fits = _fits(toned, levels)
        plainly = over_glare[_TONE_CURVES.index(1)]
        if min(wanted.std(), plainly.std()) < _FLAT_BELOW_SD:
            return bool(fits.any() and levels.mean() > _least_brightness(plainly.mean()))
        is_alike = _correlations(toned, levels) > _LEAST_CORRELATION
        return bool((fits & is_alike).any() and levels.std() > _LEAST_PATTERN_SHARE * plainly.std())


def cell_means(picture: Array) -> Array:
    """Average a rectified view over each cell of a coarse grid."""
    return cv2.resize(picture, _CELLS, interpolation=cv2.INTER_AREA)


def _fits(toned: Array, levels: Array) -> Array:
    """For each tone curve in `toned` [curves, cells]: whether a likely gain and offset turn it into `levels`."""
    centred = toned - toned.mean(1, keepdims=True)
    gain = np.clip((centred @ levels + _TINY) / ((centred**2).sum(1) + _TINY), *_GAIN_LIMITS)[:, None]
    offset = np.clip((levels - gain * toned).mean(1, keepdims=True), *_OFFSET_LIMITS)
    error = np.abs(levels - offset - gain * toned)
    return (np.sqrt((error**2).mean(1)) < _MAX_RMS_ERROR) & (error.max(1) < _MAX_CELL_ERROR)


def _correlations(toned: Array, levels: Array) -> Array:
    centred = toned - toned.mean(1, keepdims=True)
    norms = np.linalg.norm(centred, axis=1) * levels.std() * len(levels) ** 0.5
    return centred @ levels / (norms + 1e-9)


def _least_brightness(wanted: float) -> float:
    least = _LEAST_BRIGHTNESS_SHARE * wanted
    return least - _DARK_ALLOWANCE if wanted < _DARK_BELOW else least
