"""labapp from Python. These names are kept from release to release."""

from pathlib import Path

import pandas as pd

from labapp.analysis import tables
from labapp.analysis.comparison import compare_all, comparison_tables
from labapp.analysis.metrics import THRESHOLD, Metric
from labapp.errors import InputError, LabError
from labapp.evaluation.evaluate import evaluate
from labapp.evaluation.score_files import score_files
from labapp.protocol.patch_record import read_record
from labapp.store.lab import Lab
from labapp.training.train import train

__all__ = [
    "InputError",
    "LabError",
    "evaluate",
    "load_frames",
    "load_patches",
    "load_summary",
    "read_record",
    "score_files",
    "train",
]


def load_frames(session: int | str = "latest", lab: str | Path | None = None) -> pd.DataFrame:
    """A session's frames.csv."""
    with Lab(lab, create=False) as store:
        return tables.load_frames(store, session)[tables.FRAME_COLUMNS]


def load_summary(session: int | str = "latest", lab: str | Path | None = None) -> pd.DataFrame:
    """A session's summary.csv."""
    with Lab(lab, create=False) as store:
        return tables.summary(tables.load_results(store, session).showings)


def load_patches(
    session: int | str = "latest",
    lab: str | Path | None = None,
    metric: str = "subject_score",
    threshold: float = THRESHOLD,
) -> pd.DataFrame:
    """A session's patches.csv."""
    with Lab(lab, create=False) as store:
        results = tables.load_results(store, session, threshold)
    return comparison_tables(results, compare_all(results, Metric(metric)), Metric(metric))[0].reset_index(drop=True)
