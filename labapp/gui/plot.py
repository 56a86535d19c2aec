"""The live plot: each frame's score, in the order recorded."""

import html
from collections import defaultdict, deque
from collections.abc import Mapping

import pyqtgraph as pg
from PySide6.QtCore import Qt

from labapp.figures.palette import Look
from labapp.session.events import Scored

_POINTS = 1500
_SYMBOLS = {"^": "t1", "v": "t", "D": "d", "P": "+", "X": "x", "1": "t2", "2": "t3"}


class LivePlot(pg.PlotWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setBackground(self.palette().base().color())
        self._ink = self.palette().text().color()
        for side, label in (("left", "subject_score"), ("bottom", "Frame")):
            self.getAxis(side).setTextPen(self._ink)
            self.getAxis(side).enableAutoSIPrefix(False)
            self.setLabel(side, label)
        self.setYRange(0, 1)
        self.setLimits(xMin=0, minXRange=10)
        self.setMouseEnabled(x=False, y=False)
        self.setMenuEnabled(False)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.hideButtons()
        self.showGrid(y=True, alpha=0.2)
        self._legend = pg.LegendItem(labelTextColor=self._ink)
        self.getPlotItem().layout.addItem(self._legend, 2, 3)
        self.getPlotItem().layout.setColumnFixedWidth(3, 150)
        self.begin({})

    def begin(self, looks: Mapping[str, Look]) -> None:
        self.clear()
        self._legend.clear()
        self._points: dict[str, deque[tuple[int, float, str]]] = defaultdict(lambda: deque(maxlen=_POINTS))
        self.series = {}
        for name, look in looks.items():
            symbol = _SYMBOLS.get(look.marker, look.marker)
            self.series[name] = pg.ScatterPlotItem(pen=None, brush=look.colour, symbol=symbol, size=8)
            self.addItem(self.series[name])
            self._legend.addItem(self.series[name], html.escape(name))
        self._legend.setMaximumHeight(24 * len(looks))

    def add(self, event: Scored) -> None:
        points = self._points[event.detector]
        for scores in event.scores:
            if scores.subject_score is not None:
                points.append((points[-1][0] + 1 if points else 1, scores.subject_score, event.patch))

    def redraw(self, detector: str) -> None:
        for name, series in self.series.items():
            mine = [point for point in self._points[detector] if point[2] == name]
            series.setData([point[0] for point in mine], [point[1] for point in mine])
