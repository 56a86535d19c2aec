"""Measurements on files, with no rig."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from labapp.api.listeners import OnProgress, Tell, reporting
from labapp.detectors.registry import AnyDetector
from labapp.evaluation import score_files as scoring
from labapp.recipes.evaluation import read_evaluation_recipe
from labapp.settings.layers import Overrides

if TYPE_CHECKING:  # Evaluating needs pandas and torch, and scoring files does not.
    from labapp.evaluation.precision import Figures
    from labapp.evaluation.result import Evaluation

_PATCHES_UNKNOWN = (
    "The files do not say where patches are, so a box on a patch counts as a part, and more may be unseen."
)


@dataclass(frozen=True)
class EvaluatedDetections:
    """The AP of a file of detections, and how it was worked out."""

    figures: "Figures"
    floor: float
    formula: str
    method: str


def score_files(
    inputs: Sequence[str | Path],
    detectors: Sequence[AnyDetector],
    out: str | Path,
    *,
    device: str | None = None,
    on_progress: OnProgress = None,
    tell: Tell = None,
) -> scoring.ScoredFiles:
    """Score pictures, videos and folders of them into the CSV file `out`."""
    with reporting(on_progress, tell):
        return scoring.score_files(inputs, detectors, out, device=device)


def evaluate(
    patches: Sequence[str | Path],
    detectors: Sequence[AnyDetector],
    data: str | Path,
    recipe: str | Path = "thys",
    overrides: Overrides = (),
    *,
    out: str | Path | None = None,
    device: str | None = None,
    on_progress: OnProgress = None,
    tell: Tell = None,
) -> "Evaluation":
    """Measure each detector's AP on a dataset, clean and with each patch. With `out`, write the tables and figures."""
    from labapp.evaluation.evaluate import evaluate

    with reporting(on_progress, tell):
        return evaluate(patches, detectors, data, recipe, overrides, device=device, out=out)


def evaluate_detections(
    truth: str | Path, detections: str | Path, recipe: str | Path = "thys", overrides: Overrides = ()
) -> EvaluatedDetections:
    """Measure the AP of detections that were made elsewhere. Both files are JSON, as COCO writes it."""
    from labapp.evaluation.from_files import evaluate_files
    from labapp.evaluation.precision import counting_method

    settings = read_evaluation_recipe(recipe, overrides).model_copy(update={"score": "own"})  # As the file has them.
    figures = evaluate_files(Path(truth), Path(detections), settings)
    described = f"{counting_method(settings, settings.score_floor)} {_PATCHES_UNKNOWN}"
    return EvaluatedDetections(figures, settings.score_floor, settings.formula, described)
