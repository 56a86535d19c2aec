"""What the room around the screen shows of a camera's exposure, white balance and focus."""

from collections import deque

import cv2
import numpy as np

from labapp.base.images import GAMMA, Array
from labapp.rig.devices import Frame, Rig
from labapp.rig.evidence import LEAST_STEADY_FRAMES, STEADY_FOR_S, is_steady
from labapp.rig.presenter import Presenter
from labapp.rig.view import ScreenView

_BLACK = (0, 0, 0)
_WHITE = (255, 255, 255)
_YELLOW = (255, 220, 0)
_BLUE = (0, 60, 255)
_LEAST_REACTION = 0.012  # As a logarithm: just over the 1% by which a steady picture may wander.
_PATIENCE_S = 5  # A picture that is not steady by then is read as it is.
_STEEPEST_PERCENTILE = 99  # Edges are few among pixels, and the very steepest are noise.


class RoomMeter:
    """Reads the room around the screen, once the picture is steady."""

    def __init__(self, rig: Rig, presenter: Presenter, view: ScreenView) -> None:
        self._rig = rig
        self._presenter = presenter
        self._view = view

    def read(self, colour: tuple[int, int, int] | None = None) -> dict[str, float]:
        """Give the logarithm of what each control changes, after filling the screen with `colour` if there is one."""
        frames = self.steady_frames(None if colour is None else self._filled(colour))
        red, green, blue = np.log(np.mean([self._view.room_colour(frame.pixels) for frame in frames], 0))
        return {"exposure": green, "white_balance": red - blue, "focus": np.log(self._sharpness(frames[-1].pixels))}

    def steady_frames(self, canvas: Array | None = None) -> list[Frame]:
        """Give a run of frames in which the room holds still, after showing `canvas` if there is one."""
        camera = self._rig.camera
        count = max(round(STEADY_FOR_S * camera.fps), LEAST_STEADY_FRAMES)
        frames: deque[Frame] = deque(maxlen=count)
        colours: deque[Array] = deque(maxlen=count)
        until_s = camera.now_s() + self._presenter.delay_s + _PATIENCE_S
        for frame in self._presenter.watch(canvas):
            frames.append(frame)
            colours.append(self._view.room_colour(frame.pixels))
            if (len(colours) == count and is_steady(colours)) or frame.time_s > until_s:
                break
        return list(frames)

    def flicker(self) -> float:
        """Give the share by which the room's light swings up and down from frame to frame."""
        rows = np.array([self._view.room_rows(frame.pixels).mean(1) for frame in self.steady_frames()])
        return float(GAMMA * np.sqrt(2) * np.median(rows.std(0)))

    def sees_reaction(self) -> bool:
        """Whether the camera reacts to the screen.

        The screen's own light pushes the room's colour its way; only a camera's automatics push it the other.
        """
        black, white, yellow, blue = map(self.read, (_BLACK, _WHITE, _YELLOW, _BLUE))
        darkening = black["exposure"] - white["exposure"]
        warming = blue["white_balance"] - yellow["white_balance"]
        return max(darkening, warming) > _LEAST_REACTION

    def _filled(self, colour: tuple[int, int, int]) -> Array:
        width, height = self._rig.screen.size
        return np.full((height, width, 3), colour, np.uint8)

    def _sharpness(self, pixels: Array) -> float:
        """The steepest edges around the screen, against the contrast there. It is never 0."""
        x, y, width, height = cv2.boundingRect(self._view.corners.astype(np.float32))
        near = pixels[max(y - height, 0) : y + 2 * height, max(x - width, 0) : x + 2 * width].mean(2)
        steepest = np.percentile(np.hypot(*np.gradient(near)), _STEEPEST_PERCENTILE)
        return float(steepest / (near.std() + 1) + 1e-3)
