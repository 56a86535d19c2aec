"""The line between a session and whoever runs it: a window, a terminal or a script."""

import queue
from collections.abc import Callable
from enum import Enum, auto

from labapp.session.events import Event, Waiting


class Command(Enum):
    GO = auto()
    """The station is staged; or, go on after a pause or a fault."""
    PAUSE = auto()
    RETAKE = auto()
    """Stage again the station under way or, between stations, the one before."""
    SKIP = auto()
    STOP = auto()


class Interruption(Exception):
    """A command came while the camera was being read."""

    def __init__(self, command: Command) -> None:
        self.command = command


class Operator:
    def __init__(
        self,
        tell: Callable[[Event], None] = lambda event: None,
        *,
        attended: bool = False,
        hands_free: bool = False,
        patience_s: float = 60,
    ) -> None:
        """With nobody attending, every station counts as staged, and a device has `patience_s` to come back."""
        self.tell = tell
        self.attended, self.hands_free, self.patience_s = attended, hands_free, patience_s
        self._commands: queue.SimpleQueue[Command] = queue.SimpleQueue()
        self._waiting = False

    def send(self, command: Command) -> None:
        """Safe from any thread or signal handler.

        A GO counts only in answer to a prompt, so a double press stages nothing.
        """
        if command is not Command.GO or self._waiting:
            if command is not Command.PAUSE:
                self._waiting = False
            self._commands.put(command)

    def prompt(self, waiting: Waiting) -> None:
        self._waiting = True
        self.tell(waiting)

    def next_command(self, patience_s: float = 0) -> Command | None:
        try:
            command = self._commands.get(timeout=patience_s)
        except queue.Empty:
            return None
        if command is not Command.PAUSE:
            self._waiting = False
        return command
