"""Recording and scoring side by side, with a stop obeyed at every stage."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Self

from labapp.base.progress import warn, with_current_listener
from labapp.errors import LabError
from labapp.figures.palette import looks_of
from labapp.protocol.rig_file import RigSettings
from labapp.rig.devices import Rig
from labapp.session.events import RecordingOver, Started
from labapp.session.operator import Command, Operator
from labapp.session.runner import Runner
from labapp.session.scoring.session_scorer import SessionScorer
from labapp.session.snapshot import end_session
from labapp.store.lab import Lab
from labapp.store.queries import Overview, overview_of, patch_names
from labapp.store.schema import DetectorRow, SessionRow

_LOOK_FOR_SHOWINGS_EVERY_S = 0.1
_LOOK_FOR_STOP_EVERY_S = 0.05


class Conductor:
    """Records on the caller's thread, while scoring follows on a thread of its own."""

    def __init__(self, lab: Lab, operator: Operator, device: str | None) -> None:
        self.scorer = SessionScorer(lab, device, operator.tell)
        self._lab = lab
        self._operator = operator
        self._background = ThreadPoolExecutor(1, "scoring")
        self._recording_over = threading.Event()
        self._scoring: Future[None] | None = None
        self._failure: LabError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._recording_over.set()
        self.scorer.close()  # This ends any call to it.
        self._background.shutdown()

    def wait_for[T](self, work: Callable[[], T]) -> T:
        """Do slow work that comes before the recording, unless the operator stops it."""
        future = self._background.submit(with_current_listener(work))
        if self._is_stopped_before(future):
            raise LabError("Stopped before anything was recorded.")
        return future.result()

    def record(self, session: SessionRow, detectors: Sequence[DetectorRow], settings: RigSettings, rig: Rig) -> None:
        """Record what the session lacks. A failure is kept for `finish`, so that what was recorded is still scored."""
        self._operator.tell(self._started(session))
        self._scoring = self._start_scoring(session, detectors)
        try:
            runner = Runner(self._lab, session, rig, settings.mounting, self._operator, self.scorer.is_alone)
            status = runner.run()
            end_session(self._lab, session.id, status, None if status == "complete" else runner.skipped)
        except LabError as error:
            self._failure = error
            with suppress(LabError):  # On a full disk, the first failure is the one to report.
                end_session(self._lab, session.id, "failed", str(error))

    def finish(self, session: SessionRow, detectors: Sequence[DetectorRow]) -> Overview:
        """Wait for the last score, and raise any failure of the recording or the scoring."""
        self._operator.tell(RecordingOver())
        self._recording_over.set()
        scoring = self._scoring or self._start_scoring(session, detectors)
        if not self._is_stopped_before(scoring) and (error := scoring.exception()):
            advice = f"Run `labapp rescore {session.id}` to score the rest."
            self._failure = self._failure or LabError(f"Scoring failed: {error} {advice}")
        if self._failure:
            kept = f"Session {session.id} keeps all that was recorded; `labapp resume {session.id}` goes on."
            raise LabError(f"{self._failure} {kept}") from self._failure
        return overview_of(self._lab, session.id)

    def _started(self, session: SessionRow) -> Started:
        counts = overview_of(self._lab, session.id)
        with self._lab.reading() as db:
            looks = looks_of([(patch.name, patch.is_control) for patch in session.patches], patch_names(db))
        return Started(session.id, session.read_protocol(), session.simulated, counts.showings, counts.unscored, looks)

    def _start_scoring(self, session: SessionRow, detectors: Sequence[DetectorRow]) -> Future[None]:
        return self._background.submit(with_current_listener(self._score), session.id, detectors)

    def _score(self, session_id: int, detectors: Sequence[DetectorRow]) -> None:
        """Follow the recording to its end. Whatever failed meanwhile is then tried once more."""
        if not detectors:
            return
        try:
            while not self._recording_over.wait(_LOOK_FOR_SHOWINGS_EVERY_S):
                self.scorer.catch_up(session_id, detectors, should_stop=self._recording_over.is_set)
            self.scorer.score_rest(session_id, detectors)
            if not self.scorer.problems:
                return
        except LabError as error:
            if not self._recording_over.is_set():
                warn(f"Scoring has failed, but recording goes on, and it will be tried again afterwards: {error}")
        self._recording_over.wait()
        self.scorer.try_again()
        self.scorer.score_rest(session_id, detectors)

    def _is_stopped_before[T](self, work: Future[T]) -> bool:
        while wait([work], _LOOK_FOR_STOP_EVERY_S).not_done:
            if self._operator.next_command() is Command.STOP:
                return True
        return False
