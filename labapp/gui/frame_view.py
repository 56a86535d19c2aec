"""A frame with boxes drawn over it, and the dialog in which the subject's box is drawn."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF, QTransform
from PySide6.QtWidgets import QDialog, QSpinBox, QVBoxLayout, QWidget

from labapp.base.boxes import Box
from labapp.base.images import Array
from labapp.base.metrics import THRESHOLD
from labapp.errors import LabError
from labapp.gui.view import View
from labapp.gui.widgets import Text, dialog_buttons, row
from labapp.store.lab import Lab
from labapp.store.pictures import first_frame

_PERSON = QColor("#00D68F")
_SUBJECT = QColor("#FFFFFF")
_SCREEN = QColor("#F0E442")
_CENTRED_AND_WRAPPED = Qt.AlignmentFlag.AlignCenter.value | Qt.TextFlag.TextWordWrap.value


class FrameView(QWidget):
    """A picture that is scaled to fit, with the screen's outline and people's boxes over it.

    A live picture runs ahead of its boxes, so it shows no score: that may be another patch's.
    """

    dragged = Signal(object)
    """The box that the mouse is drawing, in the frame's pixels."""

    def __init__(self, placeholder: str, *, is_live: bool = False) -> None:
        super().__init__()
        self._is_live = is_live
        self._placeholder = placeholder
        self._pressed = QPointF()
        self.threshold = THRESHOLD
        self.setMinimumSize(240, 135)
        self.clear()

    def clear(self) -> None:
        """Show the placeholder in place of a picture."""
        self.pixels: Array | None = None
        self._screen: Array | None = None
        self.set_boxes([], None)

    def set_frame(self, pixels: Array, screen_corners: Array | None = None) -> None:
        """Show an RGB picture. The boxes stay."""
        self.pixels = np.ascontiguousarray(pixels)
        self._screen = screen_corners
        self.update()

    def set_boxes(self, people: Sequence[Sequence[float]], subject: Box | None) -> None:
        """Show the subject's box, and those people whose confidence reaches the threshold."""
        self.people = [box for box in people if box[4] >= self.threshold]
        self._subject = subject
        self.update()

    def fit(self) -> QTransform:
        """Give the transform from the frame's pixels to the widget's."""
        height, width = (1, 1) if self.pixels is None else self.pixels.shape[:2]
        scale = min(self.width() / width, self.height() / height)
        return QTransform(scale, 0, 0, scale, (self.width() - width * scale) / 2, (self.height() - height * scale) / 2)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        to_frame, _ = self.fit().inverted()
        drawn = QRectF(self._pressed, event.position()).normalized()
        self.dragged.emit(to_frame.mapRect(drawn).getCoords())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if (pixels := self.pixels) is None:
                painter.fillRect(self.rect(), self.palette().base())
                painter.setPen(self.palette().placeholderText().color())
                painter.drawText(self.rect().adjusted(12, 0, -12, 0), _CENTRED_AND_WRAPPED, self._placeholder)
                return
            fit = self.fit()
            height, width = pixels.shape[:2]
            painter.setRenderHints(QPainter.RenderHint.SmoothPixmapTransform | QPainter.RenderHint.Antialiasing)
            image = QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888)
            painter.drawImage(fit.mapRect(QRectF(0, 0, width, height)), image)

            if self._screen is not None:
                painter.setPen(QPen(_SCREEN, 1.5))
                painter.drawPolygon(fit.map(QPolygonF([QPointF(x + 0.5, y + 0.5) for x, y in self._screen.tolist()])))
            if self._subject:
                painter.setPen(QPen(_SUBJECT, 1.5, Qt.PenStyle.DashLine))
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


class BoxDialog(QDialog):
    """A dialog in which the subject's box at one station is dragged or typed."""

    def __init__(self, parent: QWidget, lab: Lab, session_id: int, station: int) -> None:
        frame = first_frame(lab, session_id, station)
        super().__init__(parent)
        self.setWindowTitle(f"The subject's box at station {station}")
        self.resize(900, 620)
        self.picture = FrameView("")
        self.picture.set_frame(frame.pixels, frame.screen_corners)
        height, width = frame.pixels.shape[:2]
        self._sides = [QSpinBox(maximum=limit) for limit in (width, height, width, height)]
        for side in self._sides:
            side.valueChanged.connect(lambda: self.picture.set_boxes([], self.box()))
        self.picture.dragged.connect(self._set)
        self._set(frame.subject_box or (0, 0, 0, 0))
        left, top, right, bottom = self._sides
        layout = QVBoxLayout(self)
        layout.addWidget(Text("Drag a box around the subject, from head to feet. The station is then scored again."))
        layout.addWidget(self.picture, 1)
        layout.addLayout(row("Left", left, "Top", top, "Right", right, "Bottom", bottom, None, dialog_buttons(self)))

    def box(self) -> Box:
        """Give the box as it stands."""
        left, top, right, bottom = (side.value() for side in self._sides)
        return left, top, right, bottom

    def _set(self, box: Box) -> None:
        for side, value in zip(self._sides, box, strict=True):
            side.setValue(round(value))


def ask_for_box(view: View, lab: Lab, session_id: int, station: int) -> Box | None:
    """Ask for the subject's box at a station. The answer is None if the user cancels, or if it has no frame."""
    try:
        dialog = BoxDialog(view, lab, session_id, station)
    except LabError as error:
        view.complain(str(error))
        return None
    return dialog.box() if dialog.exec() else None


def _rectangle(box: Sequence[float]) -> QRectF:
    return QRectF(QPointF(box[0], box[1]), QPointF(box[2], box[3]))
