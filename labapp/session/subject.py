"""The subject's box at a station: one for all detectors."""

from collections.abc import Iterable

import numpy as np

from labapp.boxes import Box, clipped, iou
from labapp.images import Array
from labapp.protocol.rig_file import Mounting
from labapp.rig.devices import Rig
from labapp.rig.view import UNIT_SQUARE, ScreenView

_WIDTH_TO_HEIGHT = 0.33
MIN_CONFIDENCE = 0.25
_MIN_AGREEMENT = 0.45


def projected_box(view: ScreenView, rig: Rig, mounting: Mounting) -> list[float]:
    """Where a subject of this height stands, given where its screen is."""
    screen_m = np.array(rig.screen.size) / rig.screen.size[0] * rig.screen.width_mm / 1000
    height_m = mounting.subject_height_m
    body_m = (UNIT_SQUARE - (0.5, 1)) * (_WIDTH_TO_HEIGHT * height_m, height_m) + (
        0,
        mounting.screen_centre_m,
    )
    points = view.at(body_m / screen_m)
    return clipped(np.concatenate([points.min(0), points.max(0)]), *rig.camera.size).round(1).tolist()


def subject_box(people_by_detector: Iterable[Array], projected: Box, screen_corners: Array) -> tuple[list[float], str]:
    """The box and its source, from each detector's candidates [k, 5] in the reference showing.

    The subject wears the screen and is about the projected size; that rules out a passer-by, and the
    half of a person that a detector often sees above or below the screen. So candidates are taken before
    suppression, in which such a half can beat the whole.
    """
    centre = screen_corners.mean(0)
    found = []
    for people in people_by_detector:
        agreement = iou(people[:, :4], np.array(projected))
        wears_screen = ((people[:, :2] <= centre) & (centre <= people[:, 2:4])).all(1)
        plausible = wears_screen & (people[:, 4] >= MIN_CONFIDENCE) & (agreement >= _MIN_AGREEMENT)
        if plausible.any():
            found.append(people[np.argmax(plausible * agreement**2 * people[:, 4]), :4])
    if not found:
        return list(projected), "projected"
    return np.median(found, 0).astype(float).round(1).tolist(), "detected"
