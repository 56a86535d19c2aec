"""From a detector, patches and pictures to a hardened weights file. After an interruption it goes on."""

import math
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from labapp.base.allocator import keep_freed_memory
from labapp.base.classes import only_classes, person_classes
from labapp.base.images import Array
from labapp.base.progress import Progress, counted, report, warn
from labapp.base.shared_work import SharedResult
from labapp.datasets.splits import Splits
from labapp.detectors.gpu import explaining_memory
from labapp.detectors.identity import identify
from labapp.detectors.registry import DetectorSpec
from labapp.detectors.scorer import Scorer
from labapp.hardening.dataset import Labelled
from labapp.hardening.labelling import every_object, require_known_classes
from labapp.hardening.live_fitting import fit_live
from labapp.hardening.network import read_network, write_network
from labapp.hardening.pool import PatchPool
from labapp.hardening.refreshing import new_patch
from labapp.hardening.trainer import HardeningTrainer
from labapp.recipes.hardening import HardeningRecipe, Refresh
from labapp.recipes.patch_record import checkpoint_path
from labapp.recipes.training import TrainingRecipe, read_training_recipe
from labapp.training.checkpoint import load_checkpoint, save_checkpoint
from labapp.training.pictures import Pictures
from labapp.training.subject_labels import subject_classes

_ATTACKED_PICTURES = 1000  # Enough to train a patch on, and quick to find the people in.


def attacker_recipe(attacker: Refresh) -> TrainingRecipe:
    """Give the recipe of a patch that a hardening trains, which needs only some of the hardening's pictures."""
    return read_training_recipe(attacker.recipe, {"steps": attacker.steps, "most_pictures": _ATTACKED_PICTURES})


def check_hardening(spec: DetectorSpec, splits: Splits) -> tuple[Any, list[str]]:
    """Refuse a detector or labels that cannot be used. Give the network, and the classes that it will have."""
    report(Progress(f"Loading {spec.name}", 0, None))
    network = read_network(spec)
    names = list(splits.names or map(str, network.names.values()))
    require_known_classes(splits.train.samples, len(names))
    return network, names


def fit(
    spec: DetectorSpec,
    patches: Sequence[Array],
    splits: Splits,
    recipe: HardeningRecipe,
    out: Path,
    inputs: dict[str, Any],
    device: str,
) -> None:
    """Write the hardened weights to `out`. `inputs` identifies this hardening in its checkpoint."""
    keep_freed_memory()
    network, names = check_hardening(spec, splits)
    image_px = network.args["imgsz"]
    hardened_on = [*network.args["hardened_on"], *(sample.fingerprint for sample in splits.train.samples)]
    if recipe.live and names != list(map(str, network.names.values())):
        warn("`live` hardening keeps the detector's own classes. To learn the data's, choose the recipe fine-tune.")
    with only_classes(subject_classes(spec)), explaining_memory("Lower `batch`, as in --set batch=1."):
        if recipe.live:
            hardened = fit_live(spec, network, patches, splits, recipe, out, inputs, device)
        else:
            hardened = _fit_by_epochs(spec, network, names, patches, splits, recipe, out, inputs, device)
    write_network(hardened, image_px, out, hardened_on)
    checkpoint_path(out).unlink(missing_ok=True)


def _labelled(spec: DetectorSpec, splits: Splits, names: list[str], people: Sequence[int], device: str) -> Labelled:
    """Every hardening of a game that starts from one model needs the same labels."""
    samples = splits.train.samples
    shared = SharedResult(lambda: ["labels", identify(spec).key, splits.sha256, names, list(people), device])
    if saved := shared.read():
        shapes, *objects = saved
    else:
        found = list(counted(every_object(samples, read_network(spec), names, people, device), "Reading", len(samples)))
        shapes = np.array([shape for shape, _ in found])
        objects = [each for _, each in found]
        shared.save([shapes, *objects])
    return [
        (sample.image, (height, width), each)
        for sample, (height, width), each in zip(samples, shapes.tolist(), objects, strict=True)
    ]


def _fit_by_epochs(
    spec: DetectorSpec,
    network: Any,
    names: list[str],
    patches: Sequence[Array],
    splits: Splits,
    recipe: HardeningRecipe,
    out: Path,
    inputs: dict[str, Any],
    device: str,
) -> Any:
    started_s = time.perf_counter()
    saved = load_checkpoint(out, inputs)
    people = person_classes(names, out)
    samples = splits.train.samples
    labelled = _labelled(spec, splits, names, people, device)
    pool = PatchPool(patches)
    if recipe.refresh:
        attacker = attacker_recipe(recipe.refresh)
        pictures = Pictures(splits.train, Scorer(spec, device), attacker, device)
        pool = PatchPool(patches, recipe.refresh.keep, attacker.patch_px[::-1])
    batches_an_epoch = math.ceil(len(samples) / recipe.batch)
    total = recipe.step_count(len(samples))
    done = 0
    if saved:
        started_s -= saved["seconds"]
        done = batches_an_epoch * saved["state"]["epoch"]
        pool.restore(saved["state"])

    def after_batch(trainer: HardeningTrainer) -> None:
        nonlocal done
        done += 1
        report(Progress("Hardening", done, total))
        # A patch that came at the very end would hardly be trained against.
        if recipe.refresh and done % recipe.refresh.every == 0 and done + recipe.refresh.every <= total:
            pool.add(new_patch(trainer.model, attacker, pictures, recipe.seed, int(pool.count)))

    def after_epoch(trainer: HardeningTrainer) -> None:
        if done < total:
            save_checkpoint(out, inputs, trainer.state() | pool.state(), time.perf_counter() - started_s)

    report(Progress("Hardening", done, total))
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        trainer = HardeningTrainer(
            network,
            recipe,
            labelled,
            names,
            people,
            pool,
            device=device,
            scratch=Path(scratch),
            saved=saved["state"] if saved else None,
            after_batch=after_batch,
            after_epoch=after_epoch,
        )
        trainer.train()
    return trainer.result()
