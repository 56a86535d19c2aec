"""A webcam behind one of OpenCV's back ends, which misbehaves as real ones are documented to."""

import math

import cv2
import numpy as np

_ROOM_S = 1 / 64
_ROOM_K = 3600
_SHARP = 20


class Webcam:
    """`get` and `set` are `VideoCapture`'s; `develop` does to a frame what the camera would."""

    def __init__(self, backend, deaf_to=()):
        self._backend, self._deaf_to = backend, deaf_to
        self.reset()

    def reset(self):
        self.automatic = {"exposure": True, "white_balance": True, "focus": True}
        self._actual = {"exposure": _ROOM_S, "white_balance": _ROOM_K, "focus": _SHARP}
        # What the driver holds while the camera decides for itself.
        self._manual = {"exposure": _ROOM_S / 4, "white_balance": 5200, "focus": 250}

    def get(self, setting):
        name = self._values().get(setting)
        if name is None:
            return (3 if self.automatic["exposure"] else 1) if setting == cv2.CAP_PROP_AUTO_EXPOSURE else -1
        value = self._manual[name]
        return value if name != "exposure" else round(value * 1e4 if self._is_v4l2 else math.log2(value))

    def set(self, setting, value):
        modes = {
            cv2.CAP_PROP_AUTO_EXPOSURE: "exposure",
            cv2.CAP_PROP_AUTO_WB: "white_balance",
            cv2.CAP_PROP_AUTOFOCUS: "focus",
        }
        if (name := modes.get(setting)) and name not in self._deaf_to:
            self.automatic[name] = value != 1 if self._is_v4l2 and name == "exposure" else value == 1
        if (name := self._values().get(setting)) and name not in self._deaf_to:
            self.automatic[name] &= self._is_v4l2
            if not self.automatic[name]:
                self._manual[name] = value if name != "exposure" else value / 1e4 if self._is_v4l2 else 2.0**value
        return True

    def develop(self, pixels):
        light = (pixels[70:170:4, 100:220:4].reshape(-1, 3) / 255) ** 2.2
        red, green, blue = light.mean(0) + 0.05
        wanted = {"exposure": _ROOM_S * 0.28 / green, "white_balance": _ROOM_K * (blue / red) ** 0.3, "focus": _SHARP}
        for name, is_automatic in self.automatic.items():
            self._actual[name] += (
                0.25 * (wanted[name] - self._actual[name]) if is_automatic else self._manual[name] - self._actual[name]
            )
        warmth = (self._actual["white_balance"] / _ROOM_K) ** 0.5
        gains = (self._actual["exposure"] / _ROOM_S * np.array([warmth, 1, 1 / warmth])) ** (1 / 2.2)
        self.blur_px = abs(self._actual["focus"] - _SHARP) / 20
        return cv2.multiply(
            cv2.GaussianBlur(pixels, (0, 0), self.blur_px) if self.blur_px > 0.01 else pixels, (*gains, 1)
        )

    @property
    def exposure_s(self):
        return self._actual["exposure"]

    @property
    def _is_v4l2(self):
        return self._backend == cv2.CAP_V4L2

    def _values(self):
        temperature = cv2.CAP_PROP_WB_TEMPERATURE if self._is_v4l2 else cv2.CAP_PROP_WHITE_BALANCE_BLUE_U
        return {cv2.CAP_PROP_EXPOSURE: "exposure", temperature: "white_balance", cv2.CAP_PROP_FOCUS: "focus"}
