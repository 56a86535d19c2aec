"""The figures of a session: score against distance, yaw and pitch."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from labapp.analysis.metrics import Metric
from labapp.analysis.tables import POSE, Results
from labapp.figures.curves import curves_png
from labapp.figures.palette import Look, looks
from labapp.store.schema import SessionRow
from labapp.text import file_names

MAX_SLICES = 3
_AXES = {
    "distance_m": ("distance", "Distance (m)", "{:g} m"),
    "yaw_deg": ("yaw", "Yaw (°)", "yaw {:g}°"),
    "pitch_deg": ("pitch", "Pitch (°)", "pitch {:g}°"),
}


@dataclass(frozen=True)
class SweepFigure:
    file: str
    detector: str
    caption: str
    png: bytes


def session_looks(session: SessionRow) -> dict[str, Look]:
    return looks(*([p.name for p in session.patches if p.is_control == control] for control in (False, True)))


def sweep_figures(results: Results, summary: pd.DataFrame, metric: Metric) -> Iterator[SweepFigure]:
    """In the chosen metric, and in the published one."""
    session = results.session
    stems = file_names(detector.name for detector in session.detectors)
    mark = ", SIMULATED" if session.simulated else ""
    for detector in session.detectors:
        scored = summary[(summary["detector"] == detector.name) & (summary["frames"] > 0)]
        for shown in dict.fromkeys([metric, Metric.MAX_OBJECTNESS]):
            for axis, (word, label, _) in _AXES.items():
                for number, (held, rows) in enumerate(_slices(scored, axis), 1):
                    meaning = shown.meaning(detector.score_kind)
                    png = curves_png(
                        _panels(rows, axis, shown, session.protocol["subjects"]),
                        session_looks(session),
                        title=f"{detector.name} at {held} (session {session.id}{mark})",
                        x_label=label,
                        y_label=f"Mean {shown.value}\n({meaning})",
                    )
                    further = f"-{number}" if number > 1 else ""
                    file = f"session-{session.id}-{stems[detector.name]}-{shown.value}-{word}{further}.png"
                    yield SweepFigure(file, detector.name, f"{shown.value} against {word}, at {held}", png)


def _slices(summary: pd.DataFrame, axis: str) -> list[tuple[str, pd.DataFrame]]:
    """Runs of poses along one axis with the other two held: the longest first, then the most head-on."""
    others = [other for other in POSE if other != axis]
    runs = [(held, rows) for held, rows in summary.groupby(others) if rows[axis].nunique() > 1]
    if not runs and axis == "distance_m" and len(summary[POSE].drop_duplicates()) == 1:
        runs = list(summary.groupby(others))  # A single pose still gets its figure.
    runs.sort(key=lambda run: (-run[1][axis].nunique(), *map(abs, reversed(run[0]))))
    return [
        (", ".join(_AXES[other][2].format(value) for other, value in zip(others, held, strict=True)), rows)
        for held, rows in runs[:MAX_SLICES]
    ]


def _panels(rows: pd.DataFrame, axis: str, metric: Metric, subjects: list[str]) -> dict[str, dict[str, pd.Series]]:
    table = rows.pivot_table(metric.value, axis, ["subject", "patch"], dropna=False)
    return {subject: dict(table[subject].items()) for subject in subjects if subject in table}
