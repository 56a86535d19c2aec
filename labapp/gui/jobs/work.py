"""The calls to `labapp.api` that run in a child process.

Their results are put into words there, so that the window need never import torch. This module imports no Qt.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labapp import api
from labapp.base.images import Array
from labapp.base.wording import series
from labapp.errors import LabError
from labapp.gui.labels import COLUMN_LABELS
from labapp.session.study import read_study

if TYPE_CHECKING:
    import pandas as pd

    from labapp.experiments.running import ExperimentResult
    from labapp.recipes.patch_record import PatchRecord

_FAILURES_SHOWN = 5
_CLASSES_SHOWN = 12
_LEAST_SHOWN_PCT = 0.1
_OWN_TRUTH = (
    "The people in the table are those whom each detector itself finds without a patch. Anyone whom it misses even "
    "then is not counted."
)
_HARDENING_HEADLINES = {
    "helped": "The hardening helped.",
    "worse": "The hardening made the detector worse.",
    "inconclusive": "Whether the hardening helped is inconclusive.",
}


@dataclass(frozen=True)
class Summary:
    """What a finished job has found, and the files that lead on from it."""

    headline: str
    paragraphs: list[str]
    verdict: str | None = None
    cautions: list[str] = field(default_factory=list)
    headings: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    figure: Path | None = None
    report: Path | None = None
    """For an evaluation, which has no report, its folder."""
    protocol: Path | None = None
    patches: list[str] = field(default_factory=list)
    """The files of that protocol's patches."""


def train(should_stop: Callable[[], bool], **arguments: Any) -> "PatchRecord | None":
    """Call `api.train`, which saves a checkpoint when it is stopped."""
    return api.train(**arguments, should_stop=should_stop)


def describe(detector: str, device: str | None) -> tuple[dict[str, str], Array]:
    """Call `api.describe_detector`. The result has its facts by their labels, and its boxes on a sample picture."""
    found = api.describe_detector(detector, device=device)
    facts = {
        "Runs in": found.runtime,
        "Input": found.input,
        "Preprocessing": found.preprocessing,
        "Output": found.output,
        "Classes": series(list(found.classes.values()), _CLASSES_SHOWN) or "Not stated",
        "The subject's class": series(found.subject_classes) or "Every box",
        "Gradients": "Yes" if found.has_gradients else "No, so patches are made against its source model",
        "People found in the sample picture": str(len(found.boxes)),
    }
    return facts, found.drawn()


def evaluate(out: Path, **arguments: Any) -> Summary:
    """Call `api.evaluate`."""
    evaluation = api.evaluate(**arguments, out=out)
    headings, rows = _as_text(evaluation.results)
    return Summary(
        headline="The evaluation is finished.",
        paragraphs=[*_method(evaluation.results), f"The tables and figures are in {out}"],
        cautions=evaluation.cautions,
        headings=headings,
        rows=rows,
        figure=out / "figures" / "outcomes.png",
        report=out,
    )


def audit(out: Path, **arguments: Any) -> Summary:
    """Call `api.audit`."""
    result = api.audit(**arguments, out=out)
    return _summary(result, f"The audit is {result.verdict}.", out / "figures" / "outcomes.png")


def harden(**arguments: Any) -> Summary:
    """Call `api.harden`."""
    result = api.harden(**arguments)
    summary = _summary(result, _HARDENING_HEADLINES.get(result.verdict or "", "The hardening is finished."), None)
    paragraphs = [*result.finding, f"The hardened weights are {result.weights}", *_method(result.table)]
    return replace(summary, paragraphs=paragraphs)


def import_footage(**arguments: Any) -> Summary:
    """Call `api.import_footage`."""
    session = api.import_footage(**arguments)
    return Summary(headline=f"The footage is now session {session.id}.", paragraphs=[str(session)])


def _summary(result: "ExperimentResult", headline: str, figure: Path | None) -> Summary:
    if result.failures:
        raise LabError("\n".join([*result.failures[:_FAILURES_SHOWN], "Resume tries the unfinished jobs again."]))
    headings, rows = _as_text(result.table)
    return Summary(
        headline=headline,
        paragraphs=[*result.finding, *_method(result.table)],
        verdict=result.verdict,
        cautions=result.cautions,
        headings=headings,
        rows=rows,
        figure=figure,
        report=result.report,
        protocol=result.protocol,
        patches=[str(entry.file) for entry in read_study(result.protocol).protocol.patches] if result.protocol else [],
    )


def _method(table: "pd.DataFrame") -> list[str]:
    """Say how the table was computed, and whom it leaves out. A detector that hides boxes has a method of its own."""
    methods = table.dropna(subset="method").groupby("method", sort=False)["detector"].unique()
    paragraphs = [
        f"The table's method{f' for {series(list(detectors))}' if len(methods) > 1 else ''}: {method}"
        for method, detectors in methods.items()
    ]
    has_own_truth = "truth" in table and (table["truth"] == "detector").any()
    return [_OWN_TRUTH, *paragraphs] if has_own_truth else paragraphs


def _as_text(table: "pd.DataFrame") -> tuple[list[str], list[list[str]]]:
    columns = [column for column in COLUMN_LABELS if column in table]
    rows = [[_cell(row, column) for column in columns] for row in table.to_dict("records")]
    return [COLUMN_LABELS[column] for column in columns], rows


def _cell(row: dict[str, Any], column: str) -> str:
    """A number has its 95% interval after it, if the table has one."""
    value = row[column]
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return ""
    if column == "people":
        return f"{value:.0f}"
    low = row.get(f"{column}_low", math.nan)
    text = _percentage(value)
    return text if math.isnan(low) else f"{text} ({low:.0f} to {row[f'{column}_high']:.0f})"


def _percentage(value: float) -> str:
    """Only nobody is 0.0, and only everybody is 100.0."""
    text = f"{value:.1f}"
    if text == "0.0" and value > 0:
        return f"under {_LEAST_SHOWN_PCT}"
    if text == "100.0" and not math.isclose(value, 100):
        return f"over {100 - _LEAST_SHOWN_PCT}"
    return text
