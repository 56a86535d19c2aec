"""Reading labels whose subjects are of the classes that a detector was given with `:class=`."""

from collections.abc import Callable, Sequence

from labapp.base.classes import NoPersonError, only_classes
from labapp.base.progress import warn


def with_subjects[T](classes: Sequence[str], read: Callable[[], T], tell: Callable[[str], None] = warn) -> T:
    """Call `read`, which reads labels, so that these classes are its people.

    A model's name for its subject need not be the dataset's. Labels with none of the classes give their people,
    and `tell` gets a sentence that says so.
    """
    if not classes:
        return read()
    try:
        with only_classes(classes):
            return read()
    except NoPersonError as missing:
        try:
            labelled = read()
        except NoPersonError:
            raise missing from None
    tell(f"The labels have no class named {' or '.join(map(repr, classes))}, so their people are the subjects.")
    return labelled
