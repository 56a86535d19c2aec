"""Write sessions out as tables, figures and a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from labapp.analysis import report
from labapp.analysis.metrics import Metric
from labapp.analysis.sweeps import sweep_figures
from labapp.analysis.tables import FRAME_COLUMNS, load_results, showing_means, summary
from labapp.files import results_folder
from labapp.store.frames import read_pngs
from labapp.store.lab import Lab
from labapp.store.queries import find_session
from labapp.text import write_csv


@dataclass(frozen=True)
class Export:
    report: Path
    cautions: list[str]


def export(
    lab: Lab,
    sessions: Sequence[int | str],
    out: str | Path,
    *,
    metric: str = "subject_score",
    frames: bool = False,
) -> Export:
    """An earlier export in `out` is replaced, once the new one is whole. No other file there is touched."""
    with lab.reading() as db:
        ids = list(dict.fromkeys(find_session(db, key).id for key in sessions))
    out = Path(out).expanduser().resolve()
    with results_folder(out) as draft:
        cautions = _write(lab, ids, draft, Metric(metric), frames)
    return Export(out / "report.html", cautions)


def _write(lab: Lab, ids: Sequence[int], folder: Path, metric: Metric, with_frames: bool) -> list[str]:
    (folder / "figures").mkdir()
    sections = []
    for index, session_id in enumerate(ids):
        results = load_results(lab, session_id)
        table = results.frames[FRAME_COLUMNS]
        if with_frames:
            table = table.assign(frame_file=_copy_frames(lab, results.frames, folder))
        write_csv(table, folder / "frames.csv", append=index > 0)
        showings = showing_means(results.frames)
        poses = summary(showings)
        write_csv(poses, folder / "summary.csv", append=index > 0)
        figures = list(sweep_figures(results, poses, metric))
        for figure in figures:
            (folder / "figures" / figure.file).write_bytes(figure.png)
        sections.append(report.section(lab, results, showings, figures, metric))
    (folder / "report.html").write_text(report.render(sections, metric), encoding="utf-8")
    return [caution for section in sections for caution in section.cautions]


def _copy_frames(lab: Lab, frames: pd.DataFrame, folder: Path) -> pd.Series:
    names = frames["archive"].astype(str).str.removesuffix(".zip") + frames["frame"].map("/{:04}.png".format).astype(
        str
    )
    for archive, rows in frames.assign(name=names).drop_duplicates("name").groupby("archive"):
        for name, png in zip(rows["name"], read_pngs(lab.folder / str(archive), rows["frame"]), strict=True):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(png)
    return names
