"""The showings behind a cell of the map or a point of the plot, and their frames."""

import math
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QInputDialog, QSlider

from labapp import api
from labapp.analysis.tables import POSE
from labapp.base.metrics import Metric
from labapp.base.outcomes import Presence
from labapp.errors import LabError
from labapp.gui.frame_view import FrameView, ask_for_box
from labapp.gui.labels import OUTCOME_LABELS, pose_label, quantity_label
from labapp.gui.sessions.selection import share_text
from labapp.gui.table import Table
from labapp.gui.view import View
from labapp.gui.widgets import button, column, row
from labapp.protocol.flags import Flag
from labapp.store.lab import Lab
from labapp.store.pictures import stored_frame
from labapp.store.schema import ScoreRow

Showing = dict[str, Any]
"""A row of `Pool.every_showing`, with the `detector_name` and `patch_name` that the store knows."""


class Frames(View):
    """A list of showings, and the frames of the chosen one."""

    changed = Signal()
    """A showing has been excluded or included."""
    corrected = Signal(int, int, object)
    """A session's id, a station's number, and the subject's box that the user drew."""

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab = lab
        self._showings: list[Showing] = []
        self.table = Table(*_headings(Metric.PRESENCE_SCORE))
        self.picture = FrameView("Click a cell of the map, or a point of the plot, to see its frames.")
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.exclude_button = button("Exclude or include…", self._toggle_exclusion, "Ctrl+X")
        self._box_button = button("Box…", self._correct_box, "Ctrl+B")
        actions = row(self.exclude_button, self._box_button)
        column((self.picture, 1), self.slider, self.status, (self.table, 1), actions, on=self)
        self.table.selectionModel().selectionChanged.connect(self._show)
        self.slider.valueChanged.connect(self._show)
        self._show()

    @property
    def showing(self) -> Showing | None:
        """The chosen showing."""
        chosen = self.table.chosen()
        return self._showings[chosen[0]] if chosen else None

    def offer(self, showings: list[Showing], metric: str, threshold: float, choose_first: bool) -> None:
        """List these showings. Unless `choose_first`, the chosen one stays chosen if it is among them."""
        ids = [showing["showing"] for showing in showings]
        index = 0
        if not choose_first and self.showing and self.showing["showing"] in ids:
            index = ids.index(self.showing["showing"])
        self._showings = showings
        self.picture.threshold = threshold
        self.table.fill([_cells(showing, metric) for showing in showings], _headings(Metric(metric)))
        if showings:
            self.table.selectRow(index)
        else:
            self._show()

    def _show(self) -> None:
        showing = self.showing
        for control in (self.slider, self.exclude_button, self._box_button):
            control.setEnabled(showing is not None)
        self.picture.clear()
        self.status.say("")
        if showing is None:
            return
        try:
            frame = stored_frame(self._lab, showing["showing"], self.slider.value(), showing["detector_name"])
        except LabError as error:
            self.complain(str(error))
            return
        last = frame.frame_count - 1
        self.slider.setMaximum(last)
        self.picture.set_frame(frame.pixels, frame.screen_corners)
        self.picture.set_boxes(frame.scores.boxes if frame.scores else [], frame.subject_box)
        place = (
            f"Session {showing['session']}, station {showing['station']}, frame {self.slider.value()} of 0 to {last}"
        )
        outcome = _outcome(frame.scores, self.picture.threshold)
        self.status.say(f"{place}.\n{showing['detector']}: {outcome}. {_remarks(showing)}".strip())

    def _toggle_exclusion(self) -> None:
        showing = self.showing
        assert showing
        which = (showing["session"], showing["station"], showing["patch_name"])
        if _is_excluded(showing):
            work = partial(api.include, *which, lab=self._lab)
        else:
            reason, is_given = QInputDialog.getText(self, "Exclude the showing", "Why? The report will say so.")
            if not is_given:
                return
            work = partial(api.exclude, *which, reason, lab=self._lab)
        self.run_in_background(work, lambda _: self.changed.emit())

    def _correct_box(self) -> None:
        showing = self.showing
        assert showing
        if box := ask_for_box(self, self._lab, showing["session"], showing["station"]):
            self.corrected.emit(showing["session"], showing["station"], box)


def _is_excluded(showing: Showing) -> bool:
    return isinstance(showing["excluded"], str)


def _headings(metric: Metric) -> list[str]:
    return ["Patch", "Pose", "Subject", "Unseen", "Session", "Station", "Detector", quantity_label(metric), "Remarks"]


def _cells(showing: Showing, metric: str) -> list[str]:
    pose = pose_label(*(showing[axis] for axis in POSE)).splitlines()
    return [
        showing["patch"],
        ", ".join([*pose, showing["condition"]] if showing["condition"] else pose),
        showing["subject"],
        share_text(showing["missed"]),
        str(showing["session"]),
        str(showing["station"]),
        showing["detector"],
        "" if math.isnan(showing[metric]) else f"{showing[metric]:.2f}",
        _remarks(showing),
    ]


def _remarks(showing: Showing) -> str:
    remarks = [Flag(flag).meaning for flag in showing["flags"].split()]
    if _is_excluded(showing):
        remarks.insert(0, f"Excluded: {showing['excluded']}")
    return "; ".join(remarks)


def _outcome(scores: ScoreRow | None, threshold: float) -> str:
    if scores is None:
        return "not scored yet"
    if scores.whole_score is None or scores.presence_score is None:
        return "no outcome, since the subject has no box"
    outcome = Presence(scores.whole_score, scores.presence_score).outcome(threshold)
    return f"{OUTCOME_LABELS[outcome].lower()}, confidence {scores.presence_score:.3f}"
