import json
import shutil

import pandas as pd
import pytest
from PIL import Image

from labapp import api
from labapp.base.folders import PATCHES
from labapp.base.manifests import file_sha256
from labapp.session.study import read_study
from tests.support import needs
from tests.support.digital import joined
from tests.support.small_audit import small_audits
from tests.support.small_data import yolo_data
from tests.support.uncompiled import uncompiled  # noqa: F401

SMALL = {"epochs": 1, "image_px": 96, "batch": 3, "fresh": {"steps": 1}}
EVALUATION = "based_on: coco\nimage_px: 256\ngrey_levels: 1\nresamples: 100\n"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """One of its `val` pictures is also in `train`, and one of its patches is a wide grey."""
    needs.model("yolov10n.pt")
    folder = yolo_data(tmp_path_factory.mktemp("study"), train=3).parent
    for kind in ("images", "labels"):
        copied = min(folder.glob(f"{kind}/val/*"))
        shutil.copy(copied, folder / kind / "train" / f"copy{copied.suffix}")
    Image.new("RGB", (300, 100), (128, 128, 128)).save(folder / "wide.png")
    (folder / "quick.yaml").write_text(EVALUATION)
    return folder


def harden(study, out, **changes):
    patches = [PATCHES / "strong.png", study / "wide.png"]
    with small_audits():
        result = api.harden(
            "yolov10n", patches, study / "data.yaml", out, "fine-tune", SMALL | changes, study / "quick.yaml"
        )
    assert result.failures == []
    return result


@pytest.fixture(scope="module")
def first(study):
    return harden(study, study / "out")


def test_each_patch_is_compared_with_its_own_models_grey_of_its_shape(first):
    for _, rows in first.table.groupby("model"):
        rows = rows.set_index("patch")
        assert rows.index.tolist() == ["clean", "grey (1:1)", "grey (3:1)", "strong", "wide", "fresh"]
        assert rows["ap"]["grey (1:1)"] != rows["ap"]["grey (3:1)"]
        assert rows["delta_ap"]["wide"] == 0
        assert rows["delta_ap"]["fresh"] == rows["ap"]["grey (1:1)"] - rows["ap"]["fresh"]


def test_the_folder_joins_a_report_by_its_hashes(first, study, lab):
    outcomes = ["whole", "part", "unseen"]
    assert first.table[outcomes].sum(axis=1).tolist() == pytest.approx([100] * 12)
    rows = first.table.set_index(["model", "patch"])
    after = joined(lab, study / "out", first.weights, study / "out/patches/fresh.png")
    before = joined(lab, study / "out", needs.model("yolov10n.pt"), PATCHES / "strong.png")
    for column in ("ap", "people", *outcomes):
        assert after[f"digital_{column}"] == pytest.approx(rows[column]["after", "fresh"])
        assert before[f"digital_{column}"] == pytest.approx(rows[column]["before", "strong"])
    assert json.loads((study / "out/record.json").read_text("utf-8"))["cautions"] == first.cautions


def test_both_models_have_equal_audits_and_one_report_compares_them(first, study):
    out = study / "out"
    before, after = (json.loads((out / f"audit-{when}/record.json").read_bytes()) for when in ("before", "after"))
    assert before["budget"] == after["budget"]
    assert {"strong", "wide"} < after["patches"].keys()
    assert file_sha256(out / "patches/fresh.png") in set(after["patches"].values()) - set(before["patches"].values())
    assert [spec.name for spec in read_study(out / "audit-after/protocol.yaml").detectors] == [first.weights.name]
    assert first.verdict == "inconclusive"
    assert any("hardened on 1 of the judged pictures" in reason for reason in first.reasons)
    assert first.finding[0] in first.report.read_text("utf-8")


def test_the_default_is_live_hardening_whose_minutes_set_the_audits_time(study, tmp_path):
    arguments = "yolov10n", [PATCHES / "strong.png"], study / "data.yaml", tmp_path
    seconds = {job["job"]: job["seconds"] for job in api.plan_hardening(*arguments, minutes=4)}
    assert seconds["Harden"] == 240
    assert api.plan_hardening(*arguments)[0]["seconds"] == 600
    assert sum(each for job, each in seconds.items() if job.startswith("Audit after")) == pytest.approx(240, rel=0.1)
    with pytest.raises(api.InputError, match="not both"):
        api.plan_hardening(*arguments, overrides={"epochs": 2}, minutes=4)


def test_a_picture_in_both_splits_is_named_in_the_table(first, study):
    (caution,) = first.cautions
    assert caution.startswith("1 of 3 evaluated pictures were also trained on")
    assert set(pd.read_csv(study / "out/results.csv")["caution"]) == {caution}


def test_the_protocols_patches_keep_their_records(first, study):
    assert api.read_record(study / "out/patches/strong.png") == api.read_record(PATCHES / "strong.png")
    fresh = api.read_record(study / "out/patches/fresh.png")
    assert list(fresh.weights_sha256) == [first.weights.name] == ["yolov10n-hardened.pt"]
    assert "--detector yolov10n-hardened.pt" in fresh.command
    assert "--data data.yaml" in fresh.command
    assert "--source" not in fresh.command


def test_an_edited_protocol_stays_and_other_settings_get_other_names(first, study, tmp_path):
    out = shutil.copytree(study / "out", tmp_path / "out")
    protocol = out / "before-and-after.yaml"
    protocol.write_text(protocol.read_text("utf-8").replace("frames: 30", "frames: 7"), "utf-8")
    before = {path: path.read_bytes() for path in (protocol, out / first.weights.name, *out.glob("patches/*"))}

    again = harden(study, out)
    assert (again.weights.name, again.protocol.name) == (first.weights.name, "before-and-after-v2.yaml")
    assert read_study(protocol).protocol.frames == 7

    other = harden(study, out, seed=1, fresh=None)
    assert (other.weights.name, other.protocol.name) == ("yolov10n-hardened-v2.pt", "before-and-after-v3.yaml")
    assert "overstate the defence" in other.cautions[-1]
    assert "was not audited" in other.finding[0]
    assert not (out / "audit-after/report.html").exists()
    assert other.cautions[-1] in pd.read_csv(out / "results.csv")["caution"].iloc[-1]
    assert json.loads((out / "record.json").read_text("utf-8"))["cautions"] == other.cautions
    assert other.weights.name in other.protocol.read_text("utf-8")
    assert other.table["detector"].iloc[-1] == other.weights.name
    assert {path: path.read_bytes() for path in before} == before
