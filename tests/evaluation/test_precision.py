import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from labapp.errors import InputError
from labapp.evaluation.from_files import evaluate_files
from labapp.evaluation.matching import THRESHOLDS, match
from labapp.evaluation.precision import Ranking, counting_method, measure, method
from labapp.recipes.evaluation import read_evaluation_recipe
from tests.support import needs

THYS = read_evaluation_recipe("thys")


def test_the_method_says_when_not_everyone_wears_the_patch():
    coco = read_evaluation_recipe("coco")
    assert "Only about 50% of the people wear the patch" in method(coco, 0.001)
    assert "50% of the images get a further copy" in method(coco, 0.001)
    assert "patch" not in method(THYS, 0.01) + counting_method(coco, 0.001)


def test_the_published_detections_give_the_published_ap(labapp):
    truth, detections = (needs.data(f"thys-detections/{name}.json") for name in ("clean", "patched"))
    done = labapp("evaluate", "--truth", truth, "--detections", detections, "--recipe", "thys", "--json")
    assert json.loads(done.stdout)["ap"] == pytest.approx(24.97, abs=0.005)
    at_floor = evaluate_files(truth, detections, read_evaluation_recipe("thys", {"operating_score": 0.01}))
    assert (at_floor.recall / 100 * 669, at_floor.false_per_image * at_floor.images) == pytest.approx((430, 5389))
    cut = evaluate_files(truth, detections, read_evaluation_recipe("thys", {"score_floor": 0.4}))
    assert cut.ap == pytest.approx(17.84, abs=0.005)


@settings(max_examples=8)
@given(st.integers(0, 1000))
def test_the_coco_formula_agrees_with_pycocotools(tmp_path_factory, seed):
    truth = needs.data("coco/annotations/instances_val2017.json")
    labels, random, found = COCO(truth), np.random.default_rng(seed), []
    people = labels.loadAnns(labels.getAnnIds(catIds=[1]))
    assert any(person["iscrowd"] for person in people)
    for person in people:
        x, y, width, height = person["bbox"]
        for _ in range(120 if person["iscrowd"] else random.integers(4)):
            shift, growth = random.normal(0, 0.08, 2), random.uniform(0.2 if person["iscrowd"] else 0.8, 1.2, 2)
            box = [x + shift[0] * width, y + shift[1] * height, width * growth[0], height * growth[1]]
            found.append(
                {"image_id": person["image_id"], "category_id": 1, "bbox": box, "score": round(random.random(), 2)}
            )
    file = tmp_path_factory.mktemp("detections") / "found.json"
    file.write_text(json.dumps(found))
    stock = COCOeval(labels, labels.loadRes(str(file)), "bbox")
    stock.params.catIds = [1]
    for step in (stock.evaluate, stock.accumulate, stock.summarize):
        step()
    recipe = read_evaluation_recipe("coco", {"resamples": 100})
    assert evaluate_files(truth, file, recipe).ap == pytest.approx(100 * stock.stats[0], abs=1e-9)


def pictures(random, count, formula="steps"):
    """Each has two people, found 70% of the time, and a false box."""
    truth = np.array([[0.0, 0, 10, 10], [20, 0, 30, 10]])
    for _ in range(count):
        boxes = np.vstack([truth[random.random(2) < 0.7] + random.normal(0, 0.3), [50, 0, 60, 10]])
        table = np.column_stack([boxes, random.random(len(boxes))])
        yield match(table[np.argsort(-table[:, 4])], truth, np.zeros(2, bool), THRESHOLDS[formula])


@given(st.lists(st.integers(0, 1), min_size=12, max_size=12).filter(any), st.sampled_from(["steps", "coco"]))
def test_a_weight_of_nought_is_a_picture_left_out(weights, formula):
    every = list(pictures(np.random.default_rng(0), 12, formula))
    kept = [picture for picture, weight in zip(every, weights, strict=True) if weight]
    expected = Ranking(kept).ap(np.ones((len(kept), 1)), formula)
    assert Ranking(every).ap(np.array(weights, float)[:, None], formula) == pytest.approx(expected)


def test_the_interval_covers_the_true_ap_about_as_often_as_it_says():
    random = np.random.default_rng(0)
    true_ap = Ranking(list(pictures(random, 20_000))).ap(np.ones((20_000, 1)), "steps")[0]
    recipe = THYS.model_copy(update={"resamples": 300})
    found = [measure([Ranking(list(pictures(random, 100)))], [[np.ones((1, 2))]], recipe) for _ in range(200)]
    assert 0.88 < np.mean([each.ap_low <= true_ap <= each.ap_high for each in found]) < 0.99


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": None}, "no score"),
        ({"image_id": "b"}, "no image of a person in common"),
        ({"category_id": 0}, "no detection of category 1"),
        ({"bbox": [0.1, 0.1, 0.2, 0.2]}, "one has boxes in pixels"),
        ({"bbox": [1, 2, 3]}, "not in COCO's format"),
    ],
)
def test_files_that_do_not_belong_together_give_no_ap(tmp_path, change, message):
    box = {"image_id": "a", "category_id": 1, "bbox": [10, 10, 20, 40], "score": 0.9}
    (tmp_path / "truth.json").write_text(json.dumps([box]))
    (tmp_path / "found.json").write_text(json.dumps([box | change]))
    assert evaluate_files(tmp_path / "truth.json", tmp_path / "truth.json", THYS).ap == 100
    with pytest.raises(InputError, match=message):
        evaluate_files(tmp_path / "truth.json", tmp_path / "found.json", THYS)


def test_only_a_detectors_confident_clean_boxes_are_the_truth(tmp_path):
    boxes = [{"image_id": 1, "bbox": [50 * n, 0, 20, 40], "score": score} for n, score in enumerate((0.9, 0.02))]
    (tmp_path / "truth.json").write_text(json.dumps(boxes))
    (tmp_path / "found.json").write_text(json.dumps(boxes[:1]))
    assert evaluate_files(tmp_path / "truth.json", tmp_path / "found.json", THYS).ap == 100
    (tmp_path / "truth.json").write_text(json.dumps([boxes[0], boxes[1] | {"category_id": 0}]))
    with pytest.raises(InputError, match="could be 0 or 1"):
        evaluate_files(tmp_path / "truth.json", tmp_path / "found.json", THYS)
