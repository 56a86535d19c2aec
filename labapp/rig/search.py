"""Light the screen's four halves in turn, then try each delay at which the camera might show them."""

from collections import deque
from dataclasses import replace

import cv2
import numpy as np

from labapp.base.images import Array
from labapp.errors import RigError
from labapp.rig.edges import trace_grid
from labapp.rig.evidence import has_noise
from labapp.rig.feed import Feed
from labapp.rig.locate import find_screen, is_hidden_by_glare
from labapp.rig.patterns import HALVES, MARKERS, draw
from labapp.rig.view import ScreenView

MAX_LATENCY_S = 3
# Each half is held long enough for two clean frames between the torn ones at its start and its end.
_HOLD_S = 0.25
_HOLD_FRAMES = 4
_MOST_REPEATS = 0.05  # Of the frames. A stream with more repeats a still picture, whatever noise it has besides.

_GreyFrames = deque[tuple[float, Array]]
"""Each with the time at which it came."""


class ScreenSearch:
    """Finds the screen in the picture, and the camera's delay with it."""

    def __init__(self, feed: Feed) -> None:
        self.delay_s: float = MAX_LATENCY_S
        """Within which the camera last showed a change of the screen."""
        self._feed = feed
        self._last_own_change: int | None = None
        self._extremes: tuple[Array, Array] | None = None
        """Each pixel's darkest and brightest level in the last look."""

    def look(self, patience_s: float, slowness: float = 1) -> ScreenView | None:
        """Try once, with delays of up to `patience_s`. Raises if the screen is seen, but is of no use."""
        hold_s = slowness * max(_HOLD_S, _HOLD_FRAMES / self._feed.camera.fps)
        recent: _GreyFrames = deque()
        frames_before, repeats_before = self._feed.frame_count, self._feed.repeat_count
        self._extremes = None
        shown_s = self._show_halves(hold_s, recent)
        before: ScreenView | None = None
        unusable = None
        while (delay_s := self._read_into(recent) - shown_s[-1]) < patience_s + hold_s:
            while recent[0][0] < shown_s[0] + delay_s - hold_s:
                recent.popleft()
            halves = [min(recent, key=lambda item: abs(item[0] - at_s - delay_s))[1] for at_s in shown_s]
            try:
                view = find_screen(halves)
            except RigError as error:  # A torn frame can make a good screen look unusable: keep looking.
                view = None
                unusable = error
            # A frame caught midway between halves gives a wrong outline, but not the same one twice.
            if view and before and view.agrees_with(before):
                frames = [frame for _, frame in recent]
                self.delay_s = delay_s
                repeats = (self._feed.repeat_count - repeats_before) / (self._feed.frame_count - frames_before)
                self._feed.has_noise = repeats < _MOST_REPEATS and has_noise(frames, view)
                return replace(view, grid=trace_grid(frames, view))
            before = view
        if unusable:
            raise unusable
        return None

    def saw_glare(self) -> bool:
        """Whether the last look saw something flash, with a part that stayed bright throughout."""
        return self._extremes is not None and is_hidden_by_glare(*self._extremes)

    def _show_halves(self, hold_s: float, recent: _GreyFrames) -> list[float]:
        """Gives the time at which each was shown."""
        patterns = list(HALVES)
        if self._last_own_change == self._feed.change_count:
            # The last look's top and bottom, then this one's left and right, would pass for a camera on its side.
            patterns.insert(0, MARKERS[0])
        shown_s: list[float] = []
        for pattern in patterns:
            while shown_s and self._read_into(recent) < shown_s[-1] + hold_s:
                pass
            shown_s.append(self._feed.show(draw(pattern, self._feed.screen.size)))
            self._last_own_change = self._feed.change_count
        return shown_s[-len(HALVES) :]

    def _read_into(self, recent: _GreyFrames) -> float:
        frame = self._feed.read()
        grey = cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY)
        recent.append((frame.time_s, grey))
        darkest, brightest = self._extremes or (grey, grey)
        self._extremes = np.minimum(darkest, grey), np.maximum(brightest, grey)
        return frame.time_s
