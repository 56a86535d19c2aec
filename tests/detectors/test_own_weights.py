"""Users' own weights as they really are: their classes, grey pictures, dill, RT-DETR and YOLO12's biases."""

import dill
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from labapp.base.images import read_rgb
from labapp.detectors.adapter import load_detector
from labapp.detectors.checkpoint import read_checkpoint
from labapp.detectors.identity import DetectorIdentity, weights_name
from labapp.detectors.loadable import require_loadable
from labapp.detectors.quiet_ultralytics import modules, quietly, tasks
from labapp.detectors.registry import comparable_name, resolve
from labapp.detectors.scorer import Scorer
from labapp.errors import InputError
from labapp.hardening.network import read_network
from tests.support import needs
from tests.support.studies import STOCK_PHOTOS
from tests.support.uncompiled import uncompiled  # noqa: F401

PHOTO = read_rgb(STOCK_PHOTOS / "bus.jpg")
IMAGES = torch.rand(2, 3, 64, 96, generator=torch.Generator().manual_seed(0))


def network(description="yolov8n.yaml", names=("person",), channels=3, kind=tasks.DetectionModel):
    torch.manual_seed(0)
    model = kind(description, ch=channels, nc=len(names), verbose=False)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1  # One pass then sets the statistics, so that the outputs depend on the image.
    with torch.no_grad():
        model.train().predict(torch.nn.functional.interpolate(IMAGES[:, :channels], (128, 128)))
    model.names = dict(enumerate(names))
    return model.eval()


def saved(path, model, **how):
    torch.save({"model": model, "train_args": {"imgsz": 128}}, path, **how)
    return str(path)


def logits(detector):
    return load_detector(resolve(detector))(IMAGES).person_logit


def test_classes_are_chosen_by_name_and_one_class_needs_no_option(tmp_path):
    model = network(names=("forklift", "Site operator", "visitor"))
    file = saved(tmp_path / "site.pt", model)
    with pytest.raises(InputError, match=r"no class named 'person'.*:class=NAME"):
        require_loadable(resolve(file))
    with pytest.raises(InputError, match=r"no class named 'visiter'\. Did you mean 'visitor'"):
        logits(f"{file}:class=visitor,visiter")
    expected = model(IMAGES)[0].detach()[:, 4:].logit()
    assert torch.allclose(logits(f"{file}:class=site_operator"), expected[:, 1], atol=0.02)
    assert torch.allclose(logits(f"{file}:class=forklift:class=Visitor"), expected[:, ::2].amax(1), atol=0.02)
    assert require_loadable(resolve(saved(tmp_path / "one.pt", network(names=["item"])))).classes.subjects == [0]


@pytest.mark.parametrize("detector", ["yolov5n:class=bus", "yolov10n:class=bus", "yolov10n:class=5"])
def test_a_published_detector_can_look_for_another_class(detector):
    needs.model(f"{detector.partition(':')[0]}.pt")
    images = torch.tensor(PHOTO[None, 28:1052:4, 21:789:4]).permute(0, 3, 1, 2) / 255
    boxes, logit, _ = load_detector(resolve(detector))(images)
    left, _, right, _ = boxes[0, logit[0].argmax()]
    assert right - left > 150


@given(st.permutations([":both", ":class=Worker", ": class = b,A", "+jpeg"]))
def test_options_give_one_name_in_any_order_and_lead_back_to_the_same_detector(suffixes):
    written = "yolo26n" + "".join(suffixes)
    spec = resolve(written)
    assert spec.name == comparable_name(f"models/{written}") == "yolo26n:both:class=a,b,worker+jpeg=50"
    assert resolve(spec.source) == spec
    assert weights_name(spec.name) == "yolo26n"
    identity = DetectorIdentity.of(spec, "0")
    assert identity == DetectorIdentity.named(spec.name, "0")
    assert identity == DetectorIdentity.from_provenance(spec.source, "0", {"defences": ["jpeg=50"]})
    assert identity.key != DetectorIdentity.of(resolve("yolo26n:both+jpeg"), "0").key


@pytest.mark.parametrize("written", ["yolov5n:class", "yolov5n:class=", "yolov5n:class=a,,b"])
def test_a_class_needs_a_name(written):
    with pytest.raises(InputError, match="write the name of a class"):
        resolve(written)


@pytest.mark.parametrize("kind", ["grey", "rt-detr"])
def test_a_grey_model_and_an_rt_detr_give_what_predict_gives(tmp_path, kind):
    import cv2
    from ultralytics import RTDETR, YOLO

    if kind == "grey":
        model, picture = network(channels=1), cv2.cvtColor(PHOTO, cv2.COLOR_RGB2GRAY)[..., None]
    else:
        model, picture = network("yolov8n-rtdetr.yaml", kind=tasks.RTDETRDetectionModel), PHOTO[..., ::-1]
    file = saved(tmp_path / "mine.pt", model)
    with quietly():
        (result,) = (YOLO if kind == "grey" else RTDETR)(file).predict(picture, conf=1e-6, imgsz=128, device="cpu")
    expected = result.boxes.data.numpy()
    (found,) = Scorer(file, "cpu").detect([PHOTO])
    assert found.confidence.max() == pytest.approx(expected[0, 4], rel=0.005)
    assert np.isclose(expected[:10, 4:5], found.confidence, 0.005, 0).any(1).all()
    assert found.people(1e-6)[0, :4] == pytest.approx(expected[0, :4].clip(0, [810, 1080] * 2), abs=2)
    images = IMAGES.clone().requires_grad_()
    load_detector(resolve(file))(images).person_logit.sum().backward()
    assert images.grad.abs().sum((0, 2, 3)).all()


def test_a_model_of_other_channels_is_refused(tmp_path):
    with pytest.raises(InputError, match="pictures of 2 channels"):
        logits(saved(tmp_path / "two.pt", network(channels=2)))


class Calls:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("is_fused", [False, True])
def test_a_checkpoint_saved_through_dill_is_read(tmp_path, is_fused):
    model = network().fuse(verbose=False) if is_fused else network()
    file = saved(tmp_path / "dill.pt", model, pickle_module=dill)
    assert "dill._dill._load_type" in torch.serialization.get_unsafe_globals_in_checkpoint(file)
    assert torch.equal(logits(file), logits(saved(tmp_path / "plain.pt", model)))


def test_dill_is_no_way_to_run_code(tmp_path):
    proof = tmp_path / "ran"
    opens = Calls(dill._dill._load_type("FileType"), (str(proof), "w"))
    for trap in (
        opens,
        Calls(lambda: proof.touch(), ()),
        Calls(dill._dill._eval_repr, (f"open({str(proof)!r}, 'w')",)),
    ):
        with pytest.raises(InputError, match=r"trap\.pt"):
            logits(saved(tmp_path / "trap.pt", trap, pickle_module=dill))
    assert not proof.exists()


def test_yolo12_with_the_published_biases_can_be_rebuilt_and_gives_the_same(tmp_path):
    model = network("yolo12n.yaml")
    biased = [layer.pe.conv for layer in model.modules() if isinstance(layer, modules.block.AAttn)]
    plain = model(IMAGES)[0]
    for conv in biased:
        conv.bias = torch.nn.Parameter(torch.randn(conv.out_channels) / 10)
    file = saved(tmp_path / "twelve.pt", model)
    assert not any(key.endswith("pe.conv.bias") for key in read_checkpoint(file).body.state_dict())
    expected = model(IMAGES)[0]
    assert (expected - plain).abs().max() > 1
    assert np.allclose(read_network(resolve(file))(IMAGES)[0].detach(), expected.detach(), atol=0.05)
