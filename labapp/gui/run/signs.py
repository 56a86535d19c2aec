"""What the operator reads from across the room: words as large as fit, and the room from above."""

import math

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QSizePolicy, QWidget

from labapp.base.text import hide_secrets
from labapp.gui.widgets import GOOD, TROUBLE
from labapp.protocol.model import Pose

_CENTRED_AND_WRAPPED = Qt.AlignmentFlag.AlignCenter.value | Qt.TextFlag.TextWordWrap.value
_FIRST_TRIED_HEIGHT = 0.8  # Of the sign's. A line of text is about a quarter taller than its letters.
_SHRINKING = 0.92
_SMALLEST_PX = 10
# The diagram's margins leave room for its words, and for the ring around the camera's place.
_SIDE_MARGIN_PX = 22
_TOP_MARGIN_PX = 28
_BOTTOM_MARGIN_PX = 42
_LEAST_EXTENT_M = 0.01  # Straight in front, the diagram would have no width to scale.


class Sign(QWidget):
    """Words in the largest letters that fit."""

    def __init__(self) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumHeight(50)
        self.say("")

    def say(self, text: str, background: QColor | None = None) -> None:
        """Show the text, in white if it has a background colour."""
        self.text = hide_secrets(text)
        self._background = background
        self.setAccessibleName(self.text)
        self.update()

    def _text_area(self) -> QRectF:
        return QRectF(self.rect()).adjusted(10, 2, -10, -2)

    def _fitting_font(self) -> QFont:
        area = self._text_area()
        font = QFont(self.font())
        font.setBold(True)
        size_px = area.height() * _FIRST_TRIED_HEIGHT
        while True:
            font.setPixelSize(max(round(size_px), _SMALLEST_PX))
            needed = QFontMetricsF(font).boundingRect(area, _CENTRED_AND_WRAPPED, self.text)
            if size_px <= _SMALLEST_PX or (needed.width() <= area.width() and needed.height() <= area.height()):
                return font
            size_px *= _SHRINKING

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if not self.text:
                return
            painter.fillRect(self.rect(), self._background or self.palette().base().color())
            painter.setPen(QColor("white") if self._background else self.palette().text().color())
            painter.setFont(self._fitting_font())
            painter.drawText(self._text_area(), _CENTRED_AND_WRAPPED, self.text)


class TopDown(QWidget):
    """The room from above.

    The subject is at the top, facing down, so the subject's left is on the right, as in the camera's picture.
    """

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumSize(170, 130)
        self.point(None)

    def point(
        self, wanted: Pose | None, measured: tuple[float | None, ...] = (None, None, None), is_in_place: bool = False
    ) -> None:
        """Show where the camera should be and, by its `measured` distance, yaw and pitch, where it is."""
        self.wanted = wanted
        self.measured = measured
        self._is_in_place = is_in_place
        self.setVisible(wanted is not None)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(self.rect(), self.palette().base())
            if self.wanted:
                self._paint_room(painter, self.wanted)

    def _paint_room(self, painter: QPainter, wanted: Pose) -> None:
        distance_m, yaw_deg, _ = self.measured
        if yaw_deg is None:
            yaw_deg = wanted.yaw_deg
        target = _on_floor(wanted.distance_m, wanted.yaw_deg)
        camera = _on_floor(distance_m, yaw_deg) if distance_m else target
        half_width_m = max(abs(target.x()), abs(camera.x())) + _LEAST_EXTENT_M
        depth_m = max(abs(target.y()), abs(camera.y())) + _LEAST_EXTENT_M
        px_per_m = min(
            (self.width() / 2 - _SIDE_MARGIN_PX) / half_width_m,
            (self.height() - _TOP_MARGIN_PX - _BOTTOM_MARGIN_PX) / depth_m,
        )
        subject = QPointF(self.width() / 2, _TOP_MARGIN_PX)

        painter.setPen(QPen(self.palette().placeholderText().color(), 1, Qt.PenStyle.DotLine))
        painter.drawLine(subject, QPointF(subject.x(), self.height() - 22))
        painter.drawLine(subject, subject + target * px_per_m)
        text_area = self.rect().adjusted(0, 3, 0, -3)
        key = "○ wanted   ▲ camera" if distance_m else "○ wanted"
        painter.drawText(text_area, Qt.AlignmentFlag.AlignHCenter, "subject")
        painter.drawText(text_area, Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom, key)
        ink = self.palette().text().color()
        painter.setPen(QPen(ink, 6))
        painter.drawLine(subject - QPointF(22, 0), subject + QPointF(22, 0))
        painter.setPen(QPen(ink, 2))
        painter.drawEllipse(subject + target * px_per_m, 16, 16)
        if distance_m:
            painter.translate(subject + camera * px_per_m)
            painter.rotate(-yaw_deg)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(GOOD if self._is_in_place else TROUBLE)
            painter.drawPolygon(QPolygonF([QPointF(0, -13), QPointF(10, 9), QPointF(-10, 9)]))


def _on_floor(distance_m: float, yaw_deg: float) -> QPointF:
    """A place in metres from the subject, across and down the diagram."""
    yaw = math.radians(yaw_deg)
    return QPointF(math.sin(yaw), math.cos(yaw)) * distance_m
