"""The jobs that train an audit's patches. In each later round, the best of the round before go on."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from labapp.datasets.dataset import Dataset
from labapp.experiments.audit.probe import ProbeJob
from labapp.experiments.graph import Job, Workplace
from labapp.experiments.jobs import PATCH_FILES, jobs_among, training_inputs
from labapp.recipes.training import TrainingRecipe
from labapp.training.task import TrainingTask

LARGE = "large"
"""The name of the attack with a far larger patch."""
_SEEDS_A_ROUND = 1000


def damage(figures: Mapping[str, Any]) -> float:
    """Rank patches by one number: the mean of the AP lost, the people not seen whole, and those unseen, in percent."""
    return ((100 - figures["ap"]) + (100 - figures["whole"]) + figures["unseen"]) / 3


@dataclass(frozen=True)
class Attempt:
    """What an attack's job did."""

    name: str
    """Such as `warm` in the first round, and `warm-2` in the second."""
    kind: str
    """The attack's name in the recipe."""
    parent: str | None = None
    """The attempt whose patch it began from."""
    steps: int = 0
    """Those of its parents too. With none, it made no patch."""
    damage: float = 0
    """On the pictures that training held out, and never on those that judge."""
    ap: float = 100
    """On the same pictures."""
    failure: str | None = None


@dataclass(frozen=True, eq=False)
class AttackJob(Job):
    """Trains one patch for a `share` of the audit's steps.

    In the first round it is the attack at place `rank` among `recipes`. Later it goes on with the patch that has this
    rank among `earlier`.
    """

    probe: ProbeJob
    recipes: Mapping[str, TrainingRecipe]
    share: float
    round: int
    rank: int
    earlier: tuple["AttackJob", ...]
    command: tuple[str, ...]
    """The audit's own, for the patch's record, without its detector and its budget."""
    large_size: float | None = None
    outputs = (*PATCH_FILES, "attempt.json")
    """The patch's files are empty if it could not be trained."""

    @property
    def needs(self) -> tuple[Job, ...]:
        return jobs_among(self.probe.victim, self.probe.budget, self.probe, *self.earlier)

    @property
    def datasets(self) -> tuple[Dataset, ...]:
        return self.probe.datasets

    def inputs(self) -> dict[str, Any]:
        return {
            "attack": [[kind, training_inputs(recipe)] for kind, recipe in self.recipes.items()],
            "place": [self.share, self.round, self.rank, self.large_size],
            "after": [self.probe.key, *(job.key for job in self.earlier)],
        }

    def run(self, place: Workplace) -> None:
        attempt = self._train(place)
        if not attempt.steps:
            for name in PATCH_FILES:
                self.write(place.root, name, b"")
        self.write(place.root, "attempt.json", json.dumps(asdict(attempt)).encode())

    def attempt(self, root: Path) -> Attempt:
        """Tell what it did, once it is finished."""
        return Attempt(**json.loads((root / self.key / "attempt.json").read_bytes()))

    def _train(self, place: Workplace) -> Attempt:
        from labapp.training.attack import NoGradientError
        from labapp.training.train import train_patch

        root = place.root
        made = [job for job in self.earlier if job.attempt(root).steps]
        ranked = sorted(made, key=lambda job: -job.attempt(root).damage)
        # Hiding people and raising false boxes are different arts, so the runner-up is the best at the second.
        ranked[1:] = sorted(ranked[1:], key=lambda job: job.attempt(root).ap)
        if not self.probe.read(root).can_train or (self.earlier and self.rank >= len(ranked)):
            return Attempt("", "")
        start = ranked[self.rank] if self.earlier else None
        parent = start.attempt(root) if start else None
        kind = parent.kind if parent else list(self.recipes)[self.rank]
        name = LARGE if self.large_size else f"{kind}-{self.round}" if parent else kind
        task = self._task(kind, start.file(root) if start else None, place)
        try:
            record = train_patch(task, kept=place.kept)
        except NoGradientError:
            return Attempt(name, kind, failure=f"The gradients of the attack {name!r} stopped being numbers.")
        assert record
        steps = record.steps + (parent.steps if parent else 0)
        attempt = Attempt(name, kind, parent.name if parent else None, steps)
        for scores in record.scores.values():  # An export's come last. There are none if nobody was seen.
            attempt = replace(attempt, damage=damage(scores.model_dump()), ap=scores.ap)
        return attempt

    def _task(self, kind: str, start: Path | None, place: Workplace) -> TrainingTask:
        budget = self.probe.budget.read(place.root)
        recipe = budget.narrowed(self.recipes[kind])
        changes: dict[str, Any] = {
            "steps": max(round(self.share * budget.steps), 1),
            "seed": recipe.seed + _SEEDS_A_ROUND * self.round,  # Or it would see the same pictures again.
        }
        if self.large_size:
            changes["placement"] = recipe.placement.at_size(self.large_size)
        victim = self.probe.victim.detector(place.root)
        export = self.probe.budget.export
        names = ["--detector", victim.name]
        if export:
            names = ["--detector", export.detector(place.root).name, "--source", victim.name]
        most = f"training.most_pictures={budget.attacked_pictures or 'none'}"
        return TrainingTask(
            (victim,),
            self.probe.budget.pictures.attacked,
            recipe.model_copy(update=changes),
            self.file(place.root),
            device=place.device,
            replace_existing=True,
            start=start,
            made_by=(*self.command, *names, "--set", f"steps={budget.steps}", "--set", most),
            judgements=1,  # The rate falls to nothing, so the last step is as good as any.
            exports=(export.detector(place.root),) if export else (),
        )
