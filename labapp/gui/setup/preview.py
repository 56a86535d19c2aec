"""Seeing which device is which: a camera's picture, and each monitor's name on it."""

import threading

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication

from labapp.base.images import Array
from labapp.errors import LabError
from labapp.gui.frame_view import FrameView
from labapp.gui.run.signs import Sign
from labapp.gui.widgets import GOOD
from labapp.protocol.rig_file import CameraSettings

_IDENTIFY_MS = 2500
_CLOSING_S = 3  # A camera that is unplugged can block a read for much longer.


class Preview(FrameView):
    """A camera's live picture. Its `caption` gives the true size and rate, or what went wrong."""

    def __init__(self) -> None:
        super().__init__("The camera's picture appears here.\nChoose a camera, or tick “A virtual rig”.")
        self.caption = ""
        self.is_trouble = False
        self._ending = threading.Event()
        self._thread: threading.Thread | None = None

    def watch(self, settings: CameraSettings) -> None:
        """Open a camera, in the place of the last."""
        self.end()
        self._ending = threading.Event()
        self.caption = "Opening the camera…"
        self.is_trouble = False
        self._thread = threading.Thread(target=self._read, args=(settings, self._ending, self._thread), daemon=True)
        self._thread.start()

    def show_still(self, pixels: Array | None, caption: str) -> None:
        """Show one picture, or with None the reason why there is none."""
        self.end()
        if pixels is not None:
            self.set_frame(pixels)
        self.caption = caption
        self.is_trouble = pixels is None

    def end(self, *, wait: bool = False) -> None:
        """Let go of the camera. Wait for that if something else is about to open the camera."""
        self._ending.set()
        if wait and self._thread:
            self._thread.join(_CLOSING_S)
        self.caption = ""
        self.clear()

    def _read(self, settings: CameraSettings, ending: threading.Event, before: threading.Thread | None) -> None:
        from labapp.rig.opening import open_camera

        if before:
            before.join()
        try:
            with open_camera(settings) as camera:
                while (frame := camera.read()) and not ending.is_set():
                    width, height = camera.size
                    self.caption = f"{camera.name}: {width} × {height} at {camera.fps:.0f} frames a second"
                    self.pixels = frame.pixels
        except LabError as error:
            if not ending.is_set():
                self.caption = str(error)
                self.is_trouble = True


def identify_monitors() -> list[Sign]:
    """Show each monitor's name on it for a moment. The caller keeps the signs until they have closed."""
    signs = []
    for monitor in QApplication.screens():
        sign = Sign()
        signs.append(sign)
        sign.say(monitor.name(), GOOD)
        sign.setWindowFlags(Qt.WindowType.ToolTip)
        sign.setScreen(monitor)
        area = monitor.geometry()
        sign.setGeometry(area.adjusted(area.width() // 4, area.height() // 3, -area.width() // 4, -area.height() // 3))
        sign.show()
        QTimer.singleShot(_IDENTIFY_MS, sign, sign.close)
    return signs
