"""The map of outcomes, as a table whose cells are bars. Only the cells in view cost anything."""

import math
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QRect, Qt, Signal
from PySide6.QtGui import QColor, QFont, QPainter, QPen, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from labapp.base.metrics import Outcome
from labapp.base.wording import percent
from labapp.figures.palette import OUTCOME_COLOURS
from labapp.gui.labels import OUTCOME_LABELS
from labapp.gui.sessions.outcome_grid import OutcomeGrid, Shares
from labapp.gui.widgets import Text, as_markup

_Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole
_ROW_HEIGHTS_PX = (22, 44)
_LEAST_BAR_PX = 3  # So that one unseen frame in a thousand still shows.
_WIDEST_NAME_PX = 260
_SLACK = 1e-9


class OutcomeMap(QTableView):
    """Each cell is divided by the shares of its frames that were unseen, seen in part and seen whole."""

    picked = Signal(object, str)
    """The `Row` and the pose of a cell that was clicked, or reached with the arrow keys."""

    def __init__(self) -> None:
        super().__init__()
        self.grid = OutcomeGrid([], [], {}, {})
        self._model = _Cells(self)
        self.setModel(self._model)
        self.setItemDelegate(_Bars(self))
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setCornerButtonEnabled(False)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.setSectionsClickable(False)
            header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setMaximumWidth(_WIDEST_NAME_PX)
        self.verticalHeader().setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.selectionModel().selectionChanged.connect(self._pick)

    def draw(self, grid: OutcomeGrid) -> None:
        """Show a map. If it has the rows and columns of the last, the chosen cell stays chosen."""
        if (grid.rows, grid.poses) == (self.grid.rows, self.grid.poses):
            self.grid = grid
            self.viewport().update()
            return
        self._model.beginResetModel()
        self.grid = grid
        self._model.endResetModel()
        self.updateGeometries()
        self._fit_cells()

    def shares_at(self, index: _Index) -> Shares | None:
        """Give what a cell shows, if anything."""
        row = self.grid.rows[index.row()]
        return self.grid.cells.get((row.setting, row.patch, self.grid.poses[index.column()]))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_cells()

    def _fit_cells(self) -> None:
        room = self.maximumViewportSize()
        lines = {line for pose in self.grid.poses for line in _heading(pose).splitlines()}
        narrowest_px = max(map(self.fontMetrics().horizontalAdvance, lines), default=0) + 12
        lowest_px, highest_px = _ROW_HEIGHTS_PX
        height_px = min(max(room.height() // max(len(self.grid.rows), 1), lowest_px), highest_px)
        is_scrolled = height_px * len(self.grid.rows) > room.height()
        width_px = room.width() - (self.verticalScrollBar().sizeHint().width() if is_scrolled else 0)
        self.horizontalHeader().setDefaultSectionSize(max(width_px // max(len(self.grid.poses), 1), narrowest_px))
        self.verticalHeader().setDefaultSectionSize(height_px)

    def _pick(self) -> None:
        for index in self.selectedIndexes():
            self.picked.emit(self.grid.rows[index.row()], self.grid.poses[index.column()])


def outcome_key() -> Text:
    """Make the key to the map's colours."""
    key = Text()
    key.setTextFormat(Qt.TextFormat.RichText)
    swatch = '<span style="background-color: {}">&nbsp;&nbsp;&nbsp;&nbsp;</span>&nbsp;{}'
    swatches = [swatch.format(OUTCOME_COLOURS[outcome], label) for outcome, label in OUTCOME_LABELS.items()]
    key.setText(" &nbsp; ".join([*swatches, "Click a cell to see its frames."]))
    return key


def _heading(pose: str) -> str:
    """An angle goes under its name, which keeps the columns narrow."""
    distance, *angles = pose.splitlines()
    return "\n".join([distance, *(angle.replace(" ", "\n") for angle in angles)])


class _Cells(QAbstractTableModel):
    def __init__(self, view: OutcomeMap) -> None:
        super().__init__(view)
        self._view = view

    def rowCount(self, parent: _Index | None = None) -> int:
        return len(self._view.grid.rows)

    def columnCount(self, parent: _Index | None = None) -> int:
        return len(self._view.grid.poses)

    def data(self, index: _Index, role: int = 0) -> str | None:
        if role not in (_Role.ToolTipRole, _Role.AccessibleTextRole) or not (shares := self._view.shares_at(index)):
            return None
        part = max(round(1 - shares.whole - shares.unseen, 9), 0)
        return f"Unseen {percent(shares.unseen)}, in part {percent(part)}, whole {percent(shares.whole)}"

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if orientation == Qt.Orientation.Horizontal:
            return _heading(self._view.grid.poses[section]) if role == _Role.DisplayRole else None
        row = self._view.grid.rows[section]
        if role == _Role.DisplayRole:
            return row.label if row.patch is None else f"   {row.label}"
        if role == _Role.FontRole and row.patch is None:
            font = QFont(self._view.font())
            font.setBold(True)
            return font
        return as_markup(row.label) if role == _Role.ToolTipRole else None


class _Bars(QStyledItemDelegate):
    def __init__(self, view: OutcomeMap) -> None:
        super().__init__(view)
        self._view = view

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        cell = option.rect.adjusted(2, 2, -2, -2)
        if shares := self._view.shares_at(index):
            # The worse outcomes are painted over the better, and are rounded up.
            for outcome, share in (
                (Outcome.WHOLE, 1),
                (Outcome.PART, 1 - shares.whole),
                (Outcome.UNSEEN, shares.unseen),
            ):
                if share > _SLACK:
                    width_px = max(math.ceil(cell.width() * share - _SLACK), _LEAST_BAR_PX)
                    bar = QRect(cell.left(), cell.top(), width_px, cell.height())
                    painter.fillRect(bar, QColor(OUTCOME_COLOURS[outcome]))
        elif self._view.grid.rows[index.row()].patch is not None:
            painter.setPen(option.palette.placeholderText().color())
            painter.drawText(cell, Qt.AlignmentFlag.AlignCenter, "\N{EN DASH}")
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setPen(QPen(option.palette.text(), 2))
            painter.drawRect(option.rect.adjusted(1, 1, -1, -1))
