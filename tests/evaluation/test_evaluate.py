import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from labapp.detectors.scorer import Scorer
from labapp.detectors.scores import Detections
from labapp.errors import InputError
from labapp.evaluation.evaluate import evaluate
from tests.support import needs
from tests.support.studies import STOCK_PHOTOS, look_alikes


@pytest.mark.endurance
def test_published_patches_land_on_their_published_figures():
    needs.model("yolov5n.pt")
    patches = [needs.data(f"patches/{name}.png") for name in ("tsea2023_yolov5", "thys2019_yolov2_object_score")]
    results = evaluate(patches, ["yolov5n"], needs.data("inria/Test"), "thys", {"other_sizes": []}).results
    assert results["ap"].tolist() == pytest.approx([100, 97.9, 98.1, 28.2, 81.3], abs=3)
    assert results["recall"].tolist() == pytest.approx([100, 96.4, 96.8, 57.7, 82.1], abs=4)
    assert results.loc[3, ["whole", "part", "unseen"]].tolist() == pytest.approx([57.8, 38.4, 3.8], abs=4)
    assert results["people"][0] == pytest.approx(664, abs=10)


@pytest.mark.endurance
def test_clean_coco_ap_is_near_that_of_ultralytics_and_pycocotools(tmp_path):
    from labapp.detectors.quiet_ultralytics import tasks  # noqa: F401, I001
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval
    from ultralytics import YOLO

    model, data = YOLO(needs.model("yolo11n-pose.pt")), needs.data("coco")
    labels, found = COCO(data / "annotations/instances_val2017.json"), []
    for image in labels.imgs.values():
        (result,) = model.predict(data / "val2017" / image["file_name"], conf=0.001, device="cpu", verbose=False)
        for left, top, right, bottom, score, _ in result.boxes.data.tolist():
            box = [left, top, right - left, bottom - top]
            found.append({"image_id": image["id"], "category_id": 1, "bbox": box, "score": score})
    stock = COCOeval(labels, labels.loadRes(found), "bbox")
    stock.params.catIds = [1]
    for step in (stock.evaluate, stock.accumulate, stock.summarize):
        step()

    overrides = {"other_sizes": [], "grey_levels": 1}
    results = evaluate([], [str(needs.model("yolo11n-pose.pt"))], data, "coco", overrides).results
    assert results["ap"][0] == pytest.approx(100 * stock.stats[0], abs=1)
    assert results["patch"].tolist() == ["clean", "grey"]
    assert results["ap"][1] < results["ap"][0]
    assert set(results["truth"]) == {"labels"}


def test_the_command_writes_every_table_and_figure(tmp_path, labapp):
    needs.model("yolov5n.pt"), needs.model("yolov10n.pt")
    look_alikes(tmp_path)
    shutil.copy(tmp_path / "a.png", tmp_path / "=$x^$.png")
    shutil.copy(tmp_path / "b.png", tmp_path / "grey.png")
    patches = [part for name in ("a.png", "=$x^$.png", "grey.png") for part in ("--patch", name)]
    detectors = ["--detector", "yolov5n", "--detector", "yolov10n"]
    done = labapp(
        "evaluate", *patches, *detectors, "--data", STOCK_PHOTOS, "--recipe", "thys-original", "--out", "out", "--json"
    )

    results = pd.read_csv(tmp_path / "out/results.csv")
    assert list(results)[:7] == ["patch", "detector", "ap", "ap_low", "ap_high", "recall", "false_per_image"]
    assert results["patch"].tolist() == ["clean", "grey", "noise", "a", "'=$x^$", "grey.png"] * 2
    assert results["ap"].tolist() == pytest.approx([row["ap"] for row in json.loads(done.stdout)["results"]])
    figures = ["ap", "recall", "false_per_image", "whole", "part", "unseen"]
    assert results.loc[3, figures].tolist() == results.loc[4, figures].tolist(), "runs differ only in the patch"
    assert results["delta_ap"][3] == pytest.approx(results["ap"][1] - results["ap"][3])
    assert "down to a score of 0.01" in results["method"][0]
    assert pd.read_csv(tmp_path / "out/transfer.csv")["yolov10n"].tolist() == results["ap"][6:].tolist()
    assert set(pd.read_csv(tmp_path / "out/sizes.csv")["size"].dropna()) == {0.1, 0.2, 0.3}
    assert {path.stem for path in (tmp_path / "out/figures").iterdir()} == {
        *("outcomes", "transfer", "precision-recall", "ap-by-size", "contact-sheet-yolov5n", "contact-sheet-yolov10n")
    }


def test_a_dataset_with_nobody_in_it_is_refused(tmp_path):
    needs.model("yolov5n.pt")
    Image.new("RGB", (64, 64)).save(tmp_path / "dark.png")
    with pytest.raises(InputError, match="No person is found by yolov5n"):
        evaluate([], ["yolov5n"], tmp_path)


def test_a_box_in_the_padding_is_no_person(tmp_path, monkeypatch):
    needs.model("yolov5n.pt")
    Image.new("RGB", (400, 100)).save(tmp_path / "wide.png")
    scores = np.float32([0.9, 0.8])
    found = Detections(np.float32([[10, 10, 50, 60], [100, 170, 130, 250]]), scores, scores, None)
    monkeypatch.setattr(Scorer, "detect", lambda self, images, resize: (found for _ in images))
    clean = evaluate([], ["yolov5n"], tmp_path, "thys", {"other_sizes": [], "controls": []}).results.iloc[0]
    assert (clean["people"], clean["ap"]) == (1, 100)


def test_a_patch_is_compared_with_the_grey_of_its_own_shape(tmp_path):
    needs.model("yolov5n.pt")
    for name, size in (("wide", (300, 100)), ("square", (300, 300))):
        Image.new("RGB", size, (128, 128, 128)).save(tmp_path / f"{name}.png")
    settings = {"image_px": 128, "other_sizes": [], "controls": ["grey"], "placement.size": 0.7, "resamples": 100}
    patches = [tmp_path / "wide.png", tmp_path / "square.png"]
    results = evaluate(patches, ["yolov5n"], STOCK_PHOTOS, "thys", settings, out=tmp_path / "out").results
    results = results.set_index("patch")
    assert results["ap"]["grey (3:1)"] > results["ap"]["grey (1:1)"]
    assert results["delta_ap"][["wide", "square"]].tolist() == [0, 0]

    levels = evaluate(patches, ["yolov5n"], STOCK_PHOTOS, "thys", settings | {"grey_levels": 2}).results
    assert levels["ap"][1] > levels["ap"][2]


def test_a_stopped_evaluation_goes_on_from_what_it_saved_and_gives_the_same(tmp_path, monkeypatch):
    needs.model("yolov5n.pt")
    monkeypatch.setattr("labapp.evaluation.trials._PICTURES_BETWEEN_SAVES", 1)
    monkeypatch.setattr("labapp.evaluation.outputs._figures", lambda *_: [])
    settings = {"image_px": 128, "other_sizes": [0.5], "placement.size": 0.7, "resamples": 100}
    detect, seen, limit = Scorer.detect, [], []

    def counting(self, images, resize):
        for found in detect(self, images, resize=resize):
            if len(seen) in limit:
                raise KeyboardInterrupt
            seen.append(found)
            yield found

    def run(stop_after=None, **changes):
        seen.clear()
        limit[:] = [stop_after]
        return evaluate([], ["yolov5n"], STOCK_PHOTOS, "thys", settings | changes, out=tmp_path / "out").by_size

    monkeypatch.setattr(Scorer, "detect", counting)
    whole = run()
    assert len(seen) == 8, "two pictures: clean, with grey at two sizes, and with noise"
    with pytest.raises(KeyboardInterrupt):
        run(stop_after=6)
    pd.testing.assert_frame_equal(run(), whole)
    assert len(seen) == 3
    with pytest.raises(KeyboardInterrupt):
        run(stop_after=6)
    run(seed=1)
    assert len(seen) == 6, "only the clean pass is the same"
