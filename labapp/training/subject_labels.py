"""Reading a dataset so that its people are what a detector looks for."""

from collections.abc import Callable

from labapp.base.classes import NoPersonError
from labapp.datasets.subjects import with_subjects
from labapp.detectors.loadable import require_loadable
from labapp.detectors.registry import DetectorSpec


def labelled_for[T](spec: DetectorSpec, read: Callable[[], T]) -> T:
    """Call `read`, which reads labels. Those with no people may have the only class of a one-class model."""
    try:
        return with_subjects(spec.classes, read)
    except NoPersonError:
        traits = None if spec.classes else require_loadable(spec)
        if not traits or not traits.classes:
            raise
        return with_subjects(traits.classes.subject_names, read)
