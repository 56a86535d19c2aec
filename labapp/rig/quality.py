"""What can be wrong with a showing, although each of its frames shows its patch."""

import numpy as np

from labapp.base.images import Array
from labapp.protocol.flags import Flag
from labapp.rig.devices import Frame
from labapp.rig.expectation import Expectation
from labapp.rig.presenter import Balance
from labapp.rig.reference import Change, Reference
from labapp.rig.view import ScreenView

_LIGHT_WITHIN = 0.05
_SMOOTHED_OVER_FRAMES = 6  # What is left of a lamp's flicker is no drift.
_UNEVEN_SHARE = 0.5  # Of a gain that was taken out. A tone curve gives each level a somewhat different one.

_LEAST_FRAMES_TO_TIME = 10  # In fewer, jitter cannot be told from loss.
_FRAMES_AT_EACH_END = 4  # The promptest of these is taken as on time.
_DROPPED_SHARE = 0.1
_LEAST_DROPPED_FRAMES = 2.5


def is_out_of_balance(now: Balance, then: Balance) -> bool:
    """Whether the room's light has changed, as a camera that is not locked shows it: against the screen's."""
    exposure_change = now.room - then.room
    return abs(now.screen - then.screen - exposure_change) > _LIGHT_WITHIN + _UNEVEN_SHARE * abs(exposure_change)


class Inspection:
    """Sees each frame of one showing, and then names its flags."""

    def __init__(self, expected: Expectation, reference: Reference | None, is_locked: bool, ceiling: float) -> None:
        """`ceiling` is the level at which the camera clips."""
        self._ceiling = ceiling
        self._expected = expected
        self._reference = reference
        self._is_locked = is_locked
        self._changes: list[Change] = []
        self._times_s: list[float] = []
        self._flags: set[Flag] = set()

    def see(self, frame: Frame, view: ScreenView) -> None:
        """Take in the showing's next frame."""
        is_first = not self._times_s
        if is_first and self._expected.is_clipped(frame.pixels, view, self._ceiling):
            self._flags.add(Flag.CLIPPED)
        if is_first and self._expected.is_spoilt_by_glare(view):
            self._flags.add(Flag.GLARE)
        self._times_s.append(frame.time_s)
        if self._reference:
            self._changes.append(self._reference.change_in(frame.pixels))

    def flags(self, fps: float | None) -> set[Flag]:
        """Name all that was wrong with the showing.

        `fps` is the rate to expect; None if frames were discarded, so that gaps are no sign of any lost.
        """
        flags = set(self._flags)
        if any(change.has_moved for change in self._changes):
            flags.add(Flag.MOVED)
        if self._light_drifted():
            flags.add(Flag.LIGHT)
        if fps and self._frames_were_dropped(fps):
            flags.add(Flag.DROPPED)
        return flags

    def _light_drifted(self) -> bool:
        if not self._reference:
            return False
        _, *measures = np.array(self._changes, float).T
        room, near, bands_near = map(self._smoothed, measures)
        within = _LIGHT_WITHIN
        if self._is_locked and not self._reference.is_averaged:  # Its one frame may be at the crest of a pulse.
            within += np.median(np.abs(np.diff(measures[0], prepend=measures[0][0])))
        if not self._is_locked:  # Such a camera reacts to each patch, so a showing is held against its own start.
            room, near, bands_near = room - room[0], near - near[0], bands_near - bands_near[0]
        has_changed_near = np.abs(near) > within + _UNEVEN_SHARE * np.abs(bands_near)
        return bool((np.abs(room) > within).any() or has_changed_near.any())

    @staticmethod
    def _smoothed(values: Array) -> Array:
        span = min(_SMOOTHED_OVER_FRAMES, len(values))
        return np.convolve(values, np.ones(span) / span, "valid")

    def _frames_were_dropped(self, fps: float) -> bool:
        """Jitter makes a frame late, but those after it catch up. After a lost frame they never do."""
        count = len(self._times_s)
        if count < _LEAST_FRAMES_TO_TIME:
            return False
        lateness = np.array(self._times_s) * fps - np.arange(count)  # In frames.
        jitter = (np.maximum.accumulate(lateness) - lateness).max()
        lost = lateness[-_FRAMES_AT_EACH_END:].min() - lateness[:_FRAMES_AT_EACH_END].min()
        return bool(lost > max(_DROPPED_SHARE * count, _LEAST_DROPPED_FRAMES) + jitter)
