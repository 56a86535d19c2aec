import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

from labapp.api import harden
from labapp.base.folders import PATCHES
from labapp.base.images import read_rgb
from labapp.base.progress import Progress, listening
from labapp.base.shared_work import sharing_work_in
from labapp.datasets.sample import Labels, Sample
from labapp.datasets.splits import read_splits
from labapp.detectors.registry import resolve
from labapp.errors import InputError
from labapp.evaluation.evaluate import evaluate
from labapp.hardening.fitting import fit
from labapp.hardening.labelling import every_object
from labapp.hardening.network import as_detector, read_network
from labapp.patching.apply import as_tensor
from labapp.recipes.hardening import read_hardening_recipe
from tests.support import needs
from tests.support.small_data import photos, small_attackers, yolo_data
from tests.support.studies import STOCK_PHOTOS
from tests.support.uncompiled import uncompiled  # noqa: F401

SMALL = {"epochs": 3, "image_px": 64, "batch": 3, "nominal_batch": 3}
PLAIN_ULTRALYTICS = """
import sys
sys.modules["labapp"] = None
from ultralytics import YOLO
found = YOLO(sys.argv[1]).predict(sys.argv[2], verbose=False)[0]
print(found.names[int(found.boxes.cls[0])], len(found.names), float(found.boxes.conf[0]))
"""


@pytest.fixture
def data(tmp_path):
    needs.model("yolov10n.pt")
    return yolo_data(tmp_path / "Zoë's data")


def fitted(data, out, recipe, overrides, device="cpu"):
    settings, pool = read_hardening_recipe(recipe, SMALL | overrides), [read_rgb(PATCHES / "strong.png")]
    with small_attackers():
        fit(resolve("yolov10n"), pool, read_splits(data), settings, out, {}, device)
    return read_network(resolve(str(out)))


def test_a_stopped_hardening_goes_on_from_its_last_epoch_and_plain_ultralytics_loads_the_result(tmp_path, data):
    for picture in data.parent.glob("images/train/*"):
        np.save(picture.with_suffix(".npy"), np.zeros((5, 5)))  # A depth map, say.
    before, batches = {path: path.read_bytes() for path in data.parent.rglob("*.*")}, []

    stages = []

    def watch(event):
        if isinstance(event, Progress):
            stages.append(event.stage)
            if event.stage == "Hardening":
                batches.append(event.done)
                if batches == [0, 1, 2, 3]:
                    raise KeyboardInterrupt

    refresh = {"refresh": {"steps": 1, "every": 2}}
    with listening(watch), pytest.raises(KeyboardInterrupt):
        fitted(data, tmp_path / "h.pt", "refresh", refresh)
    assert stages[0] == "Loading yolov10n"
    assert "Training a new patch for the pool" in stages
    assert torch.load(tmp_path / "h.checkpoint")["state"]["count"] == 1
    with listening(watch):
        network = fitted(data, tmp_path / "h.pt", "refresh", refresh)
    assert batches == [0, 1, 2, 3, 2, 3, 4, 5, 6]
    assert not (tmp_path / "h.checkpoint").exists()
    assert not torch.equal(
        next(network.parameters()).half(), next(read_network(resolve("yolov10n")).parameters()).half()
    )
    assert network.args["imgsz"] == 640
    assert {path: path.read_bytes() for path in data.parent.rglob("*.*")} == before
    assert bytes(tmp_path) not in (tmp_path / "h.pt").read_bytes()

    environment = {"YOLO_OFFLINE": "true", "YOLO_CONFIG_DIR": str(tmp_path), "YOLO_VERBOSE": "false"}
    command = [sys.executable, "-c", PLAIN_ULTRALYTICS, tmp_path / "h.pt", STOCK_PHOTOS / "zidane.jpg"]
    said = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True)
    name, classes, confidence = said.stdout.split()[-3:]
    assert (name, classes, float(confidence) > 0.5) == ("person", "80", True)


def test_a_second_hardening_reads_the_first_ones_labels_and_can_weigh_both_heads_equally(tmp_path, data, monkeypatch):
    def weights(name, **settings):
        network = fitted(data, tmp_path / name, "fine-tune", {"epochs": 1, "anchor": 0, "rate": 0.001} | settings)
        return torch.nn.utils.parameters_to_vector(network.parameters())

    data.write_text("unlabelled: images/val")
    with sharing_work_in(tmp_path / "shared"):
        first = weights("first.pt")
        monkeypatch.setattr("labapp.hardening.fitting.every_object", None)
        assert torch.equal(weights("again.pt"), first)
        assert not torch.equal(weights("equal.pt", equal_heads=True), first)


@pytest.mark.endurance
def test_hardening_lowers_a_patchs_effect_on_pictures_that_it_never_saw(tmp_path):
    needs.model("yolov10n.pt")
    patch, data = PATCHES / "strong-yolov10n.png", yolo_data(tmp_path / "data", train=48, val=0)
    data.write_text("train: images/train")
    settings = {"epochs": 3, "image_px": 224, "batch": 4, "nominal_batch": 4, "rate": 0.0001, "average": 10}
    recipe = read_hardening_recipe("fine-tune", settings)
    fit(resolve("yolov10n"), [read_rgb(patch)], read_splits(data), recipe, tmp_path / "h.pt", {}, "cpu")

    unseen = photos(tmp_path / "unseen", every=20)
    judged = {"other_sizes": [], "controls": [], "resamples": 100, "image_px": 320}
    results = evaluate([patch], ["yolov10n", str(tmp_path / "h.pt")], unseen, "thys", judged).results
    recall = results.set_index(["detector", "patch"])["recall"]
    assert recall["h.pt", patch.stem] > recall["yolov10n", patch.stem] + 20


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_papers_recipe_starts_from_scratch_with_the_datas_own_classes(tmp_path, data, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs CUDA")
    data.write_text(data.read_text() + f"names: {['person', *map(str, range(1, 90))]}")
    network = fitted(data, tmp_path / "h.pt", "higher-order", {"start_from": "scratch", "epochs": 1}, device=device)
    stock = read_network(resolve("yolov10n"))
    assert len(network.names) == 90
    assert abs(np.corrcoef(*(next(each.parameters()).detach().flatten() for each in (network, stock)))[0, 1]) < 0.3


def test_a_person_class_with_another_name_keeps_what_the_detector_knew(tmp_path, data):
    data.write_text("unlabelled: images/val\nnames: [Car, pedestrian]")
    network = fitted(data, tmp_path / "h.pt", "fine-tune", {"epochs": 1})
    found = as_detector(network, both_heads=False)(as_tensor(read_rgb(STOCK_PHOTOS / "zidane.jpg")[None, :704:2, ::2]))
    assert found.person_logit.max().sigmoid() > 0.7


def test_the_detector_labels_what_nobody_has(tmp_path, data):
    shutil.copy(STOCK_PHOTOS / "bus.jpg", tmp_path)
    data.write_text("unlabelled: pictures.txt")
    (data.parent / "pictures.txt").write_text("../bus.jpg\r\n\r\n")
    samples, network = read_splits(data).train.samples, read_network(resolve("yolov10n"))
    ((shape, objects),) = every_object(samples, network, ["Bus", "pedestrian"], [1], "cpu")
    assert shape == (1080, 810)
    assert sorted(objects[:, 0]) in ([0, 1, 1, 1], [0, 1, 1, 1, 1])
    assert objects[objects[:, 0] == 0, 1:][0] == pytest.approx([0, 0.21, 1, 0.69], abs=0.04)


def test_labelled_people_replace_the_detectors_own_under_every_name_for_a_person(tmp_path):
    needs.model("yolov10n.pt")
    network = read_network(resolve("yolov10n"))
    network.names |= {0: "pedestrian", 1: "person"}
    sample = Sample(STOCK_PHOTOS / "bus.jpg", Labels.of(tmp_path / "bus.xml", [(81, 108, 162, 216, 0)]))
    ((_, objects),) = every_object([sample], network, ["pedestrian", "person"], [1, 0], "cpu")
    assert objects.tolist() == [pytest.approx([1, 0.1, 0.1, 0.2, 0.2])]


@pytest.mark.parametrize(
    ("detector", "text", "message"),
    [
        ("yolov5n", None, "yolov5n cannot be hardened"),
        ("yolov5n.pt", None, "its head is models.yolo.Detect"),
        ("yolo11n-pose.pt", None, "its head is .*Pose"),
        ("yolov10n+jpeg", None, "Harden the plain detector"),
        ("yolov10n", "train: images/nowhere\nval: images/val\ndownload: raise SystemExit", "where there is nothing"),
        ("yolov10n", "train: images/train", "needs the key `val`"),
        ("yolov10n", "train: images/train\nval: images/val\nnames: [person]", "but the classes are 0 to 0"),
        ("yolov10n", "train: images/train\nval: images/val\nnames: {0: cat}", "no class named 'person'"),
    ],
)
def test_what_cannot_be_hardened_is_refused_before_anything_is_written(tmp_path, data, detector, text, message):
    data.write_text(text or data.read_text())
    with pytest.raises(InputError, match=message):
        harden(
            needs.model(detector) if detector.endswith(".pt") else detector,
            [PATCHES / "strong.png"],
            data,
            tmp_path / "out",
        )
    assert not (tmp_path / "out").exists()
