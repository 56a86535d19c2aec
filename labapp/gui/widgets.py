"""Small widgets that every view uses."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QSizePolicy

TROUBLE = "#D55E00"


class Text(QLabel):
    """Plain text: a QLabel would render a name such as <b> as markup."""

    def __init__(self, text: str = "", *, scale: float = 1, bold: bool = False) -> None:
        super().__init__(text)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * scale)
        font.setBold(bold)
        self.setFont(font)

    def say(self, text: str, *, trouble: bool = False) -> None:
        self.setText(text)
        self.setStyleSheet(f"color: {TROUBLE}" if trouble else "")
