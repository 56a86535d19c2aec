"""Put a picture on the screen, and hand over only frames that provably show it.

Frames arrive in order, but after an unknown delay. So a marker is shown first, and the picture only
once the camera has seen the marker. Whatever follows the marker in the stream cannot be the picture
before, however alike the two look. What is left to do is to drop frames until the marker has wholly gone.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from labapp.base.images import Array
from labapp.errors import RigError
from labapp.protocol.flags import Flag
from labapp.rig.devices import Camera, Frame, Screen
from labapp.rig.evidence import LEAST_STEADY_FRAMES, STEADY_FOR_S, has_changed, holds_marker, is_steady
from labapp.rig.expectation import Expectation
from labapp.rig.feed import Feed
from labapp.rig.patterns import MARKERS, blocks, draw, resembles
from labapp.rig.search import MAX_LATENCY_S, ScreenSearch
from labapp.rig.tracking import Tracker
from labapp.rig.view import ScreenView

MAX_SETTLING_S = 15
_SLOWNESSES = (1, 2.5)  # The second search is slower, for a stream that comes in bursts.
_JITTER_S = 0.2  # By which a change may come later than the last one did.
_MARKER_PATIENCE_S = MAX_LATENCY_S + 1
_PICTURE_PATIENCE_S = MAX_LATENCY_S + 2  # The marker must also fade, and frames must follow to vouch for the first.
_MARKER_SEPARATION = 0.4  # Automatic exposure may dim it, and it need not have fully come.
_MARKER_ARRIVES_S = 0.15  # On even a slow monitor.
_MARKER_READ_S = 0.2
_LOOK_AHEAD_S = 0.2  # In which even a slow monitor's marker fades visibly.
_LEAST_LOOK_AHEAD_FRAMES = 4
_GUARD_FPS = 30  # One frame at this rate is dropped as a guard, or more frames of a faster camera.
_AMPLE_CONTRAST = 150  # In 8-bit levels. With less, noise and compression hide a trace that outlasts that guard.
_TRACE_CARRIED = 0.6  # The share of a frame that strong noise reduction carries into the next.
_STALL_S = 1  # The longest stall that is found in a source without noise.
_COVERED_S = 2  # Someone who walks past covers the screen for less.
_LEAST_TRACKED_SHARE = 0.8  # Of a free-form showing's frames.


class SpoiltShowingError(RigError):
    """The screen is still in view, but this attempt cannot be trusted."""


class Balance(NamedTuple):
    """The logarithms of two levels in the same frames. The exposure moves both, and the room's light only one."""

    screen: float
    room: float


@dataclass
class Proof:
    """What was learnt while one picture was shown. The presenter fills it in."""

    latency_ms: float = 0.0
    discarded_frames: int = 0
    fps: float = 0.0
    """While the picture was changing."""
    balance: Balance | None = None
    """While the marker was shown, if the camera is not locked."""
    first_frames: list[Array] = field(default_factory=list)
    """The pixels of those that vouched for the picture, of which a short showing records only some."""
    flags: set[Flag] = field(default_factory=set)


class _Sighting(NamedTuple):
    frame: Frame
    seen: Array
    """The screen in it, rectified."""


class Presenter:
    """Finds the screen, shows pictures on it, and gives the frames that show them."""

    def __init__(self, screen: Screen, camera: Camera, on_frame: Callable[[Frame], None]) -> None:
        """`on_frame` sees every frame. If it raises, `locate` must come next."""
        self.is_exposure_fixed = camera.fixed_exposure
        """The camera's own claim, until `lock_camera` has tested it. If not, each picture waits for the exposure."""
        self.ceiling = 255.0
        """The level at which the camera clips."""
        self._camera = camera
        self._feed = Feed(screen, camera, on_frame)
        self._search = ScreenSearch(self._feed)
        self._markers = list(MARKERS)  # Longest unused first.
        self._previous: list[Expectation] = []

    @property
    def newest(self) -> Array | None:
        """The pixels of the last frame."""
        return self._feed.newest

    @property
    def scale(self) -> float:
        """By which the levels of all that is shown are multiplied. Once it has changed, `locate` must come next."""
        return self._feed.scale

    @scale.setter
    def scale(self, scale: float) -> None:
        self._feed.scale = scale

    @property
    def delay_s(self) -> float:
        """The time within which the camera last showed a change of the screen."""
        return self._search.delay_s

    def locate(self) -> ScreenView:
        """Find the screen in the picture."""
        for slowness in _SLOWNESSES:
            if view := self._look(MAX_LATENCY_S, slowness):
                return view
        if self._search.saw_glare():
            raise RigError("Glare hides part of the screen. Turn the screen away from windows and lamps, or shade it.")
        raise RigError(
            "The camera cannot see the screen. Check that all of it is in the picture and uncovered, that the "
            f"monitor is on and bright, and that the camera lags by less than {MAX_LATENCY_S} s."
        )

    def glance(self) -> ScreenView | None:
        """Make one quick try at `locate`, for a screen that is being moved about."""
        return self._look(self.delay_s + _JITTER_S)

    def record(
        self, view: ScreenView, canvas: Array, expected: Expectation, count: int, proof: Proof
    ) -> Iterator[Frame]:
        """Give `count` frames of `canvas`. Trust none of them if this raises."""
        marker, settled = self._present(view, canvas, expected, proof)
        yield from (sighting.frame for sighting in settled[:count])
        # A source without noise repeats its frames whether or not it has stalled, and a repeat is no evidence
        # that the marker had gone. So they are believed only after a while.
        first = settled[0].seen
        may_have_stalled = np.array_equal(first, settled[-1].seen)
        watched = len(settled)
        last_seen_s = settled[-1].frame.time_s
        while watched < count or (may_have_stalled and watched < _STALL_S * self._camera.fps):
            frame = self._feed.read()
            seen = view.rectify(frame.pixels)
            if not expected.met_by(seen, view) or has_changed(seen, first, view):
                if may_have_stalled or frame.time_s > last_seen_s + _COVERED_S:
                    raise SpoiltShowingError("The screen was covered, moved or changed during the showing.")
                proof.flags.add(Flag.COVERED)
                proof.discarded_frames += 1
                continue
            last_seen_s = frame.time_s
            if may_have_stalled and not np.array_equal(first, seen):
                if holds_marker(first, seen, marker):
                    raise SpoiltShowingError("The camera stalled while the picture was changing.")
                may_have_stalled = False
            watched += 1
            if watched <= count:
                yield frame

    def follow(
        self,
        view: ScreenView,
        canvas: Array,
        expected: Expectation,
        seconds: float,
        proof: Proof,
        on_may_move: Callable[[], None],
    ) -> Iterator[tuple[Frame, ScreenView]]:
        """Give frames of `canvas` on a moving screen, which must be held still until `on_may_move` is called."""
        _, settled = self._present(view, canvas, expected, proof)
        start = settled[-1].frame
        tracker = Tracker(view, start.pixels)
        kept = lost = 0
        on_may_move()
        while (frame := self._feed.read()).time_s < start.time_s + seconds:
            moved = tracker.follow(frame.pixels)
            if moved and expected.met_by(moved.rectify(frame.pixels), moved):
                kept += 1
                yield frame, moved
            else:
                lost += 1
        proof.discarded_frames += lost
        if not kept:
            raise SpoiltShowingError("The screen was out of sight for the whole showing.")
        if kept < _LEAST_TRACKED_SHARE * (kept + lost):
            proof.flags.add(Flag.COVERED)

    def watch(self, canvas: Array | None = None) -> Iterator[Frame]:
        """Give the frames that come once a change should have reached the camera. Nothing is proved of them."""
        if canvas is None:
            changed_s = self._camera.now_s()
        else:
            changed_s = self._feed.show(canvas)
            self._previous = [Expectation(canvas)]
        while True:
            frame = self._feed.read()
            if frame.time_s > changed_s + self.delay_s + _JITTER_S:
                yield frame

    def _look(self, patience_s: float, slowness: float = 1) -> ScreenView | None:
        view = self._search.look(patience_s, slowness)
        if view:
            self._previous = []
        return view

    def _present(
        self, view: ScreenView, canvas: Array, expected: Expectation, proof: Proof
    ) -> tuple[Array, list[_Sighting]]:
        """Show a marker and then the picture. Gives the view of the marker, and the picture's first good frames."""
        started_s = self._camera.now_s()
        marker = self._pass_marker(view, expected, proof)
        self._previous = [expected]
        self._feed.show(canvas)
        settled = self._settle(view, expected, marker, proof)
        proof.first_frames = [sighting.frame.pixels for sighting in settled]
        elapsed_s = max(self._camera.now_s() - started_s, 1e-3)
        proof.fps = (proof.discarded_frames + len(settled)) / elapsed_s
        return marker, settled

    def _pass_marker(self, view: ScreenView, expected: Expectation, proof: Proof) -> Array:
        """Show a marker and wait to see it. Gives the view of it."""
        # Of the three markers not used last, the pictures before and after rule out two at most.
        index = next(
            index
            for index, marker in enumerate(self._markers)
            if not any(resembles(picture.cells(view), marker) for picture in (*self._previous, expected))
        )
        marker = self._markers.pop(index)
        self._markers.append(marker)
        asked_s = self._feed.show(draw(marker, self._feed.screen.size))
        while (frame := self._feed.read()).time_s < asked_s + _MARKER_PATIENCE_S:
            proof.discarded_frames += 1
            seen = view.rectify(frame.pixels)
            if view.separation(seen, marker) > _MARKER_SEPARATION:
                proof.latency_ms = (frame.time_s - asked_s) * 1000
                if not self.is_exposure_fixed:
                    proof.balance = self._balance(view, marker, frame.time_s, proof)
                return seen
        raise RigError("The camera has lost sight of the screen: it is covered, moved or off, or the camera froze.")

    def _balance(self, view: ScreenView, marker: Array, seen_s: float, proof: Proof) -> Balance:
        """Read a marker's white beside the room, since automatic exposure hides a change of the room's light."""
        white = blocks(view.white)
        unevenness = white[marker].mean() / white.mean()
        readings: list[tuple[float, float]] = []
        while True:
            frame = self._feed.read()
            proof.discarded_frames += 1
            if frame.time_s > seen_s + _MARKER_ARRIVES_S:
                screen = blocks(view.rectify(frame.pixels))[marker].mean() / unevenness
                readings.append((screen + 1, view.room_colour(frame.pixels).mean()))
            if len(readings) >= _MARKER_READ_S * self._camera.fps:
                return Balance(*np.log(readings).mean(0).tolist())

    def _settle(self, view: ScreenView, expected: Expectation, marker: Array, proof: Proof) -> list[_Sighting]:
        """The first good frames. Those that follow a frame vouch for it, so looking ahead costs no time."""
        fps = self._camera.fps
        guard = _guard_frames(fps, view.contrast)
        look_ahead = max(math.ceil(_LOOK_AHEAD_S * fps), _LEAST_LOOK_AHEAD_FRAMES)
        window: deque[_Sighting] = deque(maxlen=guard + look_ahead)
        room_colours: deque[Array] = deque(maxlen=max(math.ceil(STEADY_FOR_S * fps), LEAST_STEADY_FRAMES))
        started_s = self._camera.now_s()
        patience_s = _PICTURE_PATIENCE_S
        problem = "The screen does not show the patch. Is it on and uncovered? If the monitor flickers, turn it up."
        while (frame := self._feed.read()).time_s < started_s + patience_s:
            proof.discarded_frames += 1
            seen = view.rectify(frame.pixels)
            if not expected.met_by(seen, view):
                window.clear()
                room_colours.clear()
                continue
            window.append(_Sighting(frame, seen))
            if not self.is_exposure_fixed:
                room_colours.append(view.room_colour(frame.pixels))
            if len(window) < guard + look_ahead:
                continue
            marker_lingers = any(holds_marker(window[index].seen, seen, marker) for index in (0, guard))
            if marker_lingers or any(has_changed(earlier.seen, seen, view) for earlier in window):
                problem = "The picture on the screen will not hold still. If the monitor flickers, turn it up."
                continue
            if self.is_exposure_fixed or (len(room_colours) == room_colours.maxlen and is_steady(room_colours)):
                proof.discarded_frames -= look_ahead
                return list(window)[guard:]
            problem = "The brightness around the screen will not settle."
            patience_s = MAX_SETTLING_S
        raise SpoiltShowingError(problem)


def _guard_frames(fps: float, contrast: float) -> int:
    """How many frames to drop although they look clean, since the last of a marker can be too thin or faint to see.

    The dimmer the screen, the larger the share of a marker that goes unseen, and the longer that takes to fade.
    """
    fading = math.log(max(contrast, 1) / _AMPLE_CONTRAST, _TRACE_CARRIED)
    return max(round(fps / _GUARD_FPS), 1) + max(math.ceil(fading), 0)
