"""labapp from Python. These names are kept from release to release."""

from pathlib import Path

import pandas as pd

from labapp.analysis.tables import FRAME_COLUMNS, load_results, showing_means, summary
from labapp.errors import InputError, LabError
from labapp.evaluation.evaluate import evaluate
from labapp.evaluation.score_files import score_files
from labapp.protocol.patch_record import read_record
from labapp.store.lab import Lab
from labapp.training.train import train

__all__ = ["InputError", "LabError", "evaluate", "load_frames", "load_summary", "read_record", "score_files", "train"]


def load_frames(session: int | str = "latest", lab: str | Path | None = None) -> pd.DataFrame:
    """A session's frames.csv."""
    with Lab(lab, create=False) as store:
        return load_results(store, session).frames[FRAME_COLUMNS]


def load_summary(session: int | str = "latest", lab: str | Path | None = None) -> pd.DataFrame:
    """A session's summary.csv."""
    return summary(showing_means(load_frames(session, lab)))
