"""The pose, from where the screen's points are in a calibrated camera's picture."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import OptimizeResult, least_squares

from labapp.base.images import Array
from labapp.protocol.calibration import Lens
from labapp.protocol.model import Pose, Tolerance
from labapp.rig.view import UNIT_SQUARE, ScreenView

MAX_UNCERTAINTY = Pose(0.1, 5, 5)
"""A share of the distance, and degrees. An axis that is less certain is not given."""

_GRID = np.stack(np.meshgrid(*[(-0.5, 0, 0.5)] * 2), -1).reshape(-1, 2)

# The standard deviation of each thing that the fit rests on.
_TRACED_SD_PX = 0.04  # A crossing of two traced lines, each of which is an average over many pixels.
_WELL_TRACED_PX = 30  # A screen with a shorter side has fewer pixels to average, and is less sure in proportion.
_OUTLINE_SD_PX = 0.5  # A corner of the rough outline, which is known to a whole pixel.
_GLOW_SD_PX = 0.25  # How far glow, sharpening and the tone curve move all the outer edges in or out.
_RULER_SD_M = 0.001  # The screen's width, as the operator measured it.
_LENS_SD_DEG = 0.3  # What the calibrated lens model leaves in any angle.

_SDS_IN_HALF_INTERVAL = 2  # Of a 95% interval.
_RIVAL_WITHIN = 3**2  # In chi-square: a pose that fits less than three standard deviations worse is not ruled out.
_NUDGE = 1e-6  # For a numerical derivative.
_STORED_DIGITS = (3, 2, 2)  # Millimetres, and hundredths of a degree.
_FINE_ADVICE_BELOW_M = 0.25  # A move this short is given in centimetres.

# A fit's parameters are OpenCV's rotation and translation, and then the glow in pixels.
_ROTATION = slice(0, 3)
_TRANSLATION = slice(3, 6)
_GLOW = 6
_PARAMETERS = 7


@dataclass(frozen=True)
class Measured:
    """Distance, yaw and pitch, and half of each one's 95% interval. An axis that could not be measured is None."""

    values: tuple[float | None, ...] = (None, None, None)
    uncertainties: tuple[float | None, ...] = (None, None, None)

    def misses(self, wanted: Pose, tolerance: Tolerance) -> dict[str, float]:
        """Give how far each axis has yet to go, if that is more than both its tolerance and its uncertainty."""
        allowed = (wanted.distance_m * tolerance.distance_pct / 100, tolerance.angle_deg, tolerance.angle_deg)
        axes = zip(Pose._fields, wanted, self.values, self.uncertainties, allowed, strict=True)
        return {
            axis: aim - value
            for axis, aim, value, uncertainty, room in axes
            if value is not None and uncertainty is not None and abs(aim - value) > max(room, uncertainty)
        }

    def advice(self, wanted: Pose, tolerance: Tolerance) -> str:
        """Say where the camera must go, or nothing if it is in place. Left and right are the subject's."""
        misses = self.misses(wanted, tolerance)
        moves = []
        if further_m := misses.get("distance_m"):
            decimals = 2 if abs(further_m) < _FINE_ADVICE_BELOW_M else 1
            moves.append(f"{abs(further_m):.{decimals}f} m {'further' if further_m > 0 else 'nearer'}")
        if left_deg := misses.get("yaw_deg"):
            moves.append(f"{abs(left_deg):.0f}° {'left' if left_deg > 0 else 'right'}")
        if higher_deg := misses.get("pitch_deg"):
            moves.append(f"{abs(higher_deg):.0f}° {'higher' if higher_deg > 0 else 'lower'}")
        return ", ".join(moves)

    def confirmed_by(self, other: "Measured") -> "Measured":
        """Average the axes on which a second measurement agrees, within the two uncertainties, and empty the others.

        The uncertainty does not shrink, since both measurements may have the same error.
        """
        axes = zip(self.values, self.uncertainties, other.values, other.uncertainties, _STORED_DIGITS, strict=True)
        kept: list[tuple[float | None, float | None]] = []
        for value, within, again, again_within, digits in axes:
            both_within = (within or 0) + (again_within or 0)
            if value is None or again is None or abs(value - again) > both_within:
                kept.append((None, None))
            else:
                kept.append((round((value + again) / 2, digits), round(both_within / 2, digits)))
        return Measured(*zip(*kept, strict=True))

    def __bool__(self) -> bool:
        return any(value is not None for value in self.values)

    def __str__(self) -> str:
        forms = ("{:.2f} ± {:.2f} m", "yaw {:z.1f} ± {:.1f}°", "pitch {:z.1f} ± {:.1f}°")
        axes = zip(forms, self.values, self.uncertainties, strict=True)
        known = [form.format(value, uncertainty) for form, value, uncertainty in axes if value is not None]
        return ", ".join(known) or "not measured"


def measure_pose(view: ScreenView, screen_m: tuple[float, float], lens: Lens | None) -> Measured:
    """Measure where the camera is, from its view of a screen of a known size. Without a lens, nothing is known."""
    if lens is None:
        return Measured()
    fits = _fit_poses(view, screen_m, lens)
    if not fits:
        return Measured()
    best = min(fits, key=lambda fit: fit.cost)
    pose = camera_pose(best.x)
    uncertainty = _uncertainty(best, fits, screen_m, lens)
    limits = (MAX_UNCERTAINTY.distance_m * pose[0], MAX_UNCERTAINTY.yaw_deg, MAX_UNCERTAINTY.pitch_deg)
    is_known = uncertainty <= limits
    return Measured(_known_axes(pose, is_known), _known_axes(uncertainty, is_known))


def camera_pose(fit: Array) -> Array:
    """Give distance, yaw and pitch, from OpenCV's rotation and translation of a plane whose origin is its centre."""
    x, y, z = -cv2.Rodrigues(fit[_ROTATION])[0].T @ fit[_TRANSLATION]
    yaw = np.arctan2(x, abs(z))  # A camera that mirrors its picture seems to be behind the screen.
    pitch = np.arctan2(-y, np.hypot(x, z))
    return np.array([np.linalg.norm([x, y, z]), *np.degrees([yaw, pitch])])


def _screen_points(view: ScreenView) -> tuple[Array, Array, float]:
    """Places on the screen, from its centre; where they are in the picture; and how surely, in pixels."""
    if view.grid is None:
        return UNIT_SQUARE - 0.5, view.corners.astype(float), _OUTLINE_SD_PX
    smallness = max(_WELL_TRACED_PX / min(view.size_px), 1)
    return _GRID, view.grid.reshape(-1, 2), _TRACED_SD_PX * smallness


def _fit_poses(view: ScreenView, screen_m: tuple[float, float], lens: Lens) -> list[OptimizeResult]:
    """A small plane has two poses that fit almost equally well. Both are refined, and both are given."""
    places, seen, sd_px = _screen_points(view)
    points_m = np.column_stack([places * screen_m, np.zeros(len(places))])
    camera = (lens.matrix, np.array(lens.distortion))
    centre, rightwards, downwards = view.at(np.array([[0, 0], [1, 0], [0, 1]]))
    axes = np.array([rightwards - centre, downwards - centre])
    outwards = (np.sign(places) @ (axes / np.linalg.norm(axes, axis=1, keepdims=True))).ravel()

    def residuals(fit: Array) -> Array:
        projected = cv2.projectPoints(points_m, fit[_ROTATION], fit[_TRANSLATION], *camera)[0].ravel()
        errors_px = projected + fit[_GLOW] * outwards - seen.ravel()
        return np.append(errors_px / sd_px, fit[_GLOW] / _GLOW_SD_PX)

    def jacobian(fit: Array) -> Array:
        by_pose = cv2.projectPoints(points_m, fit[_ROTATION], fit[_TRANSLATION], *camera)[1][:, :_GLOW]
        of_errors = np.column_stack([by_pose, outwards]) / sd_px
        return np.vstack([of_errors, np.eye(_PARAMETERS)[_GLOW] / _GLOW_SD_PX])

    _, rotations, translations, _ = cv2.solvePnPGeneric(points_m, seen, *camera, flags=cv2.SOLVEPNP_IPPE)
    starts = [
        np.concatenate([rotation.ravel(), translation.ravel(), [0]])
        for rotation, translation in zip(rotations, translations, strict=True)
    ]
    return [least_squares(residuals, start, jacobian, method="lm") for start in starts if np.isfinite(start).all()]


def _uncertainty(best: OptimizeResult, fits: list[OptimizeResult], screen_m: tuple[float, float], lens: Lens) -> Array:
    """Half of each axis's 95% interval, widened to reach any rival pose that is not clearly worse."""
    pose = camera_pose(best.x)
    # SciPy's cost is half the chi-square. A poor fit widens the interval, but a lucky one does not narrow it.
    reduced_chi_square = max(2 * best.cost / (len(best.fun) - _PARAMETERS), 1)
    nudged = [camera_pose(best.x + _NUDGE * step) for step in np.eye(_PARAMETERS)]
    gradient = np.transpose([(other - pose) / _NUDGE for other in nudged])
    fit_variance = np.diag(gradient @ np.linalg.pinv(best.jac.T @ best.jac) @ gradient.T) * reduced_chi_square
    # An error in the focal length or in the screen's width scales the distance.
    scale_sd = np.hypot(lens.focal_sd_px / lens.focal_px[0], _RULER_SD_M / screen_m[0])
    rig_variance = np.square([scale_sd * pose[0], _LENS_SD_DEG, _LENS_SD_DEG])
    uncertainty = _SDS_IN_HALF_INTERVAL * np.sqrt(fit_variance + rig_variance)
    for rival in fits:
        if 2 * (rival.cost - best.cost) < _RIVAL_WITHIN * reduced_chi_square:
            uncertainty = np.maximum(uncertainty, np.abs(camera_pose(rival.x) - pose))
    return uncertainty


def _known_axes(values: Array, is_known: Array) -> tuple[float | None, ...]:
    axes = zip(values.tolist(), is_known, _STORED_DIGITS, strict=True)
    return tuple(round(value, digits) if known else None for value, known, digits in axes)
