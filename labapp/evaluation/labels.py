"""A dataset as each detector is judged on it: with the labels of that detector's own classes."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from labapp.base.classes import NoPersonError, Role, role_of
from labapp.datasets.dataset import Dataset, read_dataset
from labapp.datasets.subjects import with_subjects
from labapp.detectors.registry import DetectorSpec
from labapp.detectors.scorer import Scorer
from labapp.evaluation.cautions import OTHER_CLASS, Caution


class LabelsByDetector:
    """Reads the dataset at once, so that a fault in it is found before any detector is loaded."""

    def __init__(self, data: str | Path, specs: Sequence[DetectorSpec]) -> None:
        self._data = data
        self._by_classes: dict[tuple[str, ...], Dataset] = {}
        self._doubts: dict[tuple[str, ...], str] = {}
        for spec in specs:
            if spec.classes:
                self._read(spec.classes)
            else:
                with suppress(NoPersonError):  # The labels may have the one class that a model turns out to have.
                    self._read(())

    def datasets(self, scorers: Sequence[Scorer]) -> dict[str, Dataset]:
        """Give each detector's dataset, by its name."""
        return {scorer.name: self._read(_classes_of(scorer)) for scorer in scorers}

    def cautions(self, scorers: Sequence[Scorer]) -> list[Caution]:
        """After `datasets`, name the detectors that are judged on people because the labels lack their classes."""
        return [
            Caution(text, OTHER_CLASS, detector=scorer.name)
            for scorer in scorers
            if (text := self._doubts.get(_classes_of(scorer)))
        ]

    def _read(self, classes: tuple[str, ...]) -> Dataset:
        def note(text: str) -> None:
            self._doubts[classes] = text

        if classes not in self._by_classes:
            self._by_classes[classes] = with_subjects(classes, partial(read_dataset, self._data), note)
        return self._by_classes[classes]


def _classes_of(scorer: Scorer) -> tuple[str, ...]:
    """Give the classes that were chosen, or else a model's only class if that is not named as people are."""
    if scorer.spec.classes or not (classes := scorer.runtime.traits.classes):
        return scorer.spec.classes
    return tuple(name for name in classes.subject_names if role_of(name) is not Role.PERSON)
