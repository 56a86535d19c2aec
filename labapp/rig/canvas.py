"""A patch, laid out on the screen's pixels."""

import cv2
import numpy as np

from labapp.base.images import Array
from labapp.errors import InputError
from labapp.protocol.rig_file import RULER_ERROR_MM
from labapp.rig.devices import Screen


def patch_side_px(screen: Screen, patch_size_mm: float | None) -> int:
    """Give a patch's longer side in the screen's pixels. With no size asked for, it is the screen's short side."""
    if patch_size_mm is None:
        return min(screen.size)
    px_per_mm = screen.size[0] / screen.width_mm
    if (patch_size_mm - RULER_ERROR_MM) * px_per_mm > min(screen.size):
        raise InputError(
            f"patch_size_mm is {patch_size_mm:g}, but the screen's short side is {min(screen.size) / px_per_mm:.0f} mm."
        )
    return min(max(round(patch_size_mm * px_per_mm), 1), *screen.size)


def scaled(canvas: Array, scale: float) -> Array:
    """Multiply a picture's levels. On a monitor that dims all its light alike, as turning down its backlight does."""
    return canvas if scale == 1 else cv2.convertScaleAbs(canvas, alpha=scale)


def lay_out(patch: Array, screen_size: tuple[int, int], side_px: int) -> Array:
    """Centre a patch on a black screen, with its shape kept and its longer side `side_px`."""
    scale = side_px / max(patch.shape[:2])
    height, width = (max(round(side * scale), 1) for side in patch.shape[:2])
    left, top = (screen_size[0] - width) // 2, (screen_size[1] - height) // 2
    canvas = np.zeros((screen_size[1], screen_size[0], 3), np.uint8)
    # Enlarging repeats pixels, so that the screen shows no colour that the patch lacks.
    method = cv2.INTER_NEAREST_EXACT if scale >= 1 else cv2.INTER_AREA
    canvas[top : top + height, left : left + width] = cv2.resize(patch, (width, height), interpolation=method)
    return canvas
