"""Exports of real weights against their publishers' own prediction, and in every command that takes a detector."""

import json

import numpy as np
import pandas as pd
import pytest

from labapp import api
from labapp.base.images import read_rgb
from labapp.detectors.adapter import load_detector
from labapp.detectors.floors import stored_floor
from labapp.detectors.quiet_ultralytics import quietly
from labapp.detectors.registry import resolve
from labapp.detectors.scorer import Scorer
from labapp.errors import InputError
from tests.support import needs
from tests.support.exports import int8_onnx, openvino_folder, ultralytics_onnx, yolov5_onnx
from tests.support.studies import STOCK_PHOTOS, small_rig, write_protocol

PHOTOS = [read_rgb(STOCK_PHOTOS / name) for name in ("bus.jpg", "zidane.jpg")]
SIZE = (256, 320)
QUICK = {"other_sizes": [], "controls": ["grey"], "resamples": 100}


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """Give an export of YOLOv10n or YOLOv5n by its name, made when it is first asked for."""
    folder = tmp_path_factory.mktemp("exports")
    many = needs.model("yolov10n.pt")
    makers = {
        "fixed.onnx": lambda out: ultralytics_onnx(many, out, imgsz=SIZE),
        "free.onnx": lambda out: ultralytics_onnx(many, out, imgsz=SIZE, dynamic=True),
        "nms.onnx": lambda out: ultralytics_onnx(many, out, imgsz=SIZE, nms=True, conf=0.3),
        "one2one.onnx": lambda out: ultralytics_onnx(many, out, imgsz=SIZE, nms=False, batch=2),
        "pose.onnx": lambda out: ultralytics_onnx(needs.model("yolo11n-pose.pt"), out, imgsz=SIZE),
        "int8.onnx": lambda out: int8_onnx(get("fixed.onnx"), out),
        "fixed_openvino_model": lambda out: openvino_folder(get("fixed.onnx"), out),
        "nms_openvino_model": lambda out: openvino_folder(get("nms.onnx"), out),
        "v5.onnx": lambda out: yolov5_onnx(needs.model("yolov5n.pt"), out),
    }

    def get(name):
        if not (folder / name).exists():
            makers[name](folder / name)
        return folder / name

    return get


@pytest.mark.parametrize(
    "name",
    ["fixed.onnx", "free.onnx", "nms.onnx", "one2one.onnx", "pose.onnx", "int8.onnx", "fixed_openvino_model"],
)
def test_an_ultralytics_export_needs_no_set_up_and_gives_what_predict_gives(export, name):
    from ultralytics import YOLO

    stock = YOLO(export(name), task="pose" if "pose" in name else "detect")
    # Where a CPU has bfloat16, Ultralytics leaves OpenVINO to use it. The same model as ONNX stays in float32.
    if "openvino" in name:
        stock = YOLO(export("fixed.onnx"), task="detect")
    for photo, found in zip(PHOTOS, Scorer(export(name)).detect(PHOTOS), strict=True):
        with quietly():
            results = stock.predict(
                [photo[..., ::-1]] * (1 + ("one2one" in name)), imgsz=SIZE, classes=[0], device="cpu"
            )
        expected = results[0].boxes.data.numpy()
        assert len(expected) >= 2
        assert found.people(0.25)[:, 4] == pytest.approx(expected[:, 4], abs=1e-3)
        assert found.people(0.25)[:, :4] == pytest.approx(expected[:, :4], abs=2)


@pytest.mark.parametrize("head", ["", ":thys"])
def test_a_yolov5_export_gives_what_its_weights_give(export, head):
    from labapp.detectors.torch_runtime import TorchRuntime

    scorer = Scorer(f"{export('v5.onnx')}{head}")
    pixels = [scorer.runtime.traits.preprocessing(PHOTOS[0]).pixels]
    (found,) = scorer.runtime.run(pixels, with_boxes=True)
    (expected,) = TorchRuntime(load_detector(resolve(f"yolov5n{head}")), "cpu").run(pixels, with_boxes=True)
    assert scorer.score_kind == "objectness"
    assert found[0].max() > 0.7
    for values, others, tolerance in zip(found, expected, (1e-3, 1e-3, 0.5), strict=True):
        assert np.abs(values - others).max() < tolerance


@pytest.mark.parametrize("name", ["nms.onnx", "nms_openvino_model"])
def test_the_floor_of_built_in_suppression_is_read_from_the_graph(export, name):
    assert stored_floor(Scorer(export(name)).provenance()["preprocessing"]) == 0.3


def test_evaluate_refuses_a_threshold_under_the_floor_and_states_the_floor_of_its_ap(export):
    detectors = [export("nms.onnx"), export("fixed.onnx")]
    with pytest.raises(InputError, match=r"operating_score is 0\.25, but nms\.onnx hides every box under 0\.3"):
        api.evaluate([], detectors, STOCK_PHOTOS, "thys", QUICK)
    done = api.evaluate([], detectors, STOCK_PHOTOS, "thys", QUICK | {"operating_score": 0.3})
    hiding, plain = done.results.query("patch == 'clean'").to_dict("records")
    assert "down to a score of 0.3;" in hiding["method"]
    assert "down to a score of 0.01;" in plain["method"]
    assert ("hides boxes under 0.3" in hiding["caution"], plain["caution"]) == (True, "")
    assert hiding["people"] == plain["people"] >= 5
    assert done.record["detectors"]["nms.onnx"]["score_floor"] == 0.3


def test_a_session_is_run_with_an_export_and_rescored_with_its_int8_form_and_a_function(export, tmp_path, lab):
    scorer = Scorer(export("fixed.onnx"))

    def wrapped(picture):
        return next(scorer.detect([picture])).people()

    protocol = write_protocol(tmp_path, frames=1, sweeps={"distance_m": 7}, detectors=[str(export("fixed.onnx"))])
    session = api.run(protocol, small_rig(), lab=lab)
    api.rescore(session.id, [export("int8.onnx"), wrapped], lab=lab)
    assert api.rescore(session.id, lab=lab).unscored == 0
    frames = api.load_frames(session.id, lab)
    scores = {name: rows["max_score"].to_numpy() for name, rows in frames.groupby("detector")}
    assert scores["fixed.onnx"].max() > 0.5
    assert scores["wrapped()"] == pytest.approx(scores["fixed.onnx"])
    assert 0 < np.abs(scores["int8.onnx"] - scores["fixed.onnx"]).mean() < 0.2
    contrasts = api.load_contrasts(session.id, lab)
    assert {"fixed.onnx", "int8.onnx"} in [set(pair) for pair in contrasts[["level", "other"]].to_numpy()]

    told = []
    api.rescore(session.id, export("nms.onnx"), lab=lab, tell=told.append)
    assert any("need --threshold 0.3" in str(each) for each in told)
    for load in (api.load_frames, api.load_summary):
        assert set(load(session.id, lab)["detector"]) == set(scores)
        assert "nms.onnx" in set(load(session.id, lab, threshold=0.3)["detector"])


def test_the_commands_describe_and_score_an_export(export, labapp, tmp_path):
    file = export("fixed.onnx")
    text = labapp("detectors", f"{file}:class=Bus+jpeg", "--out", "boxes.png").stdout
    for part in ("fixed.onnx:class=bus+jpeg=50", "320 × 256", "level / 255", "yolov8", "--source", "bus.jpg"):
        assert part in text
    assert not np.array_equal(read_rgb(tmp_path / "boxes.png"), PHOTOS[0])
    labapp("detectors", file, "--out", "boxes.png")
    (tmp_path / "mine.png").write_bytes(b"mine")
    assert "Choose another --out" in labapp("detectors", file, "--out", "mine.png", status=2).stderr
    found = json.loads(labapp("detectors", file, "--picture", STOCK_PHOTOS / "zidane.jpg", "--json").stdout)
    assert (found["subject_classes"], found["has_gradients"], len(found["boxes"])) == (["person"], False, 2)
    labapp("score", STOCK_PHOTOS / "zidane.jpg", "--detector", file, "--out", "s.csv")
    assert pd.read_csv(tmp_path / "s.csv")["max_score"][0] == pytest.approx(found["boxes"][0][4], abs=1e-4)
    with pytest.raises(InputError, match="has no gradients"):
        load_detector(resolve(str(file)))
