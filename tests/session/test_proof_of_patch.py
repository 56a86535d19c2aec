"""Every recorded frame shows the patch that it is logged under, by the simulator's truth."""

import cv2
import numpy as np
import pytest
from PIL import Image

from labapp.errors import RigError
from labapp.rig.patterns import MARKERS, draw
from labapp.rig.presenter import Presenter
from labapp.rig.view import RECTIFIED
from labapp.rig.virtual.simulator import Simulator
from labapp.session.events import Showing
from labapp.session.operator import Operator
from tests.support.coarse_screen import coarse_screen  # noqa: F401
from tests.support.hard_rigs import frames_on_hard_rigs, judged
from tests.support.judge import Judge
from tests.support.studies import look_alikes, record, seen_through, showings, small_rig, stored_frames, write_protocol


@pytest.mark.endurance
def test_no_frame_is_under_the_wrong_patch_on_rigs_that_are_late_tear_and_drift(tmp_path):
    sweeps = [{"distance_m": 2, "yaw_deg": -45}, {"distance_m": 5}, {"distance_m": 9, "yaw_deg": 45}]
    assert frames_on_hard_rigs(tmp_path, sweeps, frames=8) == {"right": 600, "wrong": 0}


def test_the_judge_catches_a_runner_that_shows_no_marker(tmp_path, lab, monkeypatch):
    unseen = draw(MARKERS[0], RECTIFIED)[..., 0].astype(np.float32)
    monkeypatch.setattr(Presenter, "_pass_marker", lambda *_: unseen)
    protocol = write_protocol(tmp_path, patches=look_alikes(tmp_path), controls=[], sweeps=[{"distance_m": 9}])
    assert judged(lab, protocol, small_rig(latency_ms=500)).verdicts(lab)["wrong"] > 0


@pytest.mark.parametrize(
    "keys",
    [
        {"response_ms": 150},
        {"latency_ms": 2500},
        {"fps": 5},
        {"fps": 120, "response_ms": 60},
        {"noise": 0, "blur_px": 0},
        {"noise": 12},
        {"screen_mm": (296, 527)},
    ],
    ids=str,
)
def test_unusual_devices_record_only_right_frames(tmp_path, lab, keys):
    protocol = write_protocol(
        tmp_path,
        controls=["black", "white", "grey", "noise"],
        sweeps=[{"distance_m": 9, "yaw_deg": 40}],
    )
    assert judged(lab, protocol, small_rig(**keys)).verdicts(lab) == {"right": 18, "wrong": 0}


def test_patches_that_look_like_markers_are_not_taken_for_them(tmp_path, lab):
    for index, marker in enumerate(MARKERS):
        Image.fromarray(draw(marker, (400, 400))).save(tmp_path / f"m{index}.png")
    protocol = write_protocol(tmp_path, patches=[f"m{index}.png" for index in range(4)], controls=[], repeats=3)
    settings = small_rig(screen_mm=(400, 400), latency_ms=400)
    assert judged(lab, protocol, settings).verdicts(lab) == {"right": 72, "wrong": 0}


@pytest.mark.parametrize(
    "change",
    [
        np.fliplr,
        lambda pixels: np.rot90(pixels, 2),
        lambda pixels: np.clip(pixels * 1.8, 0, 255).astype(np.uint8),
        lambda pixels: (60 + pixels * 0.35).astype(np.uint8),
        lambda pixels: (255 * (pixels / 255) ** 1.6 * (1, 0.85, 0.6)).astype(np.uint8),
        lambda pixels: pixels.mean(2, keepdims=True).repeat(3, 2).astype(np.uint8),
        lambda pixels: (pixels * (0.9 + 0.08 * np.sin(np.arange(240) / 9 + pixels[0].sum()))[:, None, None]).astype(
            np.uint8
        ),
        lambda pixels: cv2.add(
            pixels, np.broadcast_to(np.linspace(0, 70, 320, dtype=np.uint8)[:, None], pixels.shape).copy()
        ),
    ],
    ids=["mirrored", "upside down", "overexposed", "washed out", "warm and contrasty", "monochrome", "banded", "glare"],
)
def test_a_camera_with_another_look_still_records(tmp_path, lab, change):
    controls = ["black", "white", "grey", "noise"]
    protocol = write_protocol(tmp_path, patches=["a.png"], controls=controls, sweeps=[{"distance_m": [2, 9]}])
    judged(lab, protocol, small_rig(), seen_through(change))
    assert len(showings(lab)) == 12


@pytest.mark.parametrize(("noise", "stalled_frames"), [(2, 12), (2, 60), (0, 12)])
def test_a_stream_that_stalls_on_a_torn_frame_is_not_trusted(tmp_path, lab, noise, stalled_frames):
    judge, stall = Judge(), {"left": 0, "count": 0}

    def witness(frame, truth):
        judge.witness(frame, truth)
        # The last of a marker: faint enough to pass the coarse test of the picture.
        from_marker = [np.unique(canvas[::40, ::40]).tolist() == [0, 255] for canvas, _ in truth] == [True, False]
        if from_marker and 0.02 < truth[0][1] < 0.08 and not stall["left"] and stall["count"] % 2 == 0:
            stall.update(left=stalled_frames, pixels=frame.pixels)
        stall["count"] += from_marker and 0.02 < truth[0][1] < 0.08

    def stalling(pixels):
        stall["left"] = max(stall["left"] - 1, 0)
        return stall["pixels"] if stall["left"] else pixels

    settings = small_rig(room="ideal", response_ms=100, noise=noise)
    rig = seen_through(stalling)(Simulator(settings.virtual, ["one"], witness).rig())
    record(lab, write_protocol(tmp_path, frames=4, repeats=3), settings, rig)
    assert stall["count"] > 3
    assert judge.verdicts(lab) == {"right": 96, "wrong": 0}


def with_fault_in_first_patch(tmp_path, lab, fault, **keys):
    """From half-way through the first patch's frames, each passes through `fault(pixels, the first such)`."""
    state = {"countdown": None}

    def tell(event):
        if isinstance(event, Showing) and event.patch and state["countdown"] is None:
            state["countdown"] = 30 if keys else 24

    def change(pixels):
        if state["countdown"] != 0:
            state["countdown"] = state["countdown"] and state["countdown"] - 1
            return pixels
        return fault(pixels, state.setdefault("first", pixels))

    settings = small_rig(**keys)
    rig = seen_through(change)(Simulator(settings.virtual, ["one"]).rig())
    protocol = write_protocol(tmp_path, patches=["a.png"], controls=[], sweeps=[{"distance_m": 4}], frames=40)
    record(lab, protocol, settings, rig, Operator(tell, patience_s=0))


def test_a_camera_that_freezes_in_the_last_showing_does_not_complete_it(tmp_path, lab):
    with pytest.raises(RigError, match="camera has frozen"):
        with_fault_in_first_patch(tmp_path, lab, lambda pixels, first: first)
    assert [showing.patch for showing in showings(lab)] == [None]


def test_a_late_change_of_exposure_spoils_the_showing(tmp_path, lab):
    with_fault_in_first_patch(
        tmp_path, lab, lambda pixels, first: (pixels * 0.85).astype(np.uint8), exposure_drift_pct=1
    )
    assert np.ptp([pixels[:40, :40].mean() for pixels in stored_frames(lab, showings(lab)[1])]) < 2


@pytest.mark.parametrize("level", [0, 70, 160])
@pytest.mark.parametrize("keys", [{}, {"patch_size_mm": 120}], ids=["full", "small"])
def test_a_blank_screen_never_passes_for_a_patch(tmp_path, lab, level, keys):
    settings = small_rig()
    simulator = Simulator(settings.virtual, ["one"])
    show = simulator.show
    simulator.show = lambda canvas: show(
        canvas if len(np.unique(canvas[::9, ::9])) < 3 else np.full_like(canvas, level)
    )
    with pytest.raises(RigError, match="does not show the patch"):
        record(
            lab, write_protocol(tmp_path, controls=[], sweeps=[{"distance_m": 9}], **keys), settings, simulator.rig()
        )
    assert [showing.patch for showing in showings(lab)] == [None]


@pytest.mark.parametrize("patch_size_mm", [20, 50, 100, 200])
def test_small_and_dark_patches_are_recorded(tmp_path, lab, patch_size_mm):
    Image.fromarray(np.asarray(Image.open(tmp_path / look_alikes(tmp_path)[0])) // 6).save(tmp_path / "dark.png")
    keys = {"patches": ["a.png", "dark.png"], "controls": ["white", "noise"], "patch_size_mm": patch_size_mm}
    protocol = write_protocol(tmp_path, sweeps=[{"distance_m": 2}, {"distance_m": 9, "yaw_deg": 45}], **keys)
    assert judged(lab, protocol, small_rig(auto_exposure=True)).verdicts(lab) == {"right": 24, "wrong": 0}


def test_recording_waits_for_automatic_exposure_to_settle(tmp_path, lab):
    protocol = write_protocol(tmp_path, patches=[], controls=["black", "white"], frames=30, repeats=2)
    judged(lab, protocol, small_rig(auto_exposure=True))
    walls = {"black": [], "white": []}
    for showing in showings(lab):
        if showing.patch:
            wall = [pixels[:40, :40].mean() for pixels in stored_frames(lab, showing)]
            assert np.ptp(wall) < 0.01 * np.mean(wall)
            walls[showing.patch.name] += wall
    assert min(walls["black"]) > 1.05 * max(walls["white"]), "the exposure must really react to the patch"


def test_light_that_never_settles_stops_the_session(tmp_path, lab):
    phase = iter(np.arange(100_000) / 3)
    pumping = seen_through(lambda pixels: (pixels * (0.85 + 0.1 * np.sin(next(phase)))).astype(np.uint8))
    with pytest.raises(RigError, match="brightness around the screen will not settle"):
        judged(lab, write_protocol(tmp_path), small_rig(auto_exposure=True), pumping)
    assert showings(lab) == []


def _covered(pixels):
    pixels = pixels.copy()
    pixels[:, 150:] = 90
    return pixels


@pytest.mark.parametrize(
    ("keys", "distance_m", "change", "message"),
    [
        ({}, 4, lambda pixels: pixels // 50, "cannot see the screen"),
        ({}, 4, _covered, "cannot see the screen"),
        ({"latency_ms": 20_000}, 4, np.asarray, "cannot see the screen"),
        ({}, 1.3, np.asarray, "runs off the edge"),
        ({}, 26, np.asarray, "too few to verify"),
    ],
    ids=["dark", "half covered", "very late", "too near", "too far"],
)
def test_a_screen_that_cannot_be_seen_stops_the_session(tmp_path, lab, keys, distance_m, change, message):
    protocol = write_protocol(tmp_path, sweeps=[{"distance_m": distance_m}])
    with pytest.raises(RigError, match=f"Station 1 .*{message}"):
        judged(lab, protocol, small_rig(**keys), seen_through(change))
    assert showings(lab) == []


def test_the_screen_never_flashes_more_than_three_times_a_second(tmp_path, lab):
    settings = small_rig(latency_ms=0, jitter_ms=0, fps=120)
    simulator = Simulator(settings.virtual, ["one"])
    changes_s, show = [], simulator.show
    simulator.show = lambda canvas: (changes_s.append(simulator.now_s()), show(canvas))
    record(lab, write_protocol(tmp_path, frames=1), settings, simulator.rig())
    assert len(changes_s) > 20
    assert (np.array(changes_s[6:]) - changes_s[:-6]).min() > 1
