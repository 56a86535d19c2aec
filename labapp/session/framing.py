"""What a camera will see at each pose, worked out before anything is staged."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from labapp.base.wording import count_of
from labapp.protocol.calibration import Calibration
from labapp.protocol.model import Pose
from labapp.protocol.rig_file import Mounting, RigSettings, VirtualSettings
from labapp.rig.locate import MIN_SIZE_PX

_LEAST_SHARE_OF_SUBJECT = 0.5  # Of the height. With less in the picture, a detector is not being shown a person.
_USUAL_SCREEN_SHAPE = 9 / 16
_USUAL = VirtualSettings()


class Framing(NamedTuple):
    """What is wrong with a protocol's poses on one rig."""

    refusal: str | None = None
    warning: str | None = None
    remark: str | None = None
    """What is usual close up, but limits what the study shows."""


class _Optics(NamedTuple):
    picture_px: tuple[int, int]
    focal_px: float
    screen_m: tuple[float, float]
    is_known: bool
    """If not, the rest is a usual webcam's."""


def check_framing(poses: Collection[Pose], rig: RigSettings, calibration: Calibration | None) -> Framing:
    """Hold each pose against the camera, which is aimed at the screen. Only a known camera can refuse one."""
    optics = _optics(rig, calibration)
    faults = [(pose, fault) for pose in sorted(poses) if (fault := _fault(pose, optics, rig.mounting))]
    if faults:
        pose, fault = faults[0]
        others = f" {count_of(len(faults) - 1, 'other pose')} cannot be recorded either." if len(faults) > 1 else ""
        problem = f"At {_named(pose)}, {fault}{others}"
        if optics.is_known:
            return Framing(refusal=problem)
        assumed = "If the camera has {} × {} pixels and sees {:.0f}°:".format(*optics.picture_px, _fov_deg(optics))
        return Framing(warning=f"{assumed} {problem} To be sure, calibrate it, or give its `size` and `fov_deg`.")
    cropped = [pose for pose in poses if _share_in_picture(pose, optics, rig.mounting) < 1]
    if not cropped or not optics.is_known:
        return Framing()
    worst = min(cropped, key=lambda pose: _share_in_picture(pose, optics, rig.mounting))
    remark = (
        f"At {count_of(len(cropped), 'pose')} the picture cuts off part of the subject. At {_named(worst)}, it holds "
        f"{_share_in_picture(worst, optics, rig.mounting):.0%} of the subject's height."
    )
    return Framing(remark=remark)


def _optics(rig: RigSettings, calibration: Calibration | None) -> _Optics:
    if virtual := rig.virtual:
        width_mm, height_mm = virtual.screen_mm
        return _Optics(virtual.size, _focal_px(virtual.size, virtual.fov_deg), (width_mm / 1e3, height_mm / 1e3), True)
    assert rig.screen
    assert rig.camera
    width_m = rig.screen.width_mm / 1000
    if calibration and rig.camera.size in (None, size := tuple(calibration.hardware["camera_px"])):
        columns, rows = calibration.hardware["screen_px"]
        return _Optics(size, calibration.lens.focal_px[0], (width_m, width_m * rows / columns), True)
    picture_px = rig.camera.size or _USUAL.size
    focal_px = _focal_px(picture_px, rig.camera.fov_deg or _USUAL.fov_deg)
    is_known = bool(rig.camera.size and rig.camera.fov_deg)
    return _Optics(picture_px, focal_px, (width_m, width_m * _USUAL_SCREEN_SHAPE), is_known)


def _fault(pose: Pose, optics: _Optics, mounting: Mounting) -> str | None:
    foreshortening = np.cos(np.radians([pose.yaw_deg, pose.pitch_deg]))
    size_px = np.array(optics.screen_m) * foreshortening * optics.focal_px / pose.distance_m
    if (size_px < MIN_SIZE_PX).any():
        return (
            "the screen will be only {:.0f} × {:.0f} pixels in the picture, and {} × {} are needed. ".format(
                *np.floor(size_px), *MIN_SIZE_PX
            )
            + "Use a larger frame size, a longer lens or a larger screen."
        )
    if (size_px >= optics.picture_px).any():
        return "the screen will not fit in the picture. Step back, or use a wider lens."
    if (share := _share_in_picture(pose, optics, mounting)) < _LEAST_SHARE_OF_SUBJECT:
        return (
            f"the subject will not fit in the picture, which holds {share:.0%} of it. Step back, or use a wider lens."
        )
    return None


def _share_in_picture(pose: Pose, optics: _Optics, mounting: Mounting) -> float:
    """Of the subject's height. The picture's top and bottom edges are followed to the subject's plane."""
    pitch = np.radians(pose.pitch_deg)
    half_view = np.arctan(optics.picture_px[1] / 2 / optics.focal_px)
    downwards = np.clip(pitch + np.array([half_view, -half_view]), -np.pi / 2, np.pi / 2)
    heights_m = mounting.screen_centre_m + pose.rise_m - pose.distance_m * np.cos(pitch) * np.tan(downwards)
    return float(np.ptp(np.clip(heights_m / mounting.subject_height_m, 0, 1)))


def _focal_px(picture_px: tuple[int, int], fov_deg: float) -> float:
    return float(picture_px[0] / 2 / np.tan(np.radians(fov_deg / 2)))


def _fov_deg(optics: _Optics) -> float:
    return float(2 * np.degrees(np.arctan(optics.picture_px[0] / 2 / optics.focal_px)))


def _named(pose: Pose) -> str:
    return f"{pose.distance_m:g} m, yaw {pose.yaw_deg:g}° and pitch {pose.pitch_deg:g}°"
