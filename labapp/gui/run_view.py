"""What the operator watches during a session."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QGridLayout, QHBoxLayout, QProgressBar, QVBoxLayout, QWidget

from labapp.figures.palette import looks
from labapp.gui.picture import Picture
from labapp.gui.plot import LivePlot
from labapp.gui.widgets import Text
from labapp.protocol.plan import Station
from labapp.session import events
from labapp.session.study import Study
from labapp.store.frames import read_frames


class RunView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.heading = Text(scale=2, bold=True)
        self.directions = Text(scale=1.4)
        self.status = Text(scale=1.4, bold=True)
        self.warning = Text()
        self.camera, self.scored = Picture("The camera is off", is_live=True), Picture("Nothing is scored yet")
        self._camera_caption, self.scored_caption = Text("Camera"), Text("Last scored frame")
        self.plot = LivePlot()
        self.detector = QComboBox()
        self.detector.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.detector.setFocusPolicy(
            Qt.FocusPolicy.NoFocus
        )  # Or a stray Space would open it, and it would take the keys.
        self.detector.setPlaceholderText("Detector")
        self.detector.currentIndexChanged.connect(self._show_scores)
        self.recorded = QProgressBar(textVisible=False)
        self._newest: dict[str, events.Scored] = {}
        self._station: Station | None = None
        self._is_stale = False

        prompt = QVBoxLayout()
        for line in (self.heading, self.directions, self.status, self.warning):
            prompt.addWidget(line)
        prompt.addStretch()
        caption = QHBoxLayout()
        caption.addWidget(self.scored_caption, 1)
        caption.addWidget(self.detector)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.addWidget(self._camera_caption, 0, 0)
        grid.addWidget(self.camera, 1, 0)
        grid.addLayout(prompt, 0, 1, 2, 1)
        grid.addWidget(self.recorded, 2, 0)
        grid.addLayout(caption, 2, 1)
        grid.addWidget(self.plot, 3, 0)
        grid.addWidget(self.scored, 3, 1)
        for column, row, stretch in ((0, 1, 3), (1, 3, 2)):
            grid.setColumnStretch(column, stretch)
            grid.setRowStretch(row, stretch)

    def announce(self, heading: str, details: str = "", status: str = "", *, trouble: bool = False) -> None:
        self.heading.say(heading)
        self.directions.say(details)
        self.status.say(status, trouble=trouble)

    def begin(self, study: Study, simulated: bool) -> None:
        self._protocol = protocol = study.protocol
        self._newest = {}
        self.announce("Starting")
        self.warning.say("")
        self._camera_caption.say("Camera (simulated)" if simulated else "Camera")
        self.camera.clear()
        self.scored.clear()
        self.plot.begin(looks([patch.name for patch in protocol.patches], protocol.controls))
        self.detector.clear()
        self.detector.addItems([spec.name for spec in study.detectors])
        self.detector.setCurrentIndex(0)
        self.recorded.setRange(0, protocol.showing_count)
        self.recorded.setValue(0)
        self.recorded.setTextVisible(True)
        self.recorded.setFormat("%v of %m showings recorded")

    def take(self, event: events.Event) -> None:
        match event:
            case events.Notice(text, is_warning):
                (self.warning if is_warning else self.status).say(text, trouble=is_warning)
            case events.StationDue(station, is_retake):
                self._station = station
                self.camera.set_boxes([], None)
                heading = f"Station {station.number} of {self._protocol.station_count}{' again' * is_retake}"
                self.announce(heading, "\n".join(station.directions()))
            case events.PlanDone():
                self.announce("All stations are done")
            case events.Waiting(reason, is_trouble):
                self.status.say(reason, trouble=is_trouble)
            case events.Showing(_, patch):
                self.status.say("Finding the screen and the subject…" if patch is None else f"Recording {patch}…")
            case events.Seen(pixels, corners):
                self.camera.set_frame(pixels, corners)
            case events.Recorded() | events.Retaken():
                self.recorded.setValue(event.showings_done)
            case events.Scored():
                self._newest[event.detector] = event
                self._is_stale = True
                self.plot.add(event)
            case events.RecordingOver():
                self._station = None
                self.camera.clear()
                self.announce("Recording is over", status="Scoring the rest. Stop leaves that for later.")

    def refresh(self) -> None:
        """Scores are drawn once for each tick of the window's timer, however many came."""
        if self._is_stale:
            self._show_scores()

    def _show_scores(self) -> None:
        self._is_stale = False
        self.plot.redraw(self.detector.currentText())
        if event := self._newest.get(self.detector.currentText()):
            self.scored.set_frame(next(read_frames(event.archive, event.frames[-1:])))
            self.scored.set_boxes(event.scores[-1].boxes, event.subject_box)
            self.scored_caption.say(f"Last scored: {event.patch}, station {event.station.number}")
            if event.station == self._station:  # Boxes from another pose would mean nothing on the live picture.
                self.camera.set_boxes(event.scores[-1].boxes, event.subject_box)
