"""The table of a lab's sessions."""

from collections.abc import Collection

from PySide6.QtCore import QItemSelection, QItemSelectionModel
from PySide6.QtWidgets import QTableView

from labapp.gui.table import Table
from labapp.store.queries import Overview

_ROWS_IN_VIEW = 4


class SessionList(Table):
    """Sessions, of which several can be chosen."""

    def __init__(self) -> None:
        super().__init__(
            "No.", "Name", "Started (UTC)", "Rig", "Status", "Showings", "Flagged", "Unscored", "Detectors"
        )
        self.sessions: list[Overview] = []
        self.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        self._fit_height()

    def chosen_sessions(self) -> list[Overview]:
        """Give the chosen sessions, the oldest first."""
        return sorted((self.sessions[index] for index in self.chosen()), key=lambda session: session.id)

    def offer(self, sessions: list[Overview], chosen_ids: Collection[int], running_id: int | None) -> None:
        """List these sessions, and choose those with the given ids, or else the first."""
        self.sessions = sessions
        self.fill([_cells(session, is_running=session.id == running_id) for session in sessions])
        self._fit_height()
        if not sessions:
            return
        rows = [index for index, session in enumerate(sessions) if session.id in chosen_ids] or [0]
        cells = [self.model().index(index, 0) for index in rows]
        selection = QItemSelection()
        for cell in cells:
            selection.select(cell, cell)
        flags = QItemSelectionModel.SelectionFlag
        self.selectionModel().setCurrentIndex(cells[0], flags.NoUpdate)
        self.selectionModel().select(selection, flags.Select | flags.Rows)

    def _fit_height(self) -> None:
        rows_px = min(len(self.sessions), _ROWS_IN_VIEW) * self.verticalHeader().defaultSectionSize()
        self.setFixedHeight(self.horizontalHeader().sizeHint().height() + rows_px + 2 * self.frameWidth())


def _cells(session: Overview, *, is_running: bool) -> list[str]:
    return [
        str(session.id),
        session.name,
        f"{session.started_at:%Y-%m-%d %H:%M}",
        session.origin,
        "running" if is_running else session.status,
        f"{session.showings:,} of {session.planned_showings:,}",
        f"{session.flagged:,}",
        f"{session.unscored:,}",
        ", ".join(session.detectors),
    ]
