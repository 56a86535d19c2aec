"""Exposure, gain, white balance and focus, as each of OpenCV's back ends understands them."""

import math
from collections.abc import Callable
from typing import Any

import cv2

_VALUES = {
    "exposure": cv2.CAP_PROP_EXPOSURE,
    "gain": cv2.CAP_PROP_GAIN,
    "white_balance": cv2.CAP_PROP_WB_TEMPERATURE,
    "focus": cv2.CAP_PROP_FOCUS,
}
_MODES = {
    "exposure": cv2.CAP_PROP_AUTO_EXPOSURE,
    "white_balance": cv2.CAP_PROP_AUTO_WB,
    "focus": cv2.CAP_PROP_AUTOFOCUS,
}
_STEPS = {"white_balance": 1000, "focus": 100}  # Kelvin, and the driver's own units: enough to be seen.
_V4L2_EXPOSURE_MODES = (1, 3)  # Manual and automatic.
_V4L2_UNITS_A_SECOND = 10_000
_FLICKER_HZ = (100, 120)  # Of lamps on mains of 50 and 60 Hz.


class DriverControls:
    """The `Controls` of a camera that OpenCV has open."""

    def __init__(self, backend: int, ask: Callable[[Callable[[Any], Any]], Any]) -> None:
        """`ask` runs a function on the open `VideoCapture`."""
        self._is_v4l2 = backend == cv2.CAP_V4L2
        self._ask = ask
        self._values = dict(_VALUES)
        if not self._is_v4l2:  # DirectShow has the colour temperature under an older name.
            self._values["white_balance"] = cv2.CAP_PROP_WHITE_BALANCE_BLUE_U
        self._sent: dict[int, float] = {}
        self._found: dict[int, float] = {}

    def automatic(self, name: str, on: bool) -> None:
        if name not in _MODES:
            return
        manual, automatic = _V4L2_EXPOSURE_MODES if self._is_v4l2 and name == "exposure" else (0, 1)
        if _MODES[name] not in self._found:
            # Only V4L2 says which mode it is in.
            found = self._ask(lambda capture: capture.get(_MODES[name])) if self._is_v4l2 else automatic
            self._found[_MODES[name]] = manual if found == manual else automatic
        if on:  # On Windows, setting a value would turn it off again.
            self._sent.pop(self._values[name], None)
        self._send(_MODES[name], automatic if on else manual)

    def get(self, name: str) -> float:
        return float(self._ask(lambda capture: capture.get(self._values[name])))

    def set(self, name: str, value: float) -> None:
        self._send(self._values[name], round(value))

    def stepped(self, name: str, value: float, steps: float) -> float:
        if name != "exposure":
            return max(round(value + steps * _STEPS[name]), 0)
        # V4L2 counts tenths of a millisecond; Windows, powers of two of a second.
        return max(round(value * 2**steps), 1) if self._is_v4l2 else round(value + steps)

    def whole_periods(self, exposure: float) -> list[float]:
        """Give the exposures near this one that last a whole number of a lamp's periods, the nearest first."""
        seconds = max(exposure, 1) / _V4L2_UNITS_A_SECOND if self._is_v4l2 else 2**exposure
        whole = [max(round(seconds * hz), 1) / hz for hz in _FLICKER_HZ]
        whole.sort(key=lambda other: abs(math.log(other / seconds)))
        # Windows has only powers of two. Of those, 1/128 s and its doubles are within 7% of periods at 120 Hz.
        values = (round(other * _V4L2_UNITS_A_SECOND if self._is_v4l2 else math.log2(other)) for other in whole)
        return [value for value in dict.fromkeys(values) if value != exposure]

    def send_again(self, capture: Any) -> None:
        """Repeat all the settings, which a camera forgets when it is unplugged."""
        for setting, value in list(self._sent.items()):
            capture.set(setting, value)

    def put_back(self, capture: Any) -> None:
        """Restore the modes that the camera had, or it would keep ours for the next program."""
        for setting, value in self._found.items():
            capture.set(setting, value)

    def _send(self, setting: int, value: float) -> None:
        self._sent.pop(setting, None)  # The order matters: a mode comes before its value.
        self._sent[setting] = value
        self._ask(lambda capture: capture.set(setting, value))
