"""Reading sessions and their results."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session

from labapp.base.wording import count_of
from labapp.errors import InputError
from labapp.store.lab import Lab
from labapp.store.schema import (
    DetectorRow,
    PatchRow,
    ScoreRow,
    SessionRow,
    ShowingRow,
    StationRow,
)

# SQLite's integers have 64 bits, and it raises for a larger one.
_MAX_ID_DIGITS = 18


@dataclass(frozen=True)
class Overview:
    """A session in brief: how far its recording and its scoring have come."""

    id: int
    name: str
    started_at: datetime
    status: str
    kind: str
    simulated: bool
    detectors: list[str]
    planned_showings: int
    showings: int
    flagged: int
    excluded: int
    frames: int
    unscored: int
    """Pairs of a frame and a detector that have no score yet."""
    failure: str | None = None
    """Why it failed, or why stations were skipped with nobody attending."""

    @property
    def origin(self) -> str:
        """Where its frames come from: `simulated`, `imported` or `real`."""
        if self.simulated:
            return "simulated"
        return "imported" if self.kind == "imported" else "real"

    @property
    def is_complete(self) -> bool:
        """Whether every planned showing is recorded."""
        return self.showings == self.planned_showings

    def __str__(self) -> str:
        kind = " (simulated)" if self.simulated else ""
        sentences = [
            f"Session {self.id}{kind}, {self.status}: {self.showings:,} of {self.planned_showings:,} showings, "
            f"{self.frames:,} frames; {', '.join(self.detectors)}."
        ]
        if self.failure:
            sentences.append(self.failure)
        if self.flagged:
            sentences.append(f"Flagged: {count_of(self.flagged, 'showing')}.")
        if self.excluded:
            sentences.append(f"Excluded: {count_of(self.excluded, 'showing')}.")
        if self.unscored:
            sentences.append(f"{self.unscored:,} scores are missing: `labapp rescore {self.id}` computes them.")
        return " ".join(sentences)


def find_session(db: Session, key: int | str) -> SessionRow:
    """Give the session that `key` names: an id, or `latest`."""
    latest = db.scalar(select(func.max(SessionRow.id)))
    if latest is None:
        raise InputError("This lab has no sessions yet. Is it the right one (--lab or LABAPP_LAB)?")
    text = str(latest if str(key).lower() == "latest" else key)
    if text.isdecimal() and len(text) <= _MAX_ID_DIGITS and (row := db.get(SessionRow, int(text))):
        return row
    raise InputError(f"There is no session {text!r}. Give `latest`, or an id from `labapp sessions`.")


def standing(session_id: int) -> tuple[ColumnElement[bool], ...]:
    """Give the conditions for the showings that fill the plan: those that are neither a reference nor retaken."""
    return StationRow.session_id == session_id, ~StationRow.retaken, ~ShowingRow.retaken, ShowingRow.position > 0


def find_station(db: Session, session_id: int, number: int) -> StationRow | None:
    """Give the staging of a station that counts, if it has been staged."""
    return db.scalar(select(StationRow).filter_by(session_id=session_id, number=number, retaken=False))


def recorded_station(db: Session, session_id: int, number: int) -> StationRow:
    """Give the staging of a station that counts, or raise if it has no showing."""
    station = find_station(db, session_id, number) if 0 < number < 10**_MAX_ID_DIGITS else None
    if not station or not showings_at(db, station):
        raise InputError(f"Session {session_id} has recorded nothing at station {number}.")
    return station


def showings_at(db: Session, station: StationRow) -> list[ShowingRow]:
    """List every attempt at a station, in the order of their positions."""
    order = ShowingRow.position, ShowingRow.attempt
    return list(db.scalars(select(ShowingRow).filter_by(station_id=station.id).order_by(*order)))


def reference_of(db: Session, station: StationRow) -> ShowingRow | None:
    """Give the showing on which a station's subject is found. In imported footage, a control may stand in."""
    kept = (showing for showing in showings_at(db, station) if not showing.retaken)
    return next((showing for showing in kept if not showing.patch or showing.patch.is_control), None)


def overview(db: Session, session: SessionRow) -> Overview:
    """Count what a session has."""
    showings = _count_showings(session.id)
    is_flagged = StationRow.off_pose | (func.json_array_length(ShowingRow.flags) > 0)
    return Overview(
        id=session.id,
        name=session.name,
        started_at=session.started_at.replace(tzinfo=UTC),
        status=session.status,
        kind=session.kind,
        simulated=session.simulated,
        detectors=[detector.name for detector in session.detectors],
        planned_showings=session.planned_showings,
        showings=db.scalar(showings) or 0,
        flagged=db.scalar(showings.where(is_flagged)) or 0,
        excluded=db.scalar(showings.where(ShowingRow.excluded.is_not(None))) or 0,
        frames=_count_frames(db, session.id),
        unscored=count_unscored(db, session.id, session.detectors),
        failure=session.failure,
    )


def count_unscored(db: Session, session_id: int, detectors: Sequence[DetectorRow]) -> int:
    """Count the pairs of a frame and one of these detectors that have no score."""
    scores = _count_showings(session_id).join(ScoreRow, ScoreRow.showing_id == ShowingRow.id)
    score_count = db.scalar(scores.where(ScoreRow.detector_id.in_([detector.id for detector in detectors]))) or 0
    return _count_frames(db, session_id) * len(detectors) - score_count


def scored_pairs(db: Session, station: StationRow) -> list[tuple[ShowingRow, DetectorRow]]:
    """List each showing of a station with each detector that has scored any of its frames."""
    pairs = []
    for showing in showings_at(db, station):
        detector_ids = select(ScoreRow.detector_id).filter_by(showing_id=showing.id)
        detectors = db.scalars(select(DetectorRow).where(DetectorRow.id.in_(detector_ids)).order_by(DetectorRow.id))
        pairs += [(showing, detector) for detector in detectors]
    return pairs


def patch_names(db: Session) -> list[str]:
    """List the names of all patches but the controls, in the order in which the lab first saw them."""
    named = select(PatchRow.name).where(~PatchRow.is_control).group_by(PatchRow.name)
    return list(db.scalars(named.order_by(func.min(PatchRow.id))))


def overview_of(lab: Lab, session_key: int | str) -> Overview:
    """Count what the session that `session_key` names has."""
    with lab.reading() as db:
        return overview(db, find_session(db, session_key))


def overviews(db: Session) -> list[Overview]:
    """List the lab's sessions, oldest first."""
    return [overview(db, session) for session in db.scalars(select(SessionRow).order_by(SessionRow.id)).all()]


def _count_showings(session_id: int) -> Select[int]:
    return select(func.count()).select_from(StationRow).join(ShowingRow).where(*standing(session_id))


def _count_frames(db: Session, session_id: int) -> int:
    return db.scalar(_count_showings(session_id).with_only_columns(func.sum(ShowingRow.frame_count))) or 0
