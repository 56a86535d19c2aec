"""Any patches against any detectors, on one dataset by one recipe."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch

from labapp.base.folders import cache_folder
from labapp.base.metrics import OUTCOME_NAMES
from labapp.base.outputs import claim, results_folder
from labapp.base.progress import Progress, report, warn
from labapp.base.shared_work import sharing_work_in
from labapp.datasets.dataset import Dataset
from labapp.detectors.registry import AnyDetector, resolve_all
from labapp.detectors.scorer import Scorer
from labapp.errors import InputError
from labapp.evaluation.cautions import Caution, floor_cautions, for_row, patch_cautions, texts
from labapp.evaluation.fitted import FittedPictures
from labapp.evaluation.labels import LabelsByDetector
from labapp.evaluation.outputs import file_list, write_evaluation
from labapp.evaluation.people import people_table, with_outcomes
from labapp.evaluation.precision import LOWEST_SCORE, Ranking, measure, method
from labapp.evaluation.result import Evaluation, other_sizes
from labapp.evaluation.trials import Bench, Trial, require_usable_thresholds, uses_labels
from labapp.patching.apply import as_tensor
from labapp.patching.sampling import median_filtered
from labapp.protocol.patches import Patch, control_kind, read_patches
from labapp.recipes.evaluation import EvaluationRecipe, read_evaluation_recipe
from labapp.settings.layers import Overrides

CLEAN = "clean"
_KIND = "evaluation"


def evaluate(
    patches: Sequence[str | Path],
    detectors: Sequence[AnyDetector],
    data: str | Path,
    recipe: str | Path = "thys",
    overrides: Overrides = (),
    *,
    device: str | None = None,
    out: str | Path | None = None,
) -> Evaluation:
    """Measure each detector's AP and outcomes with each patch and control. With `out`, write the results there."""
    settings = read_evaluation_recipe(recipe, overrides)
    shown = read_patches(patches, settings.controls, settings.seed)
    specs = resolve_all(detectors)
    if not specs:
        raise InputError("Give at least one detector to evaluate.")
    labels = LabelsByDetector(data, specs)
    folder = None if out is None else Path(out).expanduser().resolve()
    if folder:
        patch_files = [patch.path for patch in shown.values() if not patch.is_control]
        claim(folder, _KIND, file_list([spec.name for spec in specs]), patch_files)

    report(Progress("Loading", 0, None))
    scorers = [Scorer(spec, device) for spec in specs]  # All are loaded before any work, in case one cannot be.
    datasets = labels.datasets(scorers)
    dataset = datasets[scorers[0].name]
    cautions = patch_cautions(shown, dataset, {scorer.name: scorer.identity.weights_sha256 for scorer in scorers})
    cautions += labels.cautions(scorers)
    for text in texts(cautions):
        warn(text)
    # What a function's results depend on cannot be known, so they are never used again.
    unfinished = _unfinished_work(folder) if folder and not any(spec.function for spec in specs) else None
    with sharing_work_in(unfinished) if unfinished else nullcontext():
        evaluation = run_evaluation(shown, scorers, dataset, settings, cautions, datasets, resumable=bool(unfinished))

    if folder:
        report(Progress("Drawing the figures", 0, None))
        with results_folder(folder, _KIND) as draft:
            write_evaluation(evaluation, draft)
    if unfinished:
        shutil.rmtree(unfinished, ignore_errors=True)
    return evaluation


def _unfinished_work(out: Path) -> Path | None:
    """Make the folder in which an evaluation into `out` saves its passes, so that it can go on if it is stopped."""
    digest = hashlib.sha256(os.fsencode(f"{version('labapp')} {out}")).hexdigest()
    folder = cache_folder() / "evaluations" / digest
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        warn(f"Cannot write to {cache_folder()}: {error.strerror}. If this evaluation is stopped, it begins anew.")
        return None
    return folder


def run_evaluation(
    shown: dict[str, Patch],
    scorers: Sequence[Scorer],
    dataset: Dataset,
    settings: EvaluationRecipe,
    cautions: Sequence[Caution] = (),
    datasets: Mapping[str, Dataset] | None = None,
    *,
    resumable: bool = False,
) -> Evaluation:
    """Evaluate patches and detectors that are already loaded.

    `datasets` has, by a detector's name, the same pictures with the labels of that detector's own classes.
    """
    if settings.score == "thys":
        scorers = [scorer.as_thys() for scorer in scorers]
    for scorer in scorers:
        require_usable_thresholds(scorer, dataset, settings)
    floor = max(settings.score_floor, LOWEST_SCORE)
    own_floors = {scorer.name: scorer.runtime.traits.score_floor for scorer in scorers}
    cautions = [*cautions, *floor_cautions(own_floors, floor)]
    record = _record(settings, dataset, shown, scorers) | {"cautions": texts(cautions)}
    evaluation = Evaluation(settings, floor, record, list(cautions))
    truth = "labels" if uses_labels(dataset, settings) else "detector"
    fitted = FittedPictures(settings)
    for scorer in scorers:
        clean = Trial(CLEAN, examples=[])
        trials = list(_trials(shown, settings))
        bench = Bench(scorer, (datasets or {}).get(scorer.name, dataset), settings, f"Evaluating {scorer.name}", fitted)
        with _one_torch_thread():
            bench.run_clean(clean)
            bench.run_patched(trials, clean, resumable=resumable)
        people = people_table(dataset, bench.source_people)
        for (name, size), group in groupby([clean, *trials], key=lambda trial: (trial.name, trial.size)):
            runs = list(group)  # Several, where grey is a mean over levels.
            rankings = [Ranking(run.matches) for run in runs]
            figures = asdict(measure(rankings, [run.presences for run in runs], settings))
            shares = {outcome: figures.pop(outcome) for outcome in OUTCOME_NAMES}
            evaluation.rows.append(
                {
                    "patch": name,
                    "detector": scorer.name,
                    **figures,
                    "max_objectness": float(np.mean([run.max_objectness for run in runs])),
                    "size": size,
                    "is_control": name == CLEAN or shown[name].is_control,
                    "truth": truth,
                    "recipe": settings.name,
                    "method": method(settings, max(floor, own_floors[scorer.name])),
                    "shape": "" if name == CLEAN else shown[name].shape,
                    "caution": for_row(cautions, name, scorer.name),
                    **shares,
                }
            )
            middle = len(runs) // 2
            evaluation.presences.append(np.concatenate(runs[middle].presences))
            if examples := runs[middle].examples:
                evaluation.curves.setdefault(scorer.name, {})[name] = rankings[middle].curve()
                evaluation.examples.setdefault(scorer.name, {})[name] = examples
                named = people.assign(patch=name, detector=scorer.name)
                evaluation.people_tables.append(with_outcomes(named, runs[middle].presences, settings.operating_score))
    return evaluation


def _trials(patches: dict[str, Patch], recipe: EvaluationRecipe) -> Iterator[Trial]:
    for name, patch in patches.items():
        is_grey = patch.is_control and control_kind(name) == "grey"
        if is_grey and recipe.grey_levels > 1:
            width, height = patch.size_px
            versions = [torch.full((3, height, width), level) for level in np.linspace(0, 1, recipe.grey_levels)]
        else:
            versions = [median_filtered(as_tensor(patch.pixels()), recipe.placement.median_px).contiguous()]
        for number, pixels in enumerate(versions):
            is_pictured = number == len(versions) // 2
            yield Trial(name, pixels, recipe.placement, examples=[] if is_pictured else None)
        if patch.is_control and not is_grey:  # Of the controls, only grey is needed at other sizes, for ΔAP.
            continue
        for size in other_sizes(recipe):
            placement = recipe.placement.at_size(size)
            yield from (Trial(name, pixels, placement) for pixels in versions)


def _record(
    recipe: EvaluationRecipe, dataset: Dataset, patches: dict[str, Patch], scorers: Sequence[Scorer]
) -> dict[str, Any]:
    return {
        "recipe": recipe.model_dump(mode="json"),
        "data": {
            "folder": dataset.folder.name,
            "layout": dataset.layout,
            "images": len(dataset.samples),
            "notices": list(dataset.notices),
        },
        "patches": {name: hashlib.sha256(patch.source).hexdigest() for name, patch in patches.items()},
        "detectors": {
            scorer.name: {key: scorer.provenance()[key] for key in ("weights_sha256", "score_kind", "runtime")}
            | {"score_floor": scorer.runtime.traits.score_floor}
            for scorer in scorers
        },
        "versions": {name: version(name) for name in ("labapp", "numpy", "pillow", "torch")},
    }


@contextmanager
def _one_torch_thread() -> Iterator[None]:
    """Pictures are patched side by side, and torch's own idle threads would spin against the detector's."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
