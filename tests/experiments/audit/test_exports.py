"""Patches for a real export are trained against its source, and both are reported."""

import pandas as pd
import pytest

from labapp import api
from labapp.detectors.identity import identify, is_made_for
from labapp.detectors.registry import resolve
from labapp.training.sources import source_for
from tests.support import needs
from tests.support.exports import ultralytics_onnx
from tests.support.small_audit import small_audits
from tests.support.small_data import photos, small_training


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    photos(folder / "photos", every=30, split="Test")
    return ultralytics_onnx(needs.model("yolov10n.pt"), folder / "shipped.onnx", imgsz=192, dynamic=True)


def test_an_audit_reports_the_export_and_its_source(export, tmp_path):
    with small_audits():
        result = api.audit(export, export.with_name("photos"), tmp_path, {"steps": 1}, source="yolov10n")
    assert result.failures == []
    table, of_source = (pd.read_csv(tmp_path / name) for name in ("results.csv", "source/results.csv"))
    assert (set(table["detector"]), set(of_source["detector"])) == ({"shipped.onnx"}, {"yolov10n"})
    assert table["source_ap"].tolist() == of_source["ap"].tolist()
    assert table["ap"].tolist() == pytest.approx(of_source["ap"].tolist(), abs=0.5)
    assert "On its source, yolov10n, the worst case is" in result.finding[0]
    record = api.read_record(tmp_path / "patches/warm.png")
    assert is_made_for(record, identify(resolve(str(export))))
    assert not is_made_for(record, identify(resolve(f"{export}+jpeg")))
    assert "--detector shipped.onnx --source yolov10n" in record.command
    assert not any("direct attack" in reason for reason in result.reasons)


def test_without_its_source_an_export_meets_only_ready_patches(export, tmp_path):
    with small_audits():
        result = api.audit(export, export.with_name("photos"), tmp_path, {"steps": None}, minutes=0.01)
    assert (result.failures, result.verdict) == ([], "inconclusive")
    assert "--source" in result.reasons[0]
    assert any("proves little" in reason for reason in result.reasons)
    assert result.table["patch"].tolist() == ["clean", "grey", "noise", "strong", "worst"]


def test_a_patch_for_an_export_needs_its_source_and_is_scored_on_both_at_its_floor(export, labapp, tmp_path):
    data = export.with_name("photos")
    export = ultralytics_onnx(needs.model("yolov10n.pt"), tmp_path / "shipped.onnx", imgsz=192, nms=True, conf=0.3)
    with pytest.raises(api.InputError, match=r"hides every box under 0\.3"):
        api.plan_audit(export, data, tmp_path / "out", source="yolov10n")
    command = ["train", "--detector", export, "--data", data, "--out", "p.png"]
    for key, value in small_training("strong").items():
        command += ["--set", f"{key}={value}"]
    assert "--source" in labapp(*command, status=2).stderr
    assert "cannot be a --source" in labapp(*command, "--source", export, status=2).stderr
    assert "all be exports" in labapp(*command, "--detector", "yolov5n", "--source", "yolov10n", status=2).stderr
    labapp(*command, "--source", "yolov10n")
    record = api.read_record(tmp_path / "p.png")
    assert (list(record.scores), list(record.weights_sha256)) == (["yolov10n", "shipped.onnx"], ["yolov10n"])
    assert "--detector shipped.onnx --source yolov10n" in record.command


def test_a_patch_that_does_not_carry_over_is_not_made_for_the_export(export, tmp_path):
    settings = small_training("strong", steps=1, start="strong", patch_px=300, slic=None, held_out=0.5)
    settings["optimiser.rate"] = 0.001
    record = api.train([export], export.with_name("photos"), tmp_path / "p.png", "strong", settings, source="yolov5n")
    assert is_made_for(record, identify(resolve("yolov5n")))
    assert not is_made_for(record, identify(resolve(str(export))))


def test_a_source_takes_the_exports_classes_and_defences(export):
    defended = resolve(f"{export}:class=dog+jpeg")
    assert source_for([defended], "yolov10n").name == "yolov10n:class=dog+jpeg=50"
    assert source_for([defended], "yolov10n+median").name == "yolov10n:class=dog+median=3"
