"""The chosen sessions' map of outcomes, their scores along a sweep, and each patch's figures."""

from collections.abc import Callable, Iterable
from functools import partial

import pandas as pd
from PySide6.QtCore import Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QComboBox, QTabWidget, QVBoxLayout, QWidget

from labapp.base.metrics import Metric
from labapp.gui.labels import METRIC_LABELS
from labapp.gui.plots import DASH_NAMES, Legend, Line, ScorePlot
from labapp.gui.sessions.finding import OpenedSessions
from labapp.gui.sessions.outcome_grid import OutcomeGrid, Row
from labapp.gui.sessions.outcome_map import OutcomeMap, outcome_key
from labapp.gui.sessions.selection import Choice, Selection, select, setting_choices
from labapp.gui.table import Table
from labapp.gui.view import LatestWork, View
from labapp.gui.widgets import Part, Text, column, row
from labapp.protocol.axes import AXES

_MOST_SHOWINGS_LISTED = 1000

_Pick = Callable[[Selection], pd.DataFrame]
"""It finds the showings behind what was clicked, in a selection that may have been renewed since."""


class ResultsPane(View):
    """The map has every detector, rig and condition. The plot and the table have one rig and one condition."""

    picked = Signal(object, str, float, bool)
    """The showings to list, the score to give for each, the threshold, and whether a click asked for them."""

    def __init__(self) -> None:
        super().__init__()
        self._opened: OpenedSessions | None = None
        self._selection: Selection | None = None
        self._pick: _Pick = _doubtful_first
        self._selecting = LatestWork(self, self._draw, self.complain)
        self.setting = self._chooser("Detectors, condition and rig")
        self.score = self._chooser("Score")
        self.sweep = self._chooser("Sweep")
        self.subject = self._chooser("Subject")
        self.subject.setMinimumContentsLength(12)
        self.score.addItems(list(METRIC_LABELS.values()))
        self.map = OutcomeMap()
        self.plot = ScorePlot("", lines=True)
        self.legend = Legend()
        self.statistics = Table()
        self.scope = Text()
        self.tabs = QTabWidget()
        self._add_tab("Outcomes", "Ctrl+M", (self.map, 1), outcome_key())
        self._add_tab("Scores", "Ctrl+P", self.sweep, (self.plot, 1), self.legend)
        self._add_tab("Table", "Ctrl+T", (self.statistics, 1), self.scope)
        self._plotted = QWidget()
        column(row((self.setting, 1), (self.score, 1)), on=self._plotted)
        self.tabs.setCornerWidget(self.subject)
        column((self.tabs, 1), self._plotted, self.status, on=self)
        self.map.picked.connect(lambda *cell: self._choose_showings(partial(_in_cell, *cell)))
        self.plot.picked.connect(lambda *point: self._choose_showings(partial(_at_point, *point)))
        self.tabs.currentChanged.connect(self._show_choosers)
        self._show_choosers()
        self.status.hide()

    @property
    def chosen_metric(self) -> Metric:
        """The chosen score."""
        return list(METRIC_LABELS)[self.score.currentIndex()]

    def present(self, opened: OpenedSessions) -> None:
        """Show these sessions. The choices stay, as far as they still apply."""
        if not opened.settings:
            self.clear()
            return
        self._opened = opened
        chosen = self.setting.currentText() if self.setting.count() > 1 else ""  # One alone was not chosen.
        _offer(self.setting, setting_choices(opened), chosen)
        self._select()

    def clear(self) -> None:
        """Show no session."""
        self._selecting.cancel()
        self._opened = None
        self._selection = None
        self._pick = _doubtful_first
        self.map.draw(OutcomeGrid([], [], {}, {}))
        self.plot.draw({}, {})
        self.legend.name({})
        self.scope.say("")
        self.statistics.fill([])
        self.picked.emit([], self.chosen_metric, 0, False)

    def complain(self, text: str) -> None:
        super().complain(text)
        self.status.show()

    def _chooser(self, name: str) -> QComboBox:
        chooser = QComboBox()
        chooser.setToolTip(name)
        chooser.setAccessibleName(name)
        chooser.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        chooser.setMinimumContentsLength(6)
        chooser.activated.connect(self._select)
        return chooser

    def _add_tab(self, name: str, key: str, *parts: Part) -> None:
        page = QWidget()
        QVBoxLayout(page).addLayout(column(*parts))
        self.tabs.addTab(page, f"{name} ({key})")
        QShortcut(QKeySequence(key), self).activated.connect(partial(self.tabs.setCurrentWidget, page))

    def _show_choosers(self) -> None:
        page = self.tabs.currentWidget()
        self._plotted.setVisible(not page.isAncestorOf(self.map))
        self.subject.setEnabled(not page.isAncestorOf(self.statistics))

    def _select(self) -> None:
        opened = self._opened
        if not opened:
            return
        choice = Choice(
            settings=setting_choices(opened)[self.setting.currentText()],
            metric=self.chosen_metric,
            sweep=self.sweep.currentText() if self.sweep.count() > 1 else "",  # One alone was not chosen.
            subject=self.subject.currentText(),
        )
        self._selecting.request(lambda: select(opened, choice))

    def _draw(self, selection: Selection) -> None:
        pool = selection.opened.pool
        metric = selection.choice.metric
        if last := self._selection:
            if last.opened.pool.looks != pool.looks:
                self.plot.draw({}, {})  # A line keeps the look that it was first drawn in.
            if (last.choice.sweep, last.sources) != (selection.choice.sweep, selection.sources):
                self._pick = _doubtful_first
                self.map.clearSelection()
        self._selection = selection
        self.status.hide()
        _offer(self.sweep, selection.sweeps, selection.choice.sweep)
        _offer(self.subject, selection.subjects, selection.choice.subject)
        self.map.draw(selection.grid)
        self.plot.label(AXES[selection.axis].label if selection.axis in AXES else "Station", METRIC_LABELS[metric])
        self.plot.set_threshold(pool.threshold)
        self.plot.threshold.setVisible(not metric.endswith("objectness"))  # The threshold is one of confidence.
        self.plot.draw(selection.series, pool.looks)
        self.legend.name(pool.looks, _dash_remarks(selection))
        self.scope.say(selection.scope)
        self.statistics.fill(selection.table, selection.headings)
        self._list_showings(is_clicked=False)

    def _choose_showings(self, pick: _Pick) -> None:
        self._pick = pick
        self._list_showings(is_clicked=True)

    def _list_showings(self, *, is_clicked: bool) -> None:
        selection = self._selection
        assert selection
        pool = selection.opened.pool
        listed = self._pick(selection)[:_MOST_SHOWINGS_LISTED].to_dict("records")
        # The store knows a detector and a patch by their names, and not by the pool's labels.
        for showing in listed:
            showing["detector_name"] = pool.detectors[showing["detector"]].name
            showing["patch_name"] = pool.patches[showing["patch"]].name
        self.picked.emit(listed, selection.choice.metric, pool.threshold, is_clicked)


def _offer(chooser: QComboBox, items: Iterable[str], wanted: str) -> None:
    """Give a chooser these items. If they are the same, it is left alone, since the user may have it open."""
    items = list(items)
    if items != [chooser.itemText(index) for index in range(chooser.count())]:
        chooser.clear()
        chooser.addItems(items)
    chooser.setCurrentText(wanted)


def _dash_remarks(selection: Selection) -> list[str]:
    sources = selection.sources
    if len(sources) > len(DASH_NAMES):
        return ["There are too many lines to tell apart. Choose one detector, or fewer sessions."]
    titles = {results.session.id: results.title for results in selection.opened.pool.sessions}
    remarks = []
    for dashes, source in zip(DASH_NAMES, sources, strict=False):
        names = [source.detector, titles[source.session]] if len(titles) > 1 else [source.detector]
        remarks.append(f"{dashes.capitalize()}: {', '.join(names)}.")
    return remarks if len(remarks) > 1 else []


def _in_cell(row: Row, pose: str, selection: Selection) -> pd.DataFrame:
    return selection.grid.showings_at(row, pose)


def _at_point(line: Line, x: float, selection: Selection) -> pd.DataFrame:
    """The showings of every patch at a point's place, those of its own patch first."""
    showings = selection.showings
    source = selection.sources[line.style]
    is_there = (showings["session"] == source.session) & (showings[selection.axis] == x)
    there = showings[is_there & (showings["detector"] == source.detector)]
    return there.sort_values("patch", key=lambda patches: patches != line.patch, kind="stable")


def _doubtful_first(selection: Selection) -> pd.DataFrame:
    """The flagged and excluded showings come first, and then those in which the subject was most often unseen."""
    showings = pd.concat([selection.grid.showings[setting] for setting in selection.choice.settings])
    is_sound = showings["excluded"].isna() & (showings["flags"] == "")
    ranked = showings.assign(is_sound=is_sound)
    return ranked.sort_values(["is_sound", "missed", "whole"], ascending=[True, False, True])
