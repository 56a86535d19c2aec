"""The figures of outcomes: where they occur, and how they depend on the threshold."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sqlalchemy.orm import Session

from labapp.analysis.comparison import Setting, settings_of
from labapp.analysis.plots import Plot, setting_stems
from labapp.analysis.pool import Pool
from labapp.analysis.tables import POSE, rig_name
from labapp.detectors.floors import stored_floor
from labapp.detectors.scores import BOX_FLOOR
from labapp.figures.curves import curves
from labapp.figures.outcome_map import outcome_map
from labapp.store.score_queries import presence_counts

_STEPS = 100
_MOST_CELLS = 40_000


def outcome_maps(pool: Pool) -> Iterator[Plot]:
    """Draw a map for each setting. A cell is the mean over repeats and sessions."""
    settings = settings_of(pool)
    stems = setting_stems(pool, settings)
    for setting, showings in settings.items():
        if showings["missed"].isna().all():
            continue
        showings = _worst_poses(showings)
        poses = sorted(showings[POSE].drop_duplicates().itertuples(index=False), key=_walking_order)
        headings = {_heading(*pose): None for pose in poses}
        cells = showings.assign(pose=[_heading(*pose) for pose in showings[POSE].itertuples(index=False)])
        shares = cells.groupby(["patch", "subject", "pose"])[["whole", "missed"]].mean().unstack("pose")
        subjects = showings.sort_values(["session", "station"])["subject"].unique()
        order = [(patch, subject) for patch in pool.patches for subject in subjects if (patch, subject) in shares.index]
        whole, unseen = (shares[share].reindex(index=order, columns=list(headings)) for share in ("whole", "missed"))
        title = f"{setting.heading(pool)}: each frame's outcome, at a threshold of {pool.threshold:g}{pool.marks}"
        yield Plot(f"outcomes-{stems[setting]}", title, outcome_map(whole, unseen, title=title))


def threshold_plot(db: Session, pool: Pool) -> Iterator[Plot]:
    """Draw the share of frames unseen against the threshold, with a panel for each setting."""
    counts = _presence_counts(db, pool)
    panels = {}
    for key, own in counts.groupby(["detector", "rig", "condition"], sort=False):
        floor = max(stored_floor(pool.detectors[Setting(*key).detector].preprocessing), BOX_FLOOR)
        first_step = math.ceil(round(floor * _STEPS, 6))
        thresholds = np.arange(first_step, _STEPS + 1) / _STEPS
        lines = {}
        for patch, rows in own.groupby("patch"):
            below = np.bincount(rows["step"], rows["frames"], _STEPS + 1).cumsum()
            lines[str(patch)] = pd.Series(100 * below[first_step - 1 : _STEPS] / below[-1], thresholds)
        panels[Setting(*key).heading(pool)] = lines
    if panels:
        title = f"How the share unseen depends on the threshold{pool.marks}"
        figure = curves(
            panels,
            pool.looks,
            title=title,
            x_label="Threshold",
            y_label="Frames unseen (%)",
            x_max=1,
            y_max=100,
            markers=False,
            x_threshold=pool.threshold,
        )
        yield Plot("unseen-by-threshold", title, figure)


def _presence_counts(db: Session, pool: Pool) -> pd.DataFrame:
    rows = []
    for results in pool.sessions:
        session = results.session
        detectors = {row.id: pool.labels[row] for row in results.detectors}
        patches = {row.id: pool.labels[row] for row in session.patches}
        for detector, patch, condition, step, frames in db.execute(presence_counts(session.id, _STEPS)):
            if detector in detectors:
                rows.append((detectors[detector], rig_name(session), condition or "", patches[patch], step, frames))
    return pd.DataFrame(rows, columns=["detector", "rig", "condition", "patch", "step", "frames"])


def _worst_poses(showings: pd.DataFrame) -> pd.DataFrame:
    """Of a study too large to draw, keep the poses at which the subject is most often unseen."""
    room = max(_MOST_CELLS // len(showings.drop_duplicates(["patch", "subject"])), 1)
    by_pose = showings.groupby(POSE, dropna=False)["missed"].mean()
    return showings if len(by_pose) <= room else showings.merge(by_pose.nlargest(room).index.to_frame(index=False))


def _walking_order(pose: tuple[float, float, float]) -> tuple[float, ...]:
    """Head-on poses by distance come first, then those with a yaw, then those with a pitch."""
    distance_m, yaw_deg, pitch_deg = pose
    return (math.inf,) if math.isnan(distance_m) else (pitch_deg != 0, yaw_deg != 0, distance_m, yaw_deg, pitch_deg)


def _heading(distance_m: float, yaw_deg: float, pitch_deg: float) -> str:
    if math.isnan(distance_m):
        return "moving\nfreely"
    angles = [f"{word}\n{angle:g}°" for word, angle in (("yaw", yaw_deg), ("pitch", pitch_deg)) if angle]
    return "\n".join([*angles, f"{distance_m:g} m"])
