"""A patch to be trained, and the command that trains it. This module imports no torch."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from labapp.datasets.dataset import Dataset
from labapp.detectors.registry import DetectorSpec
from labapp.errors import InputError
from labapp.recipes.training import MAX_MINUTES, TrainingRecipe, as_ready_recipe
from labapp.training.sources import require_gradients

JUDGEMENTS = 10


@dataclass(frozen=True)
class TrainingTask:
    """All that one training needs, with every name already read."""

    detectors: tuple[DetectorSpec, ...]
    dataset: Dataset
    recipe: TrainingRecipe
    out: Path
    """The patch's file. Its record, loss plot and checkpoint go beside it."""
    minutes: float | None = None
    """About how long to take, in place of the recipe's epochs."""
    device: str | None = None
    replace_existing: bool = False
    data_name: str | None = None
    """What `--data` calls the dataset, if that is not its folder: a COCO JSON file, or a `data.yaml`."""
    start: Path | None = None
    """An earlier patch to begin from, in place of the recipe's `start`."""
    made_by: tuple[str, ...] = ()
    """The command for its record, where that is not `labapp train`."""
    judgements: int = JUDGEMENTS
    """How often the patch is tried on the held-out pictures."""
    exports: tuple[DetectorSpec, ...] = ()
    """Detectors that were made from `detectors`. The patch is scored on them too."""

    def __post_init__(self) -> None:
        if not self.detectors:
            raise InputError("Give at least one detector to train against.")
        require_gradients(self.detectors)
        if self.minutes is not None and not 0 < self.minutes <= MAX_MINUTES:
            raise InputError(f"--minutes must be above 0 and at most {MAX_MINUTES:,}, not {self.minutes:g}.")
        if self.minutes and self.recipe.steps:
            raise InputError("Give either --minutes or `steps`, not both.")

    def command(self, steps: int) -> str:
        """Give the command that makes this patch again, once it is known how many steps it takes.

        A record is shared, so the command names no folder of the user's, and needs no recipe file or lab.
        """
        if self.made_by:
            return shlex.join(self.made_by)
        recipe = self.recipe.model_copy(update={"steps": steps}) if self.minutes else self.recipe
        ready, changes = as_ready_recipe(recipe)
        words = ["labapp", "train", "--recipe", ready]
        for spec in self.exports:
            words += ["--detector", spec.name]
        for spec in self.detectors:
            words += ["--source" if self.exports else "--detector", spec.name]
        for change in changes:
            words += ["--set", change]
        return shlex.join([*words, "--data", self.data_name or self.dataset.folder.name, "--out", self.out.name])
