"""Match the screen to the room: scale what is shown until the camera records its white without clipping.

The camera is left alone, so the subject is exposed as it would be with no screen, and a stream needs no controls.
"""

from itertools import islice

import cv2
import numpy as np

from labapp.base.images import GAMMA, Array
from labapp.errors import RigError
from labapp.protocol.screen_match import ScreenMatch
from labapp.rig.devices import Rig
from labapp.rig.presenter import Presenter
from labapp.rig.room_meter import RoomMeter
from labapp.rig.view import RECTIFIED, ScreenView, light_of

HEADROOM = 12
"""In 8-bit levels, between the screen's white and the camera's ceiling: room for noise, sharpening and drift."""

_FULL = 255
_NEAR_ENOUGH = 14  # In levels, below the highest white that is allowed.
_AT_CEILING_WITHIN = 5
_BLIND_STEP = 0.7  # A clipped white does not say how much too bright it is.
_LEAST_SCALE = 0.125  # A patch then has 32 levels, on a screen that is a hundred times too bright.
_MAX_TRIES = 12
_SCALE_DIGITS = 3

# Some cameras clip at 235, and some tone curves are all but flat before 255. Either hides a step of the screen.
_LOWEST_CEILING = 220
_TEST_STEP = 0.07
_LEAST_STEP_SEEN = 0.3

_FRAMES_READ = 6  # They catch a flickering backlight at its brightest.
_BRIGHTEST_PERCENTILE = 98
_ROOM_PERCENTILE = 95
_GLARE_PERCENTILE = 95
_SMALL_CARD = 0.45  # Of the screen's short side. Automatic exposure opens widest for a dark patch with a highlight.
_CARD_MIDDLE = 0.7  # Of the card's side: clear of its edges, which sharpening brightens.


class Matcher:
    """Reads the screen's white at one station, and sets the presenter's scale."""

    def __init__(self, rig: Rig, presenter: Presenter, view: ScreenView, *, whole_screen: bool = False) -> None:
        """Unless it is for the `whole_screen`, only the square in the middle counts, where patches are shown."""
        self._presenter = presenter
        self._view = view
        self._meter = RoomMeter(rig, presenter, view)
        size = np.array(rig.screen.size)
        used = np.ones(2) if whole_screen else size.min() / size
        lit = used if presenter.is_exposure_fixed else _SMALL_CARD * size.min() / size
        self._card = cv2.cvtColor(_centred(lit, rig.screen.size) * np.uint8(_FULL), cv2.COLOR_GRAY2RGB)
        self._is_used = _centred(used, RECTIFIED) == 1
        # No scale can bring what glare has already spoilt under the ceiling.
        self._is_sound = self._is_used & ~view.is_burnt_by_glare
        self._is_read = (_centred(_CARD_MIDDLE * lit, RECTIFIED) == 1) & self._is_sound
        self._room_level = 0.0

    @property
    def glare(self) -> float:
        """The share of the white's light that is reflected, where the screen is worst."""
        return round(float(np.percentile(self._view.glare[self._is_used], _GLARE_PERCENTILE)), 2)

    def match(self, earlier: ScreenMatch | None = None) -> ScreenMatch:
        """Find the largest scale at which white is not clipped. An `earlier` match's is kept if it will do."""
        scale = earlier.scale if earlier else 1
        ceiling = earlier.ceiling if earlier else _FULL
        level = self._read(scale)
        is_new_height = not earlier or level > earlier.white_level + _AT_CEILING_WITHIN
        if is_new_height and self._hides_a_step(scale, level, ceiling):
            ceiling = level
        if level + self._further_glare(level) > ceiling - HEADROOM:
            scale, level = self._lowered(scale, level, ceiling)
        self._presenter.scale = scale
        self._presenter.ceiling = ceiling
        return ScreenMatch(
            scale=scale,
            white_level=round(level),
            ceiling=round(ceiling),
            room_level=round(self._room_level),
            glare=self.glare,
        )

    def _hides_a_step(self, scale: float, level: float, ceiling: float) -> bool:
        if not _LOWEST_CEILING < level < ceiling - _AT_CEILING_WITHIN:
            return False
        return level - self._read(scale * (1 - _TEST_STEP)) < _LEAST_STEP_SEEN * _TEST_STEP * level

    def _lowered(self, scale: float, level: float, ceiling: float) -> tuple[float, float]:
        """The best scale below one that is too bright, with its level."""
        limit = ceiling - HEADROOM
        too_bright = scale
        best: tuple[float, float] | None = None
        highest = level + self._further_glare(level)
        for _ in range(_MAX_TRIES):
            is_clipped = level > ceiling - _AT_CEILING_WITHIN
            scale *= _BLIND_STEP if is_clipped else (limit - _NEAR_ENOUGH / 2) / max(highest, 1)
            if best and not best[0] < scale < too_bright:
                scale = (best[0] + too_bright) / 2
            scale = max(round(scale, _SCALE_DIGITS), _LEAST_SCALE)
            level = self._read(scale)
            highest = level + self._further_glare(level)
            if highest <= limit:
                best = scale, level
            else:
                too_bright = scale
            if limit - _NEAR_ENOUGH <= highest <= limit or too_bright == _LEAST_SCALE:
                break
        if not best:
            raise RigError(
                f"The screen is too bright for the camera even at {scale:.0%} of its levels. "
                "Turn the monitor down, or light the room better."
            )
        return best

    def _read(self, scale: float) -> float:
        """The level at which the camera records the card, where and when it is brightest."""
        kept_scale = self._presenter.scale
        self._presenter.scale = scale
        try:
            if self._presenter.is_exposure_fixed:
                frames = list(islice(self._presenter.watch(self._card), _FRAMES_READ))
            else:
                frames = self._meter.steady_frames(self._card)[-_FRAMES_READ:]
        finally:
            self._presenter.scale = kept_scale
        surround = self._view.surround(frames[-1].pixels).mean(1)
        self._room_level = float(np.percentile(surround, _ROOM_PERCENTILE))
        if not self._is_read.any():
            raise RigError("Glare hides the middle of the screen. Turn the screen away from windows and lamps.")
        return max(brightest(self._view.colours(frame.pixels).max(2), self._is_read) for frame in frames)

    def _further_glare(self, level: float) -> float:
        """How many levels higher white would be where there is more glare than on the card."""
        black = light_of(self._view.black)
        further = max(brightest(black, self._is_sound) - brightest(black, self._is_read), 0)
        return float(_FULL * (light_of(level) + further) ** (1 / GAMMA) - level)


def match_and_locate(
    rig: Rig,
    presenter: Presenter,
    view: ScreenView,
    earlier: ScreenMatch | None = None,
    *,
    whole_screen: bool = False,
    is_view_stale: bool = True,
) -> tuple[ScreenMatch, ScreenView]:
    """Match the screen, and find it again if its black and white may look different now."""
    scale = presenter.scale
    match = Matcher(rig, presenter, view, whole_screen=whole_screen).match(earlier)
    if match.scale == scale and not is_view_stale:
        return match, view
    view = presenter.locate()
    # A view whose white was clipped overstates the glare.
    return match.model_copy(update={"glare": Matcher(rig, presenter, view, whole_screen=whole_screen).glare}), view


def brightest(rectified: Array, where: Array | None = None) -> float:
    """Give the level of the brightest part of a rectified view, without its noise."""
    smooth = cv2.blur(rectified, (3, 3))
    return float(np.percentile(smooth if where is None else smooth[where], _BRIGHTEST_PERCENTILE))


def _centred(shares: Array, size: tuple[int, int]) -> Array:
    """A picture of zeros, with ones in a middle that has these shares of its width and height."""
    left, top = (np.array(size) * (1 - shares) / 2).round().astype(int)
    picture = np.zeros(size[::-1], np.uint8)
    picture[top : size[1] - top, left : size[0] - left] = 1
    return picture
