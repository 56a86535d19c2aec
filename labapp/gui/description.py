"""What labapp has understood of a model, so that a misreading shows before any study rests on it."""

import threading
from functools import partial

from PySide6.QtWidgets import QDialog, QVBoxLayout, QWidget

from labapp.base.images import Array
from labapp.gui.frame_view import FrameView
from labapp.gui.jobs import work
from labapp.gui.jobs.child import run_in_child
from labapp.gui.view import View
from labapp.gui.widgets import DEVICE_PROPERTY, Page, Paragraph, button, column, row


class DescriptionDialog(QDialog):
    """What `labapp detectors D` says of a detector, beside its boxes on a sample picture."""

    def __init__(self, parent: QWidget, detector: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(detector)
        self.resize(940, 560)
        self.page = Page()
        self.picture = FrameView("Loading the model…")
        self._view = View()
        self._stopping = threading.Event()
        close = button("Close", self.reject)
        column((row((self.page, 3), (self.picture, 2)), 1), row((self._view.status, 1), close), on=self._view)
        QVBoxLayout(self).addWidget(self._view)
        self.finished.connect(self._stopping.set)
        arguments = {"detector": detector, "device": _device_of(parent)}
        describe = partial(run_in_child, work.describe, arguments, self._stopping)
        self._view.run_in_background(describe, self._show, self._fail)

    def _show(self, described: tuple[dict[str, str], Array] | None) -> None:
        if described:
            facts, pixels = described
            self.page.say(
                [each for label, fact in facts.items() for each in (Paragraph(label, bold=True), Paragraph(fact))]
            )
            self.picture.set_frame(pixels)
            self._view.conclude("")

    def _fail(self, message: str) -> None:
        self.page.say([Paragraph(message)])
        self.picture.hide()
        self._view.complain("The model cannot be used as it is.")


def _device_of(widget: QWidget) -> str | None:
    while parent := widget.parentWidget():
        widget = parent
    device: str | None = widget.property(DEVICE_PROPERTY)
    return device
