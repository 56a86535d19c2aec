"""The window or the terminal, for work that has an operator."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from labapp.cli.options import note
from labapp.errors import LabError

if TYPE_CHECKING:
    from labapp.session.operator import Operator
    from labapp.store.lab import Lab

T = TypeVar("T")


def open_window() -> None:
    from labapp.rig.monitor import display_problem

    if problem := display_problem():
        raise LabError(f"{problem} Use `labapp run --headless`; `labapp --help` lists the commands.")
    from labapp.gui.application import show_window
    from labapp.store.lab import Lab

    with Lab() as lab:
        show_window(lab)


def has_window(headless: bool) -> bool:
    from labapp.rig.monitor import display_problem

    if not headless and (problem := display_problem()):
        note(f"{problem} Going on in the terminal.")
        return False
    return not headless


def conduct(
    lab: "Lab", work: Callable[["Operator"], T], headless: bool, *, attended: bool, hands_free: bool = False
) -> T:
    if has_window(headless):
        from labapp.gui.application import work_in_window

        return work_in_window(lab, work, attended=attended, hands_free=hands_free)
    from labapp.cli.terminal import Terminal

    with Terminal(attended=attended, hands_free=hands_free) as operator:
        return work(operator)
