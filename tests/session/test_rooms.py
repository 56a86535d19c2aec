"""Bright monitors, flickering lamps and glare: the screen is matched to the room, and flags mean what they say."""

import json
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from unittest import mock
from zipfile import ZipFile

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labapp import api
from labapp.analysis.cautions import cautions
from labapp.analysis.pool import pool_of
from labapp.analysis.tables import load_results
from labapp.errors import InputError, RigError
from labapp.protocol.calibration import Calibration, Lens
from labapp.protocol.model import Pose
from labapp.protocol.rig_file import RigSettings, VirtualSettings, stored_rig
from labapp.protocol.screen_match import stored_matches
from labapp.rig.bands import GRID, find_bands
from labapp.rig.controls import DriverControls
from labapp.rig.locking import lock_camera
from labapp.rig.presenter import Presenter
from labapp.rig.room_meter import RoomMeter
from labapp.rig.virtual.simulator import Simulator
from labapp.session import events
from labapp.session.calibrating import Calibrator
from labapp.session.conduct import resume_session
from labapp.session.operator import Command, Operator
from labapp.session.rehearsal import Rehearsal, rehearse
from labapp.session.snapshot import hardware
from labapp.settings.colour_response import ColourResponse
from labapp.store.calibrations import save_calibration
from labapp.store.schema import SessionRow
from tests.support.coarse_screen import coarse_screen  # noqa: F401
from tests.support.made_up_sessions import made_up_session
from tests.support.rooms import FAULTS, faulty_session, sound_session
from tests.support.studies import record, seen_through, showings, small_rig, stored_frames, write_protocol
from tests.support.webcam import Webcam

WHOLE_VIEW = {"size": (320, 180), "fps": 15}
ONE_STATION = {"patches": ["a.png"], "controls": ["white"], "sweeps": [{"distance_m": 4}], "frames": 2}


def recorded(tmp_path, lab, settings, change=np.asarray, operator=None, simulator=None, **keys):
    simulator = simulator or Simulator(settings.virtual, ["one"])
    protocol = write_protocol(tmp_path, **ONE_STATION | keys)
    record(lab, protocol, settings, seen_through(change)(simulator.rig()), operator)
    return load_results(lab, "latest")


def white_frame(lab):
    return next(stored_frames(lab, [row for row in showings(lab) if row.patch and row.patch.name == "white"][-1]))


@pytest.mark.parametrize(
    "keys",
    [
        {"room": "flickering-lamps", "fps": 30},
        {"room": "window-glare", "screen_gain": 6},
        {"room": "phone-stream", "screen_gain": 6},
    ],
    ids=lambda keys: keys["room"],
)
def test_a_hard_room_records_everything_and_flags_only_real_faults(tmp_path, keys):
    keys, poses = WHOLE_VIEW | keys, [Pose(2.5, 15)]
    sound = sound_session(tmp_path, keys, poses, frames=6)
    assert +sound == {"planned": 5, "attempts": 5, "recorded": 5, "right": 30}
    faulty = faulty_session(tmp_path, keys, poses, frames=12)
    assert [faulty[f"{fault} flagged"] for fault in FAULTS] == [1, 1, 1]


def test_a_lamp_that_makes_the_whole_picture_pulse_is_no_change_of_light(tmp_path, lab, monkeypatch):
    monkeypatch.setattr("labapp.rig.virtual.simulator._READOUT_SHARE", 0.01)
    results = recorded(tmp_path, lab, small_rig(room="flickering-lamps"), frames=8)
    assert np.ptp([pixels[:40, :40].mean() for pixels in stored_frames(lab, showings(lab)[1])]) > 20
    assert (results.overview.showings, showings(lab, retaken=True)) == (2, [])


def test_a_bright_screen_is_scaled_and_the_subject_is_not_darkened(tmp_path, lab):
    frames, scales = [], []
    for gain in (0.9, 6):
        session = recorded(tmp_path, lab, small_rig(screen_gain=gain, fps=15)).session
        scales += [match.scale for match in stored_matches(session.devices)]
        frames.append(white_frame(lab))
    assert scales[0] == 1
    assert scales[1] == pytest.approx((0.95 / 6) ** (1 / 2.2), rel=0.05)
    assert 225 < frames[1][110:130, 150:170].mean() < 244
    assert frames[1][200:].mean() == pytest.approx(frames[0][200:].mean(), abs=1)


def test_clipping_is_found_in_a_camera_whose_levels_end_at_235(tmp_path, lab):
    results = recorded(
        tmp_path, lab, small_rig(fps=15), lambda pixels: cv2.convertScaleAbs(pixels, None, 219 / 255, 16)
    )
    assert stored_matches(results.session.devices)[0].ceiling == pytest.approx(235, abs=2)
    assert 205 < white_frame(lab)[110:130, 150:170].mean() < 226


def test_a_screen_that_grows_brighter_starts_its_station_again_at_one_scale(tmp_path, lab):
    settings, shown = small_rig(screen_gain=0.9, fps=15), []
    simulator = Simulator(settings.virtual, ["one"])

    def tell(event):
        if isinstance(event, events.Showing) and event.patch and not shown:
            shown.append(event)
            simulator.settings = settings.virtual.model_copy(update={"screen_gain": 3})
            simulator.put(event.station.pose)

    results = recorded(tmp_path, lab, settings, operator=Operator(tell), simulator=simulator, controls=[])
    assert [station.retaken for station in results.stations] == [True, False]
    assert [match.scale < 0.7 for match in stored_matches(results.session.devices)] == [False, True]
    assert (results.overview.showings, results.overview.flagged) == (1, 0)
    assert [match.scale < 0.7 for match in results.screen_matches] == [True]


def test_stations_from_before_the_screen_was_matched_are_named(lab):
    session_id = made_up_session(lab, subjects=["ann"])
    match = {"scale": 0.6, "white_level": 236, "room_level": 200, "glare": 0, "station": 3, "condition": None}
    with lab.writing() as db:
        session = db.get_one(SessionRow, session_id)
        session.devices = session.devices | {"screen_matches": [match | {"staging_id": 3}]}
    (caution,) = cautions(pool_of([load_results(lab, session_id)]))
    assert "At 2 stations of session 1, recorded before it was resumed, the screen was not matched" in caution


def test_noise_reduction_leaves_no_trace_of_the_marker_in_the_frames_of_a_dim_stream(tmp_path):
    room = {"screen_gain": 0.2, "glare": 0.25, "lamp_flicker_pct": 16, "shutter_ms": 7}
    camera = {"size": (320, 180), "denoising": 0.6, "noise": 5, "h264_crf": 28, "seed": 1}
    counts = sound_session(tmp_path, room | camera, [Pose(2)], frames=2)
    assert (counts["right"], counts["wrong"]) == (10, 0)


def test_a_session_from_before_rooms_had_optics_goes_on_in_the_ideal_room():
    stored = small_rig(room="cheap-webcam", jpeg_quality=None).model_dump(mode="json", exclude_none=True)
    assert stored_rig(stored) == small_rig(room="cheap-webcam", jpeg_quality=None)
    assert stored_rig({"virtual": {"noise": 3}}).virtual == VirtualSettings(room="ideal", noise=3)


def test_glare_that_outshines_the_patch_is_called_glare_and_costs_no_retake(tmp_path, lab):
    results = recorded(tmp_path, lab, small_rig(glare=0.5, screen_gain=0.3, fps=15))
    assert [row.flags for row in showings(lab) if row.patch] == [["glare"], ["glare"]]
    assert showings(lab, retaken=True) == []
    assert any("Glare makes up" in caution for caution in cautions(pool_of([results])))


def test_glare_that_hides_the_screen_is_named(tmp_path, lab):
    with pytest.raises(RigError, match="Glare hides"):
        recorded(tmp_path, lab, small_rig(glare=2, fps=10))


@given(st.floats(0.7, 1.3), st.floats(0, 0.2), st.floats(0, 6.3), st.booleans())
def test_bands_are_told_from_a_change_of_light_and_from_an_arm(gain, depth, phase, is_sideways):
    then = np.random.default_rng(0).uniform(60, 150, GRID)
    ripple = 1 + depth * np.sin(np.linspace(0, 17, GRID[1]) + phase)
    now = then * gain * ripple[:, None]
    now[30:50, 40:60] = 250
    turned = np.transpose if is_sideways else np.asarray
    bands = find_bands(turned(now), turned(then), np.ones(GRID, bool))
    assert bands.overall == pytest.approx(gain, rel=0.03)
    if depth > 0.12:
        assert bands.is_sideways == is_sideways
        assert bands.lines == pytest.approx(ripple, abs=0.04)


@pytest.mark.parametrize("mains_hz", [50, 60])
def test_a_locked_exposure_is_a_whole_number_of_the_lamps_periods(mains_hz):
    simulator = Simulator(small_rig(fps=14, lamp_flicker_pct=100, mains_hz=mains_hz, light=1.2).virtual, ["one"])
    webcam = Webcam(cv2.CAP_V4L2)

    def develop(pixels):
        simulator.shutter_s = webcam.exposure_s
        return webcam.develop(pixels)

    rig = seen_through(develop)(simulator.rig())
    rig.camera.fixed_exposure = False
    rig.camera.controls = DriverControls(cv2.CAP_V4L2, lambda request: request(webcam))
    presenter = Presenter(rig.screen, rig.camera, lambda frame: None)
    view = presenter.locate()
    periods = lock_camera(rig, presenter, view, {}).values["exposure"] / 10_000 * 2 * mains_hz
    assert periods == pytest.approx(round(periods), abs=0.01)
    assert RoomMeter(rig, presenter, view).flicker() < 0.02


def test_an_operator_of_a_real_rig_sees_a_meter_until_the_screen_is_matched(tmp_path, lab):
    virtual = small_rig(screen_gain=4, fps=15).virtual
    simulator, meters = Simulator(virtual, ["one"]), []

    def tell(event):
        if isinstance(event, events.Meter):
            meters.append(event)
            simulator.settings = virtual.model_copy(update={"screen_gain": 0.8})
            simulator.put(Pose(4))
        if (isinstance(event, events.Meter) and not event.is_too_bright) or (
            isinstance(event, events.Waiting) and meters
        ):
            operator.send(Command.GO)

    operator = Operator(tell, attended=True)
    settings = RigSettings(name="real", screen={"name": "A", "width_mm": 527}, camera={"source": 0})
    record(lab, write_protocol(tmp_path, **ONE_STATION), settings, replace(simulator.rig(), lens=None), operator)
    assert [meter.is_too_bright for meter in meters] == [True, False]
    assert "Turn the monitor down" in str(meters[0])
    assert stored_matches(load_results(lab, 1).session.devices)[0].scale == 1


def test_with_nobody_attending_a_station_that_cannot_be_recorded_is_skipped_and_reported(tmp_path, lab):
    results = recorded(tmp_path, lab, small_rig(fps=10), sweeps=[{"distance_m": [1.3, 4]}])
    assert (results.overview.status, results.overview.showings) == ("incomplete", 2)
    reason = "1 station could not be recorded. Station 1 (one at 1.3 m, yaw 0°, pitch 0°): The screen runs off the edge"
    assert reason in str(results.overview)
    assert any(reason in caution for caution in cautions(pool_of([results])))
    assert reason in resume_session(lab, 1).failure


def test_a_640_by_480_camera_calibrates_before_a_bright_monitor():
    settings = RigSettings(name="v", virtual=VirtualSettings(size=(640, 480), fps=10, screen_gain=5, distortion=0.05))
    calibration = Calibrator(Simulator(settings.virtual, ["one"]).rig(), Operator(patience_s=0)).run(settings)
    assert calibration.lens.focal_px == pytest.approx((457, 457), rel=0.01)
    assert calibration.screen.scale < 0.5
    greys = calibration.response(np.array([[0.8] * 3, [1.0] * 3]))
    assert 0.1 < np.diff(greys, axis=0).min() < greys.max() < 0.98


def test_calibration_refuses_charts_that_are_clipped():
    settings = small_rig(fps=10)
    simulator, charts = Simulator(settings.virtual, ["one"]), []
    show = simulator.show
    simulator.show = lambda canvas: (charts.append(len(np.unique(canvas[::20, ::20])) > 3), show(canvas))
    brightened = seen_through(lambda pixels: cv2.convertScaleAbs(pixels, None, 1.5) if any(charts) else pixels)
    with pytest.raises(RigError, match="colour charts are clipped"):
        Calibrator(brightened(simulator.rig()), Operator(patience_s=0)).run(settings)


REAL = "screen: {name: A, width_mm: 527}\n"


@pytest.mark.parametrize(
    ("rig", "keys", "message"),
    [
        ("virtual: {}", {"sweeps": [{"distance_m": [3, 25]}]}, "At 25 m.* only 19 × 10 pixels"),
        ("virtual: {}", {"sweeps": [{"distance_m": 9, "yaw_deg": 80}]}, "yaw 80°.* only 9 × 30 pixels"),
        ("virtual: {}", {"sweeps": [{"distance_m": 1}]}, "subject will not fit in the picture, which holds 45%"),
        ("virtual: {}", {"sweeps": [{"distance_m": 0.3}]}, "screen will not fit"),
        ("virtual: {photos: [{file: a.png, subject: two}]}", {}, "no photograph for the subject 'one'"),
        ("virtual: {background: gone.jpg}", {}, "line 1: There is no photograph"),
        ("virtual: {room: dim room}", {}, "line 1: .*Did you mean 'dim-room'"),
        (REAL + "camera: {source: 0, size: 640x480, fov_deg: 90}", {"sweeps": [{"distance_m": 9}]}, "only 18 × 10"),
    ],
)
def test_check_refuses_what_cannot_run(tmp_path, rig, keys, message):
    (tmp_path / "rig.yaml").write_text(rig)
    with pytest.raises(InputError, match=message):
        api.check(write_protocol(tmp_path, **keys), tmp_path / "rig.yaml")


def test_check_only_warns_of_a_camera_that_it_does_not_know_and_of_cropped_feet(tmp_path):
    (tmp_path / "rig.yaml").write_text(REAL + "camera: {source: 0}")
    (warning,) = api.check(write_protocol(tmp_path, sweeps=[{"distance_m": 25}]), tmp_path / "rig.yaml").warnings
    assert "To be sure, calibrate it" in warning
    reach = api.check(write_protocol(tmp_path, sweeps=[{"distance_m": [2, 3]}]), "virtual:dim-room").reach
    assert "At 1 pose the picture cuts off part of the subject. At 2 m" in " ".join(reach)


def test_check_refuses_a_detector_that_cannot_be_loaded(tmp_path):
    (tmp_path / "broken.onnx").write_bytes(b"not a model")
    with pytest.raises(InputError, match=r"protocol\.yaml.*broken\.onnx"):
        api.check(write_protocol(tmp_path, detectors=["broken.onnx"]))


def test_the_doctor_gives_each_margin_and_a_bundle_with_no_pictures_or_private_names(tmp_path, labapp):
    write_protocol(tmp_path)
    room = "room: flickering-lamps, size: 320x180, fps: 15, glare: 0.3, photos: [{file: a.png, subject: Ann}]"
    (tmp_path / "rig.yaml").write_text(f"virtual: {{{room}}}")
    margins = json.loads(labapp("doctor", "--rig", "rig.yaml", "--bundle", "bug.zip", "--json").stdout)["margins"]
    assert margins["flicker"] == pytest.approx(0.3, abs=0.08)
    assert margins["glare"] == pytest.approx(0.3, abs=0.08)
    assert 120 < margins["latency"] < 330
    assert (margins["lock"], margins["flags"], round(margins["distinct_fps"] / 15)) == (1, 0, 1)
    assert margins["clipping"] >= 12 < 100 < margins["contrast"]
    with ZipFile(tmp_path / "bug.zip") as bundle:
        text = "".join(bundle.read(name).decode() for name in bundle.namelist())
    assert "Flicker" in text
    assert not any(private in text for private in ("Ann", "a.png", str(tmp_path)))
    assert "exists" in labapp("doctor", "--bundle", "bug.zip", status=2).stderr
    assert not (tmp_path / "lab").exists()


@pytest.mark.parametrize("key", ["photos", "background"])
def test_a_bundle_does_not_name_a_photograph_that_cannot_be_read(tmp_path, key):
    (tmp_path / "Ann Lee.jpg").write_text("no picture")
    (tmp_path / "rig.yaml").write_text(f"virtual: {{{key}: Ann Lee.jpg}}")
    assert "Ann Lee" in str(api.doctor(tmp_path / "rig.yaml", lab=tmp_path / "lab", bundle=tmp_path / "bug.zip"))
    with ZipFile(tmp_path / "bug.zip") as bundle:
        assert not any(b"Ann" in bundle.read(name) for name in bundle.namelist())


def test_a_bundle_has_no_password(tmp_path):
    theirs = Simulator(small_rig(fps=10).virtual, ["one"]).rig()
    theirs.camera.name = "rtsp://me:hunter2@cam/hunter2"
    api.doctor(screen=theirs.screen, camera=theirs.camera, bundle=tmp_path / "bug.zip")
    with ZipFile(tmp_path / "bug.zip") as bundle:
        text = "".join(bundle.read(name).decode() for name in bundle.namelist())
    assert "rtsp://cam" in text
    assert "hunter2" not in text


@pytest.mark.parametrize(("change", "controls"), [({}, {"exposure": 100}), ({"camera": "another"}, None)])
def test_the_doctor_rehearses_with_the_calibration_that_a_session_would_use(lab, monkeypatch, change, controls):
    settings = RigSettings(name="mine", screen={"name": "HDMI-1", "width_mm": 527}, camera={"source": 0})
    rig = Simulator(small_rig().virtual, ["one"]).rig()
    calibration = Calibration(
        made_at=datetime.now(UTC),
        hardware=hardware(rig, settings) | change,
        lens=Lens(focal_px=(900, 900), centre_px=(160, 120)),
        views=10,
        latency_ms=100,
        response=ColourResponse(screen_gamma=2, mixing=np.eye(3).tolist(), black=(0, 0, 0), camera_gamma=2),
        response_error=1,
        controls={"exposure": 100},
    )
    save_calibration(lab, "mine", calibration)
    opening, rehearsing = mock.Mock(return_value=nullcontext(rig)), mock.Mock(return_value=Rehearsal())
    monkeypatch.setattr("labapp.api.computer._monitors", lambda _: ([], True))
    monkeypatch.setattr("labapp.api.computer.open_rig", opening)
    monkeypatch.setattr("labapp.api.computer.rehearse", rehearsing)
    checkup = api.doctor(settings, lab=lab)
    assert (opening.call_args.args[0].camera.size, rehearsing.call_args.args[2]) == ((320, 240), controls)
    assert ("calibration will not be used" in str(checkup)) == bool(change)


def test_a_webcam_that_must_be_locked_is_rehearsed_within_a_minute_of_its_own_clock():
    settings, webcam = small_rig(fps=20), Webcam(cv2.CAP_V4L2)
    rig = seen_through(webcam.develop)(Simulator(settings.virtual, ["one"]).rig())
    rig.camera.fixed_exposure = False
    rig.camera.controls = DriverControls(cv2.CAP_V4L2, lambda request: request(webcam))
    rehearsal = rehearse(rig, settings.mounting)
    assert [margin.name for margin in rehearsal.margins if margin.remedy] == []
    assert rehearsal.seconds < 60
