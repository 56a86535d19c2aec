"""The full-screen window that shows the patches. `Monitor` runs this module as a child process."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from PySide6.QtCore import QEventLoop, QObject, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QImage, QPainter, QPaintEvent, QScreen
from PySide6.QtWidgets import QApplication, QWidget
from wakepy import keep

from labapp.base.child import serve, take_pipes
from labapp.base.images import Array
from labapp.errors import DeviceError, InputError, RigError

_PLACING_S = 5
_PLACING_POLL_MS = 20
_SCALE_ARRIVES_MS = 300  # Wayland tells a window its true scale only once it is on its monitor.


class PatchWindow(QWidget):
    """Fills one named monitor, and no other, with exactly the pixels that it is given."""

    def __init__(self, cleanup: ExitStack) -> None:
        super().__init__()
        self._cleanup = cleanup
        self._monitor_name = ""
        self._image = QImage()
        self.setWindowTitle("labapp patch")
        self.setCursor(Qt.CursorShape.BlankCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        # The keyboard stays with the operator's window or terminal.
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        flags = Qt.WindowType
        self.setWindowFlags(flags.FramelessWindowHint | flags.WindowStaysOnTopHint | flags.WindowDoesNotAcceptFocus)

    def open_on(self, name: str) -> tuple[int, int]:
        """Fill the named monitor, and give its size in device pixels."""
        self._monitor_name = name
        if self._monitor() is None:
            known = ", ".join(f"{s.name()!r} ({_pixels(s)[0]} × {_pixels(s)[1]})" for s in QApplication.screens())
            raise InputError(f"No monitor is named {name!r}. This computer has: {known}.")
        self._cleanup.enter_context(keep.presenting(on_fail="pass"))
        self._fill_monitor()
        self._size = self._pixels()
        return self._size

    def monitors(self) -> list[dict[str, Any]]:
        return [
            {"name": monitor.name(), "size": _pixels(monitor), "width_mm": round(monitor.physicalSize().width())}
            for monitor in QApplication.screens()
        ]

    def check(self) -> None:
        """Raise if the monitor is gone or has changed size."""
        self._fill_monitor()
        if self._pixels() != self._size:
            size = "{} × {}".format(*self._size)
            raise DeviceError(f"The monitor {self._monitor_name!r} changed size. Set it back to {size}.")

    def present(self, pixels: Array) -> None:
        """Show RGB pixels of the monitor's size."""
        height, width = pixels.shape[:2]
        self.check()
        self._image = QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888).convertToFormat(
            QImage.Format.Format_RGB32
        )
        self.repaint()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            self._image.setDevicePixelRatio(self.devicePixelRatioF())  # One image pixel to one device pixel.
            painter.drawImage(0, 0, self._image)

    def closeEvent(self, event: QCloseEvent) -> None:
        event.ignore()

    def _monitor(self) -> QScreen | None:
        named = [s for s in QApplication.screens() if s.name().casefold() == self._monitor_name.casefold()]
        if len(named) > 1:
            raise InputError(f"{len(named)} monitors are named {self._monitor_name!r}. Unplug all but one.")
        return named[0] if named else None

    def _pixels(self) -> tuple[int, int]:
        """By the window's own scale: under Wayland, a monitor's is rounded up to a whole number."""
        return _scaled(self.size(), self.devicePixelRatioF())

    def _fill_monitor(self) -> None:
        if (monitor := self._monitor()) is None:
            raise DeviceError(f"The monitor {self._monitor_name!r} is gone. Plug it in again.")
        # Under Wayland, a window that draws nothing for a while stops counting as exposed.
        if self._fills(monitor, needs_exposure=not is_wayland()):
            return
        self.hide()
        self.setScreen(monitor)
        self.setGeometry(monitor.geometry())
        self.showFullScreen()
        # The window manager has the last word on where a window goes.
        deadline = time.monotonic() + _PLACING_S
        while not self._fills(monitor):
            if time.monotonic() > deadline:
                self.hide()
                raise RigError(
                    f"The window manager would not put the patch window on {self._monitor_name!r}. "
                    "Under Wayland, set QT_QPA_PLATFORM=xcb."
                )
            _wait(_PLACING_POLL_MS)
        if is_wayland():
            _wait(_SCALE_ARRIVES_MS)

    def _fills(self, monitor: QScreen, *, needs_exposure: bool = True) -> bool:
        window = self.windowHandle()
        return (
            bool(window)
            and (window.isExposed() if needs_exposure else window.isVisible())
            and window.screen() == monitor
            and (self.geometry() == monitor.geometry())
        )


def is_wayland() -> bool:
    """Whether Qt uses Wayland, or will. It must be known before the application is made."""
    asked = os.environ.get("QT_QPA_PLATFORM")
    if asked:
        return asked.startswith("wayland")
    return bool(os.environ.get("WAYLAND_DISPLAY")) or os.environ.get("XDG_SESSION_TYPE") == "wayland"


def rounding_policy() -> Qt.HighDpiScaleFactorRoundingPolicy:
    """Choose the policy under which one of the window's pixels is one of the monitor's.

    Elsewhere a whole-number scale keeps the window's size exact. Under Wayland it would turn fractional scaling
    off, and the compositor would resample the patch.
    """
    policies = Qt.HighDpiScaleFactorRoundingPolicy
    return policies.PassThrough if is_wayland() else policies.Floor


def _pixels(monitor: QScreen) -> tuple[int, int]:
    return _scaled(monitor.geometry().size(), monitor.devicePixelRatio())


def _scaled(size: QSize, ratio: float) -> tuple[int, int]:
    pixels = size * ratio
    return pixels.width(), pixels.height()


def _wait(milliseconds: int) -> None:
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


class _MainThread(QObject):
    """Runs calls on Qt's own thread, the only one that may touch a window."""

    _wanted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._wanted.connect(self._run, Qt.ConnectionType.BlockingQueuedConnection)

    def invoke(self, call: Callable[[], object]) -> object:
        self._wanted.emit(call)
        return self._result

    def _run(self, call: Callable[[], object]) -> None:
        self._result = call()


def main() -> None:
    """Serve the parent's calls until it closes the pipe."""
    pipes = take_pipes()
    QApplication.setHighDpiScaleFactorRoundingPolicy(rounding_policy())
    application = QApplication(["labapp"])
    application.setQuitOnLastWindowClosed(False)
    with ExitStack() as cleanup:
        window = PatchWindow(cleanup)
        main_thread = _MainThread()
        # Qt moves the windows of a monitor that is unplugged onto another, where this one would cover everything.
        application.screenRemoved.connect(window.hide)

        def listen() -> None:
            serve(window, pipes, main_thread.invoke)
            main_thread.invoke(lambda: application.exit(0))

        listener = threading.Thread(target=listen)
        listener.start()
        application.exec()
        listener.join()


if __name__ == "__main__":
    main()
