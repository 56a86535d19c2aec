"""The runs of poses in a session, along which scores are plotted."""

import pandas as pd

from labapp.analysis.tables import POSE
from labapp.protocol.axes import AXES

MAX_SLICES = 3


def slices(table: pd.DataFrame, axis: str) -> list[tuple[str, pd.DataFrame]]:
    """Runs of poses along one axis with the other two held: the longest first, then the most head-on."""
    others = [other for other in POSE if other != axis]
    runs = [(held, rows) for held, rows in table.groupby(others) if rows[axis].nunique() > 1]
    if not runs and axis == "distance_m" and len(table[POSE].drop_duplicates()) == 1:
        runs = list(table.groupby(others))  # A single pose still gets its figure.
    runs.sort(key=lambda run: (-run[1][axis].nunique(), *map(abs, reversed(run[0]))))
    return [
        (", ".join(AXES[other].form.format(value) for other, value in zip(others, held, strict=True)), rows)
        for held, rows in runs[:MAX_SLICES]
    ]


def grid(table: pd.DataFrame, angle: str) -> tuple[str, pd.DataFrame] | None:
    """The largest set of poses in which this angle is swept at several distances."""
    (other,) = {"yaw_deg", "pitch_deg"} - {angle}
    grids = [
        (AXES[other].form.format(held), rows)
        for held, rows in table.groupby(other)
        if (rows.groupby("distance_m")[angle].nunique() > 1).sum() > 1
    ]
    return max(grids, key=lambda each: len(each[1]), default=None)
