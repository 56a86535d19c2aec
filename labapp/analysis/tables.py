"""A session's results as data frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from labapp.base.metrics import METRICS, THRESHOLD, Outcome
from labapp.detectors.floors import require_above_floor, stored_floor
from labapp.errors import InputError
from labapp.figures.palette import Look, looks_of
from labapp.protocol.flags import Flag
from labapp.protocol.model import Pose
from labapp.protocol.screen_match import StoredMatch, match_at, stored_matches
from labapp.store.lab import Lab
from labapp.store.queries import Overview, find_session, overview, patch_names
from labapp.store.schema import MEASURED, DetectorRow, NoteRow, SessionRow, StationRow
from labapp.store.score_queries import frame_rows, showing_facts, showing_means

POSE = list(Pose._fields)
PLACE = ["rig", "condition", *POSE]
"""The columns that say where, and in what circumstances, a subject was recorded."""
SHARES = ["whole", "part", "missed"]
"""The shares of a showing's frames that have each outcome."""
_MARKS = ["simulated", "session_complete", "camera_locked"]
_SCORES = ["max_objectness", "max_score", "subject_score", "subject_objectness"]
FRAME_COLUMNS = [
    *("session", "subject", "repeat", *POSE, "patch", "frame", "detector"),
    *("max_objectness", "score_kind", "max_score", "subject_score", "subject_objectness"),
    *(*MEASURED, "captured_at", *_MARKS, "station", "subject_box_source", "flags"),
    *("presence_score", "outcome", "condition", "rig"),
]
SHOWING_COLUMNS = [
    *("session", "subject", "repeat", *POSE, "patch", "detector", "score_kind", "frames", *_SCORES, "missed"),
    *(*MEASURED, *_MARKS, "station", "subject_box_source", "flags", "excluded"),
    *("presence_score", "whole", "part", "condition", "rig"),
]
_ROWS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Results:
    """One session, with each showing's frames averaged."""

    session: SessionRow
    overview: Overview
    stations: list[StationRow]
    """Every staging, those that were retaken too."""
    notes: list[NoteRow]
    threshold: float
    detectors: list[DetectorRow]
    """Those that can be read at the threshold. The tables have no others."""
    known_patches: list[str]
    every_showing: pd.DataFrame
    """SHOWING_COLUMNS, `showing`, `archive` and `frame_count`; `frames` counts those that are scored."""

    @property
    def showings(self) -> pd.DataFrame:
        """The showings that count: all but the excluded."""
        return self.every_showing[self.every_showing["excluded"].isna()]

    @property
    def left_out(self) -> list[DetectorRow]:
        """The detectors that hide boxes which the threshold would count."""
        return [row for row in self.session.detectors if row not in self.detectors]

    @property
    def screen_matches(self) -> list[StoredMatch | None]:
        """The screen's match at each staging that counts, or None where it was not matched."""
        stored = stored_matches(self.session.devices)
        return [match_at(stored, row.id, row.condition) for row in self.stations if not row.retaken]

    @property
    def has_unchecked_stations(self) -> bool:
        """Whether it is footage that is yet to be checked for an absent subject."""
        checked = self.session.devices.get("checked_boxes", {})
        return self.session.kind == "imported" and any(str(row.number) not in checked for row in self.stations)

    @property
    def title(self) -> str:
        marks = {
            "SIMULATED": self.session.simulated,
            "INCOMPLETE": not self.overview.is_complete,
            "PROVISIONAL": self.overview.unscored,
        }
        return ", ".join([f"session {self.session.id}", *(mark for mark, applies in marks.items() if applies)])


def session_looks(sessions: Sequence[Results]) -> dict[str, Look]:
    """Choose each patch's colour and line, which are the same in all of a lab's figures."""
    patches = [(patch.name, patch.is_control) for results in sessions for patch in results.session.patches]
    return looks_of(patches, list(dict.fromkeys(name for results in sessions for name in results.known_patches)))


def load_results(lab: Lab, session_key: int | str, threshold: float = THRESHOLD) -> Results:
    """Read one session's results from its lab."""
    with lab.reading() as db:
        return read_results(db, session_key, threshold)


def read_sessions(db: Session, keys: Sequence[int | str], threshold: float = THRESHOLD) -> list[Results]:
    """Read several sessions. One that is named twice counts once."""
    numbers = dict.fromkeys(find_session(db, key).id for key in keys)
    return [read_results(db, number, threshold) for number in numbers]


def read_results(db: Session, session_key: int | str, threshold: float = THRESHOLD) -> Results:
    """Read one session's results within a transaction that is already open.

    A detector whose floor is above the threshold is `left_out`, and whoever shows the results must say so.
    """
    if not 0 < threshold <= 1:
        raise InputError(f"The threshold must be above 0 and at most 1, not {threshold:g}.")
    session = find_session(db, session_key)
    readable = _readable_detectors(session, threshold)
    counts = overview(db, session)
    stations = db.scalars(select(StationRow).filter_by(session_id=session.id).order_by(StationRow.id)).all()
    notes = db.scalars(select(NoteRow).filter_by(session_id=session.id).order_by(NoteRow.id)).all()
    facts = _table(db, showing_facts(session.id), dict.fromkeys([*POSE, *MEASURED], float))
    marks = zip(facts["flags"], facts["off_pose"], strict=True)
    facts["flags"] = pd.Series(
        [" ".join([*flags, Flag.POSE] if is_off else flags) for flags, is_off in marks], dtype=str
    )
    facts["condition"] = facts["condition"].fillna("").astype(str)
    detectors = pd.DataFrame(
        [(row.id, row.name, row.score_kind) for row in readable],
        columns=["detector_id", "detector", "score_kind"],
    ).astype({"detector_id": int})
    means = _table(
        db,
        showing_means(session.id, threshold),
        dict.fromkeys([*METRICS, "whole", "missed"], float) | {"detector_id": int},
    )
    showings = facts.merge(detectors, how="cross").merge(means, how="left", on=["showing", "detector_id"])
    showings = showings.assign(
        frames=showings["frames"].astype(float).fillna(0).astype(int),
        part=(1 - showings["whole"] - showings["missed"]).round(12).abs(),
        rig=rig_name(session),
        simulated=session.simulated,
        session_complete=counts.is_complete,
        camera_locked=(session.camera_lock or {}).get("fixed"),
    )
    columns = [*SHOWING_COLUMNS, "showing", "archive", "frame_count", "detector_id"]
    return Results(
        session, counts, list(stations), list(notes), threshold, readable, patch_names(db), showings[columns]
    )


def _readable_detectors(session: SessionRow, threshold: float) -> list[DetectorRow]:
    """Those whose floor is not above the threshold. If that leaves none, the threshold is refused."""
    floors = {row: stored_floor(row.preprocessing) for row in session.detectors}
    if floors:
        lowest = min(floors, key=floors.__getitem__)
        require_above_floor(f"{lowest.name}, in session {session.id},", floors[lowest], threshold)
    return [row for row, floor in floors.items() if floor <= threshold]


def rig_name(session: SessionRow) -> str:
    """Name the rig that a session was recorded on, for the column `rig`."""
    return session.rig.get("name") or "unnamed"


def frame_tables(db: Session, results: Results) -> Iterator[pd.DataFrame]:
    """Give a session's frames, a part at a time: FRAME_COLUMNS, with each frame's `showing` and `archive`."""
    is_free = results.session.kind == "free-form"
    facts = results.showings.drop(columns=[*METRICS, *(MEASURED if is_free else ())])
    ids = facts["showing"].unique().tolist()
    rows = max(results.overview.frames * len(results.session.detectors), 1)
    step = min(max(_ROWS_AT_ONCE * len(ids) // rows, 1), 10_000)
    types = dict.fromkeys(METRICS, "float32") | dict.fromkeys(MEASURED if is_free else (), float) | {"detector_id": int}
    for start in range(0, len(ids) or 1, step):
        query = frame_rows(ids[start : start + step], results.session.id, results.threshold, with_poses=is_free)
        frames = _table(db, query, types | {"outcome": int})
        frames["outcome"] = pd.Categorical.from_codes(frames["outcome"], [outcome.value for outcome in Outcome])
        yield frames.merge(facts, on=["showing", "detector_id"])[[*FRAME_COLUMNS, "showing", "archive"]]


def load_frames(lab: Lab, session_key: int | str) -> pd.DataFrame:
    """Read all of a session's frames into one table."""
    with lab.reading() as db:
        return pd.concat(frame_tables(db, read_results(db, session_key)), ignore_index=True)


def summary(showings: pd.DataFrame) -> pd.DataFrame:
    """Give one row for each detector, subject, condition, pose and patch: the mean over its repeats."""
    keys = ["session", "detector", "subject", *POSE, "patch", "score_kind", *_MARKS]
    counts = {
        "repeats": showings["frames"] > 0,
        "subject_seen": showings["subject_box_source"].isin(["detected", "drawn"]),
        "flagged": showings["flags"] != "",
    }
    groups = showings.assign(**counts).groupby([*keys, "condition", "rig"], dropna=False)
    means = groups[[*_SCORES, "missed", "presence_score", "whole", "part"]].mean()
    table = pd.concat([groups[[*counts, "frames"]].sum(), means], axis=1)
    return table.reset_index()[[*keys, *table.columns, "condition", "rig"]]


def _table(db: Session, query: Select[*tuple[Any, ...]], types: dict[str, Any]) -> pd.DataFrame:
    rows = db.connection().execute(query)
    return pd.DataFrame(list(map(tuple, rows)), columns=list(rows.keys())).astype({"showing": int} | types)
