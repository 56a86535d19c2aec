"""Each family of transformers against its own pipeline, on small networks with random weights."""

import hashlib
import json

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from labapp.base.images import read_rgb
from labapp.detectors.adapter import load_detector
from labapp.detectors.identity import identify
from labapp.detectors.registry import resolve
from labapp.detectors.scorer import Scorer
from labapp.errors import InputError
from tests.support import needs
from tests.support.studies import STOCK_PHOTOS
from tests.support.uncompiled import uncompiled  # noqa: F401

PHOTOS = [read_rgb(STOCK_PHOTOS / name)[::3, ::3].copy() for name in ("bus.jpg", "zidane.jpg")]
LABELS = {"id2label": {0: "cat", 1: "Person"}, "label2id": {"cat": 0, "Person": 1}}
SQUARE = {"size": {"height": 128, "width": 128}}
STAGES = {"out_indices": [2, 3, 4], "depths": [1, 1, 1, 1]}
QUERIES = {"num_queries": 20, "decoder_layers": 2, **LABELS}


def small(family):
    if family == "yolos":
        sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
        config = transformers.YolosConfig(**sizes, image_size=[64, 96], num_detection_tokens=20, **LABELS)
        return config, transformers.YolosImageProcessor(size={"shortest_edge": 100, "longest_edge": 170})
    if family == "rf_detr":
        backbone = transformers.RfDetrDinov2Config(
            hidden_size=32,
            num_hidden_layers=2,
            num_attention_heads=2,
            out_indices=[1, 2],
            image_size=128,
            patch_size=16,
            num_windows=2,
        )
        config = transformers.RfDetrConfig(backbone_config=backbone, group_detr=1, **QUERIES)
        return config, transformers.RfDetrImageProcessor(**SQUARE)
    if family == "rt_detr":
        backbone = transformers.RTDetrResNetConfig(hidden_sizes=[16, 16, 16, 16], **STAGES)
        config = transformers.RTDetrConfig(backbone_config=backbone, encoder_in_channels=[16] * 3, **QUERIES)
    else:
        backbone = transformers.HGNetV2Config(
            stage_in_channels=[48, 16, 16, 16],
            stage_mid_channels=[8] * 4,
            stage_out_channels=[16] * 4,
            hidden_sizes=[16] * 4,
            **STAGES,
        )
        config = transformers.DFineConfig(backbone_config=backbone, encoder_in_channels=[16] * 3, **QUERIES)
    return config, transformers.RTDetrImageProcessor(**SQUARE)


def write_model(folder, family):
    torch.manual_seed(0)
    config, processor = small(family)
    model = transformers.AutoModelForObjectDetection.from_config(config).eval()
    with torch.no_grad():  # So that the outputs depend on the picture.
        for layer in model.modules():
            if isinstance(layer, torch.nn.Linear | torch.nn.Conv2d):
                torch.nn.init.normal_(layer.weight, std=layer.weight[0].numel() ** -0.5)
    for name, bias in model.named_parameters():
        if "class" in name and name.endswith("bias") and len(bias) in (2, 3):
            bias.data[1] += 3
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


@pytest.mark.parametrize("family", ["rt_detr", "d_fine", "yolos", "rf_detr"])
def test_a_family_gives_what_its_pipeline_gives_and_has_gradients(tmp_path, family):
    folder = write_model(tmp_path, family)
    pipeline = transformers.pipeline("object-detection", str(folder), device="cpu")
    best = []
    for photo, found in zip(PHOTOS, Scorer(folder, "cpu").detect(PHOTOS), strict=True):
        people = [each for each in pipeline(Image.fromarray(photo), threshold=0) if each["label"] == "Person"]
        expected = sorted(([each["score"], *each["box"].values()] for each in people), reverse=True)[:5]
        rows = found.people(0)[:5]
        assert rows[:, 4] == pytest.approx([score for score, *_ in expected], abs=1e-4)
        assert rows[0, :4] == pytest.approx(np.clip(expected[0][1:], 0, photo.shape[1::-1] * 2), abs=1.01)
        best.append(rows[:, 4])
    assert np.abs(best[0] - best[1]).max() > 1e-3
    images = torch.rand(2, 3, 96, 160, requires_grad=True)
    load_detector(resolve(str(folder)))(images).person_logit.sum().backward()
    assert images.grad.abs().sum() > 0


def test_a_hub_id_is_a_detector_but_a_mistyped_path_is_not(tmp_path):
    needs.detr()
    assert identify(resolve("facebook/detr-resnet-50")) == identify(resolve("detr"))
    (tmp_path / "models").mkdir()
    for written in ("models/best", "elsewhere/best.onnx"):
        with pytest.raises(InputError, match="no weights file"):
            resolve(written, tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"auto_map": {"AutoConfig": "own.Config", "AutoModelForObjectDetection": "own.Model"}}, None),
        ({"attn_implementation": "some/kernel", "_attn_implementation_internal": "some/kernel"}, None),
        ({"transformers_weights": "../other.safetensors"}, None),
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, "runs no code that comes with a model"),
        ({"model_type": "detr", "backbone": "local-dir:../other"}, "outside its own folder"),
        ({"id2label": {1: "cat", 2: "person"}}, "number the classes from 0"),
        ({"num_hidden_layers": 2}, "lacks some of the model's weights"),
    ],
)
def test_a_folder_runs_no_code_and_leads_nowhere_else(tmp_path, change, message):
    folder = write_model(tmp_path / "model", "yolos")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | change))
    if message:
        with pytest.raises(InputError, match=message):
            load_detector(resolve(str(folder)))
    else:
        assert load_detector(resolve(str(folder))).network.config._attn_implementation in ("sdpa", "eager")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("backbone", [{}, {"backbone_kwargs": {"out_indices": [1, 2, 3, 4]}}])
def test_a_backbone_of_timms_is_built_without_asking_the_hub(tmp_path, monkeypatch, backbone):
    def ask(*_):
        pytest.fail("The hub was asked.")

    monkeypatch.setattr("huggingface_hub.HfApi.repo_exists", ask)
    settings = {"backbone": "test_resnet", "encoder_layers": 1, **QUERIES}
    transformers.DetrForObjectDetection(transformers.DetrConfig(**settings)).save_pretrained(tmp_path)
    transformers.DetrImageProcessor().save_pretrained(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "detr", **settings, **backbone}))
    assert load_detector(resolve(str(tmp_path))).classes.subject_names == ["Person"]


def test_a_models_settings_are_part_of_its_identity_but_an_ordinary_detr_keeps_its_stored_hash(tmp_path):
    def sha256(kind, mean, indent=None):
        (tmp_path / "config.json").write_text(json.dumps({"model_type": kind}, indent=indent))
        processor = {"image_mean": mean, "image_std": [0.229, 0.224, 0.225]}
        (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
        return identify(resolve(str(tmp_path))).weights_sha256

    (tmp_path / "model.safetensors").write_bytes(b"weights")
    published = [0.485, 0.456, 0.406]
    assert sha256("detr", published) == hashlib.sha256(b"weights").hexdigest() != sha256("detr", 0.5)
    assert sha256("yolos", published) == sha256("yolos", published, indent=2) != sha256("yolos", 0.5)
