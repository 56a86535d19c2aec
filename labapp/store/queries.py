"""Reading sessions and their results."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, String, func, select, type_coerce
from sqlalchemy.orm import Session

from labapp.errors import InputError
from labapp.store.schema import DetectorRow, FrameRow, PatchRow, ScoreRow, SessionRow, ShowingRow, StationRow


@dataclass(frozen=True)
class Overview:
    id: int
    name: str
    started_at: datetime
    status: str
    simulated: bool
    detectors: list[str]
    planned_showings: int
    showings: int
    frames: int
    unscored: int
    """Pairs of a frame and a detector that have no score yet."""

    def __str__(self) -> str:
        kind = " (simulated)" if self.simulated else ""
        rest = f" {self.unscored:,} scores are missing: `labapp rescore {self.id}` computes them."
        return (
            f"Session {self.id}{kind}, {self.status}: {self.showings:,} of {self.planned_showings:,} showings, "
            f"{self.frames:,} frames; {', '.join(self.detectors)}.{rest if self.unscored else ''}"
        )


def find_session(db: Session, key: int | str) -> SessionRow:
    """`key` is an id, or `latest`."""
    latest = db.scalar(select(func.max(SessionRow.id)))
    if latest is None:
        raise InputError("This lab has no sessions yet. Is it the right one (--lab or LABAPP_LAB)?")
    text = str(latest if str(key).lower() == "latest" else key)
    if text.isdecimal() and len(text) < 18 and (row := db.get(SessionRow, int(text))):
        return row
    raise InputError(f"There is no session {text!r}. Give `latest`, or an id from `labapp sessions`.")


def in_results(session_id: int) -> tuple[ColumnElement[bool], ...]:
    """The showings that count: neither a reference nor at a station that was retaken."""
    return StationRow.session_id == session_id, ~StationRow.retaken, ShowingRow.patch_id.is_not(None)


def overview(db: Session, session: SessionRow) -> Overview:
    showings = select(func.count()).select_from(StationRow).join(ShowingRow).where(*in_results(session.id))
    frames = showings.join(FrameRow)
    showing_count, frame_count, score_count = (db.scalar(q) or 0 for q in (showings, frames, frames.join(ScoreRow)))
    return Overview(
        session.id,
        session.name,
        session.started_at.replace(tzinfo=UTC),
        session.status,
        session.simulated,
        [detector.name for detector in session.detectors],
        session.planned_showings,
        showing_count,
        frame_count,
        frame_count * len(session.detectors) - score_count,
    )


def overviews(db: Session) -> list[Overview]:
    return [overview(db, session) for session in db.scalars(select(SessionRow).order_by(SessionRow.id)).all()]


def showing_rows(session_id: int) -> Select[*tuple[Any, ...]]:
    return (
        select(
            ShowingRow.id.label("showing"),
            StationRow.session_id.label("session"),
            StationRow.number.label("station"),
            StationRow.subject,
            StationRow.repeat,
            StationRow.distance_m,
            StationRow.yaw_deg,
            StationRow.pitch_deg,
            StationRow.subject_box_source,
            PatchRow.name.label("patch"),
            ShowingRow.file.label("archive"),
        )
        .join_from(StationRow, ShowingRow)
        .join(PatchRow, ShowingRow.patch_id == PatchRow.id)
        .where(*in_results(session_id))
        .order_by(ShowingRow.id)
    )


def score_rows(session_id: int) -> Select[*tuple[Any, ...]]:
    """One row for each frame and detector; the scores are empty where it has not been scored."""
    return (
        select(
            FrameRow.showing_id.label("showing"),
            FrameRow.number.label("frame"),
            type_coerce(FrameRow.captured_at, String).label("captured_at"),
            DetectorRow.name.label("detector"),
            DetectorRow.score_kind,
            ScoreRow.max_objectness,
            ScoreRow.max_score,
            ScoreRow.subject_score,
            ScoreRow.subject_objectness,
        )
        .join_from(StationRow, ShowingRow)
        .join(FrameRow)
        .join(DetectorRow, DetectorRow.session_id == StationRow.session_id)
        .outerjoin(ScoreRow, (ScoreRow.frame_id == FrameRow.id) & (ScoreRow.detector_id == DetectorRow.id))
        .where(*in_results(session_id))
        .order_by(FrameRow.id, DetectorRow.id)
    )
