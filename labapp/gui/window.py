"""The operator window: choose, run, command and export."""

import traceback
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, QUrl, Signal
from PySide6.QtGui import QCloseEvent, QDesktopServices
from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QMessageBox, QPushButton, QVBoxLayout, QWidget

from labapp.errors import LabError
from labapp.gui.chooser import Chooser
from labapp.gui.job import SessionJob
from labapp.gui.run_view import RunView
from labapp.protocol.rig_file import RigSettings, read_rig
from labapp.session import events
from labapp.session.estimate import estimate
from labapp.session.operator import Command
from labapp.session.study import Study, read_study
from labapp.store.lab import Lab

_TICK_MS = 50
_KEYS = {
    Command.GO: "Space",
    Command.PAUSE: "P",
    Command.RETAKE: "R",
    Command.SKIP: "S",
    Command.STOP: "Ctrl+.",
}


class OperatorWindow(QWidget):
    finished = Signal()

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab = lab
        self._job: SessionJob | None = None
        self._export: Future[Path] | None = None
        self._session_id: int | None = None
        self._is_waiting = self._is_closing = False
        self.setWindowTitle(f"labapp: {lab.folder}")
        self.resize(1200, 700)

        self.chooser, self.view = Chooser(), RunView()
        self.chooser.changed.connect(self._chosen)
        self.chooser.run.clicked.connect(self._run_chosen)
        self.buttons = {command: self._button(command, key) for command, key in _KEYS.items()}
        self.export_button = QPushButton("Export…")
        self.export_button.clicked.connect(self._ask_where_to_export)
        row = QHBoxLayout()
        for button in self.buttons.values():
            row.addWidget(button)
        row.addStretch()
        row.addWidget(self.export_button)
        column = QVBoxLayout(self)
        column.addWidget(self.chooser)
        column.addWidget(self.view, 1)
        column.addLayout(row)

        self._chosen()
        self._enable()
        timer = QTimer(self, interval=_TICK_MS)
        timer.timeout.connect(self._tick)
        timer.start()

    def start(self, study: Study, settings: RigSettings, *, attended: bool = True) -> SessionJob:
        self.view.begin(study, settings.virtual is not None)
        self._session_id = None
        self._job = SessionJob(study, settings, self._lab, attended=attended)
        self._enable()
        return self._job

    def export_to(self, folder: Path) -> None:
        def write(session_id: int | None) -> Path:
            from labapp.analysis.export import export  # Slow to import, so not on the window's thread.

            assert session_id
            return export(self._lab, [session_id], folder).report

        self.view.status.say("Exporting…")
        thread = ThreadPoolExecutor(1, "export")
        self._export = thread.submit(write, self._session_id)
        thread.shutdown(wait=False)
        self._enable()

    def stop_and_close(self) -> None:
        """End the recording and the scoring, and close once all that was recorded is safe."""
        self._is_closing = True
        self._send(Command.STOP)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._job or self._export:
            event.ignore()
            question = "Stop the session and close? Everything recorded so far is kept."
            if not self._job or QMessageBox.question(self, "labapp", question) == QMessageBox.StandardButton.Yes:
                self.stop_and_close()

    def _button(self, command: Command, key: str) -> QPushButton:
        button = QPushButton(f"{command.name.title()} ({key})")
        button.setShortcut(key)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # Space must never press Skip or Stop.
        button.clicked.connect(lambda: self._send(command))
        return button

    def _send(self, command: Command) -> None:
        if self._job:
            self._job.operator.send(command)

    def _chosen(self) -> tuple[Study, RigSettings] | None:
        try:
            study = read_study(self.chooser.protocol.currentData())
            settings = read_rig(self.chooser.rig.currentData())
        except LabError as error:
            self.view.announce("This cannot run", status=str(error), trouble=True)
            return None
        self.view.announce(study.protocol.name, str(estimate(study.protocol, settings)), "Press Run to begin.")
        self.view.warning.say("\n".join(study.strengths()))
        return study, settings

    def _run_chosen(self) -> None:
        if chosen := self._chosen():  # Read again, since the files may have been edited.
            self.start(*chosen)

    def _ask_where_to_export(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Export to a folder"):
            self.export_to(Path(folder))

    def _tick(self) -> None:
        if self._job:
            done = self._job.done()  # Asked first, so that the last events are not missed.
            for event in self._job.events():
                self._take(event)
            self.view.refresh()
            if done:
                self._finish(self._job)
        if self._export and self._export.done():
            self._show_export(self._export)
        self._enable()
        if self._is_closing and not (self._job or self._export):
            self.close()

    def _take(self, event: events.Event) -> None:
        self.view.take(event)
        match event:
            case events.Started(session_id):
                self._session_id = session_id
            case events.Waiting() | events.StationDue() | events.Showing():
                self._is_waiting = isinstance(event, events.Waiting)
            case events.RecordingOver():
                self._is_waiting = False
                if self._is_closing:
                    self._send(Command.STOP)

    def _finish(self, job: SessionJob) -> None:
        self._job, self._is_waiting = None, False
        try:
            self.view.announce("Finished", str(job.result()))
        except Exception as error:
            self.view.announce("The session failed", status=_explained(error), trouble=True)
        self.finished.emit()

    def _show_export(self, export: Future[Path]) -> None:
        self._export = None
        try:
            self.view.status.say(f"The report is at {export.result()}")
            QDesktopServices.openUrl(QUrl.fromLocalFile(export.result()))
        except Exception as error:
            self.view.status.say(_explained(error), trouble=True)

    def _enable(self) -> None:
        self.chooser.setEnabled(not self._job and not self.chooser.is_fixed)
        self.export_button.setEnabled(bool(self._session_id) and not self._job and not self._export)
        for command, button in self.buttons.items():
            fits = {Command.GO: self._is_waiting, Command.PAUSE: not self._is_waiting}.get(command, True)
            button.setEnabled(bool(self._job) and fits)


def _explained(error: Exception) -> str:
    if isinstance(error, LabError):
        return str(error)
    traceback.print_exception(error)
    return f"An unexpected error: {error!r}"
