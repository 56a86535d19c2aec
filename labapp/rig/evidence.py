"""What frames say when they are compared: that a marker lingers, the screen changed, or the light is steady."""

from collections.abc import Sequence

import cv2
import numpy as np

from labapp.base.images import Array
from labapp.rig.expectation import cell_means
from labapp.rig.view import ScreenView, light_of

STEADY_WITHIN = 0.01
STEADY_FOR_S = 0.6
"""Long enough for an automatic exposure that is still adapting to show it."""
LEAST_STEADY_FRAMES = 6
"""Two for each third, however slow the camera."""
DIMMEST_LEVEL = 25
"""A share of any lower 8-bit level is less than the noise, so shares are taken of this one."""
SD_PER_MEDIAN_DEVIATION = 1.48
"""For normal noise. A median, unlike a mean, is not raised by a torn strip or a moved arm."""

_TINY = 1e-6  # Keeps a flat picture from dividing by zero.

# The least share of a marker that counts. The whole screen averages its noise away; a single line cannot.
_LEAST_FADED_SHARE = 0.01
_LEAST_TORN_SHARE = 0.15
_LEAST_SDS = 6  # About a hundred lines are tested in every frame, and none may pass by chance.
_LEAST_LINE_ENERGY = 0.1  # Of the mean line's. Where marker and patch look alike, a line is no evidence either way.

_ROW_GAIN_LIMITS = (0.75, 1.33)  # What a drifting exposure or a flickering backlight can do.
_REFLECTION_GAIN_LIMITS = (0.55, 1.8)  # The reflection is known only at its dimmest, and so may be far more.
_CHANGED_BY = 0.06  # Of the screen's contrast, as a root mean square over cells: more than noise and sway leave.
_FINE_CELLS = (16, 8)
_FINE_CHANGED_BY = 0.05  # Of the screen's contrast.
_FINE_CHANGED_SDS = 4
_UNEVEN_GLARE = 0.1  # Of a reflection's level: what one gain for a row leaves of its flicker.
_FINE_CHANGED_SHARE = 0.08

# Sensor noise moves most pixels both up and down within a few frames. A change of the screen moves few.
_LEAST_FLICKERING_SHARE = 0.3


def holds_marker(seen: Array, later: Array, marker: Array) -> bool:
    """Whether `seen` has more of the marker in it than a `later` view has: faded, or as a torn strip."""
    # A slight sway, a change of exposure and the bands of a backlight are no marker: all are fitted and taken out.
    views = np.stack([np.ones_like(later), *np.gradient(later), seen - later, marker - later], -1).astype(np.float64)
    row_gains = np.einsum("rc,rck->rk", later, views) / ((later**2).sum(1, keepdims=True) + _TINY)
    harmless, differences = np.split((views - later[..., None] * row_gains[:, None]).reshape(later.size, -1), [3], 1)
    unexplained = differences - harmless @ np.linalg.lstsq(harmless, differences)[0]
    change, whole_marker = unexplained.T.reshape(2, *seen.shape)
    noise_sd = SD_PER_MEDIAN_DEVIATION * np.median(np.abs(change))

    def is_present(axis: int | None, least_share: float) -> bool:
        """In the whole screen or, summed along `axis`, in any one line."""
        energy = (whole_marker**2).sum(axis) + _TINY
        share = (change * whole_marker).sum(axis) / energy
        is_evidence = energy >= _LEAST_LINE_ENERGY * np.mean(energy)
        above_noise = _LEAST_SDS * noise_sd / np.sqrt(energy)
        return bool((is_evidence & (share > np.maximum(least_share, above_noise))).any())

    return is_present(None, _LEAST_FADED_SHARE) or is_present(1, _LEAST_TORN_SHARE) or is_present(0, _LEAST_TORN_SHARE)


def has_changed(seen: Array, before: Array, view: ScreenView) -> bool:
    """Whether the screen looks different by more than noise, a slight sway or a drift of exposure explain."""
    reflected = before * np.minimum(light_of(view.black) / (light_of(before) + _TINY), 1)
    coarse = np.abs(_less_flicker(*map(cell_means, (seen, before, reflected)))) - _UNEVEN_GLARE * cell_means(reflected)
    if np.sqrt(np.mean(np.maximum(coarse, 0) ** 2)) > _CHANGED_BY * view.contrast:
        return True
    # A grey sleeve has much the mean of a busy patch, and differs only in finer cells. There, sway is fitted.
    now, then, reflected = map(_fine_cells, (seen, before, reflected))
    slopes = [_fine_cells(slope).ravel() for slope in np.gradient(before)]
    change = _less_flicker(now, then, reflected).ravel()
    change = change - np.linalg.lstsq(np.transpose(slopes), change)[0] @ slopes
    # A cover draws the fit away from the cells that it leaves alone, which then say more of the noise as they are.
    noise_sd = SD_PER_MEDIAN_DEVIATION * min(np.median(np.abs(change)), np.median(np.abs(now - then)))
    limit = max(_FINE_CHANGED_BY * view.contrast, _FINE_CHANGED_SDS * noise_sd)
    return bool(np.mean(np.abs(change) > np.hypot(limit, _UNEVEN_GLARE * reflected.ravel())) > _FINE_CHANGED_SHARE)


def _fine_cells(picture: Array) -> Array:
    return cv2.resize(picture, _FINE_CELLS, interpolation=cv2.INTER_AREA)


def _less_flicker(now: Array, then: Array, reflected: Array) -> Array:
    """Take out two gains for each row: a backlight's bands on the screen's own light, and a lamp's on the reflected."""
    parts = np.stack([then - reflected, reflected], -1).astype(np.float64)
    across = parts.transpose(0, 2, 1)
    gains = 1 + np.linalg.solve(across @ parts + np.eye(2), across @ (now - then)[..., None])
    return now - (parts @ np.clip(gains, *np.transpose([_ROW_GAIN_LIMITS, _REFLECTION_GAIN_LIMITS])[..., None]))[..., 0]


def has_noise(frames: Sequence[Array], view: ScreenView) -> bool:
    """Whether the room around the screen flickers up and down from frame to frame, as a live sensor's does."""
    changes = np.diff([view.surround(frame).astype(int) for frame in frames], axis=0)
    flickers = (changes > 0).any(1) & (changes < 0).any(1)
    return bool(np.mean(flickers) > _LEAST_FLICKERING_SHARE)


def is_steady(colours: Sequence[Array]) -> bool:
    """Whether a run of mean colours holds still. Thirds are averaged, so that a lamp's flicker does not count."""
    thirds = [part.mean(0) for part in np.array_split(np.array(colours), 3)]
    return bool(np.ptp(thirds, axis=0).max() <= STEADY_WITHIN * max(np.mean(thirds), DIMMEST_LEVEL))
