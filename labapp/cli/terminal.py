"""The terminal as a view of a session, and as its operator's keyboard."""

import signal
import sys
import threading
from contextlib import ExitStack, suppress

from labapp.base.progress import Notice, Progress
from labapp.cli.progress import ProgressDisplay
from labapp.session import events, sounds
from labapp.session.operator import Command, Operator

_KEYS = {"": Command.GO, "p": Command.PAUSE, "r": Command.RETAKE, "s": Command.SKIP, "q": Command.STOP}
_WORDS = _KEYS | {command.name.lower(): command for command in Command} | {"y": Command.GO, "quit": Command.STOP}
_HELP = "Enter: go. Or a letter, then Enter: p pause, r retake, s skip, q stop."
_METER_WIDTH = 20
_SIGNAL_FOLLOWS_S = 0.5


class Terminal:
    """Entering it gives the operator of a session or a calibration."""

    def __init__(self, *, attended: bool, hands_free: bool = False) -> None:
        self._display = ProgressDisplay(with_bars=not attended)  # Redrawing would wipe what the operator is typing.
        self._say = self._display.console.print
        self._operator = Operator(self._tell, attended=attended, hands_free=hands_free)
        self._advice = ""
        self._last_meter = (0, "")
        self._interrupted = threading.Event()
        self._prompted = threading.Semaphore(0)
        self._cleanup = ExitStack()
        self._scores_done = 0
        self._scores_planned = 0

    def __enter__(self) -> Operator:
        # The first Ctrl-C ends the recording, and the second the scoring.
        handler = signal.signal(signal.SIGINT, self._interrupt)
        self._cleanup.callback(signal.signal, signal.SIGINT, handler)
        if self._operator.attended:
            threading.Thread(target=self._read_keys, name="keyboard", daemon=True).start()
        self._cleanup.enter_context(self._display.shown())
        return self._operator

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _interrupt(self, *_: object) -> None:
        self._interrupted.set()
        self._operator.send(Command.STOP)

    def _tell(self, event: events.Event) -> None:
        is_attended = self._operator.attended
        if is_attended and self._display.console.is_terminal and (sound := sounds.sound_of(event)):
            sounds.play(sound)
        match event:
            case Notice():
                self._display.show(event)
            case Progress() if not is_attended:
                self._display.show(event)
            case events.Started():
                self._begin(event)
            case events.Step(number, count, words):
                self._advice = ""
                self._say(f"Step {number} of {count}: {words}.", style="bold")
            case events.Guidance(_, reading, advice) if advice != self._advice and is_attended:
                self._advice = advice
                self._say(f"  {advice} ({reading})." if reading else f"  {advice.rstrip('.')}.")
            case events.Meter() if is_attended:
                self._show_meter(event)
            case events.Cue():
                self._say(f"  {event}.", style="bold")
            case events.StationDue():
                self._announce(event)
            case events.Waiting(reason, is_trouble):
                self._say(reason, style="bold red" if is_trouble else None)
                if is_attended:
                    self._say(_HELP, style="dim")
                    self._prompted.release()
            case events.Recorded(_, patch, done) if is_attended:
                self._say(f"  Recorded {patch} ({done} of {self._protocol.showing_count})")
            case events.Recorded(_, _, done):
                self._display.show(Progress("Recording showings", done, self._protocol.showing_count))
            case events.Scored() if not is_attended:
                self._scores_done += len(event.frames)
                self._display.show(Progress("Scoring frames", self._scores_done, self._scores_planned))
            case events.RecordingOver():
                self._say("Recording is over. Scoring the rest; Ctrl-C leaves that for `labapp rescore`.")

    def _show_meter(self, meter: events.Meter) -> None:
        """A line for each change, since redrawing one would wipe what the operator is typing."""
        filled = round(_METER_WIDTH * meter.white_level / 255)
        if (filled, meter.advice) != self._last_meter:
            self._last_meter = filled, meter.advice
            bar = ("#" * filled).ljust(_METER_WIDTH, ".")
            self._say(f"  |{bar}| {meter}", style="yellow" if meter.is_too_bright else None)

    def _begin(self, started: events.Started) -> None:
        self._protocol = started.protocol
        frames_left = (self._protocol.showing_count - started.showings_done) * self._protocol.frames_a_showing()
        self._scores_planned = started.unscored + frames_left * len(self._protocol.detectors)
        if started.showings_done:
            self._say(f"Session {started.session_id} goes on, with {started.showings_done:,} showings done.")
        else:
            self._say(f"Session {started.session_id} has started.")

    def _announce(self, due: events.StationDue) -> None:
        self._advice = ""
        again = " again" if due.is_retake else ""
        heading = f"Station {due.station.number} of {self._protocol.station_count}{again}: {due.station}"
        if self._operator.attended:
            self._say(f"\n{heading}", style="bold")
            self._say("\n".join(f"  {line}" for line in due.station.directions()))
        else:
            self._say(heading)

    def _read_keys(self) -> None:
        with suppress(OSError, ValueError):  # Input that cannot be read has ended, as far as a session is concerned.
            self._obey_lines()
        self._say("Standard input has ended. To run without prompts, use --yes.")
        self._operator.send(Command.STOP)

    def _obey_lines(self) -> None:
        # Unbuffered, since a thread that waits inside sys.stdin can crash Python as it exits.
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keyboard:
            while True:
                if not keyboard.isatty():  # A script's answers are all there at once: take one for each prompt.
                    self._prompted.acquire()
                line = keyboard.readline()
                if not line:
                    # On Windows, Ctrl-C also ends a console's read with nothing. It must not count as a second stop.
                    if not (keyboard.isatty() and self._interrupted.wait(_SIGNAL_FOLLOWS_S)):
                        return
                    self._interrupted.clear()
                    continue
                command = _WORDS.get(line.decode(errors="replace").strip().lower())
                if command:
                    self._operator.send(command)
                else:
                    self._say(_HELP)
                if command in (None, Command.PAUSE):
                    self._prompted.release()
