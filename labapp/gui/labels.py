"""What the window calls poses, scores and the columns of labapp's tables."""

import math

from labapp.base.metrics import Metric, Outcome
from labapp.protocol.axes import AXES

METRIC_LABELS = {
    Metric.PRESENCE_SCORE: "Confidence, whole or part",
    Metric.SUBJECT_SCORE: "Confidence, whole subject",
    Metric.SUBJECT_OBJECTNESS: "Objectness, whole subject",
    Metric.MAX_SCORE: "Confidence, anywhere",
    Metric.MAX_OBJECTNESS: "Objectness, anywhere",
}
OUTCOME_LABELS = {Outcome.WHOLE: "Seen whole", Outcome.PART: "Seen in part", Outcome.UNSEEN: "Unseen"}
COLUMN_LABELS = {
    "model": "Model",
    "detector": "Detector",
    "patch": "Patch",
    "unseen": "Unseen (%)",
    "part": "In part (%)",
    "whole": "Whole (%)",
    "ap": "AP",
    "source_unseen": "Unseen by the source (%)",
    "people": "People",
}
"""Those columns of an evaluation's, an audit's or a hardening's results.csv that the window shows."""


def quantity_label(metric: Metric) -> str:
    """Name a score in one word, for an axis or a column whose plot or table says which score it is."""
    return METRIC_LABELS[metric].partition(",")[0]


def pose_label(distance_m: float, yaw_deg: float, pitch_deg: float) -> str:
    """Name a pose, with a line for its distance and for each angle that is not 0."""
    if math.isnan(distance_m):
        return "Moving freely"
    angles = [
        AXES[axis].form.format(angle) for axis, angle in (("yaw_deg", yaw_deg), ("pitch_deg", pitch_deg)) if angle
    ]
    return "\n".join([AXES["distance_m"].form.format(distance_m), *angles])
