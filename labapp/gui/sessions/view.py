"""Browse, compare, resume, rescore, export and delete sessions."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDoubleSpinBox, QProgressBar, QSplitter

from labapp import api
from labapp.base.boxes import Box
from labapp.base.metrics import Metric
from labapp.base.progress import Notice, Progress, current_listener, listening
from labapp.errors import LabError
from labapp.gui.run.view import RunView
from labapp.gui.sessions.exporting import ExportDialog
from labapp.gui.sessions.finding import OpenedSessions, finding_paragraphs, open_sessions
from labapp.gui.sessions.frames import Frames
from labapp.gui.sessions.listing import SessionList
from labapp.gui.sessions.requirements import RequirementsDialog
from labapp.gui.sessions.rescoring import Rescored, ask_for_detectors, rescore_each
from labapp.gui.sessions.results import ResultsPane
from labapp.gui.view import REFRESH_MS, LatestWork, View, show_progress
from labapp.gui.widgets import Banner, Page, Paragraph, ask, button, column, open_file, row
from labapp.store.lab import Lab
from labapp.store.queries import Overview

_NO_SESSIONS = "This lab has no sessions yet. Run a study or the demo, or import footage, and its verdict appears here."
_PANE_SHARES = (27, 41, 32)


class SessionsView(View):
    """The tab in which results are read."""

    def __init__(self, lab: Lab, device: str | None, run: RunView) -> None:
        super().__init__()
        self._lab = lab
        self._device = device
        self._run = run
        self._is_working = False
        self._can_stop = False
        self._is_closing = False
        self._stopping = threading.Event()
        self._opened_ids: list[int] = []
        self._listing = LatestWork(self, self._list, self.complain)
        self._opening = LatestWork(self, self._present, self._fail_to_open)
        self.table = SessionList()
        self.banner = Banner()
        self.finding = Page()
        self._export_dialog = ExportDialog(self)
        self.threshold = QDoubleSpinBox(minimum=0.01, maximum=1, singleStep=0.05, decimals=3)
        self.threshold.setKeyboardTracking(False)
        self.threshold.setValue(run.criteria.threshold)
        self.threshold.setToolTip("The confidence from which a person box counts")
        self.requirements_button = button("Requirements…", self._ask_requirements, "Ctrl+L")
        self.stop_button = button("Stop", self._stopping.set, "Ctrl+.")
        self.results = ResultsPane()
        self.frames = Frames(lab)
        self.progress = QProgressBar()
        self.progress.setMaximumWidth(160)
        self.buttons = {
            "resume": button("Resume", self._resume, "Ctrl+R"),
            "rescore": button("Rescore…", self._rescore, "Ctrl+D"),
            "export": button("Export…", self._export, "Ctrl+E"),
            "delete": button("Delete…", self._delete, "Ctrl+Del"),
        }
        criteria = row("Threshold", self.threshold, self.requirements_button)
        actions = row(*self.buttons.values(), self.progress, self.stop_button, None, criteria)
        self._panes = QSplitter(childrenCollapsible=False)
        for pane in (self.finding, self.results, self.frames):
            self._panes.addWidget(pane)
        self._panes.setSizes([100 * share for share in _PANE_SHARES])  # Larger than any window, so they are shares.
        column(self.table, actions, self.banner, (self._panes, 1), self.status, on=self)
        self.threshold.valueChanged.connect(lambda threshold: self._judge_by(threshold=threshold))
        self.table.selectionModel().selectionChanged.connect(self._open)
        self.results.picked.connect(self.frames.offer)
        self.frames.changed.connect(self.reload)
        self.frames.corrected.connect(self._correct_box)
        run.finished.connect(self.reload)
        timer = QTimer(self, interval=REFRESH_MS)
        timer.timeout.connect(self._refresh)
        timer.start()
        self.status.say("Choose several sessions, with Ctrl or Shift, for one finding of them all.")
        self._enable()

    @property
    def is_busy(self) -> bool:
        return super().is_busy or self.results.is_busy or self.frames.is_busy

    def showEvent(self, event: QShowEvent) -> None:
        self.table.setFocus()
        self.reload()

    def stop(self) -> None:
        self._is_closing = True
        self._stopping.set()

    def hear(self, event: Progress | Notice) -> None:
        super().hear(event)
        if isinstance(event, Progress):
            show_progress(self.progress, event)

    def reload(self) -> None:
        """Read the list of sessions again, and then the chosen ones."""
        if not self._is_closing:
            self._listing.request(lambda: api.list_sessions(lab=self._lab)[::-1])

    def _refresh(self) -> None:
        is_under_way = self._is_working or self._run.is_running
        is_reading = self._listing.is_running or self._opening.is_running
        if is_under_way and self.isVisible() and not is_reading:
            self.reload()

    def _chosen_ids(self) -> list[int]:
        return [session.id for session in self.table.chosen_sessions()]

    def _list(self, sessions: list[Overview]) -> None:
        new_ids = {session.id for session in sessions} - {session.id for session in self.table.sessions}
        chosen_ids = [max(new_ids)] if new_ids else self._chosen_ids()
        was_hidden = not self.table.sessions
        self.table.offer(sessions, chosen_ids, self._run.session_id if self._run.is_running else None)
        if was_hidden and self.isVisible():
            self.table.setFocus()  # Or the arrow keys would change the threshold.
        if not sessions:
            self._open()

    def _open(self) -> None:
        ids = self._chosen_ids()
        if ids != self._opened_ids or not ids:
            self._opened_ids = ids
            nothing_chosen = "No session is chosen." if self.table.sessions else _NO_SESSIONS
            self._clear("Reading…" if ids else nothing_chosen)
        if ids:
            self._opening.request(partial(open_sessions, self._lab, ids, self._run.criteria))
        self._enable()

    def _judge_by(self, **changes: Any) -> None:
        self._run.criteria = self._run.criteria._replace(**changes)
        self._open()

    def _ask_requirements(self) -> None:
        dialog = RequirementsDialog(self, self._run.criteria.requirements)
        if dialog.exec():
            self._judge_by(requirements=dialog.file)

    def _present(self, opened: OpenedSessions) -> None:
        self.banner.proclaim(self._run.criteria.headline(opened.finding.headline), opened.finding.verdict)
        self.finding.say(finding_paragraphs(opened))
        self.results.present(opened)

    def _fail_to_open(self, message: str) -> None:
        self._clear(message, trouble=True)

    def _clear(self, message: str, *, trouble: bool = False) -> None:
        self._opening.cancel()
        self.banner.proclaim("")
        self.finding.say([Paragraph(message, trouble=trouble)])
        self.results.clear()

    def _enable(self) -> None:
        chosen = self.table.chosen_sessions()
        is_one = len(chosen) == 1
        is_possible = {
            "resume": is_one and not (chosen[0].is_complete and not chosen[0].unscored) and not self._run.is_running,
            "rescore": bool(chosen),
            "export": bool(chosen),
            "delete": is_one,
        }
        for name, action_button in self.buttons.items():
            action_button.setEnabled(is_possible[name] and not self._is_working)
        self.progress.setVisible(self._is_working)
        self.stop_button.setVisible(self._is_working and self._can_stop)
        for part in (self.table, self.results, self.frames):
            part.setVisible(bool(self.table.sessions))

    def _work(
        self, doing: str, work: Callable[[], Any], done: Callable[[Any], object], *, can_stop: bool = True
    ) -> None:
        def end(tell: Callable[[Any], object], outcome: object) -> None:
            self._is_working = False
            self._enable()
            self.reload()
            tell(outcome)

        self._is_working = True
        self._can_stop = can_stop
        self._stopping.clear()
        self._enable()
        self.progress.setRange(0, 0)
        self.status.say(doing)
        self.run_in_background(work, partial(end, done), partial(end, self.complain))

    def _resume(self) -> None:
        (session_id,) = self._chosen_ids()
        self._run.start(lambda operator: api.resume(session_id, operator=operator, lab=self._lab, device=self._device))

    def _rescore(self) -> None:
        def tell(rescored: Rescored) -> None:
            self.conclude(" ".join([*rescored.failures, *rescored.successes]), trouble=bool(rescored.failures))

        ids = self._chosen_ids()
        detectors = ask_for_detectors(self)
        if detectors is not None:
            self._work("Scoring…", lambda: rescore_each(ids, detectors, **self._scoring_options()), tell)

    def _correct_box(self, session_id: int, station: int, box: Box) -> None:
        def work() -> str:
            return str(api.correct_box(session_id, station, box, **self._scoring_options()))

        self._work("Scoring the station again…", work, self.conclude)

    def _scoring_options(self) -> dict[str, Any]:
        return {"lab": self._lab, "device": self._device, "should_stop": self._stopping.is_set}

    def _export(self) -> None:
        def show(report: Path) -> None:
            self.conclude(f"The report is at {report}")
            open_file(report)

        ids = self._chosen_ids()
        metric = self.results.chosen_metric
        if metric == Metric.PRESENCE_SCORE:  # Every report gives that, so the appendix keeps the published score.
            metric = Metric.SUBJECT_SCORE
        if self._export_dialog.exec():
            options: dict[str, Any] = (
                self._export_dialog.arguments() | self._run.criteria._asdict() | {"metric": metric}
            )
            self._work(
                "Exporting…", lambda: self._stoppable(lambda: api.export(ids, **options, lab=self._lab).report), show
            )

    def _stoppable[T](self, work: Callable[[], T]) -> T:
        """Do work that has no `should_stop`. A stop ends it at its next report of progress."""
        tell = current_listener()

        def listener(event: Progress | Notice) -> None:
            if isinstance(event, Progress) and self._stopping.is_set() and not self._is_closing:
                raise LabError("It was stopped, and has replaced nothing.")
            tell(event)

        with listening(listener):
            return work()

    def _delete(self) -> None:
        (session,) = self.table.chosen_sessions()
        if ask(self, f"{session.name}. {session} Delete it and its frames for good?"):
            self._clear("")
            self._work(
                "Deleting…",
                lambda: api.delete_session(session.id, lab=self._lab),
                lambda _: self.conclude(f"Session {session.id} is deleted."),
                can_stop=False,
            )
