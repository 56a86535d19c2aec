"""Find the screen in four grey frames, which show its left, right, top and bottom half lit."""

from collections.abc import Sequence

import cv2
import numpy as np

from labapp.base.images import LINEAR_LIGHT, Array
from labapp.errors import RigError
from labapp.rig.bands import find_bands, sampled
from labapp.rig.patterns import HALVES
from labapp.rig.view import ScreenView

MIN_CONTRAST = 32
"""In 8-bit levels, between the screen's white and its black: well clear of noise and of a change of exposure."""
MIN_SIZE_PX = (16, 12)
"""Any smaller, and the cells in which a picture is verified would run together."""

_CANDIDATES = 5  # The largest regions that changed: the screen, its reflections, and whatever moved.
_LEAST_AREA_PX = 30  # Below the smallest usable screen, so that one which is too small gets its own message.
_LEAST_CHANGE = 14  # In 8-bit levels, once smoothed. Under glare, little of the screen's contrast is left.
_FLICKERS_BY_LESS = 1.6  # As a ratio of levels. What changes by more is the screen.
_FAINT_BANDS = 0.03
_EDGE_PX = 7  # A blurred edge has risen within this.
_LEAST_SHARE_OF_PEAK = 0.15  # Of the change in light. Glare, bands and the angle leave more, and bloom makes less.
_LEAST_FILL = 0.9  # Of its four-sided outline. A screen that is partly covered fills less.
_LEAST_SEPARATION = 0.6  # In each of the four frames. A torn or fading frame has less.

_FLASHES_BY = 70  # In 8-bit levels: more than a lamp's flicker.
_STAYS_ABOVE = 170
_LEAST_GLARE_SHARE = 0.04  # Of all that flashed, and what lies between.


def find_screen(frames: Sequence[Array]) -> ScreenView | None:
    """Find the screen, or give None if the frames do not show the four halves. Raises if it is of no use."""
    steady = _without_flicker(frames)
    changed = cv2.threshold(cv2.blur(_change(steady), (3, 3)), _LEAST_CHANGE, 1, cv2.THRESH_BINARY)[1]
    outlines = cv2.findContours(changed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    largest = sorted(outlines, key=cv2.contourArea)[-_CANDIDATES:]
    views = [view for outline in largest if (view := _as_screen(frames, steady, cv2.boundingRect(outline)))]
    if not views:
        return None
    # A reflection of the screen is dimmer or further away than the screen.
    view = max(views, key=lambda view: view.contrast * np.prod(view.size_px))
    _require_usable(view, *frames[0].shape)
    return view


def is_hidden_by_glare(darkest: Array, brightest: Array) -> bool:
    """Whether what flashed had a part that was never dark, given each pixel's extremes while the halves were shown."""
    flashed = (brightest - darkest > _FLASHES_BY).astype(np.uint8)
    outlines = cv2.findContours(flashed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not outlines or cv2.contourArea(outline := max(outlines, key=cv2.contourArea)) < _LEAST_AREA_PX:
        return False
    is_inside = cv2.fillConvexPoly(np.zeros_like(flashed), cv2.convexHull(outline), (1,)) == 1
    return bool(np.mean(darkest[is_inside] > _STAYS_ABOVE) > _LEAST_GLARE_SHARE)


def _without_flicker(frames: Sequence[Array]) -> list[Array]:
    """The frames, with the room in each as bright as in the first, line by line."""
    shape = frames[0].shape
    first = sampled(frames[0])
    steady = [frames[0]]
    for frame in frames[1:]:
        now = sampled(frame)
        is_room = np.maximum(now, first) < _FLICKERS_BY_LESS * np.minimum(now, first)
        bands = find_bands(now, first, is_room)
        if bands.depth + abs(bands.overall - 1) < _FAINT_BANDS:
            steady.append(frame)
            continue
        gains = bands.overall * bands.at(np.arange(shape[0])[:, None], np.arange(shape[1]), shape)
        steady.append(cv2.convertScaleAbs(frame / gains))
    return steady


def _change(halves: Sequence[Array]) -> Array:
    left, right, top, bottom = halves
    return cv2.max(cv2.absdiff(left, right), cv2.absdiff(top, bottom))


def _require_usable(view: ScreenView, picture_height: int, picture_width: int) -> None:
    # Pixels' centres are at whole numbers, so these are the inner edges of the picture's outermost pixels.
    if view.corners.min() < 0.5 or (view.corners.max(0) > (picture_width - 1.5, picture_height - 1.5)).any():
        raise RigError("The screen runs off the edge of the picture. Aim the camera at it, or step back.")
    width, height = view.size_px
    if width < MIN_SIZE_PX[0] or height < MIN_SIZE_PX[1]:
        raise RigError(
            f"The screen is only {width:.0f} × {height:.0f} pixels in the picture, too few to verify what it shows. "
            "Use a larger frame size or a longer lens."
        )


def _as_screen(frames: Sequence[Array], steady: Sequence[Array], bounds: Sequence[int]) -> ScreenView | None:
    """The view of a region that changed, if it has four sides and shows each half in its frame."""
    x, y, width, height = bounds
    if width * height < _LEAST_AREA_PX:
        return None
    # In light, glare adds the same to black as to white, and so leaves their difference even.
    corners = _four_corners(_change([cv2.LUT(frame[y : y + height, x : x + width], LINEAR_LIGHT) for frame in steady]))
    if corners is None:
        return None
    centre = corners.mean(0)
    corners = corners + 0.5 * np.sign(corners - centre)  # From the outermost pixels' centres to their edges.
    ordered = _in_screens_order(corners + np.array([x, y]), centre + np.array([x, y]), frames)
    if ordered is None or not cv2.isContourConvex(ordered):
        return None
    halves = [ScreenView(ordered).rectify(frame) for frame in frames]
    view = ScreenView(ordered, np.min(halves, 0), np.max(halves, 0))
    if view.contrast <= MIN_CONTRAST:
        return None
    least = min(view.separation(seen, half) for seen, half in zip(halves, HALVES, strict=True))
    return view if least > _LEAST_SEPARATION else None


def _four_corners(change: Array) -> Array | None:
    # A blurred edge lies where the change is half of what it is just inside.
    smooth = cv2.blur(change, (3, 3))
    just_inside = cv2.dilate(smooth, np.ones((_EDGE_PX, _EDGE_PX), np.uint8))
    lit = (change > np.maximum(just_inside / 2, _LEAST_SHARE_OF_PEAK * smooth.max())).astype(np.uint8)
    # Glow may make a ring around the screen, which has less change in it.
    count, parts = cv2.connectedComponents(lit)
    if count < 2:
        return None
    strongest = 1 + np.bincount(parts.ravel().astype(int), change.ravel())[1:].argmax()
    (outline,) = cv2.findContours((parts == strongest).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    hull = cv2.convexHull(outline)
    if len(hull) < 4:
        return None
    corners = cv2.approxPolyN(hull.astype(np.float32), 4).reshape(-1, 2)
    if len(corners) != 4 or cv2.contourArea(outline) < _LEAST_FILL * cv2.contourArea(corners):
        return None
    return corners


def _in_screens_order(corners: Array, centre: Array, frames: Sequence[Array]) -> Array | None:
    """Which corner is which is read from the frames, so a mirrored or rotated camera is no different."""
    last_pixel = np.array(frames[0].shape[::-1]) - 1
    named = {}
    for corner in corners:
        column, row = np.clip((corner + centre) / 2, 0, last_pixel).round().astype(int)
        left, right, top, bottom = (frame[row, column] for frame in frames)
        named["top" if top > bottom else "bottom", "left" if left > right else "right"] = corner
    if len(named) < 4:
        return None
    order = (("top", "left"), ("top", "right"), ("bottom", "right"), ("bottom", "left"))
    return np.array([named[name] for name in order], np.float32)
