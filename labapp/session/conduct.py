"""A whole session, from loading the detectors to the last score; and scoring one afterwards."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import TypeVar

from labapp.detectors.registry import resolve_all
from labapp.errors import InputError, LabError
from labapp.protocol.rig_file import RigSettings
from labapp.rig.opening import open_rig
from labapp.session.events import Event, Notice, RecordingOver, Started
from labapp.session.operator import Command, Operator
from labapp.session.runner import Runner
from labapp.session.scoring import Scoring
from labapp.session.snapshot import begin_session, end_session
from labapp.session.study import Study
from labapp.store.lab import Lab
from labapp.store.queries import Overview, find_session, overview
from labapp.store.schema import DetectorRow, SessionRow

T = TypeVar("T")


def run_session(study: Study, settings: RigSettings, lab: Lab, operator: Operator | None = None) -> Overview:
    """Record and score a session. Whatever is raised, the showings recorded until then are in the lab."""
    operator = operator or Operator()
    study.check_against(settings)
    # Closing `scoring` ends any call to it, so it comes last here and is closed first.
    with ThreadPoolExecutor(1, "scoring") as background, Scoring(lab, operator.tell) as scoring:
        loading = background.submit(lambda: [scoring.load(spec) for spec in study.detectors])
        if _stopped_before(loading, operator):
            raise LabError("Stopped before anything was recorded.")
        detectors = loading.result()

        captured = threading.Event()
        failure: LabError | None = None
        with open_rig(settings, study.protocol.subjects) as rig:
            session = begin_session(lab, study, settings, rig, detectors)
            operator.tell(Started(session.id))
            following = background.submit(_follow, scoring, session, captured, operator.tell)
            try:
                end_session(
                    lab,
                    session.id,
                    Runner(lab, session, study.protocol, rig, settings.mounting, operator).run(),
                )
            except LabError as error:
                failure = error
                with suppress(LabError):  # On a full disk, the first failure is the one to report.
                    end_session(lab, session.id, "failed", str(error))
            finally:
                captured.set()

        operator.tell(RecordingOver())
        if not _stopped_before(following, operator) and (error_in_scoring := following.exception()):
            failure = failure or LabError(
                f"Scoring failed: {error_in_scoring} Run `labapp rescore {session.id}` to score the rest."
            )
    if failure:
        raise LabError(f"{failure} Session {session.id} keeps all that was recorded.") from failure
    with lab.reading() as db:
        return overview(db, find_session(db, session.id))


def rescore(
    lab: Lab,
    session_key: int | str,
    detectors: Sequence[str] = (),
    tell: Callable[[Event], None] = lambda event: None,
) -> Overview:
    """Score a stored session with further detectors, or with none given, finish scoring it with its own."""
    with lab.reading() as db:
        session = find_session(db, session_key)
    specs = resolve_all(detectors or [row.source for row in session.detectors])
    with Scoring(lab, tell) as scoring:
        loaded = [scoring.load(spec) for spec in specs]
        rows = []
        with lab.writing() as db:
            known = {row.name: row for row in db.get_one(SessionRow, session.id).detectors}
            for provenance in loaded:
                row = known.get(provenance["name"]) or DetectorRow(session_id=session.id, **provenance)
                if (row.weights_sha256, row.preprocessing) != (
                    provenance["weights_sha256"],
                    provenance["preprocessing"],
                ):
                    raise InputError(
                        f"Session {session.id} already has a detector named {row.name!r}, with other weights or "
                        "preprocessing. To compare the two, give this one as a file with a name of its own."
                    )
                db.add(row)
                rows.append(row)
        scoring.catch_up(session.id, rows)
    with lab.reading() as db:
        return overview(db, find_session(db, session.id))


def _follow(scoring: Scoring, session: SessionRow, captured: threading.Event, tell: Callable[[Event], None]) -> None:
    try:
        while not captured.wait(0.1):
            scoring.catch_up(session.id, session.detectors)
        scoring.catch_up(session.id, session.detectors)
    except LabError as error:
        if not captured.is_set():
            tell(Notice(f"Scoring has failed, but recording goes on: {error}", is_warning=True))
        raise


def _stopped_before(work: Future[T], operator: Operator) -> bool:
    while wait([work], 0.05).not_done:
        if operator.next_command() is Command.STOP:
            return True
    return False
