"""Writes stations and showings to the lab, behind the runner's back so that the camera is never kept waiting."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import datetime
from zipfile import ZipFile

from sqlalchemy import func, select, update

from labapp.errors import LabError
from labapp.files import durable
from labapp.protocol.plan import Station
from labapp.rig.devices import Frame
from labapp.rig.view import ScreenView
from labapp.session.events import Event, Recorded, Retaken
from labapp.session.presenter import Proof
from labapp.store.frames import encode, member
from labapp.store.lab import Lab
from labapp.store.schema import FrameRow, PatchRow, ShowingRow, StationRow

_MAX_QUEUED_FRAMES = 32


class Recorder:
    """One thread does the writing, in order. Its first failure cancels what follows, and is raised to the caller."""

    def __init__(self, lab: Lab, session_id: int, tell: Callable[[Event], None]) -> None:
        self._lab, self._session_id, self._tell = lab, session_id, tell
        self._encoders = ThreadPoolExecutor(min(os.cpu_count() or 1, 6), "encoder")
        self._writer = ThreadPoolExecutor(1, "writer")
        self._queued: deque[Future[None]] = deque()
        self._failure: Exception | None = None
        self._open_archive = ExitStack()
        self._done: dict[int, int] = {}
        self._begun: set[int] = set()
        self.showings_done = 0

    def add_station(self, station: Station, view: ScreenView, projected_box: list[float]) -> StationRow:
        """What an earlier staging of it recorded is kept, but from now on left out of results."""
        self.flush()
        with self._lab.writing() as db:
            same = StationRow.session_id == self._session_id, StationRow.number == station.number
            db.execute(update(StationRow).where(*same).values(retaken=True))
            row = StationRow(
                session_id=self._session_id,
                number=station.number,
                attempt=1 + (db.scalar(select(func.count()).where(*same)) or 0),
                subject=station.subject,
                repeat=station.repeat,
                **station.pose._asdict(),
                screen_corners=view.corners.astype(float).round(1).tolist(),
                projected_box=projected_box,
            )
            db.add(row)
        if row.attempt > 1:
            self.showings_done -= self._done.pop(station.number, 0)
            self._tell(Retaken(station, self.showings_done))
        return row

    def has_showings(self, station: Station) -> bool:
        return station.number in self._begun

    def add_showing(
        self,
        station: StationRow,
        position: int,
        patch: PatchRow | None,
        frames: Iterable[Frame],
        proof: Proof,
    ) -> None:
        """Commit the frames as one showing. If iterating over them raises, none is kept."""
        name = f"frames/{self._session_id}/{station.number}-{station.attempt}-{position}.zip"
        times = []
        self._later(self._begin, name)
        try:
            for number, frame in enumerate(frames):
                self._later(self._append, number, self._encoders.submit(encode, frame.pixels))
                times.append(frame.captured_at)
        except BaseException:
            self._writer.submit(self._abandon)
            raise
        row = ShowingRow(
            station_id=station.id,
            position=position,
            patch_id=patch and patch.id,
            file=name,
            latency_ms=round(proof.latency_ms, 1),
            discarded_frames=proof.discarded_frames,
        )
        self._begun.add(station.number)
        self._later(self._commit, row, times, station.station, patch)

    def flush(self, keep: int = 0) -> None:
        while len(self._queued) > keep:
            self._queued.popleft().result()
        if isinstance(self._failure, OSError):
            raise LabError(f"Cannot write to the lab at {self._lab.folder}: {self._failure.strerror}.")
        if self._failure:
            raise self._failure

    def close(self) -> None:
        self._writer.shutdown()
        self._encoders.shutdown()
        self._abandon()
        self.flush()

    def _later(self, step: Callable[..., None], *arguments: object) -> None:
        def unless_failed() -> None:
            try:
                if not self._failure:
                    step(*arguments)
            except Exception as error:
                self._failure = error

        self.flush(keep=_MAX_QUEUED_FRAMES)
        self._queued.append(self._writer.submit(unless_failed))

    def _begin(self, name: str) -> None:
        file = self._open_archive.enter_context(durable(self._lab.folder / name))
        self._archive = self._open_archive.enter_context(ZipFile(file, "w"))

    def _append(self, number: int, png: Future[bytes]) -> None:
        self._archive.writestr(member(number), png.result())

    def _abandon(self) -> None:
        with suppress(OSError):
            self._open_archive.__exit__(LabError, LabError("abandoned"), None)

    def _commit(self, row: ShowingRow, times: list[datetime], station: Station, patch: PatchRow | None) -> None:
        self._open_archive.close()  # The file is on the disk before the database names it.
        with self._lab.writing() as db:
            db.add(row)
            db.flush()
            db.add_all(FrameRow(showing_id=row.id, number=n, captured_at=time) for n, time in enumerate(times))
        if patch:
            self._done[station.number] = self._done.get(station.number, 0) + 1
            self.showings_done += 1
            self._tell(Recorded(station, patch.name, self.showings_done))
