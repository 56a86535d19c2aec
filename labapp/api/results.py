"""Sessions' results, as files and as data frames."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from sqlalchemy.orm import Session

from labapp.analysis import tables
from labapp.analysis.cautions import about_left_out
from labapp.analysis.comparison import compare_all
from labapp.analysis.comparison_tables import comparison_tables
from labapp.analysis.contrasts import all_contrasts, finding_contrasts
from labapp.analysis.finding import Finding, analyse
from labapp.analysis.pool import pool_of
from labapp.api.labs import LabArgument, Sessions, opened, session_keys
from labapp.api.listeners import OnProgress, Tell, reporting
from labapp.base.metrics import THRESHOLD, Metric, metric_named
from labapp.base.progress import warn
from labapp.protocol.requirements_file import read_requirements
from labapp.settings.fields import one_or_more

if TYPE_CHECKING:
    from labapp.analysis.export import Export


def verdict(
    sessions: Sessions = "latest",
    requirements: str | Path | None = None,
    *,
    threshold: float = THRESHOLD,
    lab: LabArgument = None,
) -> Finding:
    """Judge one or several sessions by the file `requirements`, or else by their protocols' own requirements."""
    stated = read_requirements(requirements) if requirements else None
    with opened(lab) as store, store.reading() as db:
        return analyse(db, session_keys(sessions), threshold, stated).finding


def export(
    sessions: Sessions,
    out: str | Path,
    *,
    metric: str = Metric.SUBJECT_SCORE,
    threshold: float = THRESHOLD,
    frames: bool = False,
    requirements: str | Path | None = None,
    evaluations: str | Path | Sequence[str | Path] = (),
    lab: LabArgument = None,
    on_progress: OnProgress = None,
    tell: Tell = None,
) -> "Export":
    """Write one or several sessions to the folder `out`, as tables, figures and one report.

    `evaluations` are the folders of digital evaluations, whose results the report sets beside the physical ones.
    """
    from labapp.analysis.export import export  # Drawing takes a second to import, which a verdict does not need.

    stated = read_requirements(requirements) if requirements else None
    folders = [Path(folder).expanduser() for folder in one_or_more(evaluations)]
    with reporting(on_progress, tell), opened(lab) as store:
        return export(
            store,
            session_keys(sessions),
            out,
            metric=metric,
            threshold=threshold,
            frames=frames,
            requirements=stated,
            evaluations=folders,
        )


def load_frames(session: Sessions = "latest", lab: LabArgument = None, threshold: float = THRESHOLD) -> pd.DataFrame:
    """Give the frames.csv of one or several sessions: a row for each frame and detector."""
    with opened(lab) as store, store.reading() as db:
        every = _read(db, session, threshold)
        parts = [part[tables.FRAME_COLUMNS] for results in every for part in tables.frame_tables(db, results)]
    return pd.concat(parts, ignore_index=True)


def load_summary(session: Sessions = "latest", lab: LabArgument = None, threshold: float = THRESHOLD) -> pd.DataFrame:
    """Give the summary.csv of one or several sessions: a row for each detector, subject, pose and patch."""
    parts = [tables.summary(results.showings) for results in _load(session, lab, threshold)]
    return pd.concat(parts, ignore_index=True)


def load_patches(
    session: Sessions = "latest",
    lab: LabArgument = None,
    metric: str = Metric.SUBJECT_SCORE,
    threshold: float = THRESHOLD,
) -> pd.DataFrame:
    """Give the patches.csv of one or several sessions: each patch's mean, drop and misses, with intervals."""
    chosen = metric_named(metric)
    parts = []
    for results in _load(session, lab, threshold):
        pool = pool_of([results])
        patches, _ = comparison_tables(pool, compare_all(pool, chosen), chosen)
        parts.append(patches)
    return pd.concat(parts, ignore_index=True)


def load_contrasts(session: Sessions = "latest", lab: LabArgument = None, threshold: float = THRESHOLD) -> pd.DataFrame:
    """Give the contrasts.csv of one or several sessions: what differs between detectors, conditions and rigs."""
    pool = pool_of(_load(session, lab, threshold))
    return all_contrasts(pool, finding_contrasts(pool))


def _load(sessions: Sessions, lab: LabArgument, threshold: float) -> list[tables.Results]:
    with opened(lab) as store, store.reading() as db:
        return _read(db, sessions, threshold)


def _read(db: Session, sessions: Sessions, threshold: float) -> list[tables.Results]:
    """A data frame has no place for cautions, so a detector that it lacks is named in a warning."""
    every = tables.read_sessions(db, session_keys(sessions), threshold)
    if any(results.left_out for results in every):
        for caution in about_left_out(pool_of(every)):
            warn(caution)
    return every
