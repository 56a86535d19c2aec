"""Conditions and requirements in a protocol, and what `check` says of them."""

import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labapp import api
from labapp.api.json_schemas import schemas
from labapp.base.folders import ASSETS, PATCHES
from labapp.errors import InputError
from labapp.protocol.model import Pose, Protocol
from labapp.protocol.plan import Station, stations
from labapp.protocol.requirements_file import read_requirements
from labapp.protocol.rig_file import RigSettings, read_rig
from labapp.rig.virtual.light import light_levels
from labapp.session.study import read_study, ready_protocols
from tests.support import needs

START = "name: p\ndetectors: [yolov5n+jpeg]\nsubjects: [a, b]\nsweeps: {distance_m: [3, 4]}\n"


@pytest.fixture
def written(tmp_path):
    def write(text, name="protocol.yaml"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write


@settings(max_examples=15)
@given(st.lists(st.sampled_from(["dim", "bright", "fog"]), min_size=1, unique=True), st.integers(1, 3))
def test_each_repeat_goes_through_the_plain_plan_once_for_each_condition(conditions, repeats):
    keys = {"name": "p", "detectors": ["d"], "subjects": ["b", "a"], "sweeps": [{"distance_m": [3, 4]}]}
    protocol = Protocol.model_validate(keys | {"conditions": conditions, "repeats": repeats})
    plan = stations(protocol)
    assert [station.number for station in plan] == list(range(1, protocol.station_count + 1))
    assert [(station.repeat, station.condition, station.subject, station.pose) for station in plan] == [
        (repeat + 1, condition, plain.subject, plain.pose)
        for repeat in range(repeats)
        for condition in conditions
        for plain in stations(Protocol.model_validate(keys))
    ]


def test_a_station_names_its_condition_and_stresses_a_new_one():
    kept = Station(1, 2, "a", Pose(3), "dim")
    new = Station(1, 2, "a", None, "dim", is_new_condition=True)
    assert str(kept) == "a at 3 m, yaw 0°, pitch 0°, under “dim”, repeat 2"
    assert "Keep the condition “dim”" in kept.directions()
    assert "CHANGE THE CONDITION to “dim”" in new.directions()
    assert "dim" in new.headline()


def test_check_counts_and_prints_conditions_and_says_which_are_not_simulated(written, labapp):
    protocol = written(START + "conditions: [bright, Day, rain]")
    done = labapp("check", protocol, "--rig", "virtual")
    assert "12 stations" in done.stdout
    assert "Conditions: bright; Day; rain" in done.stdout
    unknown, alike = api.check(protocol, "virtual").warnings
    assert "cannot simulate “rain”" in unknown
    assert "“bright” and “Day” alike" in alike
    assert api.check(protocol).warnings == []
    assert api.check(protocol).forecast.staging_s == 12 * 30 + 3 * 60


def test_a_rig_files_levels_come_before_the_common_ones_and_read_back(written):
    rig = read_rig(written("virtual: {light: 0.8, light_by_condition: {DIM: 0.1, Loading  Bay: 0.4}}"))
    stored = RigSettings.model_validate(rig.model_dump(mode="json", exclude_none=True))
    levels = light_levels(stored.virtual, ["Dim", "loading bay", "dark_room", "rain"])
    assert list(levels.values()) == [0.1, 0.4, 0.06, 0.8]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("conditions: [dim, Dim]", "line 5: The condition 'Dim' is there twice"),
        (
            "conditions: [dim]\nrequirements:\n- unseen_at_most_pct: 0\n  condition: dimm",
            "line 8: .*Did you mean 'dim'",
        ),
        ("requirements: {unseen_at_most_pct: 0, condition: dim}", "line 5: .*has no `conditions`"),
        (f"conditions: {list(range(30))}\nrepeats: 1000", "120,000 stations"),
    ],
)
def test_a_mistake_about_conditions_is_refused_with_its_line(written, text, message):
    with pytest.raises(InputError, match=message):
        read_study(written(START + text))


def test_only_a_detector_that_is_not_listed_gets_a_notice(written):
    text = (
        "requirements:\n- {unseen_at_most_pct: 0, detector: YOLOv5n + jpeg}\n- {unseen_at_most_pct: 0, detector: x.pt}"
    )
    (notice,) = read_study(written(START + text)).notices
    assert "line 7: A requirement names the detector 'x.pt'" in notice


def test_both_keys_are_in_the_schema_and_read_back_from_a_session(written):
    text = "conditions: [bright, dim]\nrequirements: {unseen_at_most_pct: 5, condition: DIM, distance_m: {from: 3}}"
    protocol = read_study(written(START + text)).protocol
    stored = json.dumps(protocol.model_dump(mode="json", exclude_none=True))
    assert Protocol.model_validate(json.loads(stored)) == protocol
    schema = schemas()["protocol"]
    assert {"conditions", "requirements"} <= set(schema["properties"])
    assert set(schema["$defs"]["Limits"]["properties"]) == {"from", "to"}


def test_every_ready_protocol_has_requirements():
    for file in (*ready_protocols().values(), ASSETS / "study/protocol.yaml"):
        assert read_requirements(file)


def test_check_warns_of_a_patch_for_other_weights_of_the_same_name(written, tmp_path):
    shutil.copy(PATCHES / "strong.png", tmp_path)
    record = (PATCHES / "strong.json").read_text("utf-8")
    written(record.replace('"yolov5n"', '"best.pt"'), "strong.json")
    shutil.copyfile(needs.model("yolov10n.pt"), tmp_path / "best.pt")
    protocol = written(START.replace("yolov5n+jpeg", "best.pt") + "patches: strong.png")
    (warning,) = api.check(protocol).warnings
    assert "other weights that were also named best.pt" in warning
