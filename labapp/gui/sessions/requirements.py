"""Writing the requirements by which sessions are judged, in place of their protocols' own."""

from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QDialog, QVBoxLayout, QWidget

from labapp.gui.setup.form import FileForm, as_list
from labapp.gui.setup.tables import RequirementTable
from labapp.gui.widgets import Text, button, column, row
from labapp.protocol.requirements_file import RequirementsFile
from labapp.settings.document import Document


class RequirementsForm(FileForm):
    """A file of requirements. It may be a protocol, whose other keys are kept."""

    kind = "requirements file"

    def __init__(self, file: Path | None) -> None:
        super().__init__()
        self.name.setText("requirements")
        self.table = RequirementTable()
        self.table.itemChanged.connect(self.table.end_in_an_empty_row)
        column(self.toolbar, Text(self.table.hint), (self.table, 1), self.status, on=self)
        self.load(None)
        if file:
            self.load(file)

    def validate(self, document: Document) -> RequirementsFile:
        return document.validate(RequirementsFile)

    def fill(self, data: dict[str, Any]) -> None:
        self.table.set(as_list(data.get("requirements")))
        self.table.end_in_an_empty_row()

    def values(self, folder: Path) -> dict[str, Any]:
        return {"requirements": self.table.entries() or None}


class RequirementsDialog(QDialog):
    """Once it is accepted, `file` is what to judge by, or None for the protocols' own requirements."""

    def __init__(self, parent: QWidget, file: Path | None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Requirements")
        self.resize(760, 360)
        self.file = file
        self.form = RequirementsForm(file)
        self.these_button = button("Save, and judge by these", self._use_these)
        self.own_button = button("Judge by the protocols' own", self._use_own)
        buttons = row(None, self.these_button, self.own_button, button("Cancel", self.reject))
        QVBoxLayout(self).addLayout(column((self.form, 1), buttons))

    def _use_these(self) -> None:
        if self.form.is_saved or self.form.save():
            assert self.form.document
            self.file = self.form.document.path
            self.accept()

    def _use_own(self) -> None:
        self.file = None
        self.accept()
