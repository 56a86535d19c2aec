"""Names, and detectors from other packages."""

import json
import sys

import pandas as pd
import pytest
import torch

from labapp.detectors.registry import names, resolve, resolve_all
from labapp.detectors.runtime import choose_device
from labapp.errors import InputError

PLUGIN = """
from pathlib import Path
from labapp.detectors.registry import DetectorSpec

SPEC = DetectorSpec("glow", "glow_detector:load", Path(__file__))

def load(weights):
    import torch
    from labapp.detectors.adapter import Candidates, Detector
    from labapp.detectors.preprocessing import Preprocessing

    class Glow(Detector):
        preprocessing = Preprocessing(64)

        def forward(self, images):
            logit = -(1 / images.mean((1, 2, 3))[:, None] - 1).log()
            {extra}
            return Candidates(torch.ones_like(logit)[..., None] * torch.tensor([0.0, 0, 9, 9]), logit, logit)

    return Glow()
"""


def test_every_ultralytics_name_is_one_that_ultralytics_publishes():
    from labapp.detectors.quiet_ultralytics import tasks  # noqa: F401, I001
    from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights
    from ultralytics.utils.downloads import GITHUB_ASSETS_NAMES

    files = {resolve(name).file for name in names() if "ultralytics/assets" in (resolve(name).url or "")}
    assert len(files) == 33
    assert files <= GITHUB_ASSETS_NAMES
    assert resolve("faster-rcnn").url == FasterRCNN_ResNet50_FPN_Weights.COCO_V1.url


def test_a_spec_comes_back_from_its_source(tmp_path):
    (tmp_path / "mine.pt").touch()
    for written in ("YOLOv10b:Both", "detr", "mine.pt", "mine.pt:one2one"):
        spec = resolve(written, tmp_path)
        assert resolve(spec.source) == spec


def test_a_head_that_is_not_there_or_a_name_used_twice_is_refused(tmp_path):
    with pytest.raises(InputError, match="only one head"):
        resolve("yolov8n:one2one")
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "best.pt").touch()
    with pytest.raises(InputError, match=r"both be named 'best\.pt'"):
        resolve_all([str(tmp_path / "a/best.pt"), str(tmp_path / "b/best.pt")])


def test_a_device_that_is_not_there_is_not_replaced():
    with pytest.raises(InputError, match="no device"):
        choose_device(f"cuda:{torch.cuda.device_count()}")


@pytest.mark.parametrize(
    ("extra", "is_compiled"),
    [("", True), ("logit = logit * 0 + float(logit[0])", False)],
    ids=["traceable", "frozen by tracing"],
)
def test_another_package_can_add_a_detector(tmp_path, labapp, monkeypatch, extra, is_compiled):
    site = tmp_path / "site"
    (site / "glow-1.dist-info").mkdir(parents=True)
    (site / "glow-1.dist-info/METADATA").write_text("Name: glow\nVersion: 1\n")
    (site / "glow-1.dist-info/entry_points.txt").write_text("[labapp.detectors]\nglow = glow_detector:SPEC\n")
    (site / "glow_detector.py").write_text(PLUGIN.format(extra=extra))
    (tmp_path / "grey.ppm").write_bytes(b"P6 2 2 255\n" + bytes([51] * 12))
    monkeypatch.syspath_prepend(site)
    monkeypatch.delitem(sys.modules, "glow_detector", raising=False)
    listed = {entry["name"]: entry for entry in json.loads(labapp("detectors", "--json").stdout)["detectors"]}
    assert listed["glow"]["present"]
    assert listed["yolov2"]["score_kind"] == "objectness"
    done = labapp("score", "grey.ppm", "--detector", "glow", "--out", "s.csv", "--device", "cpu")
    assert ("runs in torch" not in done.stderr) == is_compiled
    assert pd.read_csv(tmp_path / "s.csv")["max_score"].tolist() == pytest.approx([0.2], abs=1e-5)
