"""Small parts that every view uses."""

import html
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QSettings, Qt, QUrl
from PySide6.QtGui import QColor, QDesktopServices, QKeySequence, QPalette, QShortcut
from PySide6.QtWidgets import (
    QBoxLayout,
    QDialog,
    QDialogButtonBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMessageBox,
    QPushButton,
    QSizePolicy,
    QTextEdit,
    QVBoxLayout,
    QWidget,
)

from labapp.base.folders import cache_folder
from labapp.base.text import hide_secrets

TROUBLE = QColor("#D55E00")
GOOD = QColor("#009E73")
DEVICE_PROPERTY = "device"
"""The Qt property in which the window keeps its `--device`, for a dialog that any of its forms may open."""
# Each is dark enough for white letters. A conclusive audit is neither good news nor bad.
_VERDICT_COLOURS = {
    "pass": "#00704F",
    "helped": "#00704F",
    "fail": "#A3200F",
    "worse": "#A3200F",
    "inconclusive": "#8A5A00",
}
_NEUTRAL_COLOUR = "#3D5A73"


class Text(QLabel):
    """A label of plain text. A QLabel would render a name such as <b> as markup."""

    def __init__(self, text: str = "", *, scale: float = 1, bold: bool = False, wrap: bool = True) -> None:
        super().__init__(text)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(wrap)
        if wrap:
            self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        _scale_font(self, scale, bold=bold)

    def say(self, text: str, *, trouble: bool = False) -> None:
        """Show the text, without any password that it holds."""
        self.setText(hide_secrets(text))
        palette = QPalette()
        if trouble:
            palette.setColor(QPalette.ColorRole.WindowText, TROUBLE)
        self.setPalette(palette)


class Banner(Text):
    """A conclusion on a band, whose colour tells its verdict from afar."""

    def __init__(self) -> None:
        super().__init__(scale=1.15, bold=True)
        self.setMargin(8)
        self.setAutoFillBackground(True)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.hide()

    def proclaim(self, text: str, verdict: str | None = None) -> None:
        """Show the text. With none, the banner takes no room."""
        self.say(text)
        palette = QPalette()
        palette.setColor(QPalette.ColorRole.Window, QColor(_VERDICT_COLOURS.get(verdict or "", _NEUTRAL_COLOUR)))
        palette.setColor(QPalette.ColorRole.WindowText, QColor("white"))
        self.setPalette(palette)
        self.setVisible(bool(text))


class Paragraph(NamedTuple):
    """Plain text for a `Page`."""

    text: str
    bold: bool = False
    trouble: bool = False


class Page(QTextEdit):
    """Paragraphs to read and copy. It scrolls if they do not fit."""

    def __init__(self, *, scale: float = 1) -> None:
        super().__init__(readOnly=True)
        _scale_font(self, scale)
        self._paragraphs: Sequence[Paragraph] = []
        self.setTabChangesFocus(True)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.document().setDocumentMargin(8)

    def say(self, paragraphs: Sequence[Paragraph]) -> None:
        """Replace the text, and keep the reader's place in it."""
        if paragraphs == self._paragraphs:
            return
        self._paragraphs = paragraphs
        place = self.verticalScrollBar().value()
        self.setHtml("".join(map(_paragraph_markup, paragraphs)))
        self.verticalScrollBar().setValue(place)


def steps_page(steps: Sequence[str]) -> list[Paragraph]:
    """Set out what to do in a view that has no result yet."""
    numbered = [Paragraph(f"{number}.  {step}") for number, step in enumerate(steps, 1)]
    return [Paragraph("What to do", bold=True), *numbered]


def _scale_font(widget: QWidget, scale: float, *, bold: bool = False) -> None:
    font = widget.font()
    font.setPointSizeF(font.pointSizeF() * scale)
    font.setBold(bold)
    widget.setFont(font)


def _paragraph_markup(paragraph: Paragraph) -> str:
    styles = ["margin: 0 0 6px 0", "white-space: pre-wrap"]
    if paragraph.bold:
        styles.append("font-weight: bold")
    if paragraph.trouble:
        styles.append(f"color: {TROUBLE.name()}")
    return f'<p style="{"; ".join(styles)}">{html.escape(hide_secrets(paragraph.text))}</p>'


def button(label: str, action: Callable[[], object], *keys: str) -> QPushButton:
    """Make a button with shortcut keys, which work while it is in view and enabled. Its label shows the first."""
    made = QPushButton(f"{label} ({keys[0]})" if keys else label)
    made.setAutoDefault(False)
    made.clicked.connect(lambda: action())
    for key in keys:
        QShortcut(QKeySequence(key), made, autoRepeat=False).activated.connect(made.click)
    return made


def dialog_buttons(dialog: QDialog) -> QDialogButtonBox:
    """Make a dialog's OK and Cancel."""
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    return buttons


Part = QWidget | QLayout | str | tuple[QWidget | QLayout, int] | None


def row(*parts: Part) -> QBoxLayout:
    """Lay parts out from left to right. A pair is a part and its stretch; None is empty space."""
    return _filled(QHBoxLayout(), parts)


def column(*parts: Part, on: QWidget | None = None) -> QBoxLayout:
    """Lay parts out from top to bottom, as `row` does across."""
    layout = QVBoxLayout(on) if on else QVBoxLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    return _filled(layout, parts)


def _filled(layout: QBoxLayout, parts: Sequence[Part]) -> QBoxLayout:
    for part in parts:
        item, stretch = part if isinstance(part, tuple) else (part, 0)
        if item is None:
            layout.addStretch()
        elif isinstance(item, str):
            layout.addWidget(QLabel(item))
        elif isinstance(item, QLayout):
            layout.addLayout(item, stretch)
        else:
            layout.addWidget(item, stretch)
    return layout


def ask(parent: QWidget, question: str) -> bool:
    """Ask for a yes or a no. Enter answers no."""
    choices = QMessageBox.StandardButton
    return QMessageBox.question(parent, "labapp", as_markup(question), defaultButton=choices.No) == choices.Yes


def ask_to_save(parent: QWidget, question: str) -> bool | None:
    """Ask whether to save first. The answer is None if the user cancels."""
    choices = QMessageBox.StandardButton
    offered = choices.Save | choices.No | choices.Cancel
    answer = QMessageBox.question(parent, "labapp", as_markup(question), offered, choices.Save)
    return None if answer == choices.Cancel else answer == choices.Save


def as_markup(text: str) -> str:
    """Make plain text safe for a part of Qt that guesses whether text is markup."""
    return f"<qt>{html.escape(text)}</qt>"


def open_file(path: Path | None) -> None:
    """Open a report or a folder, if there is one, in the system's own program for it."""
    if path:
        QDesktopServices.openUrl(QUrl.fromLocalFile(path))


def memory() -> QSettings:
    """Give what the window remembers between runs. Losing it loses nothing."""
    return QSettings(str(cache_folder() / "window.ini"), QSettings.Format.IniFormat)
