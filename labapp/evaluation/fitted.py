"""A dataset's pictures at a recipe's size."""

from labapp.datasets.sample import Labels, Sample
from labapp.detectors.preprocessing import Prepared, Preprocessing
from labapp.recipes.evaluation import EvaluationRecipe

_MOST_BYTES = 128 * 2**20


class FittedPictures:
    """Reads and scales pictures. It keeps as many as fit in `most_bytes`, since every detector passes twice."""

    def __init__(self, recipe: EvaluationRecipe, most_bytes: int = _MOST_BYTES) -> None:
        self.fit = Preprocessing(
            recipe.image_px,
            interpolation="antialiased",
            pad_to_multiple=32,
            pad_to_square=recipe.pad_to_square,
            pad_level=127,
        )
        self._most_kept = most_bytes // (3 * recipe.image_px**2)
        self._kept: dict[int, tuple[Sample, Prepared, Labels | None]] = {}

    def read(self, sample: Sample) -> tuple[Prepared, Labels | None]:
        """Give a picture at the recipe's size, and its labels in its own pixels."""
        if kept := self._kept.get(id(sample)):
            return kept[1:]
        pixels, labels = sample.read()
        fitted = self.fit(pixels)
        if len(self._kept) < self._most_kept:
            self._kept[id(sample)] = sample, fitted, labels  # With the sample, whose id is then never used again.
        return fitted, labels
