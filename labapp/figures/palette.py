"""One look for a patch, in every figure and in the window."""

from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

# Okabe and Ito's colours, which stay distinct with colour blindness.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X")
_CONTROLS = {
    "black": ("#4D4D4D", "x"),
    "noise": ("#8C8C8C", "+"),
    "grey": ("#8C7B62", "1"),
    "white": ("#ADADAD", "2"),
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
