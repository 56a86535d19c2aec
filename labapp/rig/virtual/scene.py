"""One station through a camera, in linear light.

The world's origin is the screen's centre: x to the subject's left, y down, z away from the camera.
"""

import cv2
import numpy as np

from labapp.base.images import LINEAR_LIGHT, Array
from labapp.protocol.model import Pose
from labapp.protocol.rig_file import VirtualSettings
from labapp.rig.view import UNIT_SQUARE
from labapp.rig.virtual.lens import distorted, pinhole, straightened
from labapp.rig.virtual.panel import ROOM_WHITE, emitted, reflected

_SUPERSAMPLING = 3
_SUPERSAMPLE_BELOW_PX = 400  # A larger region has pixels enough, and would be slow.
_MAX_TEXTURE_PX = 4096
_VIGNETTING = 0.25
_SKIRTING_M = 0.1
_BEZEL_M = 0.01
_WALL_BEHIND_M = 1.5
_WALL = (0.42, 0.41, 0.37)
_SKIRTING = (0.62, 0.62, 0.60)
_FLOOR = (0.19, 0.16, 0.13)
_BLOOM_REACH = 0.02  # In focal lengths: about a degree.

Region = tuple[slice, slice]
Place = tuple[float, float]


class VirtualScene:
    """What the camera sees of one subject from one pose."""

    def __init__(
        self, settings: VirtualSettings, cutout: Array, backdrop: Array | None, pose: Pose, place: Place, light: float
    ) -> None:
        """The camera is turned so that the screen is at `place` in the picture, which runs from -1 to 1.

        `light` multiplies all but the screen's own glow.
        """
        self._settings = settings
        self.pose = pose
        self._focal_px = pinhole(settings).focal_px[0]
        self._projection = self._plane_to_picture(pose, place)
        self._screen_m = (UNIT_SQUARE - 0.5) * np.array(settings.screen_mm) / 1000
        self.screen_corners = distorted(self._project(self._screen_m), settings)
        self._bloom_px = int(_BLOOM_REACH * self._focal_px / 2) * 2 + 1 if settings.bloom else 0
        self.panel_region = self._region(self._project(self._screen_m))
        self.screen_region = self._region(self._project(self._screen_m), self._bloom_px)
        """All that the screen's light reaches."""

        body_m = self._body(cutout)
        picture = self._room(pose) if backdrop is None else cv2.LUT(backdrop, LINEAR_LIGHT * np.float32(ROOM_WHITE))
        alpha = cutout[..., 3:] / np.float32(255)
        body = np.dstack([LINEAR_LIGHT[cutout[..., :3]] * ROOM_WHITE * alpha, alpha])
        for texture, quad_m in (
            (body, body_m),
            (reflected(settings, pose), self._screen_m + _BEZEL_M * np.sign(self._screen_m)),
        ):
            region = self._region(self._project(quad_m))
            layer = self._render(texture, quad_m, region)
            picture[region] = picture[region] * (1 - layer[..., 3:]) + layer[..., :3]
        picture *= light
        self.unlit = self._blurred(picture)
        """The whole picture with the screen black."""
        self.body_corners = distorted(self._project(body_m), settings)

    def glow(self, canvas: Array) -> Array:
        """Render the light that a picture on the screen adds to `screen_region`."""
        light = emitted(canvas, self._settings, self.pose)
        glow = self._blurred(self._render(light, self._screen_m, self.panel_region))
        if not self._bloom_px:
            return glow
        (top, bottom), (left, right) = (
            (inner.start - outer.start, outer.stop - inner.stop)
            for inner, outer in zip(self.panel_region, self.screen_region, strict=True)
        )
        glow = cv2.copyMakeBorder(glow, top, bottom, left, right, cv2.BORDER_CONSTANT)
        box = (self._bloom_px, self._bloom_px)
        spread = np.maximum(cv2.blur(cv2.blur(glow, box), box), 0)  # A running sum can end a little below 0.
        return cv2.addWeighted(glow, 1 - self._settings.bloom, spread, self._settings.bloom, 0)

    def _plane_to_picture(self, pose: Pose, place: Place) -> Array:
        yaw, pitch = np.radians([pose.yaw_deg, pose.pitch_deg])
        forward = np.array([-np.sin(yaw) * np.cos(pitch), np.sin(pitch), np.cos(yaw) * np.cos(pitch)])
        right = np.array([np.cos(yaw), 0, np.sin(yaw)])
        rotation = np.array([right, np.cross(forward, right), forward])
        aside = np.multiply(place, self._settings.size) / 2 / self._focal_px
        turn = cv2.Rodrigues(np.arctan([-aside[1], aside[0], 0]))[0]
        return pinhole(self._settings).matrix @ turn @ np.column_stack([rotation[:, :2], [0, 0, pose.distance_m]])

    def _project(self, points_m: Array) -> Array:
        projected = np.column_stack([points_m, np.ones(len(points_m))]) @ self._projection.T
        return projected[:, :2] / np.maximum(projected[:, 2:], 0.01)

    def _body(self, cutout: Array) -> Array:
        """The cut-out's corners: its feet on the floor, and its torso behind the screen."""
        height_m, centre_m = self._settings.subject_height_m, self._settings.screen_centre_m
        rows, columns = cutout.shape[:2]
        torso = cutout[rows // 4 : rows // 2 + 1, :, 3].sum(0) + 1e-6
        middle = np.average(np.arange(columns) + 0.5, weights=torso) / columns
        return (UNIT_SQUARE - (middle, 1)) * (height_m * columns / rows, height_m) + (0, centre_m)

    def _room(self, pose: Pose) -> Array:
        """A wall and a floor. Yaw turns the cut-out, so the camera always faces the wall."""
        width, height = self._settings.size
        pitch = np.radians(pose.pitch_deg)
        downwards = pitch + np.arctan((np.arange(height) - (height - 1) / 2) / self._focal_px)
        lens_m = self._settings.screen_centre_m + pose.distance_m * np.sin(pitch)
        wall_m = pose.distance_m * np.cos(pitch) + _WALL_BEHIND_M
        up_wall_m = (lens_m - wall_m * np.tan(np.clip(downwards, -1.5, 1.5)))[:, None]
        rows = np.where(up_wall_m > _SKIRTING_M, _WALL, np.where(up_wall_m > 0, _SKIRTING, _FLOOR)).astype(np.float32)
        vignette = 1 - _VIGNETTING * np.linspace(-1, 1, width, dtype=np.float32) ** 2
        return rows[:, None] * vignette[:, None]

    def _region(self, corners: Array, further_px: int = 0) -> Region:
        outline = np.linspace(corners, np.roll(corners, 1, 0), 8).reshape(-1, 2)
        corners = distorted(outline, self._settings)
        margin = 2 + 3 * self._settings.blur_px + further_px
        size = np.array(self._settings.size)
        left, top = np.clip(corners.min(0) - margin, 0, size - 1).astype(int)
        right, bottom = np.clip(corners.max(0) + margin + 1, (left + 1, top + 1), size).astype(int)
        return slice(top, bottom), slice(left, right)

    def _render(self, texture: Array, quad_m: Array, region: Region) -> Array:
        """Each pixel is the mean of the texture over its area, as on a sensor."""
        rows, columns = region
        size = np.array([columns.stop - columns.start, rows.stop - rows.start])
        factor = _SUPERSAMPLING if size.max() < _SUPERSAMPLE_BELOW_PX else 1
        target = (self._project(quad_m) - (columns.start, rows.start) + 0.5) * factor - 0.5
        # Resized first to the density at which it will be sampled, or fine detail would alias.
        sides = np.linalg.norm(target[[1, 3]] - target[0], axis=1)
        width, height = np.clip(sides.round(), 1, _MAX_TEXTURE_PX).astype(int).tolist()
        shrinks = width < texture.shape[1]
        texture = cv2.resize(texture, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
        source = UNIT_SQUARE * (width, height) - 0.5
        warp = cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))
        if self._settings.distortion:
            origin = np.array([columns.start, rows.start], np.float32) - 0.5
            fine_px = np.stack(np.meshgrid(*(np.arange(side * factor, dtype=np.float32) for side in size)), -1)
            pinhole_px = (straightened((fine_px + 0.5) / factor + origin, self._settings) - origin) * factor - 0.5
            where = cv2.perspectiveTransform(pinhole_px, np.linalg.inv(warp))
            fine = cv2.remap(texture, where[..., 0], where[..., 1], cv2.INTER_LINEAR)
        else:
            fine = cv2.warpPerspective(texture, warp, (size * factor).tolist())
        return cv2.resize(fine, size.tolist(), interpolation=cv2.INTER_AREA)

    def _blurred(self, light: Array) -> Array:
        return cv2.GaussianBlur(light, (0, 0), self._settings.blur_px) if self._settings.blur_px else light
