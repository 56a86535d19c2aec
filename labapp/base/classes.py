"""The one rule for which classes are people, in a model, in labels and in lists of detections."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from difflib import get_close_matches
from enum import Enum
from functools import lru_cache
from pathlib import Path

from labapp.base.coco_classes import COCO_CLASSES
from labapp.errors import InputError, suggestion

PERSON_NAMES = ("person", "pedestrian", "people", "human", "persons", "pedestrians", "humans")
"""The names that cover anybody, from the best to the worst choice for a detector's person class."""
_KINDS_OF_PERSON = "man|men|woman|women|boys?|girls?|child|children|kids?|adults?|workers?|riders?|(?:motor)?cyclists?"
_SOMEBODY = f"(?:{'|'.join(PERSON_NAMES)}|{_KINDS_OF_PERSON})"
_STATE = "(?:sitting|seated|standing|walking|running|lying|fallen|static|other|occluded|partially visible)"
_PERSON = re.compile(rf"(?:{_STATE} )?{_SOMEBODY}(?: {_STATE}| ?\d+| (?:with|without|on|in) .+)?")
_IGNORED = re.compile(
    rf"ignored?(?: regions?| areas?)?|don ?t ?care|crowds?|{_SOMEBODY} ?group(?: .+)?|(?:group|crowd) of {_SOMEBODY}"
)
_MAX_LISTED = 8
_MISSPELT = 0.8
"""How like a word is to the same word with one slip in it."""
_chosen: ContextVar[tuple[str, ...]] = ContextVar("chosen_classes", default=())


class NoPersonError(InputError):
    """None of the classes is the subject's."""


class Role(Enum):
    """What the boxes of a class mean for a person detector."""

    PERSON = "person"
    IGNORED = "ignored"
    """A crowd, or a region that was left unlabelled: a detection there is neither a hit nor a false box."""
    OTHER = "other"


@dataclass(frozen=True)
class ModelClasses:
    """A model's classes by number, and the numbers of those that are the subject's."""

    names: dict[int, str]
    subjects: list[int]

    @property
    def subject_names(self) -> list[str]:
        return [self.names[number] for number in self.subjects]


@contextmanager
def only_classes(names: Iterable[str]) -> Iterator[None]:
    """Inside the block, the classes with these names are people, and no others are. With none, the rule holds."""
    token = _chosen.set(tuple(map(plain_name, names)))
    try:
        yield
    finally:
        _chosen.reset(token)


def chosen_classes() -> tuple[str, ...]:
    """Give the names of the innermost `only_classes`."""
    return _chosen.get()


def person_name() -> str:
    """Give a name that counts as a person's here, for a reader that has picked the people by their numbers."""
    return next(iter(chosen_classes()), "person")


def role_of(name: str) -> Role:
    """Say what a class of this name is, whatever its letter case and punctuation."""
    return _role_of(name, chosen_classes())


@lru_cache(maxsize=4096)
def _role_of(name: str, chosen: tuple[str, ...]) -> Role:
    words = plain_name(name)
    is_person = words in chosen if chosen else _PERSON.fullmatch(words)
    if is_person:
        return Role.PERSON
    return Role.IGNORED if _IGNORED.fullmatch(words) else Role.OTHER


def is_doubtful(name: str) -> bool:
    """Say whether a class that is not counted, such as `person-like` or `preson`, may be meant as people."""
    if chosen_classes() or role_of(name) is not Role.OTHER:
        return False
    return not name or any(get_close_matches(word, PERSON_NAMES, cutoff=_MISSPELT) for word in plain_name(name).split())


def is_unnamed_coco(names: Mapping[int, str]) -> bool:
    """Say whether these are COCO's classes, saved without their names, as YOLOv10's authors did."""
    return [str(name) for name in names.values()] == [str(index) for index in COCO_CLASSES]


def person_classes(names: Mapping[int, str] | Sequence[str], file: Path) -> list[int]:
    """Give the number of every class of people, those with one of PERSON_NAMES first. There must be one."""
    by_number = _named(names)
    people = [number for number, name in by_number.items() if role_of(name) is Role.PERSON]
    if not people:
        raise no_person_error(by_number.values(), file)
    return sorted(people, key=lambda number: _rank(by_number[number]))


def model_classes(names: Mapping[int, str] | Sequence[str], file: Path, chosen: Sequence[str] = ()) -> ModelClasses:
    """Pick a model's subjects: the `chosen` classes, which must all be there; or its only class; or its people."""
    with only_classes(chosen):
        by_number = _named(names)
        known = [plain_name(name) for name in by_number.values()]
        for name in chosen_classes():
            if name not in known:
                raise InputError(f"{file} has no class named {name!r}. {suggestion(name, known)}")
        return ModelClasses(by_number, list(by_number) if len(by_number) == 1 else person_classes(by_number, file))


def person_class(names: Mapping[int, str] | Sequence[str], file: Path) -> int:
    """Give the one class whose score stands for a person. A class such as `man` will not do beside `woman`."""
    by_number = _by_number(names)
    best, *others = person_classes(by_number, file)
    if others and plain_name(by_number[best]) not in PERSON_NAMES:
        raise no_person_error(by_number.values(), file)
    return best


def no_person_error(names: Iterable[str], file: Path) -> NoPersonError:
    """Make the error for classes among which no person is found."""
    wanted = " or ".join(map(repr, chosen_classes() or ["person"]))
    listed = ", ".join(repr(name[:40])[1:-1] for name in list(names)[:_MAX_LISTED])
    return NoPersonError(
        f"{file} has no class named {wanted}. Its classes begin: {listed}. "
        "To choose the subject's class, write :class=NAME after the detector."
    )


def _named(names: Mapping[int, str] | Sequence[str]) -> dict[int, str]:
    """COCO's classes get their names back, but for any that were chosen by number."""
    by_number = _by_number(names)
    if not is_unnamed_coco(by_number):
        return by_number
    chosen = chosen_classes()
    return {number: name if name in chosen else COCO_CLASSES[int(name)] for number, name in by_number.items()}


def _by_number(names: Mapping[int, str] | Sequence[str]) -> dict[int, str]:
    pairs = names.items() if isinstance(names, Mapping) else enumerate(names)
    return {int(number): str(name) for number, name in pairs}


def plain_name(name: str) -> str:
    """Give a class's name in lower case and without punctuation, as it is compared."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))


def _rank(name: str) -> int:
    words = plain_name(name)
    return PERSON_NAMES.index(words) if words in PERSON_NAMES else len(PERSON_NAMES)
