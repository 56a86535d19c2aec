"""Short trainings against real detectors, from the names that a user gives to the files on the disk."""

import hashlib
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from labapp.base.folders import PATCHES
from labapp.base.progress import Notice, listening
from labapp.datasets.dataset import read_dataset
from labapp.datasets.splits import read_splits
from labapp.detectors.registry import resolve
from labapp.errors import InputError, LabError
from labapp.evaluation.evaluate import evaluate
from labapp.recipes.patch_record import read_record
from labapp.recipes.training import read_training_recipe
from labapp.training import attack
from labapp.training.progress import TrainingProgress
from labapp.training.task import TrainingTask
from labapp.training.train import train, train_patch
from tests.support import needs
from tests.support.small_data import after, photos, small_training, yolo_data


@pytest.fixture
def data(tmp_path):
    needs.model("yolov5n.pt")
    return photos(tmp_path / "photos")


def test_a_stopped_training_ends_as_an_unbroken_one_does_and_reports_how_it_goes(tmp_path, data):
    overrides, events = small_training("strong", steps=4), []
    with listening(events.append):
        whole = train(["yolov5n"], data, tmp_path / "whole.png", overrides=overrides)
    assert train(["yolov5n"], data, tmp_path / "broken.png", overrides=overrides, should_stop=after(3)) is None
    assert not (tmp_path / "broken.png").exists()
    resumed = train(["yolov5n"], data, tmp_path / "broken.png", overrides=overrides, should_stop=after(1))
    assert (resumed.patch_sha256, resumed.best_step) == (whole.patch_sha256, whole.best_step)
    assert {path.name for path in tmp_path.glob("broken*")} == {"broken.png", "broken.json", "broken.loss.png"}
    assert whole.data["pictures"] == sorted(sample.fingerprint for sample in read_dataset(data).samples)
    last = [event for event in events if isinstance(event, TrainingProgress)][-1]
    assert (last.done, len(last.losses), last.patch.shape, last.superpixels.shape) == (4, 4, (32, 32, 3), (32, 32))


def test_a_defended_detector_gets_its_recipe_and_a_patch_inherits_the_pictures_of_its_start(tmp_path):
    needs.model("yolov5n.pt")
    record = train(["yolov5n+lgs"], yolo_data(tmp_path / "data"), tmp_path / "p.png", None, small_training("strong"))
    assert (record.recipe["name"], list(record.scores)) == ("strong-defended", ["yolov5n+lgs=2.3"])
    assert set(record.data["pictures"]) > set(read_record(PATCHES / "strong.png").data["pictures"])


@pytest.mark.endurance
def test_a_short_training_hides_people_from_pictures_that_it_never_saw(tmp_path):
    needs.model("yolov5n.pt")
    overrides = {"steps": 120, "most_pictures": 100, "patch_px": 48, "slic": None, "optimiser.rate": 0.1, "batch": 1}
    record = train(["yolov5n"], needs.data("inria/Train"), tmp_path / "p.png", overrides=overrides)
    assert record.scores["yolov5n"].recall < 80
    judged = {"other_sizes": [], "controls": ["grey"], "resamples": 100}
    results = evaluate(
        [tmp_path / "p.png"], ["yolov5n"], photos(tmp_path / "unseen", every=10, split="Test"), "thys", judged
    ).results
    assert results.set_index("patch").loc["p", "delta_ap"] > 15


def test_the_command_trains_against_several_detectors_within_a_budget_and_records_how(tmp_path, data, labapp):
    weights = needs.model("yolov10n.pt")
    (tmp_path / "mine.yaml").write_text("based_on: strong\nimage_px: 160\ncollage: {canvas_px: 128}")
    settings = ["--recipe", tmp_path / "mine.yaml", "--set", "patch_px=[48, 32]", "--set", "slic.clusters=77"]
    command = ["train", "--detector", "yolov5n", "--detector", "yolov10n", "--data", data, "--out", "p.png", *settings]
    record = json.loads(labapp(*command, "--minutes", "0.01", "--device", "cpu", "--json").stdout)
    assert Image.open(tmp_path / "p.png").size == (48, 32)
    assert record["patch_sha256"] == hashlib.sha256((tmp_path / "p.png").read_bytes()).hexdigest()
    assert record["weights_sha256"]["yolov10n"] == hashlib.sha256(weights.read_bytes()).hexdigest()
    assert set(record["scores"]) == {"yolov5n", "yolov10n"}
    assert tmp_path.name not in (tmp_path / "p.json").read_text()

    assert "p.png exists" in labapp(*command, status=2).stderr
    (tmp_path / "mine.yaml").unlink()
    again = labapp(*shlex.split(record["command"])[1:], "--replace", "--device", "cpu", "--json")
    assert json.loads(again.stdout)["patch_sha256"] == record["patch_sha256"]
    assert not list(tmp_path.glob("kept-*"))
    assert read_record(tmp_path / "p.png").steps == record["steps"]
    Image.new("RGB", (8, 8)).save(tmp_path / "p.png")
    assert read_record(tmp_path / "p.png") is None


def test_a_tasks_record_holds_a_command_that_makes_its_patch(tmp_path, labapp):
    needs.model("yolov5n.pt")
    dataset = read_splits(yolo_data(tmp_path)).train
    recipe = read_training_recipe("advpatch", small_training("advpatch", most_pictures=3, seed=5, truth="labels"))
    task = TrainingTask((resolve("yolov5n"),), dataset, recipe, tmp_path / "job/p.png", data_name="data.yaml")
    record = train_patch(task)
    again = json.loads(labapp(*shlex.split(record.command)[1:], "--json").stdout)
    assert (again["patch_sha256"], again["recipe"]) == (record.patch_sha256, record.recipe)
    with pytest.raises(InputError, match="either --minutes or `steps`"):
        replace(task, minutes=1)


def test_replacing_loses_no_edited_file_and_earlier_outputs_never_join_the_dataset(data):
    arguments = ["yolov5n"], data, data / "p.png", "strong", small_training("strong")
    Image.new("RGB", (8, 8)).save(data / "p.png")
    mine, events = (data / "p.png").read_bytes(), []
    first = train(*arguments, replace_existing=True)
    assert (data / "kept-1/p.png").read_bytes() == mine

    edited = (data / "p.json").read_text() + "\n\n"
    (data / "p.json").write_text(edited)
    with listening(events.append):
        second = train(*arguments, replace_existing=True)
    assert [path.read_text() for path in data.glob("kept-2/p.*")] == [edited]
    assert any(isinstance(event, Notice) and "kept-2" in event.text for event in events)
    assert second.data == first.data


@pytest.mark.endurance
@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_leaves_a_checkpoint(tmp_path, data):
    command = ["-m", "labapp", "train", "--detector", "yolov5n", "--data", data, "--out", tmp_path / "p.png"]
    with subprocess.Popen([sys.executable, *command, "--set", "steps=99999"], stderr=subprocess.PIPE, text=True) as run:
        while not (tmp_path / "p.checkpoint").exists() and run.poll() is None:
            time.sleep(0.1)
        time.sleep(0.5)
        run.send_signal(signal.SIGINT)
        assert "Run the same command" in run.stderr.read()
    assert torch.load(tmp_path / "p.checkpoint")["state"]["step"] > 0


def test_neither_other_settings_nor_a_loss_that_is_no_number_harm_a_checkpoint(tmp_path, data, monkeypatch):
    arguments = ["yolov5n"], data, tmp_path / "p.png", "strong"
    train(*arguments, small_training("strong", steps=4), should_stop=after(2))
    before = (tmp_path / "p.checkpoint").read_bytes()
    with pytest.raises(InputError, match=r"another recipe\.seed"):
        train(*arguments, small_training("strong", steps=4, seed=1))
    with pytest.raises(InputError, match="another detector"):
        train(["yolov5n+jpeg"], *arguments[1:], small_training("strong", steps=4))
    assert (tmp_path / "p.checkpoint").read_bytes() == before
    with monkeypatch.context() as patch:
        patch.setattr(attack, "detection_loss", lambda found, *_: found.person_logit.sum() * torch.nan)
        with pytest.raises(LabError, match="not a number at step 3"):
            train(*arguments, small_training("strong", steps=4))
    record = train(*arguments, small_training("strong", steps=4, precision="float32"), should_stop=after(2))
    assert record.precision.endswith("float32")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["slic.clusters=90001"], "--set slic.clusters: 90,001 clusters are more than the patch's 90,000 pixels"),
        (["epoch=3"], "Unknown key 'epoch'. Did you mean 'epochs'"),
        (["image_px=64"], "No person is found by yolov5n"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(tmp_path, overrides, message):
    needs.model("yolov5n.pt")
    Image.new("RGB", (64, 64)).save(tmp_path / "nobody.jpg")
    with pytest.raises(InputError, match=message):
        train(["yolov5n"], tmp_path, tmp_path / "p.png", overrides=overrides)
    assert [path.name for path in tmp_path.iterdir()] == ["nobody.jpg"]


def test_each_shipped_patch_matches_its_record_which_lists_its_pictures():
    patches = [path for path in PATCHES.glob("*.png") if ".loss" not in path.name]
    assert len(patches) == 7
    for path, record in zip(patches, map(read_record, patches), strict=True):
        assert record.scores["yolov10n" if "v10" in path.name else "yolov5n"]
        assert len(record.data["pictures"]) >= record.data["trained_on"] + record.data["held_out"]


def test_a_patch_is_saved_even_if_nobody_is_detected_in_the_held_out_pictures(tmp_path):
    needs.model("yolov5n.pt")
    for level, name in enumerate("abc"):
        Image.new("RGB", (64, 64), (10 * level,) * 3).save(tmp_path / f"{name}.jpg")
        (tmp_path / f"{name}.txt").write_text("0 0.5 0.5 0.3 0.8")
    overrides = small_training("strong", truth="labels", seed=np.int64(1))
    record = train("yolov5n", tmp_path, tmp_path / "p.png", overrides=overrides)
    assert (record.scores, read_record(tmp_path / "p.png").seed) == ({}, 1)
