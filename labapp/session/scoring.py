"""Score whatever a session has recorded and not yet scored.

The queue is the database, so memory does not grow with it, and scoring live, catching up and
adding a detector are the same thing.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from sqlalchemy import select
from sqlalchemy.dialects.sqlite import insert

from labapp.boxes import Box
from labapp.child import Child
from labapp.detectors.registry import DetectorSpec
from labapp.errors import LabError
from labapp.session.events import Event, Notice, Scored
from labapp.session.subject import subject_box
from labapp.store.lab import Lab
from labapp.store.schema import DetectorRow, FrameRow, ScoreRow, ShowingRow, StationRow

_FRAMES_AT_ONCE = 10
_MAX_PROBLEMS = 20


class Scoring:
    def __init__(self, lab: Lab, tell: Callable[[Event], None]) -> None:
        self._lab, self._tell = lab, tell
        self._ended = LabError("The detectors' process has ended.")
        self._process = Child("labapp.session.detector_process", self._ended)
        self.problems: list[str] = []
        self._last_showing = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Safe from any thread. What is not yet saved stays unscored."""
        self._process.close()

    def load(self, spec: DetectorSpec) -> dict[str, Any]:
        """Load a detector, and give its provenance."""
        self._tell(Notice(f"Loading {spec.name}…"))
        return self._process.call("load", spec)

    def catch_up(self, session_id: int, detectors: Sequence[DetectorRow]) -> None:
        """Returns when every showing that is in the lab has been tried. What could not be scored is in `problems`."""
        while showing := self._next_showing(session_id):
            if showing.patch:
                for detector in detectors:
                    with self._carrying_on():
                        self._score(showing, showing.patch.name, detector)
            elif not showing.station.subject_box_source:
                self._find_subject(showing, detectors)
            self._last_showing = showing.id

    @contextmanager
    def _carrying_on(self) -> Iterator[None]:
        try:
            yield
        except LabError as error:
            if error is self._ended:
                raise
            if str(error) not in self.problems and len(self.problems) < _MAX_PROBLEMS:
                self.problems.append(str(error))
                self._tell(Notice(f"{error} Scoring goes on without that.", is_warning=True))

    def _next_showing(self, session_id: int) -> ShowingRow | None:
        # `+ 0` makes SQLite walk on from the last showing, and not through all of the session's stations.
        with self._lab.reading() as db:
            return db.scalar(
                select(ShowingRow)
                .join(StationRow)
                .where(
                    ShowingRow.id > self._last_showing,
                    StationRow.session_id + 0 == session_id,
                    ~StationRow.retaken,
                )
                .order_by(ShowingRow.id)
                .limit(1)
            )

    def _find_subject(self, reference: ShowingRow, detectors: Sequence[DetectorRow]) -> None:
        archive = self._lab.folder / reference.file
        people = []
        for detector in detectors:
            with self._carrying_on():
                people.append(self._process.call("people", detector.name, archive))
        with self._lab.writing() as db:
            row = db.get_one(StationRow, reference.station_id)
            projected: Box = tuple(row.projected_box)
            row.subject_box, row.subject_box_source = subject_box(people, projected, np.array(row.screen_corners))
        if row.subject_box_source == "projected":
            text = f"Station {row.number}: no detector sees the whole subject, even without a patch."
            self._tell(Notice(f"{text} Its box is projected from the screen.", is_warning=True))

    def _score(self, showing: ShowingRow, patch: str, detector: DetectorRow) -> None:
        scored = select(ScoreRow).where(ScoreRow.frame_id == FrameRow.id, ScoreRow.detector_id == detector.id)
        with self._lab.reading() as db:
            frames = db.scalars(
                select(FrameRow).where(FrameRow.showing_id == showing.id, ~scored.exists()).order_by(FrameRow.number)
            ).all()
        archive = self._lab.folder / showing.file
        subject: Box | None = tuple(showing.station.subject_box) if showing.station.subject_box else None
        for start in range(0, len(frames), _FRAMES_AT_ONCE):
            batch = frames[start : start + _FRAMES_AT_ONCE]
            numbers = [frame.number for frame in batch]
            scores = self._process.call("score", detector.name, archive, numbers, subject)
            rows = [
                {"frame_id": frame.id, "detector_id": detector.id, **asdict(score)}
                for frame, score in zip(batch, scores, strict=True)
            ]
            with self._lab.writing() as db:
                db.execute(insert(ScoreRow).on_conflict_do_nothing(), rows)
            self._tell(Scored(showing.station.station, patch, detector.name, archive, numbers, scores, subject))
