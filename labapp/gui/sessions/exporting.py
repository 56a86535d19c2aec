"""Asking what an export is to hold, and where it goes."""

from typing import Any

from PySide6.QtWidgets import QCheckBox, QDialog, QFileDialog, QFormLayout, QPlainTextEdit, QWidget

from labapp.errors import InputError
from labapp.gui.paths import results_field
from labapp.gui.widgets import Text, ask, button, dialog_buttons, row


class ExportDialog(QDialog):
    """The options of `api.export`. It is kept, so that a second export starts from the first one's."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export a report")
        self.setMinimumWidth(640)
        self.out = results_field("report")
        self.evaluations = QPlainTextEdit(placeholderText="optional; folders of audits, hardenings or evaluations")
        self.evaluations.setTabChangesFocus(True)
        self.evaluations.setFixedHeight(4 * self.fontMetrics().lineSpacing() + 12)
        self.frames = QCheckBox("Also write every &frame, and show imported or free-form people in the report")
        self._remark = Text()
        form = QFormLayout(self)
        form.addRow("Folder", self.out.with_buttons)
        form.addRow("&Digital results", self.evaluations)
        form.addRow("", row(button("Add a folder…", self._add_evaluation, "Ctrl+I"), None))
        form.addRow("", self.frames)
        form.addRow(self._remark)
        form.addRow(dialog_buttons(self))

    def arguments(self) -> dict[str, Any]:
        """Give the keywords of `api.export` that the dialog sets."""
        folders = [line.strip() for line in self.evaluations.toPlainText().splitlines() if line.strip()]
        return {"out": self.out.required(), "evaluations": folders, "frames": self.frames.isChecked()}

    def accept(self) -> None:
        try:
            out = self.out.required()
        except InputError as error:
            self._remark.say(str(error), trouble=True)
            return
        self._remark.say("")
        if not (out / "report.html").exists() or ask(self, f"Replace the export in {out}?"):
            super().accept()

    def _add_evaluation(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Choose an audit, a hardening or an evaluation"):
            self.evaluations.appendPlainText(folder)
