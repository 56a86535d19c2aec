import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labapp.detectors.preprocessing import Preprocessing
from labapp.detectors.scores import Detections

SUBJECT = (100, 100, 200, 400)
CANDIDATES = Detections(
    boxes=np.array([[100, 100, 200, 390], [102, 100, 200, 400], [400, 100, 500, 400], [110, 180, 190, 220]], float),
    confidence=np.array([0.004, 0.003, 0.8, 0.001]),
    objectness=np.array([0.005, 0.006, 0.85, 0.95]),
    nms_iou=0.45,
)


def test_a_passer_by_and_the_monitor_do_not_count_for_the_subject():
    scores = CANDIDATES.scores(SUBJECT)
    assert (scores.max_objectness, scores.max_score) == (0.95, 0.8)
    assert (scores.subject_objectness, scores.subject_score) == (0.006, 0.004)
    assert scores.boxes == [[400, 100, 500, 400, 0.8]]


def test_no_subject_box_is_empty_and_no_candidate_on_it_is_zero():
    assert CANDIDATES.scores(None).subject_score is None
    assert CANDIDATES.scores((600, 0, 700, 50)).subject_score == 0


def test_overlapping_boxes_are_suppressed():
    assert CANDIDATES.people(floor=0)[:, 4].tolist() == [0.8, 0.004, 0.001]


@given(st.integers(16, 1500), st.integers(16, 1500))
def test_the_inputs_picture_maps_back_to_the_whole_source(width, height):
    prepared = Preprocessing(640, pad_to_multiple=32)(np.zeros((height, width, 3), np.uint8))
    rows, columns = np.nonzero(prepared.pixels[..., 0] == 0)
    picture = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    assert max(prepared.pixels.shape) == 640
    assert min(prepared.pixels.shape[:2]) % 32 == 0
    assert prepared.to_source(picture) == pytest.approx([0, 0, width, height], abs=0.01)
