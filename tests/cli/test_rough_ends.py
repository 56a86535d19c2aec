"""Commands in the surroundings that shells and schedulers really give them."""

import json
import os
import subprocess
import sys

import pytest

from labapp import api
from labapp.base.progress import Progress
from labapp.cli import progress
from labapp.errors import InputError
from tests.support import needs
from tests.support.made_up_sessions import made_up_session
from tests.support.studies import write_protocol

posix = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")


def in_shell(folder, words):
    command = f'"{sys.executable}" -m labapp {words}'
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True, timeout=120)
    assert "Traceback" not in done.stderr
    return done


@posix
def test_closed_input_deletes_nothing_and_says_what_to_do(tmp_path, lab):
    made_up_session(lab)
    assert "use --yes" in in_shell(tmp_path, "delete 1 <&-").stderr
    assert in_shell(tmp_path, "note 1 hello <&- >&- 2>&-").returncode == 0
    assert len(api.list_sessions(lab=lab)) == 1


@posix
def test_closed_input_stops_a_session_at_its_first_prompt(tmp_path):
    needs.model("yolov5n.pt")
    (tmp_path / "rig.yaml").write_text("virtual: {size: [400, 300]}")
    done = in_shell(tmp_path, f"run {write_protocol(tmp_path).name} --rig rig.yaml --headless <&-")
    assert (done.returncode, "use --yes" in done.stderr) == (1, True)


def test_an_argument_that_is_not_utf_8_gets_a_message(labapp):
    assert "Argument 3, 'caf\\udce9', is not UTF-8" in labapp("note", 1, "caf\udce9", status=2).stderr


@pytest.mark.parametrize(
    "words", [["check", "demo"], ["check", "demo", "--rig"], ["check"], ["sessions", "--lab"]], ids=str
)
def test_an_address_in_the_wrong_place_does_not_show_its_password(labapp, words):
    done = labapp(*words, "rtsp://admin:hunter2@camera.invalid/live", status=0 if "sessions" in words else 2)
    assert "hunter2" not in done.stdout + done.stderr


def test_one_image_has_no_interval_and_says_so(labapp, tmp_path):
    (tmp_path / "boxes.json").write_text('[{"image_id": 1, "bbox": [10, 10, 20, 40], "score": 0.9}]')
    said = labapp("evaluate", "--truth", "boxes.json", "--detections", "boxes.json").stdout
    assert "AP 100.00 (too few images for an interval)" in said
    assert "more may be unseen" in api.evaluate_detections(tmp_path / "boxes.json", tmp_path / "boxes.json").method


def test_check_prints_the_poses_and_what_may_have_been_meant(labapp, tmp_path):
    (tmp_path / "p.yaml").write_text("{name: x, detectors: yolov5n, subjects: a, sweeps: [{distance_m: [2,5]}]}")
    done = labapp("check", "p.yaml")
    assert ("distance 2 m, 5 m" in done.stdout, "2.5" in done.stderr) == (True, True)
    assert "With 1 subject, a pass says nothing about any other" in done.stdout


def test_a_lab_given_before_the_command_is_used_and_not_put_in_the_environment(labapp, tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(api, "list_sessions", lambda lab: seen.append(os.environ["LABAPP_LAB"]) or [])
    assert json.loads(labapp("--lab", "mine", "sessions", "--json").stdout)["lab"] == str((tmp_path / "mine").resolve())
    assert seen == [str(tmp_path / "lab")]


def test_an_unknown_device_is_refused_by_run(labapp):
    assert (
        "Unknown device 'gpu'"
        in labapp("run", "demo", "--rig", "virtual", "--headless", "--yes", "--device", "gpu", status=2).stderr
    )


def test_a_log_gets_a_line_of_progress_now_and_then(capsys, monkeypatch):
    display = progress.ProgressDisplay()
    display.show(Progress("Hardening", 1, 400))
    monkeypatch.setattr(progress, "_LOG_EVERY_S", 0)
    display.show(Progress("Hardening", 2, 400))
    assert capsys.readouterr().err == "Hardening: 2 of 400\n"


def test_a_mangled_address_in_place_of_the_rig_is_not_repeated(labapp):
    assert "hunter2" not in labapp("check", "demo", "--rig", "rstp:admin:hunter22cam/s", status=2).stderr


@pytest.mark.parametrize("command", ["sessions", "verify", "verdict"])
def test_frames_without_a_database_are_not_taken_for_an_empty_lab(labapp, tmp_path, command):
    (tmp_path / "lab/frames/1").mkdir(parents=True)
    (tmp_path / "lab/frames/1/1-1-1-1.zip").touch()
    words = [command, "latest"] if command == "verdict" else [command]
    assert "has recorded frames, but its database" in labapp(*words, status=2).stderr
    assert not (tmp_path / "lab/lab.sqlite").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not UTF-8")
def test_json_holds_names_that_are_not_utf_8(labapp, lab, tmp_path):
    (lab.folder / "frames/1").mkdir(parents=True)
    (lab.folder / "frames/1/caf\udce9").touch()
    assert json.loads(labapp("verify", "--json").stdout)["strays"] == [r"frames/1/caf\udce9"]
    said = labapp("sessions", "--json", env={"LABAPP_LAB": str(tmp_path / "caf\udce9")}).stdout
    assert json.loads(said)["lab"].endswith(r"caf\udce9")


def test_an_exclusion_needs_a_reason(lab):
    made_up_session(lab)
    with pytest.raises(InputError, match="A reason needs some words"):
        api.exclude(1, 1, "mine", None, lab=lab)
