"""A screen that never flashes too fast, and a camera whose frames are never stale."""

from collections import deque
from collections.abc import Callable

import cv2

from labapp.base.images import Array
from labapp.errors import CameraError
from labapp.rig.canvas import scaled
from labapp.rig.devices import Camera, Frame, Screen

_CHANGES_A_SECOND = 6  # A flash is two changes, and three flashes a second are the safe limit.
_FROZEN_S = 2  # With the check below, this reports any fault within 3 s.
_CHECK_SCREEN_EVERY_S = 0.5


class Feed:
    """Every picture that is shown and every frame that is read passes through here."""

    def __init__(self, screen: Screen, camera: Camera, on_frame: Callable[[Frame], None]) -> None:
        self.screen = screen
        self.camera = camera
        self.newest: Array | None = None
        """The pixels of the last frame."""
        self.has_noise = False
        """Whether the camera has been seen to have a sensor's noise."""
        self.scale = 1.0
        """By which the levels of every picture are multiplied."""
        self.change_count = 0
        self.frame_count = 0
        self.repeat_count = 0
        """How many of the frames were the same as the one before."""
        self._on_frame = on_frame
        self._changes_s: deque[float] = deque(maxlen=_CHANGES_A_SECOND)
        self._checked_s = 0.0

    def show(self, canvas: Array) -> float:
        """Show a picture as soon as it is safe to, and give that time on the camera's clock."""
        while len(self._changes_s) == _CHANGES_A_SECOND and self.camera.now_s() <= self._changes_s[0] + 1:
            self.read()
        self.screen.show(scaled(canvas, self.scale))
        self.change_count += 1
        self._changes_s.append(self.camera.now_s())
        return self._changes_s[-1]

    def read(self) -> Frame:
        """Give the next new frame. A sensor with noise never gives one frame twice, so its repeats are dropped."""
        started_s = self.camera.now_s()
        while True:
            frame = self.camera.read()
            self._on_frame(frame)
            if frame.time_s > self._checked_s + _CHECK_SCREEN_EVERY_S:
                self.screen.check()
                self._checked_s = frame.time_s
            is_repeat = self._is_repeat(frame.pixels)
            self.frame_count += 1
            self.repeat_count += is_repeat
            self.newest = frame.pixels
            if not (self.has_noise and is_repeat):
                return frame
            if frame.time_s > started_s + _FROZEN_S:
                self.camera.restart()
                raise CameraError("The camera has frozen: it keeps sending one frame. Uncover it, or reconnect it.")

    def _is_repeat(self, pixels: Array) -> bool:
        if self.newest is None or self.newest.shape != pixels.shape:
            return False
        return cv2.norm(self.newest, pixels, cv2.NORM_INF) == 0
