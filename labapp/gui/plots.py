"""Live plots, in the system's theme and in each patch's own look."""

import html
from collections.abc import Mapping, Sequence

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QSize, Qt, Signal

from labapp.figures.palette import Look
from labapp.gui.widgets import Text

_SYMBOLS = {"^": "t1", "v": "t", "D": "d", "P": "+", "X": "x", "1": "t2", "2": "t3"}
_GLYPHS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼", "P": "✚", "X": "✖", "x": "✖", "+": "✚", "1": "▶", "2": "◀"}
_DASHES = (Qt.PenStyle.SolidLine, Qt.PenStyle.DashLine, Qt.PenStyle.DotLine, Qt.PenStyle.DashDotLine)
DASH_NAMES = ("solid", "dashed", "dotted", "dash-dotted")

Series = Mapping[tuple[str, int], tuple[Sequence[float], Sequence[float]]]
"""For a patch and the number of its line's style: x and y."""


class Plot(pg.PlotWidget):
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
        self.setLabel("bottom", html.escape(x_label))
        self.setLabel("left", html.escape(y_label))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and vars(self).get("plotItem"):
            self._paint_in_theme()
        super().changeEvent(event)

    def _paint_in_theme(self) -> None:
        self.setBackground(self.palette().base().color())
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(self.palette().placeholderText().color())
            self.getAxis(side).setTextPen(self.palette().text().color())


class ScorePlot(Plot):
    picked = Signal(object, float)

    def __init__(self, x_label: str, *, lines: bool) -> None:
        super().__init__(x_label, "subject_score")
        self._has_lines = lines
        self.series: dict[tuple[str, int], pg.PlotDataItem] = {}
        self.setYRange(0, 1, padding=0.03)

    def draw(self, series: Series, looks: Mapping[str, Look]) -> None:
        for key in self.series.keys() - series.keys():
            self.removeItem(self.series.pop(key))
        for key, (x, y) in series.items():
            if key not in self.series:
                look, dash = looks[key[0]], _DASHES[key[1] % len(_DASHES)]
                self.series[key] = item = self.plot(
                    pen=pg.mkPen(look.colour, width=1.5, style=dash) if self._has_lines else None,
                    symbol=_SYMBOLS.get(look.marker, look.marker),
                    symbolBrush=look.colour,
                    symbolPen=None,
                    symbolSize=11 if self._has_lines else 6,
                    antialias=self._has_lines,
                )
                item.sigPointsClicked.connect(
                    lambda _, points, *__, key=key: self.picked.emit(key, points[0].pos().x())
                )
            self.series[key].setData(x, y)


class Legend(Text):
    def name(self, looks: Mapping[str, Look]) -> None:
        self.setTextFormat(Qt.TextFormat.RichText)
        keys = (
            f'<span style="color: {look.colour}">{_GLYPHS[look.marker]}</span>&nbsp;{html.escape(name)}'
            for name, look in list(looks.items())[:24]
        )
        self.setText(" &nbsp; ".join(keys))
