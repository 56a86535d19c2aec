"""Rehearse one station as a session would record it, and measure each margin. No frame is kept."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from labapp.errors import RigError
from labapp.protocol.patches import control
from labapp.protocol.rig_file import Mounting
from labapp.protocol.screen_match import ScreenMatch
from labapp.rig.canvas import lay_out
from labapp.rig.devices import Frame, Rig
from labapp.rig.expectation import SPOILING_GLARE, Expectation, cell_means
from labapp.rig.locate import MIN_CONTRAST, MIN_SIZE_PX
from labapp.rig.locking import NOTABLE_FLICKER, CameraLock, lock_camera
from labapp.rig.matching import match_and_locate
from labapp.rig.presenter import Presenter, Proof
from labapp.rig.quality import Inspection
from labapp.rig.reference import Reference
from labapp.rig.room_meter import RoomMeter
from labapp.rig.search import MAX_LATENCY_S
from labapp.rig.view import ScreenView
from labapp.session.scoring.subject import projected_box
from labapp.settings.fields import Control

_FRAMES = 30
_SHOWN: tuple[Control, ...] = ("noise", "white")
_COMFORT = 1.5  # A margin is thin if a change by this factor would use it up.
_LEAST_DISTINCT_FPS = 10


@dataclass(frozen=True)
class Margin:
    """One thing that a recording depends on."""

    name: str
    value: float | None
    text: str
    remedy: str | None = None
    """None if all is well."""


@dataclass
class Rehearsal:
    """The margins that could be measured, and numbers for a bug report, from which no picture can be made."""

    margins: list[Margin] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0
    """On the camera's clock."""


def rehearse(rig: Rig, mounting: Mounting, controls: dict[str, float] | None = None) -> Rehearsal:
    """Find the screen, lock the camera, match the screen and record some showings. A fault is the last margin.

    `controls` are a calibration's values, at which a session would lock the camera.
    """
    rehearsal = Rehearsal()
    times_s: list[float] = []
    presenter = Presenter(rig.screen, rig.camera, lambda frame: times_s.append(frame.time_s))
    started_s = rig.camera.now_s()
    try:
        _measure(rig, mounting, controls or {}, presenter, rehearsal)
    except RigError as error:
        rehearsal.margins.append(Margin("station", None, "A station cannot be recorded.", str(error)))
    rehearsal.seconds = rig.camera.now_s() - started_s
    rehearsal.details["frame_times_s"] = [round(time_s - started_s, 4) for time_s in times_s]
    return rehearsal


def _measure(
    rig: Rig, mounting: Mounting, controls: dict[str, float], presenter: Presenter, rehearsal: Rehearsal
) -> None:
    view = presenter.locate()
    lock = lock_camera(rig, presenter, view, controls)
    rehearsal.margins.append(_lock(lock))
    match, view = match_and_locate(rig, presenter, view)
    flicker = RoomMeter(rig, presenter, view).flicker()
    rehearsal.margins += [_size(view), _contrast(view, match), _clipping(match), _glare(match), _flicker(flicker)]
    rehearsal.details |= {
        "camera_values": lock.values,
        "screen_match": match.model_dump(),
        "screen_corners": view.corners.astype(float).round(1).tolist(),
        "screen_black": cell_means(view.black).round().tolist(),
        "screen_white": cell_means(view.white).round().tolist(),
    }

    def show(name: Control, count: int) -> tuple[list[Frame], Expectation, Proof]:
        canvas = lay_out(control(name, 0).pixels(), rig.screen.size, min(rig.screen.size))
        expected, proof = Expectation(canvas), Proof()
        return list(presenter.record(view, canvas, expected, count, proof)), expected, proof

    (grey,), _, proof = show("grey", 1)
    reference = Reference(grey.pixels, view, projected_box(view, rig, mounting), proof.first_frames)
    latencies_ms = [proof.latency_ms]
    distinct_fps = []
    flags = set()
    for name in _SHOWN:
        frames, expected, proof = show(name, _FRAMES)
        inspection = Inspection(expected, reference, presenter.is_exposure_fixed, presenter.ceiling)
        for frame in frames:
            inspection.see(frame, view)
        flags |= proof.flags | inspection.flags(None)
        latencies_ms.append(proof.latency_ms)
        distinct = sum(not np.array_equal(one.pixels, other.pixels) for one, other in pairwise(frames))
        distinct_fps.append(distinct / max(frames[-1].time_s - frames[0].time_s, _FRAMES / rig.camera.fps))
    problems = "; ".join(flag.meaning for flag in sorted(flags))
    rehearsal.margins += [
        _latency(max(latencies_ms)),
        _frame_rate(min(distinct_fps), rig.camera.fps),
        Margin(
            "flags",
            len(flags),
            f"Showings: flagged, since {problems}." if flags else "Showings: recorded with no flag.",
            "Put that right, stay out of the picture, and rehearse again." if flags else None,
        ),
    ]


def _lock(lock: CameraLock) -> Margin:
    remedy = "If it can be locked in its own software, do so and set `fixed_exposure: true`."
    return Margin("lock", float(lock.fixed), f"Lock: {lock}", None if lock.fixed else remedy)


def _size(view: ScreenView) -> Margin:
    times = float(np.min(np.divide(view.size_px, MIN_SIZE_PX)))
    text = "Size: the screen is {:.0f} × {:.0f} pixels, which is enough up to {:.1f} times this distance."
    return Margin("size", round(view.size_px[0]), text.format(*view.size_px, times))


def _contrast(view: ScreenView, match: ScreenMatch) -> Margin:
    text = f"Contrast: white is {view.contrast:.0f} levels above black, and {MIN_CONTRAST} are needed."
    remedy = "Turn the monitor up, or dim the room." if view.contrast < _COMFORT * MIN_CONTRAST else None
    return Margin("contrast", round(view.contrast), text, match.dimness or remedy)


def _clipping(match: ScreenMatch) -> Margin:
    headroom = match.ceiling - match.white_level
    return Margin(
        "clipping", headroom, f"Clipping: white has {headroom:.0f} levels to spare. {match}", match.coarseness
    )


def _glare(match: ScreenMatch) -> Margin:
    text = f"Glare: at worst {match.glare:.0%} of the screen's light is reflected; {SPOILING_GLARE:.0%} spoils a patch."
    return Margin("glare", match.glare, text, match.reflection)


def _flicker(flicker: float) -> Margin:
    remedy = "The detector will see its bands. Set a shutter of 1/100 s on 50 Hz mains, or 1/120 s on 60 Hz."
    text = f"Flicker: the room's light swings by {flicker:.0%} from frame to frame."
    return Margin("flicker", round(flicker, 3), text, remedy if flicker >= NOTABLE_FLICKER else None)


def _latency(latency_ms: float) -> Margin:
    limit_ms = 1000 * MAX_LATENCY_S
    text = f"Latency: the camera shows a change after {latency_ms:.0f} ms, and the limit is {limit_ms} ms."
    remedy = "Use a cable, or the stream's low-latency mode." if _COMFORT * latency_ms > limit_ms else None
    return Margin("latency", round(latency_ms), text, remedy)


def _frame_rate(distinct_fps: float, fps: float) -> Margin:
    text = f"Frames: {distinct_fps:.0f} distinct ones a second, of the {fps:.0f} that the camera sends."
    remedy = "Light the room better, or raise the stream's quality." if distinct_fps < _LEAST_DISTINCT_FPS else None
    return Margin("distinct_fps", round(distinct_fps, 1), text, remedy)
