"""Scoring the chosen sessions with further detectors."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from PySide6.QtWidgets import QDialog, QVBoxLayout, QWidget

from labapp import api
from labapp.errors import LabError
from labapp.gui.detectors import DetectorChoice
from labapp.gui.widgets import Text, column, dialog_buttons


class Rescored(NamedTuple):
    """How a rescore went, in a sentence for each session."""

    failures: list[str]
    successes: list[str]


def ask_for_detectors(parent: QWidget) -> list[str] | None:
    """Ask which detectors to add. The answer is None if the user cancels."""
    dialog = QDialog(parent)
    dialog.setWindowTitle("Rescore")
    detectors = DetectorChoice()
    hint = Text("Tick further detectors, or none to finish the session's own scoring.")
    QVBoxLayout(dialog).addLayout(column(hint, detectors, detectors.buttons, dialog_buttons(dialog)))
    return detectors.ticked() if dialog.exec() else None


def rescore_each(session_ids: Sequence[int], detectors: Sequence[str], **options: Any) -> Rescored:
    """Rescore sessions with the `options` of `api.rescore`. One that fails does not hold up the rest."""
    rescored = Rescored([], [])
    for session_id in session_ids:
        if options["should_stop"]():
            break
        try:
            rescored.successes.append(str(api.rescore(session_id, detectors, **options)))
        except LabError as error:
            rescored.failures.append(f"Session {session_id} failed: {error}")
    return rescored
