"""Live plots, in the system's theme and in each patch's own look."""

import html
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QSize, Qt, Signal

from labapp.base.metrics import THRESHOLD
from labapp.figures.palette import Look
from labapp.gui.widgets import Text

# A look's marker is Matplotlib's. These are the same shapes in pyqtgraph, and as letters.
_SYMBOLS = {"^": "t1", "v": "t", "D": "d", "P": "+", "X": "x", "1": "t2", "2": "t3"}
_GLYPHS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼", "P": "✚", "X": "✖", "x": "✖", "+": "✚", "1": "▶", "2": "◀"}
_DASHES = {
    "solid": None,
    "dashed": [5, 3],
    "dotted": [1, 2],
    "dash-dotted": [6, 2, 1, 2],
    "long-dashed": [12, 4],
    "dash-dot-dotted": [6, 2, 1, 2, 1, 2],
}
DASH_NAMES = list(_DASHES)
_MOST_IN_A_LEGEND = 24
_THRESHOLD_COLOUR = "#E04848"  # No patch has it, and it reads in both themes.


class Line(NamedTuple):
    """Which line of a plot is meant."""

    patch: str
    style: int = 0
    """Its number among the lines of that patch, which chooses its dashes."""


Series = Mapping[Line, tuple[Sequence[float], Sequence[float]]]
"""The x and y of each line."""


class Plot(pg.PlotWidget):
    """A plot that follows the theme, and that the mouse cannot drag away."""

    def __init__(self, x_label: str, y_label: str) -> None:
        super().__init__()
        for side in ("left", "bottom"):
            self.getAxis(side).enableAutoSIPrefix(False)
        self.label(x_label, y_label)
        self.setMouseEnabled(x=False, y=False)
        self.setMenuEnabled(False)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.hideButtons()
        self.showGrid(y=True, alpha=0.15)
        self.getPlotItem().setContentsMargins(2, 8, 10, 2)
        self.setMinimumSize(200, 130)
        self._paint_in_theme()

    def sizeHint(self) -> QSize:
        return self.minimumSize()

    def label(self, x_label: str, y_label: str) -> None:
        """Name the axes."""
        self.setLabel("bottom", html.escape(x_label))
        self.setLabel("left", html.escape(y_label))
        self.getAxis("left").setWidth(self.fontMetrics().height() + self.fontMetrics().horizontalAdvance("0.000") + 8)

    def changeEvent(self, event: QEvent) -> None:
        is_built = vars(self).get("plotItem") is not None  # Events come while pyqtgraph is still constructing it.
        if event.type() == QEvent.Type.PaletteChange and is_built:
            self._paint_in_theme()
        super().changeEvent(event)

    def _paint_in_theme(self) -> None:
        self.setBackground(self.palette().base().color())
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(self.palette().placeholderText().color())
            self.getAxis(side).setTextPen(self.palette().text().color())


class ScorePlot(Plot):
    """Scores from 0 to 1 for each patch, with the threshold under which a box is not reported."""

    picked = Signal(object, float)
    """The `Line` and the x of a point that was clicked."""

    def __init__(self, x_label: str, *, lines: bool) -> None:
        super().__init__(x_label, "Confidence")
        self._has_lines = lines
        self.series: dict[Line, pg.PlotDataItem] = {}
        self.setYRange(0, 1, padding=0.03)
        self.threshold = pg.InfiniteLine(
            THRESHOLD,
            angle=0,
            pen=pg.mkPen(_THRESHOLD_COLOUR, style=Qt.PenStyle.DashLine),
            label="threshold {value:g}",
            labelOpts={"color": _THRESHOLD_COLOUR, "position": 0.99, "anchors": [(1, 0), (1, 0)]},
        )
        self.addItem(self.threshold, ignoreBounds=True)

    def set_threshold(self, threshold: float) -> None:
        """Move the threshold's line."""
        self.threshold.setValue(threshold)
        self.threshold.label.setText(f"threshold {threshold:g}")  # It follows by itself only while it is in view.

    def draw(self, series: Series, looks: Mapping[str, Look]) -> None:
        """Show these lines, and no others."""
        for line in self.series.keys() - series.keys():
            self.removeItem(self.series.pop(line))
        for line, (x, y) in series.items():
            if line not in self.series:
                self.series[line] = self._add(line, looks[line.patch])
            self.series[line].setData(x, y)

    def _add(self, line: Line, look: Look) -> pg.PlotDataItem:
        dash = _DASHES[DASH_NAMES[line.style % len(_DASHES)]]
        is_hollow = line.style > 0  # A line of one point has no dashes to be told by.
        item = self.plot(
            pen=pg.mkPen(look.colour, width=1.5, dash=dash) if self._has_lines else None,
            symbol=_SYMBOLS.get(look.marker, look.marker),
            symbolBrush=None if is_hollow else look.colour,
            symbolPen=pg.mkPen(look.colour, width=1.5) if is_hollow else None,
            symbolSize=11 if self._has_lines else 6,
            antialias=self._has_lines,
        )
        item.sigPointsClicked.connect(lambda _, points, *__: self.picked.emit(line, points[0].pos().x()))
        return item


class Legend(Text):
    """The key to a plot."""

    def name(self, looks: Mapping[str, Look], remarks: Sequence[str] = ()) -> None:
        """Show each patch's marker with its name, and then the remarks."""
        self.setTextFormat(Qt.TextFormat.RichText)
        keys = [
            f'<span style="color: {look.colour}">{_GLYPHS[look.marker]}</span>&nbsp;{html.escape(name)}'
            for name, look in list(looks.items())[:_MOST_IN_A_LEGEND]
        ]
        self.setText(" &nbsp; ".join([*keys, *map(html.escape, remarks)]))
