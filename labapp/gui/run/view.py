"""Choose a protocol and a rig, run, and command the session."""

from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QInputDialog, QStackedWidget, QWidget

from labapp import api
from labapp.base.progress import Notice, Progress
from labapp.errors import LabError
from labapp.gui.choices import READY_RIGS, FileChoice
from labapp.gui.criteria import Criteria
from labapp.gui.frame_view import ask_for_box
from labapp.gui.run.briefing import verdict_paragraphs
from labapp.gui.run.controls import Controls
from labapp.gui.run.display import Display
from labapp.gui.run.earlier import EarlierScores, read_earlier_scores
from labapp.gui.run.outlook import Outlook
from labapp.gui.tasks import Task
from labapp.gui.view import REFRESH_MS, LatestWork, View
from labapp.gui.widgets import Paragraph, Part, button, column, row
from labapp.session import events, sounds
from labapp.session.operator import Command, Operator
from labapp.session.study import ready_protocols
from labapp.store.edits import correct_box
from labapp.store.lab import Lab

if TYPE_CHECKING:
    from labapp.analysis.finding import Finding
    from labapp.api.studies import CheckedStudy
    from labapp.gui.setup.form import FileForm

_TICK_MS = 50
_TICKS_A_PLOT = 6  # Drawing the plots costs more than all the rest, so it is done less often.


class RunView(View):
    """The tab in which sessions and calibrations run."""

    about_to_start = Signal()
    started = Signal()
    finished = Signal()
    sessions_wanted = Signal()

    def __init__(self, lab: Lab, device: str | None) -> None:
        super().__init__()
        self._lab = lab
        self._device = device
        self._operator: Operator | None = None
        self.session_id: int | None = None
        self.criteria = Criteria()
        self.editors: list[FileForm] = []
        """The views that may hold unsaved changes to the protocol or the rig."""
        self._last_station: int | None = None
        self._events: deque[events.Event | EarlierScores] = deque()
        self._newest_frame: deque[events.Event | EarlierScores] = deque(maxlen=1)
        self._is_waiting = False
        self._is_closing = False
        self._is_recording_over = False
        self._ticks = count()
        self._judging = LatestWork(self, self._show_verdict, self._fail_to_judge)

        ready = ready_protocols()
        self.protocol = FileChoice("protocol", {"five-minute": ready["five-minute"], **ready}, "Ctrl+O")
        self.rig = FileChoice("rig", READY_RIGS, "Ctrl+Shift+O")
        self.run_button = button("Run", self._run_chosen, "Ctrl+R")
        self.chooser = QWidget()
        choices: list[Part] = [
            "Protocol",
            (self.protocol, 1),
            self.protocol.browse,
            "  Rig",
            (self.rig, 1),
            self.rig.browse,
        ]
        column(row(*choices, self.run_button), on=self.chooser)
        self.display = Display()
        self.controls = Controls()
        self.outlook = Outlook()
        self._checking = LatestWork(self, self._show_check, self.outlook.refuse)
        self._is_run_wanted = False
        self._outlook_or_display = QStackedWidget()
        self._outlook_or_display.addWidget(self.outlook)
        self._outlook_or_display.addWidget(self.display)
        self.finding_button = button("Read the whole finding", self.sessions_wanted.emit)
        self.controls.add_action(self.finding_button)
        column(self.chooser, (self._outlook_or_display, 1), self.controls, on=self)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

        self.controls.commanded.connect(self._send)
        self.controls.note_wanted.connect(self._take_note)
        self.controls.box_wanted.connect(self._correct_box)
        for choice in (self.protocol, self.rig):
            choice.chosen.connect(self._check_chosen)
        self._check_chosen()
        self._enable()
        for interval_ms, action in ((_TICK_MS, self._tick), (REFRESH_MS, self._refresh_verdict)):
            timer = QTimer(self, interval=interval_ms)
            timer.timeout.connect(action)
            timer.start()

    @property
    def is_running(self) -> bool:
        """Whether a session or a calibration is under way."""
        return self._operator is not None

    def start(
        self, work: Callable[[Operator], Any], *, attended: bool = True, then: Callable[[Any], object] | None = None
    ) -> Task:
        """Begin a session or a calibration, with this view as its operator. `then` gets its result, if it has one."""

        def finish(outcome: object) -> None:
            self._finish(outcome)
            if then:
                then(outcome)

        self.about_to_start.emit()
        self._checking.cancel()
        self._drop_verdict()
        self.display.begin()
        self.display.set_threshold(self.criteria.threshold)
        self._outlook_or_display.setCurrentWidget(self.display)
        self.display.announce("Starting", "…")
        self.session_id = None
        self._last_station = None
        operator = Operator(self._hold, attended=attended, hands_free=self.controls.hands_free.isChecked())
        self._operator = operator
        self._enable()
        self.started.emit()
        self.setFocus()
        return self.run_in_background(lambda: work(operator), finish, partial(self._finish, failed=True))

    def showEvent(self, event: QShowEvent) -> None:
        self._judge()  # A rescore or an exclusion under Sessions may have changed the verdict.

    def question_on_closing(self) -> str | None:
        return "A session is running. It will stop, and keep all that is recorded." if self.is_running else None

    def stop(self) -> None:
        self._is_closing = True
        self._send(Command.STOP)

    def complain(self, text: str) -> None:
        self.display.warn(text)

    def hear(self, event: Progress | Notice) -> None:
        self._hold(event)

    def _hold(self, event: events.Event) -> None:
        """Keep an event for the next tick, from any thread. Of the camera's frames, only the newest is kept."""
        if isinstance(event, events.Seen):
            self._newest_frame.append(event)
        else:
            self._events.append(event)
        if isinstance(event, events.Started) and event.showings_done:
            self._events.append(read_earlier_scores(self._lab, event))

    def _send(self, command: Command) -> None:
        if self._operator:
            self._operator.send(command)

    def _check_chosen(self, *, then_run: bool = False) -> None:
        """Show what the chosen protocol will take on the chosen rig. That may load a detector, which takes a while."""
        if self.is_running:
            return
        self._drop_verdict()
        self._outlook_or_display.setCurrentWidget(self.outlook)
        self.finding_button.hide()
        self.outlook.banner.proclaim("Checking the protocol and the rig…")
        self._is_run_wanted = then_run
        self._checking.request(partial(api.check, self.protocol.currentData(), self.rig.currentData(), lab=self._lab))

    def _show_check(self, checked: "CheckedStudy") -> None:
        self.outlook.present(checked)
        if self._is_run_wanted and not self._is_closing:
            protocol = self.protocol.currentData()
            rig = self.rig.currentData()
            self.start(lambda operator: api.run(protocol, rig, operator=operator, lab=self._lab, device=self._device))

    def _run_chosen(self) -> None:
        try:
            if all(editor.settle_edits() for editor in self.editors):
                self._check_chosen(then_run=True)  # Again, since the files may have been edited.
        except LabError as error:
            self._checking.cancel()
            self._outlook_or_display.setCurrentWidget(self.outlook)
            self.outlook.refuse(str(error))

    def _take_note(self) -> None:
        session_id = self.session_id
        station = self.display.station.number if self.display.station else None
        text, is_given = QInputDialog.getText(self, "Note", "A note for the report:")
        if session_id and is_given:
            self.run_in_background(lambda: api.add_note(session_id, text, station=station, lab=self._lab))

    def _correct_box(self) -> None:
        session_id = self.session_id
        station = self._last_station
        assert session_id
        assert station
        if box := ask_for_box(self, self._lab, session_id, station):
            # The session's own scorer sees the change, and scores the station again.
            self.run_in_background(partial(correct_box, self._lab, session_id, station, box))

    def _tick(self, *, is_last: bool = False) -> None:
        due_sounds = set()
        for held in (self._newest_frame, self._events):
            for _ in range(len(held)):
                event = held.popleft()
                self._take(event)
                if not isinstance(event, EarlierScores):
                    due_sounds.add(sounds.sound_of(event))
        if not self._operator:
            return
        self._operator.hands_free = self.controls.hands_free.isChecked()
        if self._operator.attended and self.controls.sound.isChecked():
            for sound in sorted(filter(None, due_sounds)):
                sounds.play(sound)
        self.display.refresh(with_plots=is_last or next(self._ticks) % _TICKS_A_PLOT == 0)
        self._enable()

    def _take(self, event: events.Event | EarlierScores) -> None:
        self.display.take(event)
        match event:
            case events.Started(session_id):
                self.session_id = session_id
            case events.Recorded(station):
                self._last_station = station.number
            case events.Waiting() | events.StationDue() | events.Showing() | events.Step() | events.RecordingOver():
                self._is_waiting = isinstance(event, events.Waiting)
                if self._is_closing:
                    self._send(Command.STOP)
        if isinstance(event, events.RecordingOver):
            self._is_recording_over = True
            self._judge()

    def _finish(self, outcome: object, *, failed: bool = False) -> None:
        self._tick(is_last=True)
        self._operator = None
        self._is_waiting = False
        self._is_recording_over = True
        self._judge()
        self.display.end()
        if failed:
            self.display.announce("It has failed", "Stopped", str(outcome), trouble=True)
        else:
            is_complete = getattr(outcome, "is_complete", True)
            self.display.announce("Finished", "Done" if is_complete else "Stopped", str(outcome))
        self._enable()
        self.finished.emit()

    def _refresh_verdict(self) -> None:
        if self.is_running and not self._judging.is_running:
            self._judge()

    def _judge(self) -> None:
        session_id = self.session_id
        criteria = self.criteria._asdict()
        if session_id and self._is_recording_over and not self._is_closing:
            self._judging.request(lambda: api.verdict(session_id, **criteria, lab=self._lab))

    def _show_verdict(self, finding: "Finding") -> None:
        self.display.brief(verdict_paragraphs(finding, self.criteria))

    def _fail_to_judge(self, message: str) -> None:
        self.display.brief([Paragraph(message, trouble=True)])

    def _drop_verdict(self) -> None:
        self._is_recording_over = False
        self._judging.cancel()

    def _enable(self) -> None:
        self.chooser.setVisible(not self.is_running)
        self.finding_button.setVisible(not self.is_running and self.session_id is not None)
        self.controls.enable(
            is_running=self.is_running,
            is_waiting=self._is_waiting,
            has_session=self.session_id is not None,
            has_recorded=self._last_station is not None,
        )
