"""Calibrate a rig: lock the camera, time the latency, measure the colours, then fit the lens."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import numpy as np

from labapp.base.images import Array
from labapp.base.progress import Notice
from labapp.errors import LabError, RigError
from labapp.protocol.calibration import Calibration
from labapp.protocol.rig_file import RigSettings
from labapp.protocol.screen_match import ScreenMatch
from labapp.rig.board import Board, BoardView, fit_lens
from labapp.rig.colours import charts, draw_chart, fit_response, read_chart
from labapp.rig.devices import Frame, Rig
from labapp.rig.expectation import Expectation
from labapp.rig.locking import CameraLock, lock_camera
from labapp.rig.matching import match_and_locate
from labapp.rig.opening import open_rig
from labapp.rig.presenter import Presenter, Proof
from labapp.rig.virtual.people import any_subject
from labapp.session import events
from labapp.session.board_goals import GOALS, Goal
from labapp.session.guide import meter
from labapp.session.operator import Command, Operator
from labapp.session.snapshot import hardware
from labapp.settings.colour_response import ColourResponse
from labapp.store.calibrations import save_calibration, with_colours
from labapp.store.lab import Lab

_LEAST_CHART_WIDTH_PX = 80  # Ten pixels to a cell, so that its middle is clear of blur.
_LEAST_CHART_SHARE = 0.2  # Of the picture's width: a monitor at about 2 m.
_FRAMES_A_CHART = 5
_BOARD_SHARE = 0.33  # Of the picture's width.
_STILL_FOR_S = 0.4  # Motion blur and a rolling shutter would shift the corners.
_STILL_WITHIN = 0.5 / 1280  # Of the picture's longer side.
_LEAST_STILL_WITHIN_PX = 0.5
_LEAST_PATIENCE_S = 5  # For one view, with nobody attending.
_RETRY_WATCHING_AFTER_S = 0.1
_STEPS_BEFORE_BOARD = 2


def calibrate(
    lab: Lab, settings: RigSettings, operator: Operator | None = None, *, rig: Rig | None = None
) -> Calibration:
    """Calibrate a rig, and save the result under its name. If anything is refused, the last calibration stands.

    `rig` is used in place of the devices in `settings`, and is left open.
    """
    operator = operator or Operator()
    settings = with_colours(lab, settings)
    with operator.listening(), open_rig(settings, [any_subject(settings)], rig) as opened:
        calibration = Calibrator(opened, operator).run(settings)
    save_calibration(lab, str(settings.name), calibration)
    return calibration


class _Colours(NamedTuple):
    """What is measured while the screen faces the camera."""

    lock: CameraLock
    screen: ScreenMatch
    latency_ms: float
    response: ColourResponse
    response_error: float


class Calibrator:
    """Takes an operator through the steps of a calibration."""

    def __init__(self, rig: Rig, operator: Operator) -> None:
        self._rig = rig
        self._operator = operator
        self._presenter = Presenter(rig.screen, rig.camera, self._on_frame)
        self._may_go = False

    def run(self, settings: RigSettings) -> Calibration:
        """Go through every step. Nothing is saved."""
        rig = self._rig
        self._step(1, "Stand the screen about 2 m from the camera and facing it, in the light of your study")
        rig.aim(max(2 * _LEAST_CHART_WIDTH_PX / rig.camera.size[0], _LEAST_CHART_SHARE), (0, 0), (0, 0))
        self._ask(events.Waiting("Then go."), is_metered=True)
        colours = self._until_done(self._measure_colours)
        board, canvas = Board.filling(rig.screen.size, rig.screen_m[0])
        views = [self._until_done(partial(self._board_view, board, canvas, goal)) for goal in GOALS]
        return Calibration(
            made_at=datetime.now(UTC),
            hardware=hardware(rig, settings),
            lens=fit_lens(views, rig.camera.size),
            views=len(views),
            latency_ms=round(colours.latency_ms, 1),
            response=colours.response,
            response_error=round(colours.response_error, 2),
            controls=colours.lock.values if colours.lock.fixed else {},
            screen=colours.screen,
        )

    def _until_done[T](self, step: Callable[[], T]) -> T:
        """A fault costs only its own step."""
        while True:
            try:
                return step()
            except RigError as error:
                if not self._operator.attended:
                    raise
                self._ask(events.Waiting(f"{error} Then go.", is_trouble=True))

    def _ask(self, waiting: events.Waiting, *, is_metered: bool = False) -> None:
        if not self._operator.attended:
            return
        self._may_go = False
        self._operator.prompt(waiting)
        while not self._may_go:
            try:
                self._on_frame(self._rig.camera.read(), patience_s=0.5 / self._rig.camera.fps)
                if is_metered and not self._may_go and (view := self._presenter.glance()):
                    self._operator.tell(meter(view))
            except RigError:
                self._obey(_RETRY_WATCHING_AFTER_S)

    def _measure_colours(self) -> _Colours:
        self._presenter.scale = 1
        view = self._presenter.locate()
        if view.size_px[0] < _LEAST_CHART_WIDTH_PX:
            raise RigError(f"The screen must be {_LEAST_CHART_WIDTH_PX} pixels wide in the picture. Bring it nearer.")
        self._step(2, "Locking the camera, and measuring latency and colours. Stay out of the picture")
        lock = lock_camera(self._rig, self._presenter, view, {})
        self._operator.tell(Notice(str(lock), is_warning=not lock.fixed))
        match, view = match_and_locate(self._rig, self._presenter, view, whole_screen=True)
        shown = np.concatenate([charts(), charts()])  # Twice over, so that a drift of the light averages out.
        seen = []
        latencies_ms = []
        for chart in shown:
            canvas = draw_chart(chart, self._rig.screen.size)
            proof = Proof()
            expected = Expectation(canvas)
            frames = list(self._presenter.record(view, canvas, expected, _FRAMES_A_CHART, proof))
            if expected.is_spoilt_by_glare(view):
                raise RigError("Glare washes out the colour charts. Turn the screen away from windows and lamps.")
            if any(expected.is_clipped(frame.pixels, view, match.ceiling) for frame in frames):
                raise RigError(
                    "The colour charts are clipped, although the screen's white was not. Keep the light and the "
                    "monitor's brightness steady, and turn off its dynamic contrast."
                )
            seen.append(read_chart(np.mean([view.colours(frame.pixels) for frame in frames], 0)))
            latencies_ms.append(proof.latency_ms)
        return _Colours(lock, match, float(np.median(latencies_ms)), *fit_response(shown, np.array(seen)))

    def _board_view(self, board: Board, canvas: Array, goal: Goal) -> BoardView:
        """Ask for a view, and take it once it has been held still."""
        self._step(_STEPS_BEFORE_BOARD + GOALS.index(goal) + 1, goal.words)
        self._rig.aim(_BOARD_SHARE, goal.angles_deg, goal.place)
        camera = self._rig.camera
        give_up_at_s = camera.now_s() + max(self._operator.patience_s, _LEAST_PATIENCE_S)
        still_within_px = max(_STILL_WITHIN * max(camera.size), _LEAST_STILL_WITHIN_PX)
        last_advice = ""
        held: BoardView | None = None
        held_since_s = 0.0
        for frame in self._presenter.watch(canvas):
            view = board.find(frame.pixels)
            advice = "Hold it still"
            if view is None:
                advice = "Bring the screen near, to fill a third of the picture's width. It must not be mirrored"
                held = None
            elif not goal.is_met(view, camera.size):
                advice = "Further"
                held = None
            elif held is None or not _is_same(view, held, still_within_px):
                held = view
                held_since_s = frame.time_s
            elif frame.time_s > held_since_s + _STILL_FOR_S:
                return view
            if advice != last_advice:
                self._operator.tell(events.Guidance.unmeasured(advice, is_in_place=held is not None))
                last_advice = advice
            if not self._operator.attended and frame.time_s > give_up_at_s:
                break
        raise RigError(f"Calibration waited in vain for this view: {goal.words}. {last_advice}.")

    def _step(self, number: int, words: str) -> None:
        self._operator.tell(events.Step(number, _STEPS_BEFORE_BOARD + len(GOALS), words))

    def _on_frame(self, frame: Frame, patience_s: float = 0) -> None:
        self._operator.tell(events.Seen(frame.pixels, None))
        self._obey(patience_s)

    def _obey(self, patience_s: float) -> None:
        command = self._operator.next_command(patience_s)
        if command is Command.STOP:
            raise LabError("Calibration was stopped, and nothing is saved.")
        if command is Command.GO:
            self._may_go = True


def _is_same(view: BoardView, other: BoardView, within_px: float) -> bool:
    mine, theirs = np.nonzero((view.points_m[:, None] == other.points_m).all(2))
    return bool(np.linalg.norm(view.pixels[mine] - other.pixels[theirs], axis=1).mean() < within_px)
