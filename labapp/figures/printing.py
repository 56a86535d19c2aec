"""Figures as PNG, SVG and PDF, drawn in other processes: it is most of an export's work."""

import gc
import os
import queue
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self

from matplotlib.figure import Figure

from labapp.base.child import Child, serve, take_pipes
from labapp.base.progress import Notice, Progress, counted, listening, report
from labapp.errors import LabError
from labapp.figures.style import rendered

_KINDS = ("png", "svg", "pdf")
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


class Printers:
    """Processes that write figures into one folder."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._saving: list[Future[bytes]] = []
        self._notices: list[Progress | Notice] = []
        count = min(os.cpu_count() or 1, 4)
        self._children = [Child(__name__, LabError("A figure's process has ended.")) for _ in range(count)]
        self._idle: queue.SimpleQueue[Child] = queue.SimpleQueue()
        for child in self._children:
            self._idle.put(child)
        self._threads = ThreadPoolExecutor(count, "printer")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for child in self._children:
            child.close()
        self._threads.shutdown(cancel_futures=True)

    def save(self, figure: Figure, stem: str) -> Future[bytes]:
        """Write it in each format, and give the PNG."""

        def work() -> bytes:
            child = self._idle.get()
            try:
                with listening(self._notices.append):
                    files = child.call("draw", figure, _KINDS)
            finally:
                self._idle.put(child)
            for kind, data in zip(_KINDS, files, strict=True):
                (self._folder / f"{stem}.{kind}").write_bytes(data)
            return files[0]

        self._saving.append(self._threads.submit(work))
        return self._saving[-1]

    def wait(self) -> None:
        """Return when every figure is written."""
        for saving in counted(self._saving, "Drawing figures", len(self._saving)):
            saving.result()
        for notice in dict.fromkeys(self._notices):  # Many figures have the same names.
            report(notice)
        self._notices.clear()


class _Printer:
    def draw(self, figure: Figure, kinds: tuple[str, ...]) -> list[bytes]:
        return [rendered(figure, kind) for kind in kinds]


if __name__ == "__main__":
    gc.freeze()  # Otherwise every collection walks all that matplotlib and pandas have loaded.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    serve(_Printer(), take_pipes())
