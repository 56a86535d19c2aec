"""Walk the plan: stage, find the screen, then show, verify, record and commit each patch."""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from labapp.errors import RigError
from labapp.images import Array
from labapp.protocol.model import Protocol
from labapp.protocol.patches import control
from labapp.protocol.plan import Station, patch_order, stations
from labapp.protocol.rig_file import Mounting
from labapp.rig.canvas import lay_out
from labapp.rig.devices import Frame, Rig
from labapp.rig.evidence import Expectation
from labapp.rig.view import ScreenView
from labapp.session import events
from labapp.session.operator import Command, Operator
from labapp.session.presenter import Presenter, Proof, SpoiltShowingError
from labapp.session.recorder import Recorder
from labapp.session.subject import projected_box
from labapp.store.frames import decode
from labapp.store.lab import Lab
from labapp.store.schema import SessionRow, StationRow

ATTEMPTS = 3


class _Interruption(Exception):
    def __init__(self, command: Command) -> None:
        self.command = command


@dataclass
class _Visit:
    """How far one staging of a station has come."""

    station: Station
    row: StationRow | None = None
    view: ScreenView | None = None
    remaining: deque[tuple[int, str | None]] = field(default_factory=deque)


class Runner:
    def __init__(
        self,
        lab: Lab,
        session: SessionRow,
        protocol: Protocol,
        rig: Rig,
        mounting: Mounting,
        operator: Operator,
    ) -> None:
        self._lab, self._protocol, self._rig, self._mounting, self._operator = (
            lab,
            protocol,
            rig,
            mounting,
            operator,
        )
        self._patches = {patch.name: patch for patch in session.patches}
        self._reference = lay_out(control("grey", 0).pixels(), rig.screen.size, session.devices["patch_px"])
        self._recorder = Recorder(lab, session.id, operator.tell)
        self._presenter = Presenter(rig.screen, rig.camera, self._on_frame)
        self._picture = lru_cache(maxsize=16)(self._load_picture)
        self._view: ScreenView | None = None

    def run(self) -> str:
        """Gives the session's status: `complete`, `incomplete` or `stopped`."""
        try:
            stopped = self._walk()
        finally:
            self._recorder.close()
        if self._recorder.showings_done == self._protocol.showing_count:
            return "complete"
        return "stopped" if stopped else "incomplete"

    def _walk(self) -> bool:
        plan = stations(self._protocol)
        index = 0
        while True:
            prompt = "Go to finish, or retake the last station."
            if index < len(plan):
                is_retake = self._recorder.has_showings(plan[index])
                self._rig.stage(plan[index])
                self._operator.tell(events.StationDue(plan[index], is_retake))
                prompt = "Stage it again, then go; or skip, to keep what it has." if is_retake else "Stage it, then go."
            else:
                self._operator.tell(events.PlanDone())
            command = self._wait(events.Waiting(prompt)) if self._operator.attended else Command.GO
            if command is Command.RETAKE:
                index = max(index - 1, 0)
                continue
            if index == len(plan):
                return False
            if command is Command.GO:
                command = self._visit(plan[index])
            if command is Command.STOP:
                return True
            index += command is not Command.RETAKE

    def _visit(self, station: Station) -> Command:
        """GO once the station is recorded, or else the command that ended it."""
        visit = _Visit(station, remaining=deque(enumerate([None, *patch_order(self._protocol, station)])))
        while True:
            try:
                return self._record_remaining(visit)
            except _Interruption as interruption:
                if interruption.command is not Command.PAUSE:
                    return interruption.command
                waiting = events.Waiting("Paused. The showing that was under way will be done again.")
            except RigError as error:
                if not self._operator.attended:
                    raise RigError(f"Station {station.number} ({station}): {error}") from error
                waiting = events.Waiting(f"{error} Go to try again.", is_trouble=True)
            finally:
                self._view = None
            if (command := self._wait(waiting)) is not Command.GO:
                return command

    def _record_remaining(self, visit: _Visit) -> Command:
        self._operator.tell(events.Showing(visit.station, None))
        view = self._view = self._presenter.locate()
        if visit.view and not view.agrees_with(visit.view):
            # The subject's box is out of date, and the patches would not be compared at one pose.
            self._operator.tell(events.Notice("The screen has moved, so this station starts again.", is_warning=True))
            return Command.RETAKE
        if not visit.row:
            visit.view = view
            visit.row = self._recorder.add_station(visit.station, view, projected_box(view, self._rig, self._mounting))
        while visit.remaining:
            self._record(visit.row, view, *visit.remaining[0])
            visit.remaining.popleft()
        return Command.GO

    def _record(self, station: StationRow, view: ScreenView, position: int, name: str | None) -> None:
        self._operator.tell(events.Showing(station.station, name))
        patch, count = (None, 1) if name is None else (self._patches[name], self._protocol.frames)
        for attempt in range(1, ATTEMPTS + 1):
            proof = Proof()
            frames = self._presenter.record(view, *self._picture(name), count, proof)
            try:
                return self._recorder.add_showing(station, position, patch, frames, proof)
            except SpoiltShowingError as error:
                if attempt == ATTEMPTS:
                    raise
                self._operator.tell(events.Notice(f"{error} Showing it again.", is_warning=True))
        return None

    def _load_picture(self, name: str | None) -> tuple[Array, Expectation]:
        # What is shown is read back from the lab, so the lab's copy is what was shown.
        canvas = self._reference
        if name is not None:
            canvas = decode((self._lab.folder / self._patches[name].shown_file).read_bytes())
        return canvas, Expectation(canvas)

    def _on_frame(self, frame: Frame) -> None:
        self._operator.tell(events.Seen(frame.pixels, self._view.corners if self._view else None))
        if (command := self._operator.next_command()) not in (None, Command.GO):
            assert command
            raise _Interruption(command)

    def _wait(self, waiting: events.Waiting) -> Command:
        """The operator's answer. The camera is watched meanwhile, for aiming it."""
        self._recorder.flush()
        self._operator.prompt(waiting)
        while (command := self._operator.next_command(1 / self._rig.camera.fps / 2)) in (None, Command.PAUSE):
            with suppress(RigError):  # It is reported if it is still there when recording starts.
                self._operator.tell(events.Seen(self._rig.camera.read().pixels, None))
        assert command
        return command
