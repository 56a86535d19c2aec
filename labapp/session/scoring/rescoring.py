"""Scoring a stored session: with further detectors, to finish it, or with a corrected box."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import select

from labapp.base.boxes import Box
from labapp.base.progress import Progress, report
from labapp.detectors.identity import weights_name
from labapp.detectors.registry import FUNCTION_SOURCE, AnyDetector, resolve, resolve_all
from labapp.errors import InputError, LabError
from labapp.session.importing.presence import check_presence
from labapp.session.scoring.loaded_detectors import identity_of
from labapp.session.scoring.session_scorer import STAGE, SessionScorer
from labapp.store.edits import box_refused, checked_correction, replace_box
from labapp.store.lab import Lab
from labapp.store.queries import Overview, count_unscored, find_session, overview_of, scored_pairs
from labapp.store.schema import DetectorRow, FrameRow, SessionRow, StationRow


def rescore(
    lab: Lab,
    session_key: int | str,
    detectors: AnyDetector | Sequence[AnyDetector] = (),
    *,
    device: str | None = None,
    correction: tuple[int, Box] | None = None,
    should_stop: Callable[[], bool] = lambda: False,
) -> Overview:
    """Score what a session lacks, with the given detectors or else with its own.

    A `correction` is a station's number and its subject's box. It is made only if all of that station's scores can
    be computed again. If any other frame cannot be scored, the rest still are, and then a `LabError` says why.
    """
    lab.require_writable()
    with lab.reading() as db:
        session = find_session(db, session_key)
    if correction:
        station, sides = checked_correction(lab, session.id, *correction)
    # A Python function cannot be found again by its name. It scores only when it is given.
    own = [row.source for row in session.detectors if not row.source.startswith(FUNCTION_SOURCE)]
    specs = resolve_all(detectors or own)
    with SessionScorer(lab, device) as scorer:
        rows = _detector_rows(lab, session.id, [scorer.load(spec) for spec in specs])
        if correction:
            _correct(lab, scorer, rows, station, sides, should_stop)
        scorer.score_rest(session.id, rows, should_stop)
        if not should_stop() and check_presence(lab, session.id):
            scorer.score_rest(session.id, rows, should_stop)
    with lab.reading() as db:
        missing = count_unscored(db, session.id, rows)
    if scorer.problems and missing:
        corrected = f"The box of station {station.number} is corrected. " if correction else ""
        raise LabError(
            f"{corrected}Session {session.id} still lacks {missing:,} scores. {scorer.problems[0]} "
            "All other scores are kept. `labapp verify` names every damaged file."
        )
    return overview_of(lab, session.id)


def require_same(row: DetectorRow, provenance: dict[str, Any]) -> None:
    """Raise unless a detector that has been loaded is the one that a session's row describes."""
    loaded = DetectorRow(**provenance)
    if identity_of(row) != identity_of(loaded) or row.preprocessing != loaded.preprocessing:
        raise InputError(
            f"Session {row.session_id} already has a detector named {row.name!r}, with other weights or "
            "preprocessing. To compare the two, give this one as a file with a name of its own."
        )


def _detector_rows(lab: Lab, session_id: int, provenances: Sequence[dict[str, Any]]) -> list[DetectorRow]:
    """Give the session's rows for these detectors, adding those that it lacks."""
    rows = []
    with lab.writing() as db:
        stored = db.get_one(SessionRow, session_id).detectors
        for provenance in provenances:
            new = DetectorRow(session_id=session_id, **provenance)
            namesakes = [row for row in stored if _has_same_name(row, new)]
            for row in namesakes:
                require_same(row, provenance)
            if not namesakes:
                db.add(new)
            rows += namesakes or [new]
    return rows


def _has_same_name(row: DetectorRow, other: DetectorRow) -> bool:
    """Compare names by their parts, since a stored name may have its head after its defences."""
    identity, other_identity = identity_of(row), identity_of(other)
    return row.name == other.name or (
        weights_name(row.name) == weights_name(other.name)
        and identity.head == other_identity.head
        and identity.classes == other_identity.classes
        and identity.defences == other_identity.defences
    )


def _correct(
    lab: Lab,
    scorer: SessionScorer,
    loaded: Sequence[DetectorRow],
    station: StationRow,
    sides: list[float],
    should_stop: Callable[[], bool],
) -> None:
    """Compute the station's scores with the new box, and only then put them in place of the old ones."""
    with lab.reading() as db:
        pairs = scored_pairs(db, station)
    loaded_ids = {row.id for row in loaded}
    total = sum(showing.frame_count for showing, _ in pairs)
    station.subject_box = sides  # Only in memory.
    scores: list[dict[str, Any]] = []
    try:
        for detector in {detector for _, detector in pairs if detector.id not in loaded_ids}:
            require_same(detector, scorer.load(resolve(detector.source)))
        for showing, detector in pairs:
            if should_stop():
                raise LabError("The scoring was stopped.")
            with lab.reading() as db:
                frames = db.scalars(select(FrameRow).filter_by(showing_id=showing.id).order_by(FrameRow.number)).all()
            for rows, _ in scorer.batches.compute(showing, station, detector, frames):
                scores += rows
                report(Progress(STAGE, len(scores), total))
    except LabError as error:
        raise box_refused(station, str(error)) from error
    replace_box(lab, station, sides, scores)
