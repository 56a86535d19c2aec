"""What the operator watches during a session or a calibration."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QProgressBar, QStackedWidget, QWidget

from labapp.base.progress import Notice, Progress
from labapp.gui.frame_view import FrameView
from labapp.gui.run.earlier import EarlierScores
from labapp.gui.run.meter import BrightnessMeter
from labapp.gui.run.scores import LiveScores, staged
from labapp.gui.run.signs import Sign, TopDown
from labapp.gui.widgets import GOOD, TROUBLE, Page, Paragraph, Text, column, row
from labapp.protocol.plan import Station
from labapp.session import events
from labapp.session.tally import Tally

_DETAIL_LINES = 5
_WARNINGS_SHOWN = 2


class Display(QWidget):
    """The prompt, the camera's picture, the plots and the progress. While the camera is off, text takes its place."""

    def __init__(self) -> None:
        super().__init__()
        self.heading = Text(scale=2, bold=True)
        self.pose = Sign()
        self.advice = Sign()
        self.details = Text(scale=1.1)
        self.details.setFixedHeight(_DETAIL_LINES * self.details.fontMetrics().lineSpacing() + 2)
        self.camera = FrameView("Waiting for the camera…", is_live=True)
        self.briefing = Page(scale=1.15)
        self.briefing.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # Or it would take the clicker's keys.
        self._camera_or_briefing = QStackedWidget()
        self._camera_or_briefing.addWidget(self.camera)
        self._camera_or_briefing.addWidget(self.briefing)
        self.meter = BrightnessMeter()
        self.room = TopDown()
        self.scores = LiveScores()
        self.warning = Text(bold=True)
        self.progress = QProgressBar()
        self.pace = Text(wrap=False)
        self._warnings: list[str] = []
        prompt = column(self.heading, (self.pose, 5), (self.advice, 4), self.meter, self.details)
        column(
            (row((prompt, 6), (self._camera_or_briefing, 5)), 5),
            (row((self.room, 1), (self.scores, 5)), 3),
            self.warning,
            row((self.progress, 1), self.pace),
            on=self,
        )
        QShortcut(QKeySequence("D"), self).activated.connect(self.scores.next_detector)
        self.begin()

    def brief(self, paragraphs: Sequence[Paragraph]) -> None:
        """Show text in the place of the camera's picture, until the next `begin`."""
        self.briefing.say(paragraphs)
        self._camera_or_briefing.setCurrentWidget(self.briefing)

    def announce(self, heading: str, large: str, advice: str = "", details: str = "", *, trouble: bool = False) -> None:
        """Replace the whole prompt."""
        self.heading.say(heading)
        self.pose.say(large)
        self.advice.say(advice, TROUBLE if trouble else None)
        self.details.say(details)

    def begin(self) -> None:
        """Clear all that the last session left."""
        self.tally: Tally | None = None
        self.station: Station | None = None
        self._has_unplotted_scores = False
        self._warnings = []
        self._mark = ""
        self.warning.hide()
        self.meter.hide()
        self._camera_or_briefing.setCurrentWidget(self.camera)
        self.camera.clear()
        self.room.point(None)
        self.scores.begin({})
        self.scores.hide()
        self.progress.hide()
        self.pace.say("")

    def set_threshold(self, threshold: float) -> None:
        """Set the confidence from which boxes are drawn, and at which the plots have their line."""
        self.camera.threshold = threshold
        self.scores.frames.set_threshold(threshold)
        self.scores.sweep.set_threshold(threshold)

    def end(self) -> None:
        """Clear what is true only while the work goes on."""
        self.camera.clear()
        self.room.point(None)
        self.pace.say("")
        self.meter.hide()
        if self._camera_or_briefing.currentWidget() is self.camera:
            self.brief([Paragraph("The camera is off.")])

    def take(self, event: events.Event | EarlierScores) -> None:
        """Show what the runner has said."""
        if self.tally and not isinstance(event, EarlierScores):
            self.tally.take(event)
        if isinstance(event, events.Showing | events.Step | events.StationDue):
            self.meter.hide()
        match event:
            case events.Meter():
                self.meter.read(event)
            case events.Seen(pixels, corners):
                self.camera.set_frame(pixels, corners)
            case Notice(text, is_warning=True):
                self.warn(text)
            case Notice(text):
                self.advice.say(text)
            case Progress():
                self.advice.say(str(event))
            case events.Started():
                self.tally = Tally(event)
                self._mark = " (simulated)" if event.simulated else ""
                self.scores.begin(event.looks, event.protocol.poses)
                self.scores.show()
                self.progress.show()
            case EarlierScores():
                self.scores.restore(event)
                self._has_unplotted_scores = True
            case events.Step(number, count, words):
                self.announce(f"Calibration: step {number} of {count}", words)
            case events.StationDue():
                self._ask_for_station(event)
            case events.Guidance():
                self._guide(event)
            case events.Waiting(reason, is_trouble):
                self.advice.say(reason, TROUBLE if is_trouble else None)
            case events.Showing(_, patch):
                self.advice.say("Finding the screen…" if patch is None else f"Recording {patch}")
            case events.Cue(move):
                self.pose.say(str(event), GOOD if move else None)
            case events.Retaken(station):
                self.scores.forget(station)
            case events.Scored():
                self._add_scores(event)
            case events.PlanDone():
                self.room.point(None)
                self.announce(f"All stations are done{self._mark}", "Done")
            case events.RecordingOver():
                self.station = None
                self.camera.clear()
                self.room.point(None)
                self.brief([Paragraph("Working out the verdict…")])
                self.announce(f"Recording is over{self._mark}", "Scoring", "Stop leaves the rest for later")

    def warn(self, text: str) -> None:
        """Show a warning until later ones push it out."""
        self._warnings = [*self._warnings, text][-_WARNINGS_SHOWN:]
        self.warning.say("\n".join(self._warnings), trouble=True)
        self.warning.show()

    def refresh(self, *, with_plots: bool) -> None:
        """Bring the progress up to date with the events that were taken."""
        if tally := self.tally:
            self.progress.setRange(0, tally.protocol.showing_count)
            self.progress.setFormat("%v of %m showings")
            self.progress.setValue(tally.done)
            pace = f"Scores to compute: {tally.backlog:,}" if tally.backlog else "Scoring is up to date"
            if tally.done < tally.protocol.showing_count:
                pace = f"About {tally.time_left} left.  {pace}"
            self.pace.say(pace)
        if self._has_unplotted_scores and with_plots:
            self._has_unplotted_scores = False
            self.scores.redraw()

    def _ask_for_station(self, due: events.StationDue) -> None:
        assert self.tally
        station = due.station
        self.station = station
        self.camera.set_boxes([], None)
        self.room.point(station.pose)
        place = f"Station {station.number} of {self.tally.protocol.station_count}"
        if due.is_retake:
            place += " again"
        heading = f"{place}: {staged(station)}{self._mark}"
        self.announce(heading, station.headline(), details="\n".join(station.directions()))

    def _guide(self, guidance: events.Guidance) -> None:
        advice = guidance.advice.replace("° ", "°\N{NO-BREAK SPACE}")
        self.advice.say(advice, GOOD if guidance.is_in_place else None)
        if self.station:
            self.room.point(self.station.pose, guidance.measured, guidance.is_in_place)
            measured = f"Measured: {guidance.reading or 'nothing yet'}"
            self.details.say("\n".join([*self.station.directions()[1:], measured]))

    def _add_scores(self, scored: events.Scored) -> None:
        self.scores.add(scored)
        self._has_unplotted_scores = True
        # Boxes from another pose, or of a subject who has moved on, would mean nothing on the live picture.
        is_in_view = scored.station == self.station and scored.station.pose is not None
        if is_in_view and self.scores.detector.currentText() in ("", scored.detector):
            self.camera.set_boxes(scored.scores[-1].boxes, scored.subject_box)
