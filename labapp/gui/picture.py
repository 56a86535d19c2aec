"""A camera frame with boxes drawn over it."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QPen, QPolygonF, QTransform
from PySide6.QtWidgets import QWidget

from labapp.boxes import Box
from labapp.images import Array

DRAWN_FROM = 0.25
_PERSON, _SUBJECT, _SCREEN = QColor("#00D68F"), QColor("#FFFFFF"), QColor("#F0E442")


class Picture(QWidget):
    def __init__(self, placeholder: str, *, is_live: bool = False) -> None:
        """A live picture runs ahead of its boxes, so it shows no score: that may be another patch's."""
        super().__init__()
        self._is_live = is_live
        self._placeholder = placeholder
        self.setMinimumSize(240, 135)
        self.clear()

    def clear(self) -> None:
        self.pixels: Array | None = None
        self._screen: Array | None = None
        self.set_boxes([], None)

    def set_frame(self, pixels: Array, screen_corners: Array | None = None) -> None:
        self.pixels, self._screen = pixels, screen_corners
        self.update()

    def set_boxes(self, people: Sequence[Sequence[float]], subject: Box | None) -> None:
        self.people, self._subject = [box for box in people if box[4] >= DRAWN_FROM], subject
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor("#15191E"))
            if self.pixels is None:
                painter.setPen(QColor("#9AA4AF"))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self._placeholder)
                return
            height, width = self.pixels.shape[:2]
            scale = min(self.width() / width, self.height() / height)
            fit = QTransform(
                scale, 0, 0, scale, (self.width() - width * scale) / 2, (self.height() - height * scale) / 2
            )
            painter.setRenderHints(QPainter.RenderHint.SmoothPixmapTransform | QPainter.RenderHint.Antialiasing)
            image = QImage(self.pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888)
            painter.drawImage(fit.mapRect(QRectF(0, 0, width, height)), image)

            if self._screen is not None:
                painter.setPen(QPen(_SCREEN, 1))
                painter.drawPolygon(fit.map(QPolygonF([QPointF(x + 0.5, y + 0.5) for x, y in self._screen.tolist()])))
            if self._subject:
                painter.setPen(QPen(_SUBJECT, 1, Qt.PenStyle.DashLine))
                painter.drawRect(fit.mapRect(_rectangle(self._subject)))
            for person in self.people:
                box = fit.mapRect(_rectangle(person))
                painter.setPen(QPen(_PERSON, 2))
                painter.drawRect(box)
                if self._is_live:
                    continue
                text = f" {person[4]:.2f} "
                tag = QRectF(painter.fontMetrics().boundingRect(0, 0, 0, 0, 0, text))
                tag.moveTopLeft(box.topRight())
                painter.fillRect(tag, _PERSON)
                painter.setPen(Qt.GlobalColor.black)
                painter.drawText(tag, text)


def _rectangle(box: Sequence[float]) -> QRectF:
    return QRectF(QPointF(box[0], box[1]), QPointF(box[2], box[3]))
