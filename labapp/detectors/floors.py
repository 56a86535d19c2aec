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
