"""While a station is being staged: where the camera must go, and whether it is time to start."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from labapp.base.images import Array
from labapp.errors import DeviceError, RigError
from labapp.protocol.calibration import Lens
from labapp.protocol.model import Tolerance
from labapp.protocol.plan import Station
from labapp.rig.matching import HEADROOM, brightest
from labapp.rig.pose import measure_pose
from labapp.rig.presenter import Presenter
from labapp.rig.view import ScreenView
from labapp.session.events import Guidance, Meter

IsAlone = Callable[[Array, Array], bool | None]
"""Given a frame and the screen's corners: whether the subject is the only person in it, if that can be told."""

_CALM_GLANCES = 2  # In a row, before a hands-free start: about 3 s.
_THUMBNAIL = (160, 90)
_MOTION_LEVELS = 25  # Well above a thumbnail's noise.
_MOTION_SHARE = 0.003  # Of the picture: an arm, at the far end of a room.
_SCREEN_WITH_GLOW = 1.3  # Of the screen's size. Its flashes are no motion.
_DIM_BELOW_LEVEL = 170


def meter(view: ScreenView) -> Meter:
    """Tell the operator which way to turn the monitor's brightness."""
    level = brightest(view.white)
    limit = 255 - HEADROOM
    advice = "The monitor's brightness is right"
    if level > limit:
        advice = "Turn the monitor down; or leave it, and labapp will dim what it shows"
    elif level < _DIM_BELOW_LEVEL:
        advice = "Turn the monitor up, if it can be"
    return Meter(round(level), limit, level > limit, advice)


class Guide:
    """Watches a station being staged, one glance at a time."""

    def __init__(
        self,
        presenter: Presenter,
        screen_m: tuple[float, float],
        lens: Lens | None,
        tolerance: Tolerance,
        is_alone: IsAlone,
    ) -> None:
        self._presenter = presenter
        self._screen_m = screen_m
        self._lens = lens
        self._tolerance = tolerance
        self._is_alone = is_alone
        self.begin(None)

    def begin(self, last_station: ScreenView | None) -> None:
        """Start on a station. After another, something must be seen to happen: they may differ in nothing measured."""
        self.view: ScreenView | None = None
        """The screen at the last glance, if it was in view."""
        self._last_station = last_station
        self._was_touched = last_station is None
        self._last_glance: _Glance | None = None
        self._calm_glances = 0

    def look(self, station: Station, hands_free: bool) -> tuple[Guidance, bool]:
        """Glance once. Gives what to tell the operator, and whether to start without being told."""
        self.view = None
        try:
            view = self.view = self._presenter.glance()
        except DeviceError:
            raise
        except RigError as error:
            return self._out_of_view(str(error)), False
        if view is None:
            return self._out_of_view("The screen is not in view, or is moving"), False
        if not station.pose:
            return Guidance.unmeasured("The screen is in view"), False
        measured = measure_pose(view, self._screen_m, self._lens)
        move = measured.advice(station.pose, self._tolerance)
        reason_to_wait = None
        if station.is_new_condition:  # No picture can tell whether it has been set up.
            reason_to_wait = f"Set up “{station.condition}”, then go"
        elif hands_free:
            reason_to_wait = self._reason_to_wait(view, is_in_place=not move)
        if move:
            advice = f"Camera {move}"
        elif reason_to_wait:
            advice = reason_to_wait
        else:
            advice = "In place" if measured else "The screen is in view"
        guidance = Guidance(measured.values, str(measured), advice, is_in_place=bool(measured) and not move)
        return guidance, hands_free and not move and not reason_to_wait

    def _out_of_view(self, problem: str) -> Guidance:
        self._last_glance = None
        self._calm_glances = 0
        self._was_touched = True
        return Guidance.unmeasured(problem)

    def _reason_to_wait(self, view: ScreenView, is_in_place: bool) -> str | None:
        pixels = self._presenter.newest
        assert pixels is not None
        before = self._last_glance
        self._last_glance = _Glance(view, _room(pixels, view))
        is_moving = before is not None and _has_motion(self._last_glance.room, before.room)
        is_alone = self._is_alone(pixels, view.corners) if is_in_place and not is_moving else True
        if is_alone is None:
            return "No detector is working, so say go yourself"
        is_disturbed = is_moving or not is_alone
        if is_disturbed or (self._last_station and not view.agrees_with(self._last_station)):
            self._was_touched = True
        is_calm = before and view.agrees_with(before.view) and is_in_place and not is_disturbed
        self._calm_glances = self._calm_glances + 1 if is_calm else 0
        if is_disturbed:
            return "Leave the picture"
        if not self._was_touched:
            return "Stage this station"
        return "Starting in a moment" if self._calm_glances < _CALM_GLANCES else None


class _Glance(NamedTuple):
    view: ScreenView
    room: Array


def _room(pixels: Array, view: ScreenView) -> Array:
    """A thumbnail of the picture, with the screen blacked out."""
    room = cv2.fillConvexPoly(pixels.copy(), view.outline(_SCREEN_WITH_GLOW).astype(np.int32), (0, 0, 0))
    return cv2.resize(room, _THUMBNAIL, interpolation=cv2.INTER_AREA)


def _has_motion(room: Array, before: Array) -> bool:
    return bool(np.mean(cv2.absdiff(room, before).max(2) > _MOTION_LEVELS) > _MOTION_SHARE)
