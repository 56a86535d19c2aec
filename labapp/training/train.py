"""Train a patch: `train` reads the names that a user gives, and `train_patch` does the work."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from labapp.base.progress import Progress, report
from labapp.datasets.dataset import Dataset
from labapp.datasets.splits import read_train_and_val
from labapp.detectors.adapter import Detector, load_detector
from labapp.detectors.gpu import explaining_memory
from labapp.detectors.registry import DetectorSpec, resolve_all, with_head
from labapp.detectors.runtime import choose_device
from labapp.detectors.scorer import Scorer
from labapp.errors import InputError
from labapp.patching.apply import as_pixels
from labapp.protocol.rig_file import read_rig
from labapp.recipes.patch_record import PatchRecord
from labapp.recipes.training import TrainingRecipe, default_training_recipe, read_training_recipe
from labapp.settings.layers import Overrides
from labapp.store.calibrations import require_calibration
from labapp.store.lab import Lab
from labapp.training.budget import steps_within
from labapp.training.checkpoint import load_checkpoint, save_checkpoint
from labapp.training.outputs import check_out, publish
from labapp.training.pictures import kept_pictures
from labapp.training.progress import TrainingProgress
from labapp.training.sources import source_for
from labapp.training.subject_labels import labelled_for
from labapp.training.task import TrainingTask
from labapp.training.trainer import Trainer

_CHECKPOINT_EVERY_S = 20
_REPORT_EVERY_S = 0.5
_RECENT_STEPS = 50  # One step's loss is too noisy to read.


def train(
    detectors: Sequence[str],
    data: str | Path | Dataset,
    out: str | Path,
    recipe: str | Path | None = None,
    overrides: Overrides = (),
    *,
    source: str | Path | None = None,
    rig: str | Path | None = None,
    lab: str | Path | None = None,
    minutes: float | None = None,
    device: str | None = None,
    replace_existing: bool = False,
    should_stop: Callable[[], bool] = lambda: False,
) -> PatchRecord | None:
    """Train a patch from the names and files that a user gives. The result is that of `train_patch`."""
    specs = resolve_all(detectors)
    exports: list[DetectorSpec] = []
    if source:
        victim = source_for(specs, source)
        exports = [spec for spec in specs if spec != victim]
        specs = [victim]
        if any(spec.name == victim.name for spec in exports):
            raise InputError(f"The detector and its source are both named {victim.name!r}. Rename one of their files.")
    if not recipe:
        recipe = default_training_recipe(is_defended=any(spec.defences for spec in specs), is_for_rig=bool(rig))
    if rig:
        overrides = _with_rig_colours(overrides, rig, lab)
    settings = read_training_recipe(recipe, overrides)
    if source:  # An export keeps one of the heads, and does not say which.
        settings = settings.model_copy(update={"both_heads": True})
    dataset, data_name = labelled_for(specs[0], partial(_read_data, data)) if specs else _read_data(data)
    dataset = _without_file(dataset, Path(out))
    task = TrainingTask(tuple(specs), dataset, settings, Path(out), minutes, device, replace_existing, data_name)
    return train_patch(replace(task, exports=tuple(exports)), should_stop)


@explaining_memory("Lower `batch`, as in --set batch=1.")
def train_patch(
    task: TrainingTask, should_stop: Callable[[], bool] = lambda: False, kept: dict[str, Any] | None = None
) -> PatchRecord | None:
    """Write the patch, its record and its loss plot, and give the record; or None if `should_stop` ended it early.

    If the same task was interrupted earlier, this goes on from its checkpoint. Trainings that share `kept` find
    their people only once.
    """
    started_s = time.perf_counter()
    check_out(task.out, task.replace_existing)
    report(Progress("Loading", 0, None))
    device = choose_device(task.device)
    scorers = [Scorer(spec, device) for spec in task.detectors]
    export_scorers = [Scorer(spec, device) for spec in task.exports]  # Now, in case one cannot be loaded.
    inputs: dict[str, Any] = {
        "recipe": task.recipe.model_dump(mode="json", exclude={"precision"}),  # It may be raised, to get past a NaN.
        "dataset": task.dataset.sha256,
        "detector": [scorer.identity.key for scorer in scorers],
        "--minutes": task.minutes,
    }
    saved = load_checkpoint(task.out, inputs)

    pictures = kept_pictures(task.dataset, scorers[0], task.recipe, device, {} if kept is None else kept)
    trainer = Trainer(task.recipe, [victim_of(spec, task.recipe) for spec in task.detectors], pictures, task.start)
    if saved:
        trainer.restore(saved["state"])
        started_s -= saved["seconds"]
    elif task.minutes:
        report(Progress("Timing a step", 0, None))
        trainer.steps = steps_within(task.minutes, started_s, trainer)

    def save() -> None:
        save_checkpoint(task.out, inputs, trainer.state(), time.perf_counter() - started_s)

    _take_steps(trainer, task.judgements, save, should_stop)
    if trainer.step < trainer.steps:
        return None
    return publish(task, trainer, pictures, scorers, export_scorers, started_s)


def _take_steps(trainer: Trainer, judgements: int, save: Callable[[], None], should_stop: Callable[[], bool]) -> None:
    save()
    saved_s = reported_s = time.perf_counter()
    while trainer.step < trainer.steps and not should_stop():
        trainer.advance()
        if trainer.step * judgements % trainer.steps < judgements:  # Evenly spread, and the last step is one.
            trainer.judge()
        now_s = time.perf_counter()
        if now_s > saved_s + _CHECKPOINT_EVERY_S:
            save()
            saved_s = now_s
        if now_s > reported_s + _REPORT_EVERY_S or trainer.step == trainer.steps:
            report(_progress(trainer))
            reported_s = now_s
    save()


def _progress(trainer: Trainer) -> TrainingProgress:
    losses = tuple(trainer.losses())
    return TrainingProgress(
        "Training",
        trainer.step,
        trainer.steps,
        loss=fmean(losses[-_RECENT_STEPS:]),
        losses=losses,
        patch=as_pixels(trainer.picture()),
        superpixels=trainer.labels(),
    )


def _read_data(data: str | Path | Dataset) -> tuple[Dataset, str | None]:
    """Give the dataset, and what a record's command calls it."""
    if isinstance(data, Dataset):
        return data, None
    return read_train_and_val(data)[0], Path(data).expanduser().resolve().name


def _without_file(dataset: Dataset, out: Path) -> Dataset:
    """A picture that the patch will replace is an earlier patch, even if it has lost its record."""
    out = out.resolve()
    samples = [sample for sample in dataset.samples if sample.image != out]
    if not samples:
        raise InputError(f"{out} is the dataset's only picture. Choose another --out.")
    return dataset if len(samples) == len(dataset.samples) else replace(dataset, samples=samples)


def _with_rig_colours(overrides: Overrides, rig: str | Path, lab: str | Path | None) -> Overrides:
    name = read_rig(rig).name
    with Lab(lab, create=False) as store:
        response = require_calibration(store, name).response
    if isinstance(overrides, Mapping):
        return {"response": response.model_dump(), **overrides}
    return [f"response={response.model_dump_json()}", *overrides]


def victim_of(spec: DetectorSpec, recipe: TrainingRecipe) -> Detector:
    """Load the network that a recipe trains against."""
    if recipe.both_heads and not spec.head:
        with suppress(InputError):  # It has only one.
            return load_detector(with_head(spec, "both"))
    return load_detector(spec)
