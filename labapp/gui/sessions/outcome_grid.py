"""What the map of outcomes shows: a row for each detector and patch, and a column for each pose."""

from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from labapp.analysis.comparison import Setting
from labapp.analysis.tables import POSE
from labapp.gui.labels import pose_label
from labapp.gui.sessions.finding import OpenedSessions


class Row(NamedTuple):
    """A row of the map. One with no patch is the heading of its setting's rows."""

    setting: Setting
    patch: str | None
    label: str


class Shares(NamedTuple):
    """Of the frames behind one cell."""

    whole: float
    unseen: float


@dataclass(frozen=True)
class OutcomeGrid:
    """Every detector, rig and condition has rows of its own, so none is averaged with another."""

    rows: list[Row]
    poses: list[str]
    cells: dict[tuple[Setting, str | None, str], Shares]
    """By setting, patch and pose. Where nothing is scored there is no cell."""
    showings: dict[Setting, pd.DataFrame]
    """Those behind the cells, the excluded ones too, with their column in `pose`."""

    def showings_at(self, row: Row, pose: str) -> pd.DataFrame:
        """Give the showings of every patch at a cell's place: its own patch first, and the worst first."""
        showings = self.showings[row.setting]
        there = showings[showings["pose"] == pose]
        ranked = there.assign(is_other=there["patch"] != row.patch)
        return ranked.sort_values(["is_other", "missed", "whole"], ascending=[True, False, True], kind="stable")


def outcome_grid(opened: OpenedSessions, subject: str | None) -> OutcomeGrid:
    """Work out the map, of one subject or of all. A cell is the mean over people of their own means."""
    poses = _labelled_poses(opened.pool.every_showing)
    grid = OutcomeGrid([], poses["pose"].tolist(), {}, {})
    for setting, everything in opened.settings.items():
        showings = everything if subject is None else everything[everything["subject"] == subject]
        showings = showings.merge(poses)
        counted = showings[showings["excluded"].isna() & showings["missed"].notna()]
        by_person = counted.groupby(["patch", "pose", "person"])[["whole", "missed"]].mean()
        for (patch, pose), whole, unseen in by_person.groupby(["patch", "pose"]).mean().itertuples():
            grid.cells[setting, patch, pose] = Shares(whole, unseen)
        shown = set(showings["patch"].unique())
        grid.rows.append(Row(setting, None, setting.heading(opened.pool)))
        grid.rows.extend(Row(setting, patch, patch) for patch in opened.pool.patches if patch in shown)
        grid.showings[setting] = showings
    return grid


def _labelled_poses(showings: pd.DataFrame) -> pd.DataFrame:
    """Head-on poses by distance come first, then those with a yaw, then those with a pitch."""
    poses = showings[POSE].drop_duplicates()
    poses = poses.assign(is_pitched=poses["pitch_deg"] != 0, is_turned=poses["yaw_deg"] != 0)
    poses = poses.sort_values(["is_pitched", "is_turned", *POSE])[POSE]
    return poses.assign(pose=[pose_label(*pose) for pose in poses.itertuples(index=False)])
