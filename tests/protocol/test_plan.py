from collections import Counter
from itertools import groupby, pairwise

from hypothesis import given
from hypothesis import strategies as st

from labapp.protocol.model import Pose, Protocol
from labapp.protocol.plan import Station, patch_order, stations

angles = st.lists(st.integers(-4, 4).map(lambda step: step * 15), min_size=1, max_size=4)
sweeps = st.fixed_dictionaries(
    {"distance_m": st.lists(st.integers(2, 9), min_size=1, max_size=4)},
    optional={"yaw_deg": angles, "pitch_deg": angles},
)


def protocol(**keys):
    given_keys = {"name": "p", "detectors": ["d"], "subjects": ["b", "a"], "sweeps": [{"distance_m": 3}]} | keys
    return Protocol.model_validate(given_keys)


@given(st.lists(sweeps, min_size=1, max_size=3), st.integers(1, 3))
def test_each_pose_is_staged_once_by_repeat_then_subject_then_pitch(sweeps, repeats):
    plan = stations(protocol(sweeps=sweeps, repeats=repeats))
    poses = {
        (distance, yaw, pitch)
        for sweep in sweeps
        for distance in sweep["distance_m"]
        for yaw in sweep.get("yaw_deg", [0])
        for pitch in sweep.get("pitch_deg", [0])
    }
    assert Counter(station.pose for station in plan) == dict.fromkeys(poses, 2 * repeats)
    order = [(station.repeat, station.subject == "a", station.pose.pitch_deg) for station in plan]
    assert order == sorted(order)
    for _, group in groupby(plan, lambda station: (station.repeat, station.subject, station.pose.pitch_deg)):
        distances = [station.pose.distance_m for station in group]
        assert sum(abs(a - b) for a, b in pairwise(distances)) == max(distances) - min(distances)


def test_patches_are_shuffled_afresh_at_each_station_by_the_seed():
    keys = {"controls": ["black", "noise", "grey", "white"], "repeats": 300}
    first, again, other = (
        [patch_order(plan, station) for station in stations(plan)]
        for plan in (protocol(**keys), protocol(**keys), protocol(**keys, seed=1))
    )
    assert first == again != other
    assert all(sorted(order) == sorted(keys["controls"]) for order in first)
    assert all(110 < count < 190 for count in Counter(order[0] for order in first).values())


def test_directions_give_the_side_and_the_cameras_height():
    directions = " / ".join(Station(1, 1, "a", Pose(3, 30, -20)).directions())
    assert "30° to the subject's left" in directions
    assert "1.03 m below" in directions
    assert "2.82 m along the floor" in directions
