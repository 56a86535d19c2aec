"""The three main kinds of job: train a patch, harden a detector, and evaluate."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from labapp.base.manifests import file_sha256
from labapp.base.metrics import OUTCOME_NAMES
from labapp.datasets.dataset import Dataset
from labapp.datasets.splits import Splits
from labapp.detectors.options import Options
from labapp.detectors.registry import DetectorSpec, resolve, with_head
from labapp.errors import LabError
from labapp.experiments.graph import Job, Workplace
from labapp.experiments.stock import Stock
from labapp.protocol.model import PatchEntry
from labapp.protocol.patches import Patch, control, read_patch
from labapp.protocol.shapes import control_name, shape_of
from labapp.recipes.evaluation import EvaluationRecipe, read_evaluation_recipe
from labapp.recipes.hardening import HardeningRecipe
from labapp.recipes.training import TrainingRecipe
from labapp.training.task import TrainingTask

PATCH_FILES = ("patch.png", "patch.json", "patch.loss.png")


@dataclass(frozen=True, eq=False)
class PatchMaker(Job):
    """A job whose result is a patch, with its record and its loss plot."""

    outputs = PATCH_FILES

    @property
    def shape(self) -> str:
        """The shape that the patch will have."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class PatchJob(PatchMaker):
    """Trains one patch against its victims."""

    victims: tuple["Model", ...]
    dataset: Dataset
    recipe: TrainingRecipe
    data_name: str | None = None
    """What the command in the patch's record calls the dataset, if that is not its folder."""

    @property
    def needs(self) -> tuple[Job, ...]:
        return jobs_among(*self.victims)

    @property
    def datasets(self) -> tuple[Dataset, ...]:
        return (self.dataset,)

    @property
    def shape(self) -> str:
        return shape_of(self.recipe.patch_px)

    def inputs(self) -> dict[str, Any]:
        return {
            "train": training_inputs(self.recipe),
            "against": [victim.key for victim in self.victims],
            "on": self.dataset.sha256,
        }

    def run(self, place: Workplace) -> None:
        from labapp.training.train import train_patch

        task = TrainingTask(
            tuple(victim.detector(place.root) for victim in self.victims),
            self.dataset,
            self.recipe,
            self.file(place.root),
            device=place.device,
            replace_existing=True,
            data_name=self.data_name,
        )
        train_patch(task, kept=place.kept)


@dataclass(frozen=True, eq=False)
class HardeningJob(Job):
    """Hardens one detector against a pool of patches."""

    start: "Model"
    pool: tuple[PatchMaker | Patch, ...]
    splits: Splits
    recipe: HardeningRecipe
    outputs = ("hardened.pt",)

    @property
    def needs(self) -> tuple[Job, ...]:
        return jobs_among(self.start, *self.pool)

    @property
    def datasets(self) -> tuple[Dataset, ...]:
        return (self.splits.train,)

    def inputs(self) -> dict[str, Any]:
        settings = self.recipe.inputs()
        if self.recipe.refresh:
            from labapp.hardening.fitting import attacker_recipe

            settings["refresh"]["recipe"] = training_inputs(attacker_recipe(self.recipe.refresh))
        return {
            "harden": settings,
            "from": self.start.key,
            "against": list(map(patch_key, self.pool)),
            "on": self.splits.sha256,
        }

    def run(self, place: Workplace) -> None:
        from labapp.hardening.fitting import fit

        place.kept.clear()  # Hardening needs the memory.
        start = self.start.detector(place.root)
        pool = [_read(patch, place.root).pixels() for patch in self.pool]
        fit(start, pool, self.splits, self.recipe, self.file(place.root), self.inputs(), place.device)

    @property
    def options(self) -> Options:
        """The classes that the first model was given, which the hardened one keeps."""
        return self.start.spec.options if isinstance(self.start, Stock) else self.start.options

    def detector(self, root: Path) -> DetectorSpec:
        """Give the hardened detector, once the job is finished."""
        return resolve(str(self.file(root))).with_options(self.options)


Model = Stock | HardeningJob


@dataclass(frozen=True, eq=False)
class EvaluationJob(Job):
    """Measures one model with some patches; or, as a baseline, with a grey of each of `grey_shapes`."""

    model: Model
    patches: tuple[PatchMaker | Patch, ...]
    dataset: Dataset
    recipe: EvaluationRecipe
    grey_shapes: tuple[str, ...] = ()
    head: str | None = None
    outputs = ("rows.json",)

    @property
    def needs(self) -> tuple[Job, ...]:
        return jobs_among(self.model, *self.patches)

    @property
    def datasets(self) -> tuple[Dataset, ...]:
        return (self.dataset,)

    @property
    def greys(self) -> dict[str, str]:
        """The shape of each grey, by its name."""
        return {control_name("grey", shape, self.grey_shapes): shape for shape in self.grey_shapes}

    def inputs(self) -> dict[str, Any]:
        return ({"head": self.head} if self.head else {}) | {
            "evaluate": self.recipe.model_dump(mode="json", exclude={"controls"}),  # A job shows only its greys.
            "model": self.model.key,
            "patches": list(map(patch_key, self.patches)),
            "greys": list(self.grey_shapes),
            "on": self.dataset.sha256,
            "outcomes": OUTCOME_NAMES,  # So that rows which were written without them are not used.
        }

    def run(self, place: Workplace) -> None:
        from labapp.detectors.scorer import Scorer
        from labapp.evaluation.evaluate import run_evaluation

        shown = {name: control("grey", 0, shape) for name, shape in self.greys.items()}
        shown |= {str(number): _read(patch, place.root) for number, patch in enumerate(self.patches)}
        spec = self.model.detector(place.root)
        scorer = Scorer(with_head(spec, self.head) if self.head else spec, place.device)
        evaluation = run_evaluation(shown, [scorer], self.dataset, self.recipe)
        self.write(place.root, "rows.json", json.dumps(evaluation.rows).encode())

    def rows(self, root: Path) -> list[dict[str, Any]]:
        """Read the results. Each row's `patch` is `clean`, a grey's name, or a number among `patches`."""
        return json.loads(self.file(root).read_bytes())


def require_same_data(job: Job) -> None:
    """Check, on another computer, that the same pictures are at the same paths."""
    for dataset in job.datasets:
        if replace(dataset).sha256 != dataset.sha256:  # A copy has no cached hash.
            raise LabError(f"The pictures in {dataset.folder} are not those that the run began with.")


def patch_key(patch: PatchMaker | Patch) -> str:
    """Give what stands for a patch among a job's inputs."""
    return patch.key if isinstance(patch, PatchMaker) else hashlib.sha256(patch.source).hexdigest()


def training_inputs(recipe: TrainingRecipe) -> dict[str, Any]:
    """Give all that a training depends on, apart from its victims and its pictures."""
    inputs = recipe.model_dump(mode="json") | {"judged_by": _judging_recipe().model_dump(mode="json")}
    if recipe.start_file:
        inputs["start_sha256"] = file_sha256(recipe.start_file)
    return inputs


@cache
def _judging_recipe() -> EvaluationRecipe:
    """Training finds its people, and scores its held-out pictures, by this one."""
    return read_evaluation_recipe("thys")


def jobs_among(*inputs: object) -> tuple[Job, ...]:
    """Pick out those inputs that are made by jobs."""
    return tuple(each for each in inputs if isinstance(each, Job))


def _read(patch: PatchMaker | Patch, root: Path) -> Patch:
    return read_patch(PatchEntry(file=patch.file(root), name="patch")) if isinstance(patch, PatchMaker) else patch
