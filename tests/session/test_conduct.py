"""Whole sessions from Python: shapes on the rig, a program's own devices, and who hears what."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from labapp.base.progress import Notice, Progress, listening, notify, report
from labapp.errors import CameraError, InputError, LabError
from labapp.protocol.patches import control
from labapp.protocol.plan import patch_order, stations
from labapp.rig.opening import own_rig
from labapp.rig.virtual.simulator import Simulator
from labapp.session import conductor, events
from labapp.session.calibrating import calibrate
from labapp.session.conduct import resume_session, run_session
from labapp.session.operator import Operator
from labapp.session.study import read_study
from labapp.store.frames import decode
from labapp.store.queries import find_session
from tests.support.judge import Judge
from tests.support.studies import Tampered, patches_of_sizes, showings, small_rig, write_protocol


@pytest.fixture
def study(tmp_path):
    """One station, and no detector to wait for."""

    def study(sizes=((50, 50),), **keys):
        keys = {"patches": patches_of_sizes(tmp_path, sizes), "sweeps": [{"distance_m": 4}], "controls": "white"} | keys
        return replace(read_study(write_protocol(tmp_path, **keys)), detectors=[])

    return study


def stopping_at_patch(number):
    """An operator whose `should_stop` turns true as that patch goes onto the screen."""
    shown = []

    def tell(event):
        if isinstance(event, events.Showing) and event.patch:
            shown.append(event)

    return Operator(tell, should_stop=lambda: len(shown) >= number)


def lit_sizes(lab):
    """Each recorded picture's width and height on the screen, in the order of recording."""
    sizes = {}
    for patch in (showing.patch for showing in showings(lab) if showing.patch):
        rows, columns = np.nonzero(decode(lab.read_patch(patch.shown_file)).any(2))
        sizes[patch.name] = (np.ptp(columns) + 1, np.ptp(rows) + 1)
    return sizes


def test_each_shape_is_shown_with_its_own_control_across_a_resume(study, lab):
    two_shapes = study([(90, 30), (50, 50)])
    stopped = run_session(two_shapes, small_rig(), lab, stopping_at_patch(2))
    assert (stopped.status, stopped.showings, stopped.planned_showings) == ("stopped", 1, 4)
    assert resume_session(lab, 1).status == "complete"
    sizes = lit_sizes(lab)
    assert sizes["white (3:1)"] == sizes["p0"] == (719, 240)
    assert sizes["white (1:1)"] == sizes["p1"] == (719, 719)
    assert list(sizes) == patch_order(two_shapes.protocol, stations(two_shapes.protocol)[0])


def test_a_session_that_was_planned_with_square_controls_resumes_with_them(study, lab):
    today = study([(90, 30), (50, 50)])
    as_in_format_1 = replace(
        today,
        protocol=today.protocol.model_copy(update={"control_shapes": None}),
        patches={"p0": today.patches["p0"], "p1": today.patches["p1"], "white": control("white", 0)},
    )
    run_session(as_in_format_1, small_rig(), lab, stopping_at_patch(1))
    assert resume_session(lab, 1).status == "complete"
    assert lit_sizes(lab) == {"p0": (719, 240), "p1": (719, 719), "white": (719, 719)}


def test_a_programs_own_devices_record_and_resume_and_are_left_as_they_were(study, lab):
    judge = Judge()
    theirs = Simulator(small_rig().virtual, ["one"], judge.witness).rig()
    buffer = np.zeros((240, 320, 3), np.uint8)

    def into_one_buffer(pixels):
        buffer[:] = pixels
        return buffer

    camera = Tampered(theirs.camera, into_one_buffer)
    camera.name = "rtsp://me:hunter2@cam.invalid/1"
    camera.close = lambda: pytest.fail("labapp closed the program's camera")
    members = dict(vars(camera))
    settings, rig = own_rig(theirs.screen, camera, name="bench", subject_height_m=1.8)
    assert run_session(study(), settings, lab, stopping_at_patch(2), rig=rig).status == "stopped"
    with pytest.raises(InputError, match="a program's own objects"):
        resume_session(lab, 1)
    assert resume_session(lab, 1, rig=rig).status == "complete"

    assert judge.verdicts(lab) == {"right": 6, "wrong": 0}
    assert vars(camera) == members
    with lab.reading() as db:
        stored = find_session(db, 1).rig
    assert (stored["name"], stored["screen"]["subject_height_m"]) == ("bench", 1.8)
    assert b"hunter2" not in b"".join(path.read_bytes() for path in lab.folder.glob("lab.sqlite*"))


def test_calibration_takes_a_programs_own_devices_and_can_be_stopped(lab):
    theirs = Simulator(small_rig().virtual, ["one"]).rig()
    settings, rig = own_rig(theirs.screen, theirs.camera)
    heard = []
    with listening(heard.append), pytest.raises(LabError, match="Calibration was stopped"):
        calibrate(lab, settings, Operator(should_stop=lambda: len(heard) == 2), rig=rig)
    assert heard[1].text.startswith("Step 2 of 12: Locking the camera")


def test_what_is_wrong_with_a_programs_devices_is_named():
    theirs = Simulator(small_rig().virtual, ["one"]).rig()
    with pytest.raises(InputError, match=r"screen object, a SimpleNamespace, lacks: width_mm, check\(\)"):
        own_rig(SimpleNamespace(size=(8, 8), show=print), theirs.camera)
    with pytest.raises(InputError, match="camera's size must be its width and height"):
        own_rig(theirs.screen, replace(theirs.camera, size=(240, 320, 3)))
    with pytest.raises(InputError, match="above the subject's head"):
        own_rig(theirs.screen, theirs.camera, screen_centre_m=2)
    with pytest.raises(InputError, match="uint8"):
        own_rig(theirs.screen, Tampered(theirs.camera, lambda pixels: pixels / 255))[1].camera.read()
    with pytest.raises(CameraError, match=r"read\(\) failed with ZeroDivisionError"):
        own_rig(theirs.screen, Tampered(theirs.camera, lambda pixels: 1 / 0))[1].camera.read()


def test_with_no_operator_the_listener_hears_the_notices_and_a_count(study, lab):
    heard = []
    with listening(heard.append):
        run_session(replace(study(), notices=["2.5 m may be meant."]), small_rig(), lab)
    assert heard[0] == Notice("2.5 m may be meant.", is_warning=True)
    assert Notice("Locking the camera…") in heard
    counts = [event for event in heard if isinstance(event, Progress)]
    assert counts == [Progress("Recording showings", done, 2) for done in range(3)]


def test_an_operator_hears_what_is_reported_deep_inside_and_may_pass_it_on(study, lab, monkeypatch):
    class Scorer(conductor.SessionScorer):
        def __init__(self, lab, device, tell):
            super().__init__(lab, None, tell)
            self.device = device

        def load(self, spec):
            notify(f"Compiling for {self.device}.")
            raise InputError("That is far enough.")

    def tell(event):
        told.append(event)
        report(event)

    monkeypatch.setattr(conductor, "SessionScorer", Scorer)
    told, heard = [], []
    with listening(heard.append), pytest.raises(InputError, match="far enough"):
        run_session(replace(study(), detectors=["any"]), small_rig(), lab, Operator(tell), device="cuda:1")
    assert told == heard == [Notice("Compiling for cuda:1.")]
