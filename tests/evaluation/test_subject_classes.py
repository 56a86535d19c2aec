"""`:class=` picks the subjects in labels too."""

import json

import numpy as np
import pytest
from PIL import Image

from labapp import api
from labapp.datasets.dataset import read_dataset
from labapp.datasets.subjects import with_subjects
from tests.support.toy_exports import write_onnx

QUICK = {"other_sizes": [], "controls": [], "resamples": 100, "image_px": 64}
BOXES = [(4, 4, 20, 40), (30, 4, 50, 40), (52, 4, 62, 40)]


def write_labels(folder, layout, names):
    folder.mkdir()
    Image.new("RGB", (64, 64)).save(folder / "a.png")
    boxes = list(zip(names, BOXES, strict=False))
    if layout == "yolo":
        (folder / "classes.txt").write_text("\n".join(names))
        rows = [
            (n, (a + c) / 128, (b + d) / 128, (c - a) / 64, (d - b) / 64) for n, (_, (a, b, c, d)) in enumerate(boxes)
        ]
        (folder / "a.txt").write_text("\n".join(" ".join(map(str, row)) for row in rows))
    elif layout == "voc":
        sides = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
        box = f"<object><name>{{}}</name><bndbox>{sides}</bndbox></object>"
        objects = "".join(box.format(name, a + 1, b + 1, c, d) for name, (a, b, c, d) in boxes)
        (folder / "a.xml").write_text(f"<annotation>{objects}</annotation>")
    else:
        labels = {
            "images": [{"id": 1, "file_name": "a.png"}],
            "categories": [{"id": n, "name": name} for n, name in enumerate(names)],
            "annotations": [
                {"image_id": 1, "category_id": n, "bbox": [a, b, c - a, d - b]}
                for n, (_, (a, b, c, d)) in enumerate(boxes)
            ],
        }
        (folder / "labels.json").write_text(json.dumps(labels))
    return folder


def write_model(path, names):
    """It finds each of its classes in that class's box."""
    metadata = {"stride": "32", "names": str(dict(enumerate(names))), "author": "Ultralytics", "end2end": "True"}
    rows = [[*box, 0.9, number] for number, box in enumerate(BOXES[: len(names)])]
    return write_onnx(path, {"out": [rows]}, (1, 3, 64, 64), metadata=metadata)


@pytest.mark.parametrize("layout", ["yolo", "voc", "coco"])
@pytest.mark.parametrize(("classes", "lefts"), [((), [4]), (("fork lift",), [30]), (("fork lift", "person"), [4, 30])])
def test_only_the_chosen_classes_are_subjects(tmp_path, layout, classes, lefts):
    folder = write_labels(tmp_path / "data", layout, ["person", "Fork_Lift", "dog"])
    (sample,) = with_subjects(classes, lambda: read_dataset(folder)).samples
    assert sample.read()[1].boxes[:, 0] == pytest.approx(np.array(lefts))


def test_each_detector_is_judged_on_its_own_classes_or_is_said_not_to_be(tmp_path):
    folder = write_labels(tmp_path / "data", "yolo", ["person", "forklift", "dog"])
    model = write_model(tmp_path / "m.onnx", ["operator", "forklift", "dog"])
    detectors = [f"{model}:class=forklift,dog", f"{model}:class=operator"]
    results = api.evaluate([], detectors, folder, "coco", QUICK).results
    assert results[["people", "ap"]].to_numpy().tolist() == [[2, 100], [1, 100]]
    assert results["caution"].tolist() == [
        "",
        "The labels have no class named 'operator', so their people are the subjects.",
    ]


def test_a_model_of_one_class_needs_no_option_for_labels_of_that_class(tmp_path):
    folder = write_labels(tmp_path / "data", "coco", ["item", "dog"])
    results = api.evaluate([], [write_model(tmp_path / "m.onnx", ["item"])], folder, "coco", QUICK).results
    assert results[["people", "ap"]].to_numpy().tolist() == [[1, 100]]
    with pytest.raises(api.InputError, match="no class named 'cat'"):
        api.evaluate([], [write_model(tmp_path / "m.onnx", ["cat"])], folder, "coco", QUICK)


@pytest.mark.parametrize("third", ["cat", "person"])
def test_a_model_of_one_class_is_judged_on_that_class_whatever_else_is_labelled_or_evaluated(tmp_path, third):
    folder = write_labels(tmp_path / "data", "coco", ["dog", "item", third])
    detectors = [write_model(tmp_path / f"{name}.onnx", [name]) for name in ("dog", "item")]
    results = api.evaluate([], detectors, folder, "coco", QUICK).results
    assert results[["people", "ap"]].to_numpy().tolist() == [[1, 100], [1, 0]]


def test_a_model_of_one_class_that_is_judged_on_people_is_said_to_be_even_without_a_cache(tmp_path, monkeypatch):
    folder = write_labels(tmp_path / "data", "coco", ["person"])
    monkeypatch.setenv("LABAPP_CACHE", str(folder / "a.png" / "cache"))
    monkeypatch.setattr("labapp.evaluation.outputs._figures", lambda *_: [])
    done = api.evaluate([], [write_model(tmp_path / "m.onnx", ["item"])], folder, "coco", QUICK, out=tmp_path / "out")
    assert done.results["ap"].tolist() == [100]
    assert "no class named 'item'" in done.results["caution"][0]
