"""One look for a patch, in every figure and in the window."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import NamedTuple

# Okabe and Ito's colours, which stay distinct with colour blindness.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X")
_CONTROLS = {
    "black": ("#666666", "x"),
    "noise": ("#999999", "+"),
    "grey": ("#8C7B62", "1"),
    "white": ("#B5B5B5", "2"),
    "clean": ("#000000", "."),
}


class Look(NamedTuple):
    colour: str
    marker: str
    is_control: bool


def looks(patches: Sequence[str], controls: Sequence[str]) -> dict[str, Look]:
    styles = zip(patches, cycle(_COLOURS), cycle(_MARKERS))
    return {name: Look(colour, marker, False) for name, colour, marker in styles} | {
        name: Look(*_CONTROLS[name], True) for name in controls
    }


def looks_of(patches: Iterable[tuple[str, bool]]) -> dict[str, Look]:
    """From names, each with whether it is a control. A name that comes again keeps its first look."""
    kinds = dict(reversed(pairs := list(patches)))
    names = list(dict.fromkeys(name for name, _ in pairs))
    return looks([name for name in names if not kinds[name]], [name for name in names if kinds[name]])
