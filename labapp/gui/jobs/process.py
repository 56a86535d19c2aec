"""Long work in a child process, for the window to watch. If the window goes, the work stops. It imports no Qt."""

import _thread
import inspect
import queue
import signal
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

from labapp.base.child import serve, take_pipes
from labapp.base.progress import Notice, Progress, listening, report

_POLL_S = 0.25


class Worker:
    """One piece of work, as the window commands it.

    The window calls `start` once, `has_ended` until it has, and then `result`. It may call `stop` at any time.
    Meanwhile another thread calls `run`.
    """

    def __init__(self, interrupt: Callable[[], None]) -> None:
        """`interrupt` raises KeyboardInterrupt in the thread that has called `run`."""
        self._interrupt = interrupt
        self._requests: queue.SimpleQueue[Callable[[], Any]] = queue.SimpleQueue()
        self._future: Future[Any] = Future()
        self._stops_itself = False
        self._stopping = threading.Event()
        self._unreported: deque[Progress | Notice] = deque()

    def start(self, work: Callable[..., Any], arguments: dict[str, Any]) -> None:
        """Have a function called with these keywords, and return at once."""
        self._stops_itself = "should_stop" in inspect.signature(work).parameters
        if self._stops_itself:
            arguments = arguments | {"should_stop": self._stopping.is_set}
        self._requests.put(lambda: work(**arguments))

    def run(self) -> None:
        """Wait for `start`, and do the work."""
        try:
            with listening(self._unreported.append):
                result = self._requests.get()()
        except KeyboardInterrupt:
            self._future.set_result(None)
        except Exception as error:
            self._future.set_exception(error)
        else:
            self._future.set_result(result)

    def stop(self) -> None:
        """End the work through its `should_stop`, or else as Ctrl-C ends its command."""
        if not self._stopping.is_set():
            self._stopping.set()
            if not self._stops_itself and not self._future.done():
                self._interrupt()

    def has_ended(self) -> bool:
        """Wait a moment for the end, and pass on what the work has reported meanwhile."""
        has_ended = bool(wait([self._future], _POLL_S).done)
        for _ in range(len(self._unreported)):
            report(self._unreported.popleft())
        return has_ended

    def result(self) -> Any:
        """Give what the work gave, or None if it was stopped; or raise what it raised."""
        return self._future.result()


def _main() -> None:
    def answer_the_window() -> None:
        serve(worker, pipes)
        worker.stop()

    pipes = take_pipes()
    # Not SIGINT: a Ctrl-C in the window's terminal reaches this process too, and is for the window to act on.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    worker = Worker(interrupt=lambda: _thread.interrupt_main(signal.SIGTERM))
    with suppress(KeyboardInterrupt):  # A stop may come just as the work ends.
        threading.Thread(target=answer_the_window).start()
        worker.run()


if __name__ == "__main__":
    _main()
