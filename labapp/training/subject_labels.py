"""Reading a dataset so that its people are what a detector looks for."""

from collections.abc import Callable
from pathlib import Path

from labapp.base.classes import Role, role_of
from labapp.datasets.subjects import with_subjects
from labapp.detectors.loadable import require_loadable
from labapp.detectors.registry import DetectorSpec


def labelled_for[T](spec: DetectorSpec, read: Callable[[], T]) -> T:
    """Call `read`, which reads labels, with the detector's own classes as their people."""
    return with_subjects(subject_classes(spec), read)


def subject_classes(spec: DetectorSpec) -> tuple[str, ...]:
    """Give the classes that were chosen, or else the only class of a user's model, if that is not people."""
    if spec.classes or not isinstance(spec.file, Path):
        return spec.classes
    traits = require_loadable(spec)
    names = traits.classes.subject_names if traits and traits.classes else []
    return tuple(name for name in names if role_of(name) is not Role.PERSON)
