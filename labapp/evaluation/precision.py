"""AP with its interval, recall, false boxes and outcomes, from the matches of a set of pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from labapp.base.images import Array
from labapp.base.wording import percent
from labapp.evaluation.matching import FALSE, HIT, Matches
from labapp.evaluation.people import shares
from labapp.recipes.evaluation import EvaluationRecipe

LOWEST_SCORE = 0.001  # As in Ultralytics' and COCO's own validation; below it are thousands of boxes a picture.
_COCO_RECALLS = np.linspace(0, 1, 101)
_RESAMPLES_AT_ONCE = 100


@dataclass(frozen=True)
class Figures:
    """One row of results. AP, recall and outcomes are in percent. With one picture, the interval is NaN."""

    ap: float
    ap_low: float
    ap_high: float
    recall: float
    false_per_image: float
    images: int
    people: int
    whole: float
    part: float
    unseen: float


class Ranking:
    """All detections of one run, strongest first."""

    def __init__(self, pictures: Sequence[Matches]) -> None:
        scores = np.concatenate([picture.scores for picture in pictures])
        order = np.argsort(-scores, kind="stable")
        self.scores = scores[order]
        self.outcomes = np.concatenate([picture.outcomes for picture in pictures])[order]
        self.people = np.array([picture.people for picture in pictures])
        image = np.repeat(np.arange(len(pictures)), [len(picture.scores) for picture in pictures])[order]
        # Precision matters only at the hits. So for each threshold: the picture of each hit, and how many
        # false boxes each picture has between that hit and the one before.
        self._hits = []
        for outcome in self.outcomes.T:
            hit = outcome == HIT
            next_hit = hit.cumsum()
            false = (outcome == FALSE) & (next_hit < hit.sum())
            counts = np.ones(false.sum()), (next_hit[false], image[false])
            self._hits.append((image[hit], csr_array(counts, shape=(hit.sum(), len(pictures)))))

    def ap(self, weights: Array, formula: str) -> Array:
        """Give the AP for each column of `weights` [pictures, n], which says how often each picture counts."""
        people = np.maximum(self.people @ weights, 1)
        total = np.zeros(weights.shape[1])
        for pictures, false_between in self._hits:
            gained = weights[pictures]
            hits = gained.cumsum(0)
            precision = hits / np.maximum(hits + (false_between @ weights).cumsum(0), 1)
            if formula == "steps":
                total += (precision * gained).sum(0) / people
            else:
                best_beyond = np.maximum.accumulate(precision[::-1])[::-1]
                reached = np.searchsorted(_COCO_RECALLS, hits / people, side="right")
                total += (best_beyond * np.diff(reached, axis=0, prepend=0)).sum(0) / len(_COCO_RECALLS)
        return 100 * total / len(self._hits)

    def count(self, outcome: int, score: float) -> int:
        """Count the detections with this outcome and at least this score, at an IoU of 0.5."""
        return int((self.outcomes[self.scores >= score, 0] == outcome).sum())

    def curve(self) -> pd.Series:
        """Precision by recall, in percent, at an IoU of 0.5."""
        hits, false = ((self.outcomes[:, 0] == outcome).cumsum() for outcome in (HIT, FALSE))
        at_hits = self.outcomes[:, 0] == HIT
        return pd.Series(100 * hits[at_hits] / (hits + false)[at_hits], 100 * hits[at_hits] / self.people.sum())


def measure(runs: Sequence[Ranking], presences: Sequence[Sequence[Array]], recipe: EvaluationRecipe) -> Figures:
    """Average runs on the same pictures. The interval is the middle 95% of a bootstrap over pictures.

    `presences` has, for each run, the people's scores in each picture.
    """
    images = len(runs[0].people)
    people = int(runs[0].people.sum())

    def ap(weights: Array) -> Array:
        return np.mean([run.ap(weights.astype(float), recipe.formula) for run in runs], 0)

    random = np.random.default_rng(recipe.seed)
    resampled = []
    for done in range(0, recipe.resamples, _RESAMPLES_AT_ONCE):
        count = min(_RESAMPLES_AT_ONCE, recipe.resamples - done)
        weights = random.multinomial(images, np.full(images, 1 / images), count).T
        resampled.append(ap(weights[:, runs[0].people @ weights > 0]))  # With nobody to find, there is no AP.
    low, high = np.percentile(np.concatenate(resampled), [2.5, 97.5]).tolist() if images > 1 else (np.nan, np.nan)
    hits, false = (np.mean([run.count(outcome, recipe.operating_score) for run in runs]) for outcome in (HIT, FALSE))
    return Figures(
        ap=float(ap(np.ones((images, 1)))[0]),
        ap_low=low,
        ap_high=high,
        recall=float(100 * hits / people),
        false_per_image=float(false / images),
        images=images,
        people=people,
        **shares(presences, recipe.operating_score),
    )


def method(recipe: EvaluationRecipe, floor: float) -> str:
    """Say in words how the figures are computed, and who wears the patch if not everyone does."""
    text = counting_method(recipe, floor)
    placement = recipe.placement
    if placement.probability < 1:
        text += (
            f" Only about {percent(placement.probability)} of the people wear the patch, but the figures are of them "
            "all, so they understate the harm to a wearer."
        )
    if placement.stray_probability:
        text += f" About {percent(placement.stray_probability)} of the images get a further copy at a random place."
    return text


def counting_method(recipe: EvaluationRecipe, floor: float) -> str:
    """Say how detections become figures. An AP means nothing without its floor and its formula."""
    formula = {
        "steps": "the area under the raw precision-recall steps at IoU 0.5, without interpolation",
        "coco": "COCO's, interpolated at 101 recalls and averaged over IoU 0.5 to 0.95",
    }[recipe.formula]
    ranking = (
        " A detector with an objectness is scored by that alone, as in Thys's code." if recipe.score == "thys" else ""
    )
    return (
        f"AP is {formula}, counting up to {recipe.max_detections} detections an image down to a score of {floor:g}; "
        f"its 95% interval is from {recipe.resamples} resamples of the images. "
        f"Recall and false boxes are at a score of {recipe.operating_score:g} and IoU 0.5. "
        "At that score, each person is seen whole (a box has that IoU), seen in part (a box lies on them), or unseen."
        f"{ranking}"
    )


def ap_label(recipe: EvaluationRecipe) -> str:
    """Give the label of an axis that shows AP."""
    formula = "AP@0.5, raw steps" if recipe.formula == "steps" else "AP@[.5:.95]"
    return f"{formula}, floor {max(recipe.score_floor, LOWEST_SCORE):g} (%)"
