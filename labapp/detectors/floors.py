"""Models that hide their weak boxes. This module imports no torch."""

from collections.abc import Mapping
from typing import Any

from labapp.errors import InputError

FLOOR_KEY = "score_floor"
"""Where a stored detector's `preprocessing` has its floor, if it has one."""


def stored_floor(preprocessing: Mapping[str, Any]) -> float:
    """Give the score under which a stored detector hides its boxes, or 0."""
    return float(preprocessing.get(FLOOR_KEY, 0))


def require_above_floor(detector_name: str, floor: float, threshold: float, what: str = "The threshold") -> None:
    """Refuse a threshold at which the detector's hidden boxes would count. `what` names it in the message."""
    if threshold < floor:
        raise InputError(
            f"{what} is {threshold:g}, but {detector_name} hides every box under {floor:g}. "
            f"Use {floor:g} or more, or export the model with a lower floor or without built-in suppression."
        )


def why_left_out(detector_name: str, preprocessing: Mapping[str, Any]) -> str:
    """Say why results at a threshold under a stored detector's floor lack it, and how to get them."""
    floor = stored_floor(preprocessing)
    return (
        f"{detector_name} is left out, because it hides every box under {floor:g}. "
        f"Use a threshold of {floor:g} or more to include it."
    )
