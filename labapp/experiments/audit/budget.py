"""From an audit's minutes to numbers of steps and of pictures, by timing the detector once."""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labapp.datasets.dataset import Dataset
from labapp.errors import LabError
from labapp.experiments.audit.pictures import AuditPictures
from labapp.experiments.graph import Job, Workplace
from labapp.experiments.jobs import Model, jobs_among, training_inputs
from labapp.recipes.evaluation import EvaluationRecipe
from labapp.recipes.training import TrainingRecipe

if TYPE_CHECKING:
    from labapp.detectors.scorer import Scorer

JUDGING_SHARE = 0.18
"""Of the minutes, at most. Finding the people to attack takes another `_FINDING_SHARE`, and the rest trains."""
_FINDING_SHARE = 0.03
_JUDGING_SHARE_WITHOUT_TRAINING = 1
_LEAST_PICTURES = 20  # Of each kind, however short the audit is.
_TIMED_PICTURES = 12
_PATCHING_S = 0.003  # What a picture costs beside the detector: painting its patches, and matching its boxes.
_TIMING_SHARE = 0.005  # Of the minutes, spent on timing steps.
_LONGEST_TIMING_S = 5
_LEAST_TRAINING_SHARE = 0.3
_AN_ATTACKS_UPKEEP_S = 1.5  # Loading the detector, and plotting the loss.
_HELD_OUT_PASSES = 4  # After each attack: clean, patched, and about twice as much for the loss.
_REPORTING_S = 15  # The probe of the gradients, and the report.


@dataclass(frozen=True)
class Budget:
    """What an audit can afford."""

    steps: int
    """Of all its attacks together."""
    attacked_pictures: int | None
    judged_pictures: int

    def narrowed(self, recipe: TrainingRecipe) -> TrainingRecipe:
        """Give an attack's recipe with no more pictures than there is time for."""
        return recipe.model_copy(update={"most_pictures": self.attacked_pictures})


@dataclass(frozen=True, eq=False)
class BudgetJob(Job):
    """Sets the budget. Audits that share one have equal steps, however busy the computer is later."""

    victim: Model
    model: Model
    """The one that is judged. It is the victim too, unless that is its source."""
    pictures: AuditPictures
    training: TrainingRecipe
    evaluation: EvaluationRecipe
    minutes: float
    steps: int | None
    attack_count: int
    passes: int
    """How often each judged picture is scored."""
    outputs = ("budget.json",)

    @property
    def export(self) -> Model | None:
        """The judged model, if the victim is its source. The equal audits of a hardening have none."""
        return self.model if self.model.key != self.victim.key else None

    @property
    def needs(self) -> tuple[Job, ...]:
        return jobs_among(self.victim, self.model)

    @property
    def datasets(self) -> tuple[Dataset, ...]:
        return (self.pictures.attacked,)

    def inputs(self) -> dict[str, Any]:
        return {
            "budget": {"steps": self.steps} if self.steps else {"minutes": self.minutes},
            "for": [self.victim.key, self.model.key, self.attack_count, self.passes],
            "train": training_inputs(self.training),
            "image_px": self.evaluation.image_px,
            "on": [self.pictures.attacked.sha256, self.pictures.judged.sha256],
        }

    def run(self, place: Workplace) -> None:
        if self.steps:
            budget = Budget(self.steps, self.training.most_pictures, len(self.pictures.judged.samples))
        else:
            budget = self._timed(place)
        self.write(place.root, "budget.json", json.dumps(asdict(budget)).encode())

    def read(self, root: Path) -> Budget:
        """Give the budget, once the job is finished."""
        return Budget(**json.loads(self.file(root).read_bytes()))

    def _timed(self, place: Workplace) -> Budget:
        from labapp.detectors.scorer import Scorer
        from labapp.training.budget import time_a_step
        from labapp.training.pictures import kept_pictures
        from labapp.training.train import victim_of
        from labapp.training.trainer import Trainer

        whole_s = 60 * self.minutes
        deadline_s = time.perf_counter() + whole_s
        spec = self.victim.detector(place.root)
        scorer = Scorer(spec, place.device)
        finding_s = judging_s = self._seconds_a_picture(scorer)
        if self.model is not self.victim:
            judging_s += self._seconds_a_picture(Scorer(self.model.detector(place.root), place.device))
        judging_s *= self.passes
        judging_share = JUDGING_SHARE if spec.has_gradients else _JUDGING_SHARE_WITHOUT_TRAINING
        budget = Budget(
            steps=0,
            attacked_pictures=_affordable(_FINDING_SHARE * whole_s, finding_s, self.training.most_pictures),
            judged_pictures=_affordable(judging_share * whole_s, judging_s, len(self.pictures.judged.samples)),
        )
        with suppress(LabError):  # Then no patch can be trained, and the probe says why.
            recipe = budget.narrowed(self.training)
            victim = victim_of(spec, recipe)
            pictures = kept_pictures(self.pictures.attacked, scorer, recipe, place.device, place.kept)
            trainer = Trainer(recipe, [victim], pictures)
            step_s = time_a_step(trainer, min(_TIMING_SHARE * whole_s, _LONGEST_TIMING_S))
            upkeep_s = _AN_ATTACKS_UPKEEP_S + _HELD_OUT_PASSES * len(pictures.held_out) * finding_s
            later_s = self.attack_count * upkeep_s + budget.judged_pictures * judging_s + _REPORTING_S
            training_s = max(deadline_s - time.perf_counter() - later_s, _LEAST_TRAINING_SHARE * whole_s)
            budget = replace(budget, steps=max(int(training_s / step_s), 1))
        return budget

    def _seconds_a_picture(self, scorer: "Scorer") -> float:
        import numpy as np

        side = self.evaluation.image_px
        picture = np.zeros((side, side, 3), np.uint8)
        list(scorer.detect([picture] * 2, resize=False))  # To warm up.
        started_s = time.perf_counter()
        list(scorer.detect([picture] * _TIMED_PICTURES, resize=False))
        return (time.perf_counter() - started_s) / _TIMED_PICTURES + _PATCHING_S


def _affordable(seconds: float, each_s: float, most: int | None) -> int:
    count = max(int(seconds / each_s), _LEAST_PICTURES)
    return min(count, most or count)
