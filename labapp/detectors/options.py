"""What may follow a detector's name: a head, classes and defences. This module imports no torch."""

import re
from dataclasses import dataclass

from labapp.base.classes import plain_name
from labapp.detectors.defences import DEFENCES, Defence, read_defence
from labapp.errors import InputError

THYS = "thys"
"""The head that gives the score of Thys's code: the objectness, where the likeliest class is the subject's."""
HEADS = ("one2one", "both", THYS)
MAX_DEFENCES = 5
MAX_CLASSES = 50

_BEFORE_A_SUFFIX = re.compile(rf"(?=\+\s*(?:{'|'.join(DEFENCES)})\b|:\s*(?:{'|'.join(HEADS)}|class)\b)", re.IGNORECASE)


@dataclass(frozen=True)
class Options:
    """A detector's head, classes and defences. As text, they are the end of its name."""

    head: str | None = None
    classes: tuple[str, ...] = ()
    defences: tuple[Defence, ...] = ()

    def __str__(self) -> str:
        head = f":{self.head}" if self.head else ""
        return head + classes_suffix(self.classes) + "".join(f"+{defence}" for defence in self.defences)


def classes_suffix(classes: tuple[str, ...]) -> str:
    """Write classes as they stand in a detector's name."""
    return f":class={','.join(classes)}" if classes else ""


def read_classes(written: str, earlier: tuple[str, ...] = ()) -> tuple[str, ...]:
    """Read the names after `:class=`, and give them with any `earlier` ones, in one order and spelling."""
    names = {plain_name(name) for name in written.split(",")}
    if "" in names:
        raise InputError("After `:class=`, write the name of a class, or several with commas between them.")
    if len(names := names.union(earlier)) > MAX_CLASSES:
        raise InputError(f"A detector can have at most {MAX_CLASSES} classes after `:class=`.")
    return tuple(sorted(names))


def split_suffixes(written: str) -> list[str]:
    """Split a detector, as a user wrote it, into its name or path, and then each `:head`, `:class` and `+defence`."""
    return _BEFORE_A_SUFFIX.split(written)


def read_options(suffixes: list[str]) -> Options:
    """Read what `split_suffixes` gives after the name."""
    head = None
    classes: tuple[str, ...] = ()
    defences = []
    for suffix in suffixes:
        word, _, value = (part.strip() for part in suffix[1:].lower().partition("="))
        if suffix.startswith("+"):
            defences.append(read_defence(word, value or None))
        elif word == "class":
            classes = read_classes(value, classes)
        else:
            head = word
    return Options(head, classes, tuple(defences))
