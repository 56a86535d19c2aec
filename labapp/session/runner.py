"""Walk the plan: have each station staged and recorded, and obey the operator."""

import time
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from labapp.base.progress import Notice
from labapp.base.wording import count_of
from labapp.errors import CameraError, DeviceError, RigError
from labapp.protocol.plan import Station, stations
from labapp.protocol.rig_file import Mounting
from labapp.rig.devices import Frame, Rig
from labapp.rig.presenter import Presenter
from labapp.session import events
from labapp.session.filming import ATTEMPTS
from labapp.session.guide import Guide, IsAlone, meter
from labapp.session.operator import Command, Interruption, Operator
from labapp.session.recorder import Recorder
from labapp.session.visit import ScreenMovedError, Visitor
from labapp.store.lab import Lab
from labapp.store.schema import SessionRow

_RETRY_DEVICE_AFTER_S = 1  # With nobody attending.
_RETRY_WATCHING_AFTER_S = 0.1
_MAX_LISTED_SKIPS = 10


class _Outage(NamedTuple):
    """A run of faults, with no showing recorded between them."""

    showings_done: int
    give_up_at_s: float
    last_message: str = ""


class Runner:
    """Takes an operator through the stations that a session lacks."""

    def __init__(
        self,
        lab: Lab,
        session: SessionRow,
        rig: Rig,
        mounting: Mounting,
        operator: Operator,
        is_alone: IsAlone = lambda pixels, screen: True,
    ) -> None:
        self._rig = rig
        self._operator = operator
        self._recorder = Recorder(lab, session.id, operator.tell)
        presenter = Presenter(rig.screen, rig.camera, self._on_frame)
        self._visitor = Visitor(lab, session, rig, mounting, presenter, self._recorder, operator.tell)
        self._filmer = self._visitor.filmer
        self._protocol = self._filmer.protocol
        self._showings_a_station = len(self._protocol.patch_names)
        self._guide = Guide(presenter, rig.screen_m, self._filmer.lens, self._protocol.tolerance, is_alone)
        self._skips: list[RigError] = []
        self._is_waiting = False
        self._is_simulated = session.simulated
        self._standing_condition: str | None = None
        """The condition that the operator last vouched for, unless another has been asked for since."""

    @property
    def skipped(self) -> str | None:
        """Why stations were skipped with nobody attending, if any were."""
        if not self._skips:
            return None
        listed = [str(error) for error in self._skips[:_MAX_LISTED_SKIPS]]
        if more := len(self._skips) - len(listed):
            listed.append(f"{more:,} more are not listed.")
        return " ".join([f"{count_of(len(self._skips), 'station')} could not be recorded.", *listed])

    def run(self) -> str:
        """Record what the session lacks. Gives its status: `complete`, `incomplete` or `stopped`.

        Raises if stations were skipped for a fault and none at all could be recorded.
        """
        try:
            was_stopped = self._walk()
        finally:
            self._recorder.close()
        if self._recorder.showings_done == self._protocol.showing_count:
            return "complete"
        if self._skips and not self._recorder.showings_done and not was_stopped:
            raise self._skips[0]
        return "stopped" if was_stopped else "incomplete"

    def _walk(self) -> bool:
        """Whether the operator stopped it before the end of the plan."""
        plan = stations(self._protocol)
        index = 0
        is_retake = False
        while True:
            while not is_retake and index < len(plan) and self._is_whole(plan[index]):
                index += 1
            station = plan[index] if index < len(plan) else None
            command = self._stage(station, is_retake) if station else self._offer_to_finish()
            if command is Command.RETAKE:
                index = max(index - 1, 0)
                is_retake = True
                continue
            if station is None:
                return False
            if command is Command.GO:
                self._visitor.starts_afresh = is_retake
                command = self._visit(station)
            if command is Command.STOP:
                return True
            is_retake = command is Command.RETAKE
            if not is_retake:
                index += 1

    def _is_whole(self, station: Station) -> bool:
        return self._recorder.done.get(station.number, 0) == self._showings_a_station

    def _stage(self, station: Station, is_retake: bool) -> Command:
        replaces_showings = is_retake and station.number in self._recorder.done
        if station.condition != self._standing_condition:
            station = replace(station, is_new_condition=True)
            self._standing_condition = None
            self._visitor.lock_keeper.release()
        self._visitor.match_keeper.take_up(station.condition)
        self._rig.stage(station)
        self._operator.tell(events.StationDue(station, replaces_showings))
        command = Command.GO
        if self._operator.attended:
            command = self._wait(events.Waiting(self._staging_prompt(station, replaces_showings)), station)
        elif station.is_new_condition and not self._is_simulated:
            text = f"The condition is taken to be “{station.condition}” from here on. Nobody was asked to set it up."
            self._operator.tell(Notice(text, is_warning=True))
        if command is Command.GO:
            self._standing_condition = station.condition
        return command

    def _staging_prompt(self, station: Station, replaces_showings: bool) -> str:
        prompt = "Stage it again, then go; or skip, to keep what it has." if replaces_showings else "Stage it, then go."
        if not station.is_new_condition:
            return prompt
        prompt = f"Change the condition to “{station.condition}”. {prompt}"
        return f"{prompt} Hands-free does not start a new condition." if self._operator.hands_free else prompt

    def _offer_to_finish(self) -> Command:
        self._operator.tell(events.PlanDone())
        if not self._operator.attended:
            return Command.GO
        return self._wait(events.Waiting("Go to finish, or retake the last station."))

    def _visit(self, station: Station) -> Command:
        """GO once the station is recorded, or else the command that ended it."""
        restarts = 0
        outage = None
        while True:
            try:
                self._visitor.record(station)
            except ScreenMovedError:
                self._operator.tell(Notice("The screen has moved, so this station starts again.", is_warning=True))
                if self._operator.attended:
                    return Command.RETAKE
                restarts += 1
                if restarts == ATTEMPTS:
                    return self._skip(station, "The screen will not stay in place.")
                self._visitor.starts_afresh = True
                continue
            except Interruption as interruption:
                command = interruption.command
                if command is Command.PAUSE:
                    command = self._wait(events.Waiting("Paused. The showing that was under way will be done again."))
            except RigError as error:
                if isinstance(error, CameraError):
                    self._visitor.doubt_lock()
                if self._operator.attended:
                    command = self._wait(events.Waiting(f"{error} Then go.", is_trouble=True))
                elif not isinstance(error, DeviceError):
                    return self._skip(station, str(error))
                else:
                    outage = self._tolerate(station, error, outage)
                    pause_s = min(self._operator.patience_s, _RETRY_DEVICE_AFTER_S)
                    command = self._operator.next_command(pause_s) or Command.GO
            else:
                self._operator.tell(events.StationDone(station))
                return Command.GO
            if command not in (Command.GO, Command.PAUSE):
                with suppress(DeviceError):  # What it failed to write is missed, and so done again.
                    self._recorder.flush()
                return command

    def _skip(self, station: Station, cause: str) -> Command:
        """With nobody to put it right, one station that cannot be recorded must not cost the others."""
        with suppress(DeviceError):
            self._recorder.flush()
        self._skips.append(_failure_at(station, cause))
        self._operator.tell(Notice(f"{self._skips[-1]} It is skipped.", is_warning=True))
        return Command.SKIP

    def _tolerate(self, station: Station, error: DeviceError, outage: _Outage | None) -> _Outage:
        """With nobody attending, raise once it is too long since a showing was recorded."""
        patience_s = self._operator.patience_s
        if not outage or outage.showings_done != self._recorder.showings_done:
            outage = _Outage(self._recorder.showings_done, time.monotonic() + patience_s)
        if time.monotonic() >= outage.give_up_at_s:
            raise _failure_at(station, str(error)) from error
        if str(error) != outage.last_message:
            self._operator.tell(events.Waiting(f"{error} Waiting up to {patience_s:g} s.", is_trouble=True))
        return outage._replace(last_message=str(error))

    def _on_frame(self, frame: Frame) -> None:
        """Pass each frame to the operator, and break off for any command that would change anything."""
        if self._is_waiting:
            self._operator.tell(events.Seen(frame.pixels, None))
            # Half a frame's pause keeps a virtual camera from running flat out while nobody needs it.
            command = self._operator.next_command(0.5 / self._rig.camera.fps)
            needless = Command.PAUSE
        else:
            view = self._filmer.view
            self._operator.tell(events.Seen(frame.pixels, view.corners if view else None))
            command = self._operator.next_command()
            needless = Command.GO
        if command and command is not needless:
            raise Interruption(command)

    def _wait(self, waiting: events.Waiting, staging: Station | None = None) -> Command:
        """The operator's answer. The camera is watched meanwhile, for aiming it."""
        self._guide.begin(self._filmer.view)
        self._is_waiting = True
        self._operator.prompt(waiting)
        try:
            while True:
                command = self._operator.next_command()
                if command and command is not Command.PAUSE:
                    return command
                self._watch(staging)
        except Interruption as interruption:
            return interruption.command
        finally:
            self._is_waiting = False

    def _watch(self, staging: Station | None) -> None:
        """Look once at what is being staged, and say GO for a hands-free operator if it is ready."""
        hands_free = self._operator.hands_free
        try:
            if staging and (self._is_metered(staging) or (staging.pose and (self._filmer.lens or hands_free))):
                guidance, is_ready = self._guide.look(staging, hands_free)
                self._operator.tell(guidance)
                if self._guide.view and self._is_metered(staging):
                    self._operator.tell(meter(self._guide.view))
                if is_ready:
                    self._operator.send(Command.GO)
            else:
                self._on_frame(self._rig.camera.read())
        except RigError as error:  # It stops the session if it is still there when recording starts.
            if staging:
                self._operator.tell(events.Guidance.unmeasured(str(error)))
            if isinstance(error, CameraError):
                self._visitor.doubt_lock()
            time.sleep(_RETRY_WATCHING_AFTER_S)

    def _is_metered(self, station: Station) -> bool:
        """The monitor's brightness may be set only until something has been shown at it. A virtual one has no knob."""
        return not self._is_simulated and not self._visitor.match_keeper.has_matched(station.condition)


def _failure_at(station: Station, cause: str) -> RigError:
    return RigError(f"Station {station.number} ({station}): {cause}")
