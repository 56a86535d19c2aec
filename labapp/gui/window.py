"""The operator window: a tab for each stage of the job."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtGui import QCloseEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QTabWidget, QVBoxLayout, QWidget

from labapp import api
from labapp.errors import InputError
from labapp.gui.run.view import RunView
from labapp.gui.start_view import DEMO_FOLDER, StartView
from labapp.gui.view import View
from labapp.gui.widgets import DEVICE_PROPERTY, ask
from labapp.session.operator import Operator
from labapp.store.lab import Lab
from labapp.store.queries import Overview, find_session

if TYPE_CHECKING:
    from labapp.gui.jobs.audit_view import AuditView
    from labapp.gui.jobs.evaluation_view import EvaluationView
    from labapp.gui.jobs.hardening_view import HardeningView
    from labapp.gui.jobs.import_view import ImportView
    from labapp.gui.jobs.training_view import TrainingView
    from labapp.gui.sessions.view import SessionsView
    from labapp.gui.setup.protocol_view import ProtocolView
    from labapp.gui.setup.rig_view import RigView

_TABS = {
    "start": "start",
    "rig": "rig",
    "protocol": "protocol",
    "run": "run",
    "sessions": "sessions",
    "training": "training",
    "evaluate": "evaluation",
    "audit": "audit",
    "harden": "hardening",
    "import": "importing",
}
"""For each tab, the property that builds its view."""


class OperatorWindow(QTabWidget):
    """The main window. A tab is built when it is first wanted, so that the window is up at once."""

    def __init__(self, lab: Lab, device: str | None = None) -> None:
        super().__init__()
        self._lab = lab
        self._device = device
        self.setProperty(DEVICE_PROPERTY, device)
        self._views: list[View] = []
        self._is_closing = False
        self.setWindowTitle(f"labapp: {lab.folder}")
        self.setDocumentMode(True)
        self.resize(1280, 690)
        for index, name in enumerate(_TABS):
            page = QWidget()
            page.setLayout(QVBoxLayout())
            self.addTab(page, f"{name.title()} (Ctrl+{index})")
            QShortcut(QKeySequence(f"Ctrl+{index}"), self).activated.connect(partial(self.turn_to, name))
        self.currentChanged.connect(self._build_tab)
        self.turn_to("run" if _has_sessions(lab) else "start")
        self._build_tab(self.currentIndex())
        timer = QTimer(self, interval=100)
        timer.timeout.connect(self._close_when_idle)
        timer.start()

    def turn_to(self, name: str) -> None:
        """Bring a tab to the front."""
        self.setCurrentIndex(list(_TABS).index(name))

    @cached_property
    def start(self) -> StartView:
        view = self._put_on_tab("start", StartView())
        view.tab_wanted.connect(self.turn_to)
        view.demo_wanted.connect(self._run_demo)
        return view

    @cached_property
    def run(self) -> RunView:
        view = self._put_on_tab("run", RunView(self._lab, self._device))
        view.started.connect(lambda: self.turn_to("run"))
        view.sessions_wanted.connect(lambda: self.turn_to("sessions"))
        return view

    @cached_property
    def rig(self) -> "RigView":
        from labapp.gui.setup.rig_view import RigView

        view = self._put_on_tab("rig", RigView(self._lab, self.run))
        self.run.editors.append(view)
        return view

    @cached_property
    def protocol(self) -> "ProtocolView":
        from labapp.gui.setup.protocol_view import ProtocolView

        view = self._put_on_tab("protocol", ProtocolView(self.run.protocol, self.run.rig.currentData, self._lab))
        self.run.editors.append(view)
        return view

    @cached_property
    def sessions(self) -> "SessionsView":
        from labapp.gui.sessions.view import SessionsView

        return self._put_on_tab("sessions", SessionsView(self._lab, self._device, self.run))

    @cached_property
    def training(self) -> "TrainingView":
        from labapp.gui.jobs.training_view import TrainingView

        view = self._put_on_tab("training", TrainingView(self._lab, self._device, self.run.rig.currentData))
        view.offered.connect(self._add_patch)
        return view

    @cached_property
    def evaluation(self) -> "EvaluationView":
        from labapp.gui.jobs.evaluation_view import EvaluationView

        return self._put_on_tab("evaluate", EvaluationView(self._device))

    @cached_property
    def audit(self) -> "AuditView":
        from labapp.gui.jobs.audit_view import AuditView

        view = self._put_on_tab("audit", AuditView(self._device))
        view.protocol_offered.connect(self._use_protocol)
        view.hardening_wanted.connect(self._propose_hardening)
        return view

    @cached_property
    def hardening(self) -> "HardeningView":
        from labapp.gui.jobs.hardening_view import HardeningView

        view = self._put_on_tab("harden", HardeningView(self._device))
        view.protocol_offered.connect(self._use_protocol)
        return view

    @cached_property
    def importing(self) -> "ImportView":
        from labapp.gui.jobs.import_view import ImportView

        view = self._put_on_tab("import", ImportView(self._lab, self._device))
        view.sessions_wanted.connect(lambda: self.turn_to("sessions"))
        return view

    def stop_and_close(self) -> None:
        """Close once all that was recorded or trained is safe."""
        self._is_closing = True
        for view in self._views:
            view.stop()

    def closeEvent(self, event: QCloseEvent) -> None:
        questions = [question for view in self._views if (question := view.question_on_closing())]
        if questions:
            event.ignore()
            if not self._is_closing and ask(self, " ".join([*questions, "Close?"])):
                self.stop_and_close()
        elif any(view.is_busy for view in self._views):
            event.ignore()
            self.stop_and_close()

    def _build_tab(self, index: int) -> None:
        getattr(self, list(_TABS.values())[index])  # Each view is a cached property, which builds it.

    def _close_when_idle(self) -> None:
        if self._is_closing and not any(view.is_busy for view in self._views):
            self.close()

    def _run_demo(self) -> None:
        reports: list[Path] = []

        def work(operator: Operator) -> Overview:
            demo = api.demo(DEMO_FOLDER, realtime=True, operator=operator, lab=self._lab, device=self._device)
            reports.append(demo.export.report)
            return demo.session

        def show_result(session: Overview) -> None:
            if session.is_complete and not self._is_closing:
                self.turn_to("sessions")
                self.sessions.conclude(f"The demo's report is at {reports[0]}")

        if self.run.is_running:
            self.turn_to("run")
        else:
            self.run.start(work, attended=False, then=show_result)

    def _add_patch(self, file: Path) -> None:
        self.turn_to("protocol")
        self.protocol.add_patch(file)

    def _use_protocol(self, file: Path) -> None:
        self.turn_to("protocol")
        self.protocol.open(file)

    def _propose_hardening(self, weights: str, patches: Sequence[str], data: str) -> None:
        self.turn_to("harden")
        self.hardening.propose(weights, patches, data)

    def _put_on_tab[V: View](self, name: str, view: V) -> V:
        page = self.widget(list(_TABS).index(name))
        assert page
        layout = page.layout()
        assert layout
        layout.addWidget(view)
        self._views.append(view)
        return view


def _has_sessions(lab: Lab) -> bool:
    """Listing them would count their scores, which takes too long for the window's start."""
    with lab.reading() as db:
        try:
            find_session(db, "latest")
        except InputError:
            return False
    return True
