"""The screen's brightness as the camera sees it, for the operator who is turning the monitor down."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from labapp.gui.widgets import GOOD, TROUBLE, Text, column
from labapp.session.events import Meter

_FULL_SCALE = 255
_BAR_HEIGHT_PX = 30


class BrightnessMeter(QWidget):
    """A bar for the level of the screen's white, with a mark that it must not pass, and what to do."""

    def __init__(self) -> None:
        super().__init__()
        self.bar = _Bar()
        self.words = Text(scale=1.1, bold=True)
        column(self.bar, self.words, on=self)
        self.hide()

    def read(self, reading: Meter) -> None:
        """Show a reading."""
        self.bar.reading = reading
        self.bar.update()
        self.words.say(str(reading), trouble=reading.is_too_bright)
        self.show()


class _Bar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.reading: Meter | None = None
        self.setFixedHeight(_BAR_HEIGHT_PX)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (reading := self.reading):
            return
        px_a_level = self.width() / _FULL_SCALE
        with QPainter(self) as painter:
            track = QRectF(self.rect()).adjusted(0, 4, 0, -4)
            painter.fillRect(track, self.palette().base())
            track.setWidth(reading.white_level * px_a_level)
            painter.fillRect(track, TROUBLE if reading.is_too_bright else GOOD)
            painter.setPen(QPen(self.palette().text(), 3, Qt.PenStyle.SolidLine))
            limit_px = round(reading.limit * px_a_level)
            painter.drawLine(limit_px, 0, limit_px, self.height())
