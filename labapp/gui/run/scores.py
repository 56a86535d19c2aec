"""The run's two plots: each frame's score, and the sweep so far."""

from collections import defaultdict, deque
from collections.abc import Collection
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QWidget

from labapp.figures.palette import Look
from labapp.gui.plots import Legend, Line, ScorePlot, Series
from labapp.gui.run.earlier import EarlierScores
from labapp.gui.widgets import column, row
from labapp.protocol.axes import AXES
from labapp.protocol.model import Pose
from labapp.protocol.plan import Station
from labapp.session.events import Scored

_MOST_POINTS = 600  # About as many as the plot is wide.
_LONGEST_LABEL = 40


class _Point(NamedTuple):
    number: int
    score: float
    patch: str


@dataclass
class _Sum:
    """The scores of one showing so far. They come in several spells."""

    total: float = 0
    count: int = 0


class LiveScores(QWidget):
    """The presence_score of one detector, as it comes in."""

    def __init__(self) -> None:
        super().__init__()
        self.frames = ScorePlot("Frames, in the order of scoring", lines=False)
        self.frames.setLimits(xMin=0, minXRange=10)
        self.sweep = ScorePlot("Distance (m)", lines=True)
        self._legend = Legend()
        self.detector = QComboBox(placeholderText="Detector")
        self.detector.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.detector.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # Or a stray Space would open it.
        self.detector.currentIndexChanged.connect(self.redraw)
        column((row((self.frames, 1), (self.sweep, 1)), 1), row((self._legend, 1), self.detector), on=self)
        self.begin({})

    def begin(self, looks: dict[str, Look], poses: Collection[Pose] = ()) -> None:
        """Empty the plots, for a session with these patches and planned poses."""
        self._looks = looks
        self._poses = poses
        self.sweep.setVisible(bool(poses))
        self._points: dict[str, deque[_Point]] = defaultdict(lambda: deque(maxlen=_MOST_POINTS))
        self._sums: dict[str, dict[Station, dict[str, _Sum]]] = defaultdict(dict)  # By detector, station and patch.
        self._newest: dict[str, Station] = {}
        self._legend.name(self._looks)
        self.detector.clear()
        self.redraw()

    def add(self, event: Scored) -> None:
        """Take in some frames' scores. `redraw` shows them."""
        sums = self._sums_at(event.detector, event.station)
        # Later frames fill in older stations, and must not pull the sweep back to those.
        if 0 in event.frames:
            self._newest[event.detector] = event.station
            sums[event.patch] = _Sum()  # A showing that is scored again begins again with its first frame.
        points = self._points[event.detector]
        for scores in event.scores:
            if scores.presence_score is not None:
                number = points[-1].number + 1 if points else 1
                points.append(_Point(number, scores.presence_score, event.patch))
                sums[event.patch].total += scores.presence_score
                sums[event.patch].count += 1

    def restore(self, earlier: EarlierScores) -> None:
        """Put into the sweep what was scored before a resume."""
        for showing in earlier.showings:
            sums = self._sums_at(showing.detector, showing.station)
            sums[showing.patch] = _Sum(showing.mean * showing.frames, showing.frames)
            self._newest[showing.detector] = showing.station

    def forget(self, station: Station) -> None:
        """Take a station that has been staged again out of the sweep."""
        for stations in self._sums.values():
            stations.pop(station, None)

    def next_detector(self) -> None:
        """Plot the next detector."""
        self.detector.setCurrentIndex((self.detector.currentIndex() + 1) % max(self.detector.count(), 1))

    def redraw(self) -> None:
        """Show all that has been added."""
        if self.detector.currentIndex() < 0 and self.detector.count():
            self.detector.setCurrentIndex(0)
        detector = self.detector.currentText()
        self.frames.draw(self._frame_series(detector), self._looks)
        self.sweep.draw(self._sweep_series(detector), self._looks)

    def _sums_at(self, detector: str, station: Station) -> dict[str, _Sum]:
        if detector not in self._newest:
            self.detector.addItem(detector)
            self._newest[detector] = station
        return self._sums[detector].setdefault(station, defaultdict(_Sum))

    def _frame_series(self, detector: str) -> Series:
        series = {}
        for patch in self._looks:
            points = [point for point in self._points[detector] if point.patch == patch]
            series[Line(patch)] = ([point.number for point in points], [point.score for point in points])
        return series

    def _sweep_series(self, detector: str) -> Series:
        """The plan's longest run of poses through the newest station, for its subject and its condition."""
        newest = self._newest.get(detector)
        if not newest or not newest.pose:
            return {}
        alike = [
            (station.pose, sums)
            for station, sums in self._sums[detector].items()
            if station.pose and station.subject == newest.subject and station.condition == newest.condition
        ]
        here = newest.pose
        planned = {axis: [getattr(pose, axis) for pose in self._poses if _is_along(here, axis, pose)] for axis in AXES}
        axis = max(planned, key=lambda axis: len(planned[axis]))
        self.sweep.label(f"{AXES[axis].label}: {staged(newest)[:_LONGEST_LABEL]}", "Confidence")
        if values := planned[axis]:
            self.sweep.setXRange(min(values), max(values), padding=0.05)
        run = _run_through(here, axis, alike)
        series = {}
        for patch in self._looks:
            means = {}
            for x, repeats in sorted(run.items()):
                if scored := [sums[patch] for sums in repeats if sums[patch].count]:
                    means[x] = fmean(each.total / each.count for each in scored)
            series[Line(patch)] = (list(means), list(means.values()))
        return series


def staged(station: Station) -> str:
    """Name a station's subject, and its condition if it has one."""
    return f"{station.subject}, {station.condition}" if station.condition else station.subject


def _is_along(here: Pose, axis: str, pose: Pose) -> bool:
    return pose._replace(**{axis: getattr(here, axis)}) == here


def _run_through(
    here: Pose, axis: str, stations: list[tuple[Pose, dict[str, _Sum]]]
) -> dict[float, list[dict[str, _Sum]]]:
    """The repeats at each value of `axis`, among the stations whose pose differs from `here` in nothing else."""
    run = defaultdict(list)
    for pose, sums in stations:
        if _is_along(here, axis, pose):
            run[getattr(pose, axis)].append(sums)
    return run
