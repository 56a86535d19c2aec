"""What a finished training leaves: the patch, its record and its loss plot."""

import hashlib
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from labapp.base.files import durable, report_write_errors
from labapp.base.manifests import MANIFEST_PREFIX, read_manifest, write_manifest
from labapp.base.outputs import results_folder
from labapp.base.progress import Progress, report
from labapp.datasets.dataset import Dataset
from labapp.detectors.scorer import Scorer
from labapp.errors import InputError
from labapp.evaluation.evaluate import run_evaluation
from labapp.evaluation.precision import method
from labapp.evaluation.trials import NobodyError
from labapp.figures.loss import loss_png
from labapp.patching.apply import as_pixels
from labapp.protocol.patches import Patch
from labapp.recipes.evaluation import EvaluationRecipe, read_evaluation_recipe
from labapp.recipes.patch_record import HeldOutScores, PatchRecord, checkpoint_path, read_record, record_path
from labapp.training.pictures import Pictures
from labapp.training.task import TrainingTask
from labapp.training.trainer import Trainer

_MOST_RECALL_REGAINED = 10  # Points. About the 95% interval of a tenth of a small dataset.
_LIBRARIES = ("labapp", "numpy", "pillow", "torch", "torchvision", "transformers", "ultralytics-opencv-headless")


def plot_path(patch: Path) -> Path:
    """Give the path of a patch's loss plot."""
    return patch.with_suffix(".loss.png")


def check_out(patch: Path, replace_existing: bool) -> None:
    """Refuse a name that a patch cannot have, or that is taken."""
    if patch.suffix.lower() != ".png" or patch.is_dir():
        raise InputError(f"A patch is saved as a .png file, which {patch} is not.")
    for path in (patch, record_path(patch), plot_path(patch)):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Choose another --out.")
        # Beside a checkpoint, a record and a plot are left from a kill while this training was being saved.
        is_left_over = path != patch and checkpoint_path(patch).exists()
        if path.exists() and not is_left_over and not replace_existing:
            raise InputError(f"{path} exists. Choose another --out, or give --replace.")


def publish(
    task: TrainingTask,
    trainer: Trainer,
    pictures: Pictures,
    scorers: Sequence[Scorer],
    export_scorers: Sequence[Scorer],
    started_s: float,
) -> PatchRecord:
    """Score a finished training's best patch, write its three files, and remove its checkpoint."""
    out = task.out
    file = BytesIO()
    Image.fromarray(as_pixels(trainer.best)).save(file, "PNG")
    png = file.getvalue()
    judged_by = _judging_recipe([*scorers, *export_scorers])
    scores = _held_out_scores(
        Patch("patch", False, png, out), [*scorers, *export_scorers], pictures.held_out_dataset, judged_by
    )
    report(Progress("Saving", 0, None))
    held_out_losses = pd.Series(trainer.held_out_losses)
    record = PatchRecord(
        patch_sha256=hashlib.sha256(png).hexdigest(),
        command=task.command(trainer.steps),
        recipe=task.recipe.model_dump(mode="json"),
        seed=task.recipe.seed,
        steps=trainer.steps,
        best_step=held_out_losses.idxmin(),
        seconds=round(time.perf_counter() - started_s, 1),
        device=pictures.device.type,
        precision=", then ".join(trainer.precisions),
        data={
            "folder": task.dataset.folder.name,
            "sha256": task.dataset.sha256,
            "trained_on": len(pictures.training),
            "held_out": len(pictures.held_out),
            "epochs": round(trainer.steps / trainer.steps_per_epoch, 1),
            "pictures": _fingerprints(pictures, task.start or task.recipe.start_file),
        },
        weights_sha256={scorer.name: scorer.identity.weights_sha256 for scorer in scorers},
        exports_sha256={
            scorer.name: scorer.identity.weights_sha256
            for scorer in export_scorers
            if not scorer.spec.has_gradients and _carries_over(scores.get(scorers[0].name), scores.get(scorer.name))
        },
        versions={name: version(name) for name in _LIBRARIES},
        scores=scores,
        method=f"The evaluation recipe `thys`, on the held-out images. {method(judged_by, judged_by.score_floor)}",
    )
    title = f"{out.name}: {task.recipe.name} against {', '.join(record.weights_sha256)}"
    plot = loss_png(np.array(trainer.losses()), held_out_losses, trainer.best.permute(1, 2, 0).numpy(), title=title)
    record_json = record.model_dump_json(indent=2).encode() + b"\n"
    check_out(out, task.replace_existing)  # Something may have taken the name meanwhile.
    _write(out, {out.name: png, record_path(out).name: record_json, plot_path(out).name: plot})
    checkpoint_path(out).unlink()
    return record


def _judging_recipe(scorers: Sequence[Scorer]) -> EvaluationRecipe:
    """Where an export hides its weak boxes, all the detectors are judged at its floor, so that they compare."""
    recipe = read_evaluation_recipe("thys", {"other_sizes": [], "controls": [], "resamples": 100})
    floor = max(scorer.runtime.traits.score_floor for scorer in scorers)
    return recipe.model_copy(
        update={key: max(getattr(recipe, key), floor) for key in ("operating_score", "truth_score")}
    )


def _held_out_scores(
    patch: Patch, scorers: Sequence[Scorer], held_out: Dataset, recipe: EvaluationRecipe
) -> dict[str, HeldOutScores]:
    scores = {}
    for scorer in scorers:
        with suppress(NobodyError):  # Then it has no AP to give, which is no reason to lose the patch.
            evaluation = run_evaluation({patch.name: patch}, [scorer], held_out, recipe)
            scores[scorer.name] = HeldOutScores.model_validate(evaluation.rows[-1])
    return scores


def _carries_over(on_source: HeldOutScores | None, on_export: HeldOutScores | None) -> bool:
    """Only recall is compared, since an export that hides its weak boxes has a lower AP whatever the patch does."""
    return bool(on_source and on_export and on_export.recall <= on_source.recall + _MOST_RECALL_REGAINED)


def _fingerprints(pictures: Pictures, start: Path | None) -> list[str]:
    """Held-out pictures count, since they chose the best step; so do those of the patch that this one began as."""
    found = {picture.sample.fingerprint for picture in [*pictures.training, *pictures.held_out]}
    if start and (record := read_record(start)):
        found.update(record.data["pictures"])
    return sorted(found)


def _write(patch: Path, files: dict[str, bytes]) -> None:
    """By the rule for all output: an earlier file is replaced only if it is known to be as labapp wrote it."""
    folder = patch.parent
    kind = f"{patch.name}-hash"
    manifest = folder / f"{MANIFEST_PREFIX}{kind}"
    with report_write_errors(patch):
        # `check_out` has allowed these names. Listed with no hash, a file is moved aside and not lost.
        in_the_way: dict[str, set[str]] = {name: set() for name in files if (folder / name).exists()}
        write_manifest(manifest, in_the_way | read_manifest(manifest))
    with results_folder(folder, kind, files) as draft:
        for name, content in files.items():
            with durable(draft / name) as file:
                file.write(content)
