"""The screen's edges and its two centre lines, to a fraction of a pixel."""

from collections.abc import Sequence

import cv2
import numpy as np

from labapp.base.images import LINEAR_LIGHT, Array
from labapp.rig.patterns import HALVES
from labapp.rig.view import ScreenView

_LINES = (0, 0.5, 1)  # The edges and the centre line, as shares of the screen's width or height.
_CROP_MARGIN = 0.2  # Of the screen's width: more than any line's reach.
_MAX_AVERAGED = 4  # Frames of each half, against noise.
_LEAST_CLARITY = 0.97  # Of the clearest frame's. One that is less clear is still changing.

# How far off the rough outline may be: pixels, plus a share of the screen's width or of the line's length.
_ROUGH_WITHIN_PX = 3
_ROUGH_WITHIN = 0.03
_MAX_END_MARGIN = 0.25  # A line's ends are left out, since they may lie round the corner.
_POINTS_A_HALF = (4, 150)  # Otherwise, one for each pixel along the line.

# A profile reaches to each side of a line: past the blur, but well short of the next line.
_REACHES_A_SIDE = 5
_LEAST_REACH_PX = 2.5
_USUAL_REACH_PX = 5
_REACH_GROWTH = 0.01  # Of the screen's width, since a lens bends a long edge further from its chord.
_PROFILE_SAMPLES = 33
_LEVEL_SAMPLES = 4  # At each end of a profile: they give the levels before and after the step.
_LEVEL_PROFILES = 9  # Those levels are averaged over this many neighbouring profiles.
_LEAST_STEP = 1e-4  # In light. Less is no step.

_BENDS_ABOVE_POINTS = 100  # A shorter line is as good as straight, and needs all of its points.
_OUTLIER_PX = 0.3


def trace_grid(frames: Sequence[Array], view: ScreenView) -> Array | None:
    """Find where the six lines cross, as `ScreenView.grid`, from grey frames of the four halves."""
    margin_px = _CROP_MARGIN * view.size_px[0]
    origin = np.maximum(view.corners.min(0) - margin_px, 0).astype(int)
    end = (view.corners.max(0) + margin_px).astype(int)
    crops = [frame[origin[1] : end[1], origin[0] : end[0]] for frame in frames]
    rectified = [view.rectify(frame) for frame in frames]
    left, right, top, bottom = (_mean_light(crops, rectified, view, half) for half in HALVES)

    # Each line is a step in the difference of two frames, which leaves out the room.
    sideways = left - right
    downwards = top - bottom
    columns = [_trace(sideways, view, origin, (x, 0), (0, 1)) for x in _LINES]
    rows = [_trace(downwards, view, origin, (0, y), (1, 0)) for y in _LINES]
    grid = np.empty((3, 3, 2))
    for row, column in np.ndindex(3, 3):
        # A lens bends the lines, so each crossing is that of the halves which reach it.
        crossing = np.cross(_line(columns[column], row), _line(rows[row], column))
        grid[row, column] = crossing[:2] / (crossing[2] or np.nan)
    rough = view.inside(np.stack(np.meshgrid(_LINES, _LINES), -1))
    is_near = np.abs(grid - rough) < _ROUGH_WITHIN_PX + _ROUGH_WITHIN * view.size_px[0]
    return grid if is_near.all() else None


def _mean_light(crops: Sequence[Array], rectified: Sequence[Array], view: ScreenView, half: Array) -> Array:
    """The frames that show one half most clearly, averaged."""
    clarity = np.array([view.separation(seen, half) for seen in rectified])
    clearest = np.argsort(-clarity)[:_MAX_AVERAGED]
    chosen = [index for index in clearest if clarity[index] >= _LEAST_CLARITY * clarity.max()]
    # In light, not levels: a blurred edge is then half-way up just where it really is.
    return np.asarray(np.mean([LINEAR_LIGHT[crops[index]] for index in chosen], 0))


def _trace(picture: Array, view: ScreenView, origin: Array, start: tuple[float, float], way: tuple[int, int]) -> Array:
    """Points [n, 2] on the step that runs near a line of the screen."""
    ends = view.inside(np.array([start, np.add(start, way)]))
    length = np.linalg.norm(ends[1] - ends[0])
    margin = min(_ROUGH_WITHIN_PX / length + _ROUGH_WITHIN, _MAX_END_MARGIN)
    along = np.linspace(margin, 1 - margin, 2 * int(np.clip(length / 2, *_POINTS_A_HALF)))
    points = view.inside(start + along[:, None] * way)
    normal = (ends[1] - ends[0])[::-1] * (1, -1) / length
    longest_reach = _USUAL_REACH_PX + _REACH_GROWTH * view.size_px[0]
    reach = np.clip(min(view.size_px) / _REACHES_A_SIDE, _LEAST_REACH_PX, longest_reach)
    offsets = np.linspace(-reach, reach, _PROFILE_SAMPLES)
    for _ in range(2):  # The second time, the step is in the middle of what is sampled.
        where = (points[:, None] + offsets[:, None] * normal - origin).astype(np.float32)
        profiles = cv2.remap(picture, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        before = _level(profiles[:, :_LEVEL_SAMPLES])
        step = _level(profiles[:, -_LEVEL_SAMPLES:]) - before
        risen = (profiles - before) / np.where(np.abs(step) > _LEAST_STEP, step, np.inf)
        shifts = reach - np.trapezoid(risen, offsets)
        found = points + shifts[:, None] * normal
        points = points + np.polyval(np.polyfit(along, shifts, 2), along)[:, None] * normal
    return found


def _level(samples: Array) -> Array:
    return cv2.blur(samples.mean(1, keepdims=True), (1, _LEVEL_PROFILES))


def _line(points: Array, part: int) -> Array:
    """The line through the first half (`part` 0), the middle half or the last half of the points."""
    count = len(points)
    if count > _BENDS_ABOVE_POINTS:
        points = points[part * count // 4 :][: count // 2]
    fitted = cv2.fitLine(points.astype(np.float32), cv2.DIST_HUBER, _OUTLIER_PX, reps=0.001, aeps=0.0001)
    dx, dy, x, y = fitted.ravel().astype(float)
    return np.cross((x, y, 1), (x + dx, y + dy, 1))
