"""A session's results as data frames."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import select

from labapp.analysis.metrics import Metric
from labapp.protocol.model import Pose
from labapp.store.lab import Lab
from labapp.store.queries import Overview, find_session, overview, score_rows, showing_rows
from labapp.store.schema import SessionRow, StationRow

METRICS = [metric.value for metric in Metric]
POSE = list(Pose._fields)
FRAME_COLUMNS = [
    *("session", "subject", "repeat", *POSE, "patch", "frame", "detector"),
    *("max_objectness", "score_kind", "max_score", "subject_score", "subject_objectness"),
    *(f"measured_{axis}" for axis in POSE),
    *("captured_at", "simulated", "station", "subject_box_source"),
]


@dataclass(frozen=True)
class Results:
    session: SessionRow
    overview: Overview
    stations: list[StationRow]
    """Every staging, those that were retaken too."""
    frames: pd.DataFrame
    """FRAME_COLUMNS, and the `showing` and `archive` that each frame is in."""


def load_results(lab: Lab, session_key: int | str) -> Results:
    with lab.reading() as db:
        session = find_session(db, session_key)
        stations = db.scalars(select(StationRow).filter_by(session_id=session.id).order_by(StationRow.id)).all()
        showings = pd.read_sql(showing_rows(session.id), db.connection())
        scores = pd.read_sql(score_rows(session.id), db.connection(), dtype=dict.fromkeys(METRICS, "float32"))
        counts = overview(db, session)
    frames = scores.merge(showings, on="showing").assign(
        captured_at=lambda table: table["captured_at"].astype(str).str.replace(" ", "T") + "Z",
        simulated=session.simulated,
        **{f"measured_{axis}": np.nan for axis in POSE},
    )
    return Results(session, counts, list(stations), frames[[*FRAME_COLUMNS, "showing", "archive"]])


def showing_means(frames: pd.DataFrame) -> pd.DataFrame:
    """The frames of a still scene are one measurement: everything further is built on their mean."""
    keys = ["session", "detector", "score_kind", "subject", "repeat", "station", *POSE, "patch", "simulated"]
    frames = frames.assign(subject_seen=frames["subject_box_source"] == "detected")
    keys.append("subject_seen")
    groups = frames.astype(dict.fromkeys(METRICS, float)).groupby(keys, sort=False)
    return groups[METRICS].mean().assign(frames=groups["max_score"].count()).reset_index()


def summary(showings: pd.DataFrame) -> pd.DataFrame:
    """One row for each detector, subject, pose and patch: the mean over its repeats."""
    groups = showings.groupby(["session", "detector", "subject", *POSE, "patch", "score_kind", "simulated"])
    counts = pd.DataFrame(
        {
            "repeats": groups["max_score"].count(),
            "subject_seen": groups["subject_seen"].sum(),
            "frames": groups["frames"].sum(),
        }
    )
    return counts.join(groups[METRICS].mean()).reset_index()


def patch_means(showings: pd.DataFrame, metric: Metric, patches: list[str]) -> tuple[pd.DataFrame, int]:
    """For one detector: subjects × patches, and the number of stations behind it.

    Only stations with a score for every patch count, so that all patches are compared on the same poses.
    A subject that nothing saw even without a patch says nothing of a patch; such stations count only if all are so.
    """
    if metric.startswith("subject") and showings["subject_seen"].any():
        showings = showings[showings["subject_seen"]]
    table = showings.pivot_table(metric.value, ["subject", "station"], "patch").reindex(columns=patches).dropna()
    return table.groupby("subject").mean(), len(table)
