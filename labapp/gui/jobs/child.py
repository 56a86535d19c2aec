"""The window's side of work in a child process."""

import threading
import time
from collections.abc import Callable
from typing import Any

from labapp.base.child import Child
from labapp.errors import LabError

_PATIENCE_S = 30  # A library may not come back to Python for minutes. Work that is killed resumes all the same.
_TIDYING_S = 10


def run_in_child(work: Callable[..., Any], arguments: dict[str, Any], stopping: threading.Event) -> Any:
    """Call a function of `work` in a process of its own, and wait. The result is None if `stopping` ended it."""
    child = Child("labapp.gui.jobs.process", LabError("The work's process has ended. Start it again to go on."))
    try:
        child.call("start", work, arguments)
        while not stopping.is_set():
            if child.call("has_ended"):
                return child.call("result")
        child.call("stop")
        give_up_s = time.monotonic() + _PATIENCE_S
        while time.monotonic() < give_up_s:
            if child.call("has_ended"):
                return child.call("result")
        return None
    finally:
        child.close(patience_s=_TIDYING_S)
