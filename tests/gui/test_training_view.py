"""The Training view."""

import shutil
from datetime import UTC, datetime

import pytest

from labapp.protocol.calibration import Calibration, Lens
from labapp.recipes.patch_record import read_record
from labapp.recipes.training import default_training_recipe
from labapp.settings.colour_response import ColourResponse
from labapp.store.calibrations import save_calibration
from tests.support import needs
from tests.support.studies import STOCK_PHOTOS

if needs.QT_PROBLEM:
    pytest.skip(needs.QT_PROBLEM, allow_module_level=True)


def calibrate(lab, rig_name):
    response = ColourResponse(screen_gamma=2, mixing=((1, 0, 0), (0, 1, 0), (0, 0, 1)), black=(0, 0, 0), camera_gamma=2)
    lens = Lens(focal_px=(900, 900), centre_px=(640, 360))
    facts = {"hardware": {}, "views": 10, "latency_ms": 100, "response_error": 1, "controls": {}}
    save_calibration(lab, rig_name, Calibration(made_at=datetime.now(UTC), lens=lens, response=response, **facts))


@pytest.mark.parametrize("device", ["cuda:7"])
def test_the_default_recipe_suits_the_rig_and_the_defence(hands, jobs_here, lab, tmp_path, monkeypatch):
    tasks = []
    monkeypatch.setattr("labapp.training.train.train_patch", lambda task, *_: tasks.append(task))
    calibrate(lab, "virtual-realtime")
    hands.press("Ctrl+5")
    view = hands.window.training
    view.form.data.setText(str(shutil.copytree(STOCK_PHOTOS, tmp_path / "photos")))
    for is_defended in (False, True):
        if is_defended:
            hands.press("Ctrl+T", then=hands.text("yolov5n+lgs"))
        for is_for_rig in (False, True):
            view.form.for_rig.setChecked(is_for_rig)
            hands.press("Ctrl+R")
            hands.until(lambda: not view.is_busy)
            assert tasks, view.status.text()
            task = tasks.pop()
            assert task.recipe.name == default_training_recipe(is_defended=is_defended, is_for_rig=is_for_rig)
            assert task.device == "cuda:7"


def test_steps_in_the_settings_take_the_place_of_the_minutes(hands, jobs_here, tmp_path, monkeypatch):
    tasks = []
    monkeypatch.setattr("labapp.training.train.train_patch", lambda task, *_: tasks.append(task))
    hands.press("Ctrl+5")
    view = hands.window.training
    view.form.data.setText(str(shutil.copytree(STOCK_PHOTOS, tmp_path / "photos")))
    for settings, length in (("seed=1; Steps = 40", (None, 40)), ("seed=1", (5, None))):
        hands.type_into(view.form.overrides, settings)
        assert view.form.minutes.isEnabled() == (length[0] is not None)
        hands.press("Ctrl+R")
        hands.until(lambda: not view.is_busy)
        assert (tasks[-1].minutes, tasks[-1].recipe.steps) == length


@pytest.mark.endurance
def test_a_training_is_watched_stopped_resumed_and_added_to_the_protocol(hands, tmp_path, request):
    needs.model("yolov5n.pt")
    hands.press("Ctrl+5")
    view = hands.window.training
    hands.type_into(view.form.data, str(shutil.copytree(STOCK_PHOTOS, tmp_path / "photos")))
    hands.type_into(view.form.overrides, "steps=40; collage.canvas_px=128; patch_px=64; slic.clusters=100")
    assert view.form.minutes.value() == 5
    hands.press("Ctrl+R")
    hands.until(lambda: view.superpixels.pixels is not None)
    hands.press("Ctrl+.")
    hands.until(lambda: not view.is_busy)
    assert (view.start_button.text(), view.add_button.isEnabled()) == ("Resume (Ctrl+R)", False)
    request.getfixturevalue("jobs_here")  # To import torch only once more.
    hands.press("Ctrl+R")
    hands.until(view.add_button.isEnabled)
    assert read_record(tmp_path / "my-patch.png").steps == 40
    hands.press("Ctrl+I")
    hands.until(lambda: "my-patch" in hands.window.protocol.plan.rows[0][-1])
