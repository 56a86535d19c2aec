"""Conditions on the rig: what the operator is told, how the room is lit, and how the camera is locked."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from labapp.base.progress import Notice
from labapp.errors import InputError
from labapp.rig.controls import DriverControls
from labapp.rig.virtual.simulator import Simulator
from labapp.session import events
from labapp.session.conduct import resume_session
from labapp.session.operator import Command, Operator
from labapp.store.queries import find_session
from tests.support.coarse_screen import coarse_screen  # noqa: F401
from tests.support.studies import record, seen_through, showings, small_rig, stored_frames, write_protocol
from tests.support.webcam import Webcam

SMALL = small_rig((224, 128), fps=15, tone_curve=0)


def one_pose(tmp_path, conditions, **keys):
    usual = {"patches": [], "controls": ["noise"], "sweeps": [{"distance_m": 4}], "conditions": conditions}
    return write_protocol(tmp_path, **usual | keys)


def virtual(settings=SMALL):
    return Simulator(settings.virtual, ["one"]).rig()


def wall_level(lab, showing):
    return next(stored_frames(lab, showing))[:20, :20].mean()


def stored_session(lab):
    with lab.reading() as db:
        return find_session(db, 1)


def answering(answers):
    """An operator who gives these answers at the prompts and then stops, and all that it hears."""
    heard = []

    def tell(event):
        if isinstance(event, events.StationDue | events.Waiting | Notice):
            heard.append(event)
        if isinstance(event, events.Waiting):
            operator.send(answers.pop(0) if answers else Command.STOP)

    operator = Operator(tell, attended=True)
    return operator, heard


def announced(heard):
    due = [event.station for event in heard if isinstance(event, events.StationDue)]
    return [(station.number, station.is_new_condition) for station in due]


@pytest.mark.parametrize(
    "keys",
    [
        {},
        pytest.param({"sweeps": [{"distance_m": [3, 9], "yaw_deg": [0, 45]}]}, marks=pytest.mark.endurance),
        pytest.param({"sweeps": [], "free_form": {"seconds": 0.5}, "consent": "Virtual"}, marks=pytest.mark.endurance),
    ],
    ids=["one pose", "near and far", "free-form"],
)
def test_the_virtual_room_is_lit_by_each_conditions_name_and_nothing_is_flagged(tmp_path, lab, keys):
    names = ["Bright light", "dim", "night"]
    settings = small_rig((480, 240), tone_curve=0) if keys else SMALL
    assert record(lab, one_pose(tmp_path, names, **keys), settings, virtual(settings))[1] == "complete"
    assert showings(lab, retaken=True) == []
    assert not any(showing.flags for showing in showings(lab))
    last = {showing.station.condition: showing for showing in showings(lab)}
    light = np.array([wall_level(lab, last[name]) for name in names]) ** 2.2
    assert light / light[0] * 1.5 == pytest.approx([1.5, 0.25, 0.03], rel=0.1)
    assert stored_session(lab).devices["light_by_condition"] == {"Bright light": 1.5, "dim": 0.25, "night": 0.03}


def test_a_condition_is_announced_until_the_operator_has_vouched_for_it(tmp_path, lab):
    operator, heard = answering([Command.GO, Command.SKIP, Command.RETAKE, Command.SKIP, Command.SKIP])
    record(lab, one_pose(tmp_path, ["bright", "dim"], sweeps=[{"distance_m": [4, 5]}]), SMALL, virtual(), operator)
    assert announced(heard) == [(1, True), (2, False), (3, True), (2, True), (3, True), (4, True)]
    assert heard[-1].reason == "Change the condition to “dim”. Stage it, then go."

    operator, heard = answering([])
    resume_session(lab, 1, operator)
    assert announced(heard) == [(2, True)]
    with pytest.raises(InputError, match="its light_by_condition is"):
        resume_session(lab, 1, settings=small_rig((224, 128), light_by_condition={"dim": 0.5}))


def test_hands_free_waits_at_a_new_condition_although_the_picture_has_changed(tmp_path, lab):
    advice = []

    def tell(event):
        if isinstance(event, events.StationDue):
            advice.clear()
        elif isinstance(event, events.Waiting) and "“bright”" in event.reason:
            operator.send(Command.GO)
        elif isinstance(event, events.Guidance):
            advice.append(event.advice)
            simulator.stage(replace(stations[-1], condition="dim" if len(advice) > 1 else "bright"))
            if len(advice) == 4:
                operator.send(Command.STOP)
        elif isinstance(event, events.PlanDone):
            operator.send(Command.STOP)

    operator = Operator(tell, attended=True, hands_free=True)
    simulator = Simulator(SMALL.virtual, ["one"])
    stations = []
    rig = replace(simulator.rig(), stage=lambda station: (stations.append(station), simulator.stage(station)))
    record(lab, one_pose(tmp_path, ["bright", "dim"]), SMALL, rig, operator)
    assert set(advice) == {"Set up “dim”, then go"}
    assert {showing.station.condition for showing in showings(lab)} == {"bright"}


def test_a_webcam_has_a_lock_for_each_condition_that_does_not_burn_out_the_screen(tmp_path, lab):
    settings = small_rig((240, 180), fps=10)
    webcam = Webcam(cv2.CAP_V4L2)
    rig = seen_through(webcam.develop)(virtual(settings))
    rig.camera.fixed_exposure = False
    rig.camera.controls = DriverControls(cv2.CAP_V4L2, lambda request: request(webcam))
    record(lab, one_pose(tmp_path, ["bright", "dim"], controls=["grey", "noise"], repeats=2), settings, rig)

    assert showings(lab, retaken=True) == []
    lock = stored_session(lab).camera_lock
    bright, dim = (lock["conditions"][name]["values"] for name in ("bright", "dim"))
    assert lock["fixed"]
    assert dim["exposure"] > 1.2 * bright["exposure"]
    assert dim["focus"] == bright["focus"]
    walls = {showing.station.number: wall_level(lab, showing) for showing in showings(lab)}
    assert [walls[3], walls[4]] == pytest.approx([walls[1], walls[2]], abs=1)
    for showing in showings(lab):
        assert np.mean(next(stored_frames(lab, showing)) >= 252) < 0.001
