"""A protocol in a form, with its plan beside it."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, get_args

from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QTabWidget,
)

from labapp import api
from labapp.api.studies import CheckedStudy
from labapp.detectors.registry import names, split_suffixes
from labapp.errors import LabError
from labapp.gui.choices import FileChoice
from labapp.gui.detectors import DetectorChoice
from labapp.gui.gallery import Gallery
from labapp.gui.run.briefing import reach_paragraphs
from labapp.gui.setup.form import FileForm, as_list, text_of
from labapp.gui.setup.tables import RequirementTable, SweepTable
from labapp.gui.table import Table
from labapp.gui.view import LatestWork
from labapp.gui.widgets import Page, Paragraph, Text, column, row
from labapp.protocol.model import Protocol
from labapp.protocol.plan import patch_order, stations
from labapp.session.study import Study, study_in
from labapp.settings.document import Document
from labapp.settings.fields import Control
from labapp.settings.paths import resolve_path, written_path
from labapp.store.lab import Lab

_NEW: dict[str, Any] = {
    "name": "my-study",
    "detectors": "yolov5n",
    "subjects": "cutout-a",
    "sweeps": {"distance_m": {"from": "2", "to": "6", "step": "1"}},
}
# For each key, its label and its hint.
_FIELDS = {
    "frames": ("&Frames a showing", "30"),
    "repeats": ("R&epeats", "1"),
    "seed": ("Seed", "0"),
    "patch_size_mm": ("Patch size (mm)", "the screen's short side"),
    "distance_pct": ("Distance tolerance (%)", "5"),
    "angle_deg": ("Angle tolerance (°)", "5"),
    "seconds": ("Free-form (s)", "off; or seconds a showing"),
    "consent": ("Consent", "who agreed, to what and when"),
}
_PREVIEWED_STATIONS = 500
_PAUSE_IN_TYPING_MS = 150


class ProtocolView(FileForm):
    """The tab in which a protocol is written. Keys that it has no field for are kept."""

    kind = "protocol"

    def __init__(self, choice: FileChoice, rig: Callable[[], str], lab: Lab) -> None:
        super().__init__(choice)
        self._lab = lab
        self._rig = rig
        self._checking = LatestWork(self, self._show_check, self._show_fault)
        self.subjects = _NameList("one a line")
        self.conditions = _NameList("optional; one a line, such as bright and dim")
        self.detectors = DetectorChoice(locate=lambda detector: self._written_from(Path.cwd(), detector))
        self.fields = {key: QLineEdit(placeholderText=hint) for key, (_, hint) in _FIELDS.items()}
        self.gallery = Gallery()
        self.controls = {name: QCheckBox(name) for name in get_args(Control)}
        self.sweeps = SweepTable()
        self.requirements = RequirementTable()
        self.plan = Table("No.", "Station", "Order of patches")
        self.outlook = Page()

        form = QFormLayout()
        form.addRow("N&ame", self.name)
        form.addRow("S&ubjects", self.subjects)
        form.addRow("C&onditions", self.conditions)
        form.addRow("&Detectors", self.detectors)
        form.addRow("", self.detectors.buttons)
        for key, (label, _) in _FIELDS.items():
            form.addRow(label, self.fields[key])
        controls = row("Controls", *self.controls.values())
        patches = column(row("Patches", None, self.gallery.browse), (self.gallery, 1), controls)
        previews = QTabWidget()
        previews.addTab(self.outlook, "What it will take and show")
        previews.addTab(self.plan, "The stations, in order")
        poses = column(
            Text(self.sweeps.hint),
            (self.sweeps, 3),
            Text(self.requirements.hint),
            (self.requirements, 3),
            (previews, 6),
        )
        column(self.toolbar, (row((form, 4), (patches, 3), (poses, 6)), 1), self.status, on=self)

        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_IN_TYPING_MS)
        self._pause.timeout.connect(self._preview)
        for signal in (
            *(field.textChanged for field in (self.subjects, self.conditions)),
            *(field.textChanged for field in (self.name, *self.fields.values())),
            *(box.toggled for box in self.controls.values()),
            *(each.itemChanged for each in (self.detectors, self.gallery, self.sweeps, self.requirements)),
        ):
            signal.connect(lambda *_: self._pause.start())
        self.load(None)
        self.follow_choice()
        choice.chosen.connect(self.follow_choice)

    def add_patch(self, file: Path) -> None:
        """Put a patch into the protocol."""
        self.gallery.tick(file)

    def showEvent(self, event: QShowEvent) -> None:
        self._pause.start()  # Another rig may have been chosen under Run.

    def check_readable(self, document: Document) -> None:
        document.validate(Protocol)  # A patch that has gone can be put right in the form.

    def validate(self, document: Document) -> Study:
        return study_in(document)

    def fill(self, data: dict[str, Any]) -> None:
        data = data or _NEW
        self.name.setText(data["name"])
        self.subjects.set(as_list(data["subjects"]))
        self.conditions.set(as_list(data.get("conditions")))
        self.detectors.recall(as_list(data["detectors"]))
        self.gallery.set(as_list(data.get("patches")), self.folder)
        self._control_order = [name.lower() for name in as_list(data.get("controls", ["black", "noise"]))]
        for name, box in self.controls.items():
            box.setChecked(name in self._control_order)
        texts = data | data.get("tolerance", {})
        if "free_form" in data:
            texts |= {"seconds": "10"} | (data["free_form"] or {})
        for key, field in self.fields.items():
            field.setText(texts.get(key) or "")
        self.sweeps.set(as_list(data.get("sweeps")))
        self.requirements.set(as_list(data.get("requirements")))
        self._preview()

    def values(self, folder: Path) -> dict[str, Any]:
        given: dict[str, Any] = {key: text_of(field) for key, field in self.fields.items()}
        tolerance = {key: given.pop(key) for key in ("distance_pct", "angle_deg")}
        seconds = given.pop("seconds")
        controls = dict.fromkeys([*self._control_order, *self.controls])
        return {
            "name": text_of(self.name),
            "detectors": [self._written_from(folder, detector) for detector in self.detectors.ticked()],
            "patches": self.gallery.entries(folder) or None,
            "controls": [name for name in controls if self.controls[name].isChecked()],
            "subjects": self.subjects.names(),
            "conditions": self.conditions.names() or None,
            "sweeps": None if seconds else self.sweeps.entries(),
            "requirements": self.requirements.entries() or None,
            "free_form": {"seconds": seconds} if seconds else None,
            "tolerance": tolerance if any(tolerance.values()) else None,
            **given,
        }

    def _written_from(self, folder: Path, detector: str) -> str:
        name, *suffixes = split_suffixes(detector)
        file = resolve_path(self.folder, name.strip())
        is_path = name.strip().lower() not in names() and os.path.exists(file)  # noqa: PTH110 (a long name is no error)
        return "".join([written_path(file, folder), *suffixes]) if is_path else detector

    def _preview(self) -> None:
        self._pause.stop()
        self.requirements.end_in_an_empty_row()
        self.sweeps.end_in_an_empty_row()
        self.sweeps.setEnabled(not text_of(self.fields["seconds"]))
        self.status.say("")
        try:
            study = self.validate(self.draft())
        except LabError as error:
            self._checking.cancel()
            self._show_fault(error.cause or str(error))
            self.plan.fill([])
            return
        protocol = study.protocol
        plan = stations(protocol)[:_PREVIEWED_STATIONS]
        self.plan.fill([(str(each.number), str(each), ", ".join(patch_order(protocol, each))) for each in plan])
        self._checking.request(
            partial(_check, study, self._rig(), self._lab)
        )  # It hashes the weights, which may be large.

    def _show_check(self, checked: CheckedStudy) -> None:
        self.outlook.say([Paragraph(str(checked.forecast), bold=True), *reach_paragraphs(checked)])

    def _show_fault(self, message: str) -> None:
        self.outlook.say([Paragraph(message, bold=True, trouble=True)])


class _NameList(QPlainTextEdit):
    """Names, one a line."""

    def __init__(self, hint: str) -> None:
        super().__init__(placeholderText=hint)
        self.setTabChangesFocus(True)
        self.setFixedHeight(3 * self.fontMetrics().lineSpacing() + 12)

    def set(self, names: list[str]) -> None:
        self.setPlainText("\n".join(names))

    def names(self) -> list[str]:
        return [line.strip() for line in self.toPlainText().splitlines() if line.strip()]


def _check(study: Study, rig: str, lab: Lab) -> CheckedStudy:
    try:
        return api.check(study, rig, lab=lab)
    except LabError as error:  # The rig's fault is no reason not to say the rest.
        checked = api.check(study)
        checked.warnings.append(error.cause or str(error))
        return checked
