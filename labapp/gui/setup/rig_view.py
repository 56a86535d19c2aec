"""A rig in a form: pick the monitor and the camera, save, and calibrate."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import (
    QApplication,
    QCheckBox,
    QComboBox,
    QFormLayout,
    QGroupBox,
    QLineEdit,
    QPlainTextEdit,
    QWidget,
)

from labapp import api
from labapp.base.images import Array
from labapp.errors import LabError
from labapp.gui.choices import READY_RIGS
from labapp.gui.run.view import RunView
from labapp.gui.setup.form import FileForm, text_of
from labapp.gui.setup.preview import Preview, identify_monitors
from labapp.gui.setup.virtual_rig import VirtualRigForm, virtual_picture
from labapp.gui.view import LatestWork
from labapp.gui.widgets import Text, button, column, row
from labapp.protocol.rig_file import CameraSettings, RigSettings, VirtualSettings, rig_in
from labapp.rig.camera import cameras
from labapp.settings.document import Document
from labapp.store.calibrations import find_calibration, with_colours
from labapp.store.lab import Lab

_PREVIEW_MS = 66
_PAUSE_IN_TYPING_MS = 300
# For each key, its label and its hint.
_SCREEN = {
    "width_mm": ("&Width of the lit area (mm)", "measure it with a ruler"),
    "subject_height_m": ("Subject's height (m)", "1.75"),
    "screen_centre_m": ("Screen's centre above the feet (m)", "1.15"),
}
_CAMERA = {
    "size": ("Si&ze", "its best usual mode, or 1280x720"),
    "fps": ("&Frames a second", "the camera's own"),
    "fov_deg": ("Field of view (°)", "optional; horizontal"),
}


class RigView(FileForm):
    """The tab in which a rig is described and calibrated."""

    kind = "rig"

    def __init__(self, lab: Lab, run: RunView) -> None:
        super().__init__(run.rig)
        self._lab = lab
        self._run = run
        self._opened_virtual: VirtualSettings | None = None
        self.is_virtual = QCheckBox("A &virtual rig, for rehearsal")
        self.monitor = QComboBox(editable=True)
        self.source = QComboBox(editable=True)
        self.fields = {key: QLineEdit(placeholderText=hint) for key, (_, hint) in (_SCREEN | _CAMERA).items()}
        self.virtual = VirtualRigForm()
        self.preview = Preview()
        self._drawing = LatestWork(self, self._show_virtual, self._fail_to_draw)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_IN_TYPING_MS)
        self.caption = Text()
        self.calibration = Text()
        self.findings = QPlainTextEdit(readOnly=True)
        self._calibrate = button("Calibrate", self._start_calibration, "Ctrl+K")

        identify = button("Identify the monitors", self._identify, "Ctrl+I")
        screen = self._group("Screen", {"&Monitor": self.monitor, "": identify}, _SCREEN)
        watch = button("Preview", self._watch, "Ctrl+P")
        camera = self._group("Camera", {"&Camera, or a stream's URL": self.source, "": watch}, _CAMERA)
        naming = QFormLayout()
        naming.addRow("N&ame", self.name)
        naming.addRow("", self.is_virtual)
        self._real = QWidget()
        column(screen, camera, None, on=self._real)
        check = button("Check this computer", self._examine, "Ctrl+D")
        left = column(naming, (self._real, 1), (self.virtual, 1), self.calibration, row(self._calibrate, check, None))
        right = column((self.preview, 3), self.caption, (self.findings, 2))
        self.findings.hide()
        column(self.toolbar, (row((left, 2), (right, 3)), 1), self.status, on=self)

        self.is_virtual.toggled.connect(self._show_kind)
        self.virtual.changed.connect(self._pause.start)
        self._pause.timeout.connect(self._draw_virtual)
        self.source.activated.connect(self._watch)
        run.about_to_start.connect(lambda: self.preview.end(wait=True))
        run.finished.connect(self._show_calibration)
        timer = QTimer(self, interval=_PREVIEW_MS)
        timer.timeout.connect(self._tick)
        timer.start()
        self.load(None)
        self.follow_choice()
        run.rig.chosen.connect(self.follow_choice)

    def follow_choice(self) -> None:
        if self._run.rig.currentData() not in READY_RIGS.values():  # Those are no place to begin a real rig from.
            super().follow_choice()

    def showEvent(self, event: QShowEvent) -> None:
        found = cameras()
        names = [camera.name for camera in found]
        sources = [camera.name if names.count(camera.name) == 1 else str(camera.index) for camera in found]
        _offer(self.monitor, [monitor.name() for monitor in QApplication.screens()])
        _offer(self.source, sources)
        self._pause.start()

    def hideEvent(self, event: QHideEvent) -> None:
        self.preview.end()

    def validate(self, document: Document) -> RigSettings:
        return rig_in(document)

    def fill(self, data: dict[str, Any]) -> None:
        screen = data.get("screen", {})
        camera = data.get("camera", {})
        self.name.setText(data.get("name") or (self.document.path.stem if self.document else "my-rig"))
        self.is_virtual.setChecked("virtual" in data)
        self.monitor.setCurrentText(screen.get("name", ""))
        self.source.setCurrentText(camera.get("source", ""))
        for key, field in self.fields.items():
            value = (screen | camera).get(key) or ""
            field.setText("x".join(value) if isinstance(value, list) else value)
        opened = self._opened_virtual = self.validate(self.document).virtual if self.document else None
        self.virtual.fill(data.get("virtual") or {}, self.folder, is_realtime=opened.realtime if opened else True)
        self._show_kind()

    def values(self, folder: Path) -> dict[str, Any]:
        given = {key: text_of(field) for key, field in self.fields.items()}
        is_virtual = self.is_virtual.isChecked()
        screen = {"name": self.monitor.currentText() or None, **{key: given[key] for key in _SCREEN}}
        camera = {"source": self.source.currentText().strip() or None, **{key: given[key] for key in _CAMERA}}
        return {
            "name": text_of(self.name),
            "screen": None if is_virtual else screen,
            "camera": None if is_virtual else camera,
            "virtual": self.virtual.values(folder) if is_virtual else None,
        }

    def _group(self, title: str, first_rows: dict[str, QWidget], fields: dict[str, tuple[str, str]]) -> QGroupBox:
        group = QGroupBox(title)
        form = QFormLayout(group)
        for label, widget in first_rows.items():
            form.addRow(label, widget)
        for key, (label, _) in fields.items():
            form.addRow(label, self.fields[key])
        return group

    def _show_kind(self) -> None:
        is_virtual = self.is_virtual.isChecked()
        self._real.setVisible(not is_virtual)
        self.virtual.setVisible(is_virtual)
        self._drawing.cancel()
        self.preview.end()
        self._pause.start()
        self._show_calibration()

    def _draw_virtual(self) -> None:
        if not self.is_virtual.isChecked() or not self.isVisible():
            return
        try:
            settings = with_colours(self._lab, self.validate(self.draft()))
        except LabError as error:
            self._drawing.cancel()
            self._fail_to_draw(error.cause or str(error))
            return
        self._drawing.request(partial(virtual_picture, settings, max(self.virtual.photos.currentRow(), 0)))

    def _show_virtual(self, pixels: Array) -> None:
        self.preview.show_still(pixels, "What the virtual camera sees from 3 m, with a ready patch on the screen.")

    def _fail_to_draw(self, message: str) -> None:
        self.preview.show_still(None, message)

    def _tick(self) -> None:
        if self.isVisible():
            self.preview.update()
            self.caption.say(self.preview.caption, trouble=self.preview.is_trouble)
            self._calibrate.setEnabled(not self._run.is_running)

    def _identify(self) -> None:
        self._signs = identify_monitors()

    def _watch(self) -> None:
        given = {key: value for key, value in (self.values(self.folder)["camera"] or {}).items() if value}
        try:
            settings = Document(Path(), b"", given, {(): 1}).validate(CameraSettings)
        except LabError as error:
            self.complain(error.cause or str(error))
            return
        if self._run.is_running:
            self.complain("A session has the camera.")
        else:
            self.status.say("")
            self.preview.watch(settings)

    def _examine(self) -> None:
        if self._run.is_running:
            self.complain("A session has the camera.")
            return
        settings = None
        with suppress(LabError):
            settings = self.validate(self.draft())
        self.preview.end(wait=True)
        self._pause.start()
        self.findings.setPlainText("Checking…")
        self.findings.show()
        self.run_in_background(lambda: str(api.doctor(settings, lab=self._lab)), self.findings.setPlainText)

    def _start_calibration(self) -> None:
        if self.is_saved or self.save():
            settings = self.validate(self.draft())
            self._run.start(lambda operator: api.calibrate(settings, operator=operator, lab=self._lab))

    def _show_calibration(self) -> None:
        made = find_calibration(self._lab, self.name.text().strip())
        if made:
            self.calibration.say(f"Calibrated on {made.made_at:%Y-%m-%d}.\n{made}")
        elif self._has_known_lens():
            self.calibration.say("A virtual rig knows its own lens, so it measures poses without a calibration.")
        else:
            self.calibration.say("Not calibrated in this lab, so poses will not be measured.")

    def _has_known_lens(self) -> bool:
        opened = self._opened_virtual
        return self.is_virtual.isChecked() and not (opened and opened.distortion)


def _offer(choice: QComboBox, items: list[str]) -> None:
    """Replace what a box offers, and keep what it says."""
    text = choice.currentText()
    choice.clear()
    choice.addItems(items)
    choice.setCurrentText(text)
