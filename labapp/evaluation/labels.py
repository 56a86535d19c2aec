"""A dataset as each detector is judged on it: with the labels of that detector's own classes."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from labapp.base.classes import NoPersonError
from labapp.datasets.dataset import Dataset, read_dataset
from labapp.datasets.subjects import with_subjects
from labapp.detectors.registry import DetectorSpec
from labapp.detectors.scorer import Scorer
from labapp.evaluation.cautions import OTHER_CLASS, Caution


class LabelsByDetector:
    """Reads the dataset at once, so that a fault in it is found before any detector is loaded."""

    def __init__(self, data: str | Path, specs: Sequence[DetectorSpec]) -> None:
        self._data = data
        self._specs = specs
        self._by_classes: dict[tuple[str, ...], Dataset] = {}
        self.cautions: list[Caution] = []
        for spec in specs:
            if spec.classes:
                self._read(spec.classes)
            else:
                with suppress(NoPersonError):  # The labels may have the one class that a model turns out to have.
                    self._read(())

    def datasets(self, scorers: Sequence[Scorer]) -> dict[str, Dataset]:
        """Give each detector's dataset, by its name. Labels without people give the classes that the models count."""
        known = filter(None, (scorer.runtime.traits.classes for scorer in scorers))
        counted = tuple(sorted({name for classes in known for name in classes.subject_names}))
        return {scorer.name: self._by_classes.get(scorer.spec.classes) or self._read(counted) for scorer in scorers}

    def _read(self, classes: tuple[str, ...]) -> Dataset:
        def note(text: str) -> None:
            names = [spec.name for spec in self._specs if spec.classes == classes]
            self.cautions += [Caution(text, OTHER_CLASS, detector=name) for name in names]

        if classes not in self._by_classes:
            self._by_classes[classes] = with_subjects(classes, partial(read_dataset, self._data), note)
        return self._by_classes[classes]
