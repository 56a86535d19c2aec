"""The score and the passthrough layer of Thys's code."""

import numpy as np
import pytest
import torch

from labapp.detectors.adapter import thys_logit
from labapp.detectors.darknet import reorg, space_to_depth
from labapp.detectors.registry import resolve
from labapp.detectors.scores import Detections
from labapp.errors import InputError


def test_the_passthrough_is_an_ordinary_space_to_depth_and_not_darknets():
    feature = torch.randn(1, 8, 6, 6)
    by_channel = torch.nn.functional.pixel_unshuffle(feature, 2).unflatten(1, (8, 4))
    assert torch.equal(space_to_depth(feature), by_channel.transpose(1, 2).flatten(1, 2))
    assert not torch.equal(space_to_depth(feature), reorg(feature))


def test_boxes_of_every_class_are_ranked_and_suppressed_by_objectness_before_the_people_are_kept():
    boxes = np.float32([[0, 0, 10, 10], [1, 0, 11, 10], [50, 0, 60, 10]])
    objectness = torch.tensor([0.9, 0.8, 0.7])
    classes = torch.tensor([[0.4, 0.5], [0.9, 0.1], [0.2, 0.1]])  # A dog, a person behind it, and an unsure person.
    confidence = thys_logit(objectness.logit(), classes, [0]).sigmoid().numpy()
    found = Detections(boxes, confidence, objectness.numpy(), 0.4, ranks_by_objectness=True).people(0.01)
    assert found == pytest.approx(np.array([[50, 0, 60, 10, 0.7]]))


def test_a_detector_without_an_objectness_has_no_such_head():
    with pytest.raises(InputError, match="which have an objectness"):
        resolve("yolov10n:thys")
