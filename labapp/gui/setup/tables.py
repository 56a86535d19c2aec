"""A protocol's sweeps and requirements, and a virtual rig's photographs, as tables to type in."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QLineEdit, QTableWidget, QTableWidgetItem

from labapp.protocol.axes import AXES
from labapp.settings.editing import axis_from, axis_text

_NAME_KEYS = ("condition", "detector")


class EntryTable(QTableWidget):
    """A row for each entry of a list in a file, and a column for each of its keys."""

    def __init__(self, labels: dict[str, str]) -> None:
        super().__init__(0, len(labels))
        self._keys = list(labels)
        self._opened: Sequence[dict[str, Any]] = []
        self.setHorizontalHeaderLabels(list(labels.values()))
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)

    def text_of(self, key: str, value: Any) -> str:
        """Write a key's value as its cell shows it."""
        raise NotImplementedError

    def value_of(self, key: str, text: str) -> Any:
        """Read a cell as a file would hold it. Whether it is right is for the file's reader to say."""
        raise NotImplementedError

    def set(self, entries: Sequence[dict[str, Any]]) -> None:
        """Show the entries of a file."""
        self._opened = entries
        self.setRowCount(0)
        self.setRowCount(len(entries))
        for row, entry in enumerate(entries):
            for column, key in enumerate(self._keys):
                self.setItem(row, column, QTableWidgetItem(self.text_of(key, entry.get(key))))

    def entries(self) -> list[dict[str, Any]]:
        """Give the entries, as a file writes them. A cell that is still being typed in counts as it stands."""
        return [entry for entry in map(self._entry, range(self.rowCount())) if entry]

    def end_in_an_empty_row(self) -> None:
        """Make room for one more entry, if there is none."""
        if not self.rowCount() or self._entry(self.rowCount() - 1):
            self.insertRow(self.rowCount())

    def _entry(self, row: int) -> dict[str, Any]:
        opened = self._opened[row] if row < len(self._opened) else {}
        entry = {}
        for column, key in enumerate(self._keys):
            cell = self.model().index(row, column)
            editor = self.indexWidget(cell)
            text = (editor.text() if isinstance(editor, QLineEdit) else cell.data()) or ""
            is_untouched = text == self.text_of(key, opened.get(key))  # A name may itself hold a semicolon.
            if value := opened.get(key) if is_untouched else self.value_of(key, text.strip()):
                entry[key] = value
        return entry


class SweepTable(EntryTable):
    """A row for each sweep, and a column for each axis of the pose."""

    hint = "Poses: a row gives every mix of its cells. Write 3, or 2, 4, 6, or 2 to 9 step 1."

    def __init__(self) -> None:
        super().__init__({key: axis.label for key, axis in AXES.items()})

    def text_of(self, key: str, value: Any) -> str:
        return axis_text(value)

    def value_of(self, key: str, text: str) -> Any:
        return axis_from(text)


class RequirementTable(EntryTable):
    """A row for each requirement."""

    hint = "Requirements: an empty cell means all. Write 3, or 2 to 6, or from 2, or up to 6."

    def __init__(self) -> None:
        axes = {key: axis.label.replace(" (", "\n(") for key, axis in AXES.items()}
        names = {key: key.title() for key in _NAME_KEYS}
        super().__init__({"unseen_at_most_pct": "Unseen at\nmost (%)", **axes, **names})

    def text_of(self, key: str, value: Any) -> str:
        if isinstance(value, list):
            return "; ".join(value)
        if not isinstance(value, dict):
            return value or ""
        start, end = value.get("from"), value.get("to")
        if start and end:
            return f"{start} to {end}"
        return f"from {start}" if start else f"up to {end}"

    def value_of(self, key: str, text: str) -> Any:
        if key in _NAME_KEYS:
            names = [name.strip() for name in text.split(";") if name.strip()]
            return names[0] if len(names) == 1 else names
        match text.lower().split():
            case ["from", start, "to", end] | [start, "to", end] if start != "up":
                return {"from": start, "to": end}
            case ["up", "to", end] | ["to", end]:
                return {"to": end}
            case ["from", start]:
                return {"from": start}
        return text


class PhotoTable(EntryTable):
    """A row for each photograph of a virtual rig."""

    def __init__(self) -> None:
        super().__init__({"file": "Photograph", "subject": "Subject (optional)", "box": "Box (optional)"})
        self.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.setWordWrap(False)

    def text_of(self, key: str, value: Any) -> str:
        return axis_text(value)

    def value_of(self, key: str, text: str) -> Any:
        return text.replace(",", " ").split() if key == "box" else text
