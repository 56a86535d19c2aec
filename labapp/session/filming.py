"""One attempt at one showing: present the picture, inspect its frames, and hand them to the recorder."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from labapp.base.images import Array
from labapp.protocol.calibration import Calibration
from labapp.protocol.flags import Flag
from labapp.protocol.patches import control
from labapp.rig.canvas import lay_out
from labapp.rig.devices import Frame, Rig
from labapp.rig.expectation import Expectation
from labapp.rig.pose import Measured, measure_pose
from labapp.rig.presenter import Balance, Presenter, Proof
from labapp.rig.quality import Inspection, is_out_of_balance
from labapp.rig.reference import Reference
from labapp.rig.view import ScreenView
from labapp.session import events
from labapp.session.recorder import Recorder
from labapp.store.frames import decode, disk_bytes
from labapp.store.lab import Lab
from labapp.store.schema import MEASURED, SessionRow, StationRow

ATTEMPTS = 3
"""How often anything is tried. A showing's last attempt is kept, whatever its flags."""
LASTING_FLAGS = {Flag.GLARE}
"""Another attempt would have these too, so they cost none."""
_CACHED_PICTURES = 16  # Each is a whole screen of pixels, and a protocol may have hundreds.


class Filmer:
    """Films showings, and keeps track of where the screen is. A patch named None is the grey reference."""

    def __init__(
        self,
        lab: Lab,
        session: SessionRow,
        rig: Rig,
        presenter: Presenter,
        recorder: Recorder,
        tell: Callable[[events.Event], None],
    ) -> None:
        self.protocol = session.read_protocol()
        self.calibration = Calibration.model_validate(session.calibration) if session.calibration else None
        self.lens = self.calibration.lens if self.calibration else rig.lens
        self.view: ScreenView | None = None
        """Where the screen was last seen; None while it is being looked for."""
        self.reference: Reference | None = None
        """What each showing at this station is held against."""
        self._balance: Balance | None = None
        """Of the first marker at this station."""
        self._lab = lab
        self._rig = rig
        self._presenter = presenter
        self._recorder = recorder
        self._tell = tell
        self._patches = {patch.name: patch for patch in session.patches}
        self._patch_side_px = session.devices["patch_px"]
        self._picture = lru_cache(maxsize=_CACHED_PICTURES)(self._load_picture)

    def locate(self) -> ScreenView:
        """Find the screen afresh."""
        if self.protocol.free_form:
            self._cue(move=False)
        self.view = None
        self.view = self._presenter.locate()
        return self.view

    def measure(self, view: ScreenView) -> Measured:
        """Measure the pose in which the screen is seen."""
        return measure_pose(view, self._rig.screen_m, self.lens)

    def begin_station(self) -> None:
        """Forget what the last station's showings were held against."""
        self.reference = None
        self._balance = None

    def take_as_reference(self, station: StationRow, pixels: Array, run: Sequence[Array] = ()) -> None:
        """Hold the station's showings against this frame, and against the mean light of a `run` of frames."""
        assert self.view
        assert station.projected_box
        self.reference = Reference(pixels, self.view, station.projected_box, run)

    def film(self, station: StationRow, position: int, name: str | None, attempt: int) -> set[Flag]:
        """Record one attempt at a showing, and give its flags."""
        camera = self._rig.camera
        is_reference = name is None
        if self._lab.free_bytes() < disk_bytes(self.protocol.frames_a_showing(camera.fps), camera.size):
            raise self._lab.cannot_write("the disk is full")
        if self.protocol.free_form and not is_reference:
            self.locate()
        self._tell(events.Showing(station.station, name))
        canvas, expected = self._picture(name)
        proof = Proof()
        inspection = Inspection(expected, self.reference, self._presenter.is_exposure_fixed, self._presenter.ceiling)
        flags: set[Flag] = set()

        def frames() -> Iterator[tuple[Array, dict[str, Any]]]:
            for frame, view, columns in self._frames(canvas, expected, proof, is_reference):
                if not is_reference:
                    inspection.see(frame, view)
                elif not self.protocol.free_form:
                    self.take_as_reference(station, frame.pixels, proof.first_frames)
                yield frame.pixels, {"captured_at": frame.captured_at, **columns}

        def verdict() -> dict[str, Any]:
            self._balance = proof.balance if is_reference else self._balance or proof.balance
            if not is_reference:
                flags.update(proof.flags, inspection.flags(self._expected_fps(proof)))
            if self.reference and proof.balance and self._balance and is_out_of_balance(proof.balance, self._balance):
                flags.add(Flag.LIGHT)
            return {
                "latency_ms": round(proof.latency_ms, 1),
                "discarded_frames": proof.discarded_frames,
                "flags": sorted(flags),
                "retaken": bool(flags - LASTING_FLAGS) and attempt < ATTEMPTS,
            }

        patch = None if name is None else self._patches[name]
        self._recorder.add_showing(station, position, attempt, patch, frames(), verdict)
        return flags

    def _expected_fps(self, proof: Proof) -> float | None:
        """None if labapp itself may have left gaps between the frames."""
        if Flag.COVERED in proof.flags or self.protocol.free_form:
            return None
        if self._presenter.is_exposure_fixed:
            return self._rig.camera.fps
        return min(self._rig.camera.fps, proof.fps)  # Automatic exposure lowers the rate in dimmer light.

    def _frames(
        self, canvas: Array, expected: Expectation, proof: Proof, is_reference: bool
    ) -> Iterator[tuple[Frame, ScreenView, dict[str, Any]]]:
        """Each frame, with where the screen is in it and the columns that say so."""
        view = self.view
        assert view
        free_form = self.protocol.free_form
        if is_reference or not free_form:
            count = 1 if is_reference else self.protocol.frames
            for frame in self._presenter.record(view, canvas, expected, count, proof):
                yield frame, view, {}
            return
        moving = self._presenter.follow(view, canvas, expected, free_form.seconds, proof, lambda: self._cue(move=True))
        for frame, moved in moving:
            self.view = moved
            yield frame, moved, placement_columns(moved, self.measure(moved))
        self._cue(move=False)

    def _cue(self, *, move: bool) -> None:
        self._rig.walk(move)
        self._tell(events.Cue(move))

    def _load_picture(self, name: str | None) -> tuple[Array, Expectation]:
        if name is None:
            canvas = lay_out(control("grey", 0).pixels(), self._rig.screen.size, self._patch_side_px)
        else:
            # What is shown is read back from the lab, so the lab's copy is what was shown.
            canvas = decode(self._lab.read_patch(str(self._patches[name].shown_file)))
        return canvas, Expectation(canvas)


def placement_columns(view: ScreenView, measured: Measured) -> dict[str, Any]:
    """Give the columns in which a station or a frame stores the screen's corners and the measured pose."""
    pose = dict(zip(MEASURED, (*measured.values, *measured.uncertainties), strict=True))
    return {"screen_corners": view.corners.astype(float).round(1).tolist(), **pose}
