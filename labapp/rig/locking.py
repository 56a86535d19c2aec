"""Lock a camera's exposure, white balance and focus. A driver's word is never taken: the picture decides."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from labapp.rig.controls import DriverControls
from labapp.rig.devices import Camera, Controls, Rig, measure_fps
from labapp.rig.presenter import Presenter
from labapp.rig.room_meter import RoomMeter
from labapp.rig.view import ScreenView

_DARK_GREY = (80, 80, 80)  # Even on a screen that is far too bright, it leaves the camera to expose for the subject.
_VISIBLE_CHANGE = {"exposure": 0.1, "white_balance": 0.03, "focus": 0.15}
"""What one step of a control must change the meter's reading by, to be told from the room's own changes."""
_MUST_RETURN_WITHIN = 1 / 3  # Of a step's change, when the step is taken back.
_MATCHED_WITHIN = 1 / 4  # Of a visible change.
_MATCHING_TRIES = 4  # Each takes about a second.
_LONGEST_STRIDE = 2  # In steps. The slope was measured over one, and holds little further.
_AS_SHARP_WITHIN = 0.07  # About half of a visible change.
_FOCUS_STRIDES = (1, 0.5, 0.25, 0.15, 0.1, 0.05, 0)  # In steps, to either side of the sharpest value so far.
_FOLLOWING_THE_LIGHT = ("exposure", "white_balance")
NOTABLE_FLICKER = 0.05
"""The share by which the room's light may swing before a better exposure is looked for."""
_STEADIER_BY = 2  # How many times less flicker such an exposure must have.
_AS_BRIGHT_WITHIN = 0.16  # As a logarithm of levels: half a stop.
_GAIN_TRIES = 4


@dataclass(frozen=True)
class CameraLock:
    """How a camera was left, by the evidence of its picture."""

    locked: list[str]
    """The controls that the picture was seen to obey."""
    values: dict[str, float]
    fixed: bool
    """Whether no automatic was left on that could be seen to matter."""

    def __str__(self) -> str:
        if not self.fixed:
            return "The camera could not be locked, so it is left to settle before each showing."
        words = ", ".join(name.replace("_", " ") for name in self.locked)
        return f"The camera is locked ({words})." if words else "The camera's exposure is fixed."


def lock_camera(rig: Rig, presenter: Presenter, view: ScreenView, preset: Mapping[str, float]) -> CameraLock:
    """Lock the camera at the `preset` values or, with none, as it sets itself for the room.

    The presenter is told the result. The camera's `fixed_exposure` is a claim, and stays as it is.
    """
    camera = rig.camera
    meter = RoomMeter(rig, presenter, view)
    values: dict[str, float] = {}
    is_focus_still = True
    if camera.controls and not camera.fixed_exposure:
        values, is_focus_still = _lock_controls(camera.controls, meter, preset)
        if "exposure" in values and "exposure" not in preset and isinstance(camera.controls, DriverControls):
            values |= _against_flicker(camera.controls, meter, values)
        camera.fps = measure_fps(presenter.watch().__next__)  # A long exposure lowers it.
    may_be_fixed = (camera.fixed_exposure or "exposure" in values) and is_focus_still
    presenter.is_exposure_fixed = may_be_fixed and not meter.sees_reaction()
    return CameraLock([name for name in _VISIBLE_CHANGE if name in values], values, presenter.is_exposure_fixed)


def release_camera(camera: Camera) -> None:
    """Let the camera follow the light again, unless it was locked in its own software. Its focus stays."""
    if camera.controls and not camera.fixed_exposure:
        for name in _FOLLOWING_THE_LIGHT:
            camera.controls.automatic(name, True)


def _against_flicker(controls: DriverControls, meter: RoomMeter, values: Mapping[str, float]) -> dict[str, float]:
    """An exposure of whole mains periods, with its gain, if that stills the lamps and leaves the room as bright."""
    flicker = meter.flicker()
    if flicker < NOTABLE_FLICKER:
        return {}
    wanted = meter.read()["exposure"]
    metered = {name: values[name] for name in ("exposure", "gain") if name in values}
    for exposure in controls.whole_periods(metered["exposure"]):
        tried = metered | {"exposure": exposure}
        _set_all(controls, tried)
        if meter.flicker() > flicker / _STEADIER_BY:
            continue
        too_low, too_high = 0.0, tried.get("gain", 0)
        for _ in range(_GAIN_TRIES + 1):
            excess = meter.read()["exposure"] - wanted
            if abs(excess) < _AS_BRIGHT_WITHIN:
                return tried
            if not too_high:
                break
            too_low, too_high = (too_low, tried["gain"]) if excess > 0 else (tried["gain"], too_high)
            tried["gain"] = (too_low + too_high) // 2
            _set_all(controls, tried)
    _set_all(controls, metered)
    return {}


def _set_all(controls: Controls, values: Mapping[str, float]) -> None:
    for name, value in values.items():
        controls.set(name, value)


def _lock_controls(controls: Controls, meter: RoomMeter, preset: Mapping[str, float]) -> tuple[dict[str, float], bool]:
    """The values that hold, and whether automatic focus could be turned off."""
    for name in _VISIBLE_CHANGE:
        controls.automatic(name, True)
    wanted = meter.read(_DARK_GREY)
    values: dict[str, float] = {}
    for name in _FOLLOWING_THE_LIGHT:
        # The gain that the driver reports may be stale, so it is set before the exposure is matched to the picture.
        gain = _hold_gain(controls, preset) if name == "exposure" else {}
        value = _hold(controls, name, meter, preset.get(name), wanted[name])
        if value is None:
            controls.automatic(name, True)
            continue
        values |= {name: value, **gain}

    focus = preset["focus"] if "focus" in preset else _sharpest(controls, meter, wanted["focus"])
    if focus is None:
        controls.automatic("focus", True)
        return values, False
    # A focus that the picture does not obey is a fixed one, and needs no automatic.
    if _hold(controls, "focus", meter, focus, wanted["focus"]) is not None:
        values["focus"] = focus
    return values, True


def _hold_gain(controls: Controls, preset: Mapping[str, float]) -> dict[str, float]:
    gain = preset.get("gain", controls.get("gain"))
    if gain >= 0:  # A driver that has no gain reports -1.
        controls.automatic("exposure", False)  # Until then, a camera ignores its gain.
        controls.set("gain", gain)
        return {"gain": gain}
    return {}


def _sharpest(controls: Controls, meter: RoomMeter, wanted: float) -> float | None:
    """A manual focus that is about as sharp as the automatic one was, if there is one."""
    sharpness: dict[float, float] = {}
    untried = [max(controls.get("focus"), 0), 0]  # What the driver reports may be stale; 0 is usually the far end.
    controls.automatic("focus", False)
    for stride in _FOCUS_STRIDES:
        for value in untried:
            if value in sharpness:
                continue
            controls.set("focus", value)
            sharpness[value] = meter.read()["focus"]
            if sharpness[value] > wanted - _AS_SHARP_WITHIN:
                return value
        best = max(sharpness, key=sharpness.__getitem__)
        untried = [controls.stepped("focus", best, -stride), controls.stepped("focus", best, stride)]
    return None


def _hold(controls: Controls, name: str, meter: RoomMeter, preset: float | None, wanted: float) -> float | None:
    """The value at which a control is left, or None if the picture does not obey it."""
    value = controls.get(name) if preset is None else preset
    controls.automatic(name, False)
    visible = _VISIBLE_CHANGE[name]

    def set_and_read(value: float) -> float:
        controls.set(name, value)
        return meter.read()[name]

    first_reading = set_and_read(value)
    for step in (-1, 1):  # One way may be past the end of its range.
        slope = (set_and_read(controls.stepped(name, value, step)) - first_reading) / step
        if abs(slope) > visible:
            break
    # It must come back too, or it was the scene or the camera's own doing.
    stays_away = abs(set_and_read(value) - first_reading) > _MUST_RETURN_WITHIN * abs(slope)
    if stays_away or abs(slope) <= visible:
        return None

    readings = {value: first_reading}
    if preset is None:
        # Drivers report a stale value or a default while they are automatic, so find the one that looks as it did.
        for _ in range(_MATCHING_TRIES):
            stride = float(np.clip((wanted - readings[value]) / slope, -_LONGEST_STRIDE, _LONGEST_STRIDE))
            value = controls.stepped(name, value, stride)
            least_miss = min(abs(reading - wanted) for reading in readings.values())
            if value in readings or least_miss < _MATCHED_WITHIN * visible:
                break
            readings[value] = set_and_read(value)
    best = min(readings, key=lambda value: abs(readings[value] - wanted))
    set_and_read(best)
    return best
