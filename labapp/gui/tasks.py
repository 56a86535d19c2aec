"""Work on a thread of its own, whose result comes back on the window's."""

import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from PySide6.QtCore import QObject, QTimer

from labapp.errors import LabError


class Task(QObject):
    def __init__(
        self, parent: QObject, work: Callable[[], Any], done: Callable[[Any], object], failed: Callable[[str], object]
    ) -> None:
        super().__init__(parent)
        self._done, self._failed = done, failed
        self.is_running = True
        thread = ThreadPoolExecutor(1, "task")
        self._future = thread.submit(work)
        thread.shutdown(wait=False)
        self._timer = QTimer(self, interval=15)
        self._timer.timeout.connect(self._poll)
        self._timer.start()

    def result(self) -> Any:
        return self._future.result()

    def _poll(self) -> None:
        if not self._future.done():
            return
        self._timer.stop()
        self.is_running = False
        self.deleteLater()
        if (error := self._future.exception()) is None:
            self._done(self._future.result())
        elif isinstance(error, LabError):
            self._failed(str(error))
        else:
            traceback.print_exception(error)
            self._failed(f"An unexpected error: {error!r}")
