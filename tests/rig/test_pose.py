"""Calibration and measured pose, against the simulator's truth and real photographs."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labapp.base.images import read_rgb
from labapp.errors import RigError
from labapp.protocol.calibration import Lens
from labapp.protocol.model import Pose, Tolerance
from labapp.protocol.rig_file import RigSettings, VirtualSettings
from labapp.rig.board import Board, BoardView, board_pose, fit_lens
from labapp.rig.colours import charts, fit_response
from labapp.rig.pose import Measured, measure_pose
from labapp.rig.presenter import Presenter
from labapp.rig.virtual.simulator import Simulator
from labapp.session.calibrating import Calibrator
from labapp.session.operator import Operator
from labapp.settings.colour_response import ColourResponse
from tests.support import needs

TINTED = ColourResponse(
    screen_gamma=2.4, mixing=((0.7, 0.1, 0), (0.05, 0.6, 0.1), (0, 0.15, 0.65)), black=(0.01,) * 3, camera_gamma=2
)


@pytest.fixture(scope="module")
def calibrated():
    settings = RigSettings(name="v", virtual=VirtualSettings(distortion=0.12, noise=4, latency_ms=200, response=TINTED))
    simulator = Simulator(settings.virtual, ["one"])
    return simulator, Calibrator(simulator.rig(), Operator(patience_s=0)).run(settings)


def measured_at(simulator, lens, pose, place=(0, 0)):
    simulator.put(pose, place)
    rig = simulator.rig()
    view = Presenter(rig.screen, rig.camera, lambda frame: None).locate()
    return view, measure_pose(view, rig.screen_m, lens)


def test_calibration_finds_the_lens_the_latency_and_the_colours(calibrated):
    _, calibration = calibrated
    assert calibration.lens.focal_px == pytest.approx((914, 914), rel=0.01)
    assert 200 < calibration.latency_ms < 290, "the camera's lag, and a frame or two of the monitor's and its own"
    colours = np.random.default_rng(0).random((200, 3))
    assert 255 * np.abs(calibration.response(colours) - TINTED(colours)).mean() < 4
    assert 255 * np.abs(colours - TINTED(colours)).mean() > 15


@pytest.mark.endurance
def test_pose_meets_its_targets_through_a_distorting_lens(calibrated):
    simulator, calibration = calibrated
    random, errors, within = np.random.default_rng(0), [], []
    for index in range(40):
        # Half are almost head-on, where the two poses of a plane are hardest to tell apart.
        angles = random.uniform(-1, 1, 2) * ((45, 20) if index % 2 else (6, 6))
        pose = Pose(random.uniform(2, 4 if index % 4 < 2 else 8), *angles)
        view, measured = measured_at(simulator, calibration.lens, pose, tuple(random.uniform(-0.5, 0.5, 2)))
        error = np.abs(np.array(measured.values, float) - pose)
        errors.append((view.size_px[0], error[0] / pose.distance_m, *error[1:]))
        within += [off <= bound for off, bound in zip(error, measured.uncertainties, strict=True) if bound]
    width, *errors = np.transpose(errors)
    assert (width >= 120).sum() > 15 < (width >= 60).sum() - 15
    assert errors[0][width >= 60].max() < 0.03
    assert np.max(errors[1:], 0)[width >= 120].max() < 3
    assert np.mean(within) > 0.9


def test_an_axis_that_cannot_be_measured_is_empty(calibrated):
    simulator, calibration = calibrated
    assert measured_at(simulator, calibration.lens, Pose(18, 2, 2))[1].values[1:] == (None, None)
    assert not measured_at(simulator, None, Pose(3))[1]


def test_advice_names_only_what_is_measurably_off():
    measured = Measured((2.7, -4.0, None), (0.02, 1.0, None))
    assert measured.advice(Pose(3, 0, 20), Tolerance(angle_deg=2)) == "0.3 m further, 4° left"
    assert measured.advice(Pose(2.75, -8, 20), Tolerance()) == ""
    assert Measured((3, 0, 4), (0.1, 1, 4.5)).advice(Pose(3), Tolerance(angle_deg=1)) == ""


def test_only_axes_that_two_looks_agree_on_are_kept():
    first, second = Measured((5.8, -5.0, 2.0), (0.2, 3.0, 2.0)), Measured((5.6, 10.0, None), (0.1, 3.0, None))
    assert first.confirmed_by(second) == Measured((5.7, None, None), (0.15, None, None))


@pytest.mark.parametrize(("again_m", "is_missed"), [(4.36, False), (3.9, True)])
def test_one_stray_look_does_not_flag_a_station_that_is_in_place(again_m, is_missed):
    first, second = (Measured((distance_m, None, None), (0.35, None, None)) for distance_m in (3.88, again_m))
    assert first.misses(Pose(4.3), Tolerance())
    assert bool(first.confirmed_by(second).misses(Pose(4.3), Tolerance())) == is_missed


def test_the_boards_pose_in_real_photographs_reprojects_within_a_pixel():
    folder = needs.data("formats/charuco")
    stored = cv2.FileStorage(str(folder / "tutorial_camera_charuco.yml"), cv2.FILE_STORAGE_READ)
    matrix, distortion = (stored.getNode(name).mat() for name in ("camera_matrix", "distortion_coefficients"))
    lens = Lens(
        focal_px=np.diag(matrix)[:2].tolist(), centre_px=matrix[:2, 2].tolist(), distortion=distortion[0].tolist()
    )
    board = Board((5, 7), 0.04, 0.02, cv2.aruco.DICT_6X6_250)
    views = [board.find(read_rgb(photo)) for photo in sorted(folder.glob("*.jpg"))]
    assert len(views) == 4
    assert max(board_pose(view, lens)[1].max() for view in views) < 1


@pytest.mark.parametrize(("tilt", "shake_px", "message"), [(0.5, 3, "corners are off"), (0.003, 0.2, "uncertain")])
def test_a_poor_fit_of_the_lens_is_refused(tilt, shake_px, message):
    random = np.random.default_rng(0)
    points = np.float32([(x, y, 0) for x in np.linspace(-0.2, 0.2, 6) for y in (-0.07, 0, 0.07)])
    matrix = Lens(focal_px=(900, 900), centre_px=(640, 360)).matrix
    seen = [
        cv2.projectPoints(points, random.normal(0, tilt, 3), np.array([0, 0, 1.2]), matrix, None)[0] for _ in range(10)
    ]
    views = [BoardView(points, np.float32(each.reshape(-1, 2) + random.normal(0, shake_px, (18, 2)))) for each in seen]
    with pytest.raises(RigError, match=message):
        fit_lens(views, (1280, 720))


@given(st.floats(0.3, 1.6), st.floats(1.8, 2.6))
def test_the_colour_fit_survives_clipping(gain, gamma):
    seen = 255 * np.minimum(gain * (charts() / 255) ** 2.2 + 0.01, 1) ** (1 / gamma)
    assert fit_response(charts(), seen)[1] < 1


def test_colours_that_follow_no_rule_are_refused():
    with pytest.raises(RigError, match="colours fit poorly"):
        fit_response(charts(), charts()[::-1])
