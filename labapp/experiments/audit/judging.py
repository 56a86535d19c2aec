"""The jobs that try an audit's patches on pictures that none has seen, and that pick the strongest."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from labapp.datasets.dataset import Dataset
from labapp.errors import LabError
from labapp.experiments.audit.attacks import LARGE, AttackJob, damage
from labapp.experiments.audit.budget import BudgetJob
from labapp.experiments.graph import Job, Workplace
from labapp.experiments.jobs import PATCH_FILES, Model, PatchMaker, jobs_among, patch_key
from labapp.protocol.model import PatchEntry
from labapp.protocol.patches import Patch, control, read_patch
from labapp.protocol.shapes import shape_of
from labapp.recipes.evaluation import EvaluationRecipe
from labapp.settings.fields import Control

CONTROLS: tuple[Control, ...] = ("grey", "noise")
EXAMPLES_FILE = "examples.png"


@dataclass(frozen=True, eq=False)
class JudgingJob(Job):
    """Measures one model with every patch of an audit, at every size, and keeps each person's outcome."""

    model: Model
    budget: BudgetJob
    attacks: tuple[AttackJob, ...]
    given: Mapping[str, Patch]
    recipe: EvaluationRecipe
    large_size: float
    outputs = ("judgement.json", EXAMPLES_FILE)

    @property
    def needs(self) -> tuple[Job, ...]:
        return jobs_among(self.model, self.budget, *self.attacks)

    @property
    def datasets(self) -> tuple[Dataset, ...]:
        return (self.budget.pictures.judged,)

    def inputs(self) -> dict[str, Any]:
        return {
            "judge": self.recipe.model_dump(mode="json", exclude={"controls"}),
            "model": self.model.key,
            "budget": self.budget.key,
            "attacks": [job.key for job in self.attacks],
            "given": {name: patch_key(patch) for name, patch in self.given.items()},
            "large_size": self.large_size,
        }

    @property
    def of_source(self) -> "JudgingJob | None":
        """The same judging of the model that the patches are trained against, if that is another."""
        victim = self.attacks[0].probe.victim
        return replace(self, label=f"{self.label} the source", model=victim) if victim.key != self.model.key else None

    def made(self, root: Path) -> dict[str, AttackJob]:
        """Give the attacks that made a patch, by their names."""
        return {job.attempt(root).name: job for job in self.attacks if job.attempt(root).steps}

    def judged(self, root: Path) -> Dataset:
        """Give the pictures that the budget allows."""
        judged = self.budget.pictures.judged
        return replace(judged, samples=judged.samples[: self.budget.read(root).judged_pictures])

    def patches(self, root: Path) -> dict[str, Patch]:
        """Give the controls, the given patches and the trained ones."""
        trained = {
            name: read_patch(PatchEntry(file=job.file(root), name=name)) for name, job in self.made(root).items()
        }
        return {kind: control(kind, self.recipe.seed) for kind in CONTROLS} | dict(self.given) | trained

    def run(self, place: Workplace) -> None:
        from labapp.base.outcomes import outcome_indices
        from labapp.detectors.scorer import Scorer
        from labapp.evaluation.evaluate import CLEAN, run_evaluation
        from labapp.figures.grids import contact_sheet
        from labapp.figures.style import rendered

        patches = self.patches(place.root)
        dataset = self.judged(place.root)
        scorer = Scorer(self.model.detector(place.root), place.device)
        usual = run_evaluation(patches, [scorer], dataset, self.recipe)
        strongest = strongest_of(usual.results.to_dict("records"))

        placement = self.recipe.placement.at_size(self.large_size)
        enlarged = self.recipe.model_copy(update={"placement": placement, "other_sizes": ()})
        chosen = {name: patch for name, patch in patches.items() if name in ("grey", LARGE, strongest)}
        large = run_evaluation(chosen, [scorer], dataset, enlarged)

        rows = []
        for evaluation, first in ((usual, 0), (large, 1)):  # Each begins with the same clean row.
            for row, presences in zip(evaluation.rows[first:], evaluation.presences[first:], strict=True):
                outcomes = outcome_indices(presences, self.recipe.operating_score)
                rows.append(row | {"outcomes": "".join(map(str, outcomes))})
        people = usual.people_tables[0][["image", "left", "top", "right", "bottom"]].to_dict("list")
        self.write(place.root, self.outputs[0], json.dumps({"rows": rows, "people": people}).encode())

        examples = {name: cells for name, cells in usual.examples[scorer.name].items() if name in (CLEAN, strongest)}
        title = f"The first judged pictures: people at a score of {self.recipe.operating_score:g} or more"
        self.write(place.root, EXAMPLES_FILE, rendered(contact_sheet(examples, title=title)))

    def read(self, root: Path) -> dict[str, Any]:
        """Give `people`, and `rows` as an evaluation has them. A row's `outcomes` has a digit for each person."""
        return json.loads(self.file(root).read_bytes())


@dataclass(frozen=True, eq=False)
class StrongestJob(PatchMaker):
    """Copies the strongest patch that an audit trained, so that other jobs can use it."""

    judging: JudgingJob

    @property
    def needs(self) -> tuple[Job, ...]:
        return (self.judging, *self.judging.attacks)

    @property
    def shape(self) -> str:
        return shape_of(self.judging.budget.training.patch_px)

    def inputs(self) -> dict[str, Any]:
        return {"strongest": self.judging.key}

    def run(self, place: Workplace) -> None:
        made = self.judging.made(place.root)
        size = self.judging.recipe.placement.middle_size
        rows = [row for row in self.judging.read(place.root)["rows"] if row["patch"] in made and row["size"] == size]
        if not (name := strongest_of(rows)):
            raise LabError("The audit of the hardened model could train no patch. report.html says why.")
        for file in PATCH_FILES:
            self.write(place.root, file, (place.root / made[name].key / file).read_bytes())


def strongest_of(rows: list[dict[str, Any]]) -> str | None:
    """Name the patch that does most damage, among rows of one size. Controls do not count."""
    attacks = [row for row in rows if not row["is_control"]]
    return max(attacks, key=damage)["patch"] if attacks else None
