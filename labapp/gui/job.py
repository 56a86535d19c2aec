"""A session on a thread of its own, and its events held for the window's timer."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from labapp.protocol.rig_file import RigSettings
from labapp.session.conduct import run_session
from labapp.session.events import Event, Seen
from labapp.session.operator import Operator
from labapp.session.study import Study
from labapp.store.lab import Lab
from labapp.store.queries import Overview


class SessionJob:
    def __init__(self, study: Study, settings: RigSettings, lab: Lab, *, attended: bool) -> None:
        self.operator = Operator(self._hold, attended=attended)
        self._events: deque[Event] = deque()
        self._newest_frame: deque[Event] = deque(maxlen=1)
        thread = ThreadPoolExecutor(1, "session")
        self._future = thread.submit(run_session, study, settings, lab, self.operator)
        thread.shutdown(wait=False)

    def done(self) -> bool:
        return self._future.done()

    def result(self) -> Overview:
        return self._future.result()

    def events(self) -> Iterator[Event]:
        """What has happened since the last call. Of the camera's frames, only the newest."""
        for held in (self._events, self._newest_frame):
            for _ in range(len(held)):
                yield held.popleft()

    def _hold(self, event: Event) -> None:
        (self._newest_frame if isinstance(event, Seen) else self._events).append(event)
