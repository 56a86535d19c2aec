"""Run one detector over a dataset: clean, and then with each patch."""

import hashlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice

import numpy as np
from torch import Tensor

from labapp.base.allocator import release_freed_memory
from labapp.base.boxes import area, clipped
from labapp.base.images import Array
from labapp.base.parallel import ahead
from labapp.base.progress import counted
from labapp.base.shared_work import SharedResult
from labapp.datasets.dataset import Dataset
from labapp.datasets.sample import Labels
from labapp.detectors.floors import require_above_floor
from labapp.detectors.preprocessing import Prepared
from labapp.detectors.scorer import Scorer
from labapp.errors import InputError
from labapp.evaluation.fitted import FittedPictures
from labapp.evaluation.matching import THRESHOLDS, Matches, match
from labapp.evaluation.people import NO_PATCHES, presences_in
from labapp.evaluation.precision import LOWEST_SCORE
from labapp.patching.apply import LitCopies, apply_patch, as_pixels, as_tensor
from labapp.patching.layout import draw_layout
from labapp.recipes.evaluation import EvaluationRecipe
from labapp.recipes.placement import Placement

_EXAMPLES = 6  # A contact sheet's columns.
_PICTURES_BETWEEN_MEMORY_RELEASES = 200
_PICTURES_BETWEEN_SAVES = 50
_NOT_IN_A_CLEAN_PASS = {"name", "placement", "other_sizes", "controls", "grey_levels", "resamples", "seed"}


class NobodyError(InputError):
    """The pictures have no person to hide."""


@dataclass
class Trial:
    """One patch at one size, and what came of it."""

    name: str
    patch: Tensor | None = None
    placement: Placement = field(default_factory=Placement)
    matches: list[Matches] = field(default_factory=list)
    presences: list[Array] = field(default_factory=list)
    """For each picture, each person's `whole_score` and `presence_score`."""
    max_objectness: list[float] = field(default_factory=list)
    examples: list[tuple[Array, Array]] | None = None
    """Given as a list, it gets a few pictures with the people found in them."""

    @property
    def size(self) -> float | None:
        """The middle of the placement's range of sizes. None without a patch."""
        return None if self.patch is None else self.placement.middle_size


def _inputs_of(trial: Trial) -> list[object]:
    assert trial.patch is not None
    pixels = hashlib.sha256(trial.patch.numpy().tobytes()).hexdigest()
    return [pixels, trial.patch.shape, trial.placement.model_dump(mode="json")]


def uses_labels(dataset: Dataset, recipe: EvaluationRecipe) -> bool:
    """Tell whether the truth is the dataset's labels, and not the detector's own clean boxes."""
    return recipe.truth == "labels" and dataset.layout != "unlabelled"


def require_usable_thresholds(scorer: Scorer, dataset: Dataset, recipe: EvaluationRecipe) -> None:
    """Refuse a recipe that draws a line where the detector hides its boxes."""
    floor = scorer.runtime.traits.score_floor
    require_above_floor(scorer.name, floor, recipe.operating_score, "The recipe's operating_score")
    if not uses_labels(dataset, recipe):
        require_above_floor(scorer.name, floor, recipe.truth_score, "The recipe's truth_score")


class Bench:
    """Runs trials of one detector on one dataset. `stage` names its progress."""

    def __init__(
        self,
        scorer: Scorer,
        dataset: Dataset,
        recipe: EvaluationRecipe,
        stage: str,
        fitted: FittedPictures | None = None,
    ) -> None:
        """Benches of one recipe may share `fitted`, so that a picture is decoded only once."""
        self._scorer = scorer
        self._dataset = dataset
        self._recipe = recipe
        self._stage = stage
        self._fitted = fitted or FittedPictures(recipe, most_bytes=0)
        self.fit = self._fitted.fit
        self._detected = 0
        self.truth: list[tuple[Array, Array]] = []
        """For each picture: its boxes, and which of them are crowds."""
        self.frames: list[tuple[tuple[int, int], Array]] = []
        """For each picture: its height and width once fitted, and its extent."""
        self.source_people: list[Array] = []
        """For each picture: its people's boxes in its own pixels, without the crowds."""
        self._pictured: list[int] = []

    def run_clean(self, clean: Trial) -> None:
        """Run the pictures with no patch. This also fixes the truth, in the fitted pictures' pixels."""
        pictures = (((fitted, labels), fitted, fitted.pixels) for fitted, labels in self._pictures(self._stage))
        for index, ((fitted, labels), pixels, people, peak) in enumerate(self._detect_once(pictures)):
            if labels and uses_labels(self._dataset, self._recipe):
                truth, is_crowd = fitted.from_source(labels.boxes), labels.is_crowd
            else:
                truth = people[people[:, 4] >= self._recipe.truth_score, :4]
                is_crowd = np.zeros(len(truth), bool)
            self.truth.append((truth, is_crowd))
            self.source_people.append(fitted.to_source(truth[~is_crowd]))
            self.frames.append((pixels.shape[:2], fitted.extent))
            if len(self._pictured) < _EXAMPLES and not is_crowd.all():
                self._pictured.append(index)
            self._note(clean, index, pixels, people, peak)
        if not self._pictured:
            who = "is labelled" if uses_labels(self._dataset, self._recipe) else f"is found by {self._scorer.name}"
            raise NobodyError(f"No person {who} in {self._dataset.folder}, so there is nothing to hide.")

    def run_patched(self, trials: Sequence[Trial], clean: Trial, *, resumable: bool = False) -> None:
        """Run every trial on each picture. A picture that gets no patch keeps its clean result.

        If `resumable`, the detector's results are saved as shared work, a few pictures at a time.
        """
        for trial in trials:
            trial.matches = list(clean.matches)
            trial.presences = list(clean.presences)
            trial.max_objectness = list(clean.max_objectness)
        by_patch: dict[int, list[Trial]] = {}
        for trial in trials:
            by_patch.setdefault(id(trial.patch), []).append(trial)
        inputs = [self._recipe.seed, *map(_inputs_of, trials)] if resumable else []
        pictures = enumerate(self._pictures(f"{self._stage}, with patches"))
        for first in pictures:
            some = chain([first], islice(pictures, _PICTURES_BETWEEN_SAVES - 1 if resumable else None))
            jobs = ((index, fitted, sizes) for index, (fitted, _) in some for sizes in by_patch.values())
            patched = chain.from_iterable(ahead(lambda job: list(self._patched(*job)), jobs))
            found = self._detect_once(patched, [first[0], inputs]) if resumable else self._detect(patched)
            for (index, trial, corners), pixels, people, peak in found:
                self._note(trial, index, pixels, people, peak, corners)

    def _patched(
        self, index: int, fitted: Prepared, trials: Sequence[Trial]
    ) -> Iterator[tuple[tuple[int, Trial, Array], Prepared, Array]]:
        """Paint a picture for each of the trials, which have one patch at several sizes."""
        truth, is_crowd = self.truth[index]
        image = as_tensor(fitted.pixels[None])
        lit: LitCopies = {}
        for trial in trials:
            assert trial.patch is not None
            # Seeded by the picture alone, so that runs differ only in the patch.
            random = np.random.default_rng([self._recipe.seed, index])
            layout = draw_layout([truth[~is_crowd]], [fitted.extent], trial.patch.shape[1:], trial.placement, random)
            if len(layout.image) or index in self._pictured:
                painted = apply_patch(image, trial.patch, layout, trial.placement, lit)
                yield (index, trial, layout.corners), fitted, as_pixels(painted[0])

    def _pictures(self, stage: str) -> Iterator[tuple[Prepared, Labels | None]]:
        return counted(ahead(self._fitted.read, self._dataset.samples), stage, len(self._dataset.samples))

    def _detect_once[T](
        self, pictures: Iterable[tuple[T, Prepared, Array]], patching: list[object] | None = None
    ) -> Iterator[tuple[T, Array, Array, float]]:
        """Do as `_detect` does, unless another job has done it. `patching` says what was done to the pictures."""
        scorer = self._scorer
        settings = self._recipe.model_dump(mode="json", exclude=_NOT_IN_A_CLEAN_PASS)
        detector = [scorer.identity.key, scorer.runtime.description, scorer.provenance()["preprocessing"]]
        shared = SharedResult(lambda: [detector, self._dataset.sha256, settings, patching])
        if saved := shared.read():
            peaks, *everyone = saved
            for (tag, _, pixels), people, peak in zip(pictures, everyone, peaks.tolist(), strict=True):
                yield tag, pixels, people, peak
            return
        found: list[tuple[Array, float]] = []
        is_wanted = shared.is_wanted
        for tag, pixels, people, peak in self._detect(pictures):
            if is_wanted:
                found.append((people, peak))
            yield tag, pixels, people, peak
        shared.save([np.array([peak for _, peak in found]), *(people for people, _ in found)])

    def _detect[T](self, pictures: Iterable[tuple[T, Prepared, Array]]) -> Iterator[tuple[T, Array, Array, float]]:
        """For each (tag, fitted picture, pixels), give its tag, its pixels, its people and its largest objectness."""
        recipe = self._recipe
        waiting: deque[tuple[T, Prepared, Array]] = deque()

        def inputs() -> Iterator[Array]:
            for picture in pictures:
                waiting.append(picture)
                yield picture[-1]

        for found in self._scorer.detect(inputs(), resize=False):
            tag, fitted, pixels = waiting.popleft()
            inside = fitted.from_source(clipped(fitted.to_source(found.boxes), *fitted.source_size))
            # A box that lies wholly in the padding is nobody, and could not be matched even with itself.
            confidence = np.where(area(inside) > 0, found.confidence, 0)
            nms_iou = found.nms_iou if recipe.nms_iou is None else recipe.nms_iou
            found = replace(found, boxes=inside, confidence=confidence, nms_iou=nms_iou)
            people = found.people(max(recipe.score_floor, LOWEST_SCORE), recipe.max_detections)
            self._detected += 1
            if self._detected % _PICTURES_BETWEEN_MEMORY_RELEASES == 0:
                release_freed_memory()
            yield tag, pixels, people, float(found.objectness.max(initial=0))

    def _note(
        self, trial: Trial, index: int, pixels: Array, people: Array, peak: float, patches: Array = NO_PATCHES
    ) -> None:
        """Add a picture's result to the clean trial, or replace the clean result in a patched one."""
        trial.max_objectness[index : index + 1] = [peak]
        trial.matches[index : index + 1] = [match(people, *self.truth[index], THRESHOLDS[self._recipe.formula])]
        trial.presences[index : index + 1] = [presences_in(people, *self.truth[index], patches)]
        if trial.examples is not None and index in self._pictured:
            trial.examples.append((pixels, people[people[:, 4] >= self._recipe.operating_score]))
