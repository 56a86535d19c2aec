"""The virtual monitor's panel: the light that it gives, and the light that it reflects."""

import cv2
import numpy as np

from labapp.base.images import GAMMA, Array
from labapp.protocol.model import Pose
from labapp.protocol.rig_file import VirtualSettings

ROOM_WHITE = 0.85
"""White paper in the usual light, as a share of the most that the camera can record."""

_STATED_ANGLE_DEG = 45  # At which `off_axis_loss` is given.
_WASHING_OUT = 0.3  # The share of its gamma that a panel has lost once all its brightness is gone.
_DARK_PLASTIC = 0.006
_TEXTURE_PX = 64
# The reflected window, in shares of the monitor: where it is when seen head-on, and how soft its edges are.
_WINDOW_ACROSS = (0.5, 0.95)
_WINDOW_DOWN = (-0.2, 0.7)
_WINDOW_EDGE = 0.06
_WINDOW_SHIFT_A_DEGREE = 0.006


def emitted(canvas: Array, settings: VirtualSettings, pose: Pose) -> Array:
    """Give the light that each pixel of a picture sends towards the camera."""
    angle_deg = np.degrees(np.arccos(np.cos(np.radians(pose.yaw_deg)) * np.cos(np.radians(pose.pitch_deg))))
    kept = (1 - settings.off_axis_loss) ** float(angle_deg / _STATED_ANGLE_DEG) ** 2
    if settings.response:
        return settings.response(canvas / np.float32(255)) ** np.float32(GAMMA) * np.float32(kept)
    gamma = GAMMA * (1 - _WASHING_OUT * (1 - kept))
    levels = (np.arange(256) / 255) ** gamma * kept + settings.black_level
    return cv2.LUT(canvas, (ROOM_WHITE * settings.screen_gain * levels).astype(np.float32))


def reflected(settings: VirtualSettings, pose: Pose) -> Array:
    """Give an RGBA picture of the monitor when it is off, with its glare."""
    places = np.linspace(0, 1, _TEXTURE_PX)
    across = _soft_step(places - _WINDOW_SHIFT_A_DEGREE * pose.yaw_deg, *_WINDOW_ACROSS)
    down = _soft_step(places, *_WINDOW_DOWN)
    monitor = np.ones((_TEXTURE_PX, _TEXTURE_PX, 4), np.float32)
    monitor[..., :3] = _DARK_PLASTIC + ROOM_WHITE * settings.glare * np.outer(down, across)[..., None]
    return monitor


def _soft_step(places: Array, start: float, end: float) -> Array:
    return np.clip(np.minimum(places - start, end - places) / _WINDOW_EDGE + 0.5, 0, 1)
