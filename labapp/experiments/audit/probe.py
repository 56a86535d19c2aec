"""A test, before any attack, of whether a detector's gradients can guide one."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from labapp.datasets.dataset import Dataset
from labapp.experiments.audit.budget import BudgetJob
from labapp.experiments.graph import Job, Workplace
from labapp.experiments.jobs import Model, jobs_among


@dataclass(frozen=True)
class Probe:
    """What the test found."""

    problem: str | None = None
    """Why the gradients cannot be trusted, as a sentence."""
    can_train: bool = True


@dataclass(frozen=True, eq=False)
class ProbeJob(Job):
    """Tests one victim's gradients."""

    victim: Model
    budget: BudgetJob
    outputs = ("probe.json",)

    @property
    def needs(self) -> tuple[Job, ...]:
        return jobs_among(self.victim, self.budget)

    @property
    def datasets(self) -> tuple[Dataset, ...]:
        return self.budget.datasets

    def inputs(self) -> dict[str, Any]:
        return {"probe": self.victim.key, "budget": self.budget.key}

    def run(self, place: Workplace) -> None:
        self.write(place.root, "probe.json", json.dumps(asdict(self._probe(place))).encode())

    def read(self, root: Path) -> Probe:
        """Give the result, once the job is finished."""
        return Probe(**json.loads(self.file(root).read_bytes()))

    def _probe(self, place: Workplace) -> Probe:
        from labapp.detectors.scorer import Scorer
        from labapp.evaluation.trials import NobodyError
        from labapp.training.attack import NoGradientError
        from labapp.training.gradient_test import TRIALS, downhill_trials
        from labapp.training.pictures import TooFewPeopleError, kept_pictures
        from labapp.training.train import victim_of

        spec = self.victim.detector(place.root)
        if not spec.has_gradients:
            problem = (
                f"{spec.name} has no gradients. To train patches, give the model that it was made from as --source."
            )
            return Probe(problem, False)
        recipe = self.budget.read(place.root).narrowed(self.budget.training)
        attacked = self.budget.pictures.attacked
        try:
            pictures = kept_pictures(attacked, Scorer(spec, place.device), recipe, place.device, place.kept)
            downhill = downhill_trials(victim_of(spec, recipe), recipe, pictures)
        except (NobodyError, TooFewPeopleError):
            return Probe("The detector sees hardly anyone even without a patch, so none could be trained.", False)
        except NoGradientError as error:
            return Probe(str(error), False)
        if downhill < TRIALS - 1:
            return Probe(
                f"A step along the gradient did better than a step against it in only {downhill} of {TRIALS} trials, "
                "so the gradients mislead. An attacker who works round them may do far more."
            )
        return Probe()
