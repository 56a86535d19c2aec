"""The run's two plots: each frame's score, and the sweep so far."""

from collections import defaultdict, deque
from statistics import fmean

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QWidget

from labapp.figures.palette import Look
from labapp.gui.plots import Legend, ScorePlot
from labapp.gui.widgets import column, row
from labapp.protocol.axes import AXES
from labapp.protocol.plan import Station
from labapp.session.events import Scored

_POINTS = 600


class LiveScores(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.frames, self.sweep = ScorePlot("Frame", lines=False), ScorePlot("Distance (m)", lines=True)
        self.frames.setLimits(xMin=0, minXRange=10)
        self._legend = Legend()
        self.detector = QComboBox(placeholderText="Detector")
        self.detector.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.detector.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # Or a stray Space would open it.
        self.detector.currentIndexChanged.connect(self.redraw)
        column((row((self.frames, 1), (self.sweep, 1)), 1), row((self._legend, 1), self.detector), on=self)
        self.begin({})

    def begin(self, looks: dict[str, Look]) -> None:
        self._looks = looks
        self._points: dict[str, deque[tuple[int, float, str]]] = defaultdict(lambda: deque(maxlen=_POINTS))
        self._sums: dict[tuple[str, str], dict[Station, dict[str, list[float]]]] = defaultdict(dict)
        self._newest: dict[str, Station] = {}
        self._legend.name(self._looks)
        self.detector.clear()
        self.redraw()

    def add(self, event: Scored) -> None:
        if event.detector not in self._newest:
            self.detector.addItem(event.detector)
        self._newest[event.detector] = station = event.station
        points = self._points[event.detector]
        values = [scores.subject_score for scores in event.scores if scores.subject_score is not None]
        for value in values:
            points.append((points[-1][0] + 1 if points else 1, value, event.patch))
        patches = self._sums[event.detector, station.subject].setdefault(station, {})
        total, count = patches.get(event.patch, (0, 0)) if event.frames[0] else (0, 0)  # From 0, it is scored afresh.
        patches[event.patch] = [total + sum(values), count + len(values)]

    def forget(self, station: Station) -> None:
        for stations in self._sums.values():
            stations.pop(station, None)

    def next_detector(self) -> None:
        self.detector.setCurrentIndex((self.detector.currentIndex() + 1) % max(self.detector.count(), 1))

    def redraw(self) -> None:
        if self.detector.currentIndex() < 0 and self.detector.count():
            self.detector.setCurrentIndex(0)
        detector = self.detector.currentText()
        mine = {name: [point for point in self._points[detector] if point[2] == name] for name in self._looks}
        self.frames.draw(
            {(name, 0): ([p[0] for p in each], [p[1] for p in each]) for name, each in mine.items()}, self._looks
        )
        self.sweep.draw(self._sweep(detector), self._looks)

    def _sweep(self, detector: str) -> dict[tuple[str, int], tuple[list[float], list[float]]]:
        """The longest run of poses through the newest station, for its subject."""
        if not (newest := self._newest.get(detector)) or not (here := newest.pose):
            return {}
        stations = [
            (station.pose, sums) for station, sums in self._sums[detector, newest.subject].items() if station.pose
        ]
        runs = {
            axis: [
                (getattr(pose, axis), sums)
                for pose, sums in stations
                if pose._replace(**{axis: getattr(here, axis)}) == here
            ]
            for axis in AXES
        }
        axis = max(runs, key=lambda axis: len({x for x, _ in runs[axis]}))
        self.sweep.label(f"{AXES[axis].label}: {newest.subject[:30]}", "subject_score")
        series = {}
        for name in self._looks:
            means = defaultdict(list)
            for x, sums in sorted(runs[axis], key=lambda each: each[0]):
                if name in sums and sums[name][1]:
                    means[x].append(sums[name][0] / sums[name][1])
            series[name, 0] = list(means), [fmean(repeats) for repeats in means.values()]
        return series
