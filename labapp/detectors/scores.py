"""From a frame's candidates to the numbers that are logged."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from labapp.base.boxes import Box, iou
from labapp.base.images import Array

SUBJECT_IOU = 0.5  # From here a box is the subject's, as in PASCAL VOC.
BOX_FLOOR = 0.05  # Weaker boxes are too many to keep, and no threshold in use is so low.
MAX_BOXES = 100  # For one picture, as in COCO.


@dataclass(frozen=True)
class Scores:
    """The numbers that are logged for one frame. Those of the subject are None if its box is not known."""

    max_objectness: float
    max_score: float
    subject_objectness: float | None
    subject_score: float | None
    boxes: list[list[float]]
    """People after suppression, strongest first: left, top, right, bottom, confidence."""
    whole_score: float | None = None
    presence_score: float | None = None
    """These two give the outcome. A session's scorer adds them, since they depend on the patch and the bystanders."""


@dataclass(frozen=True)
class Detections:
    """Every candidate of one picture, with boxes [n, 4] in its pixels and clipped to it."""

    boxes: Array
    confidence: Array
    objectness: Array
    nms_iou: float | None
    ranks_by_objectness: bool = False
    """As in Thys's code: boxes of every class are ranked and suppressed together, and then the people are kept."""

    def people(self, floor: float = BOX_FLOOR, limit: int = MAX_BOXES) -> Array:
        """Give the boxes and confidences [k, 5] that are left after suppression, strongest first."""
        rank = self.objectness if self.ranks_by_objectness else self.confidence
        kept = np.flatnonzero(rank >= floor)
        kept = kept[np.argsort(-rank[kept], kind="stable")]
        if self.nms_iou is not None and len(kept):
            rectangles: Any = self.boxes[kept].astype(np.float64)
            rectangles[:, 2:] -= rectangles[:, :2]
            kept = kept[list(cv2.dnn.NMSBoxes(rectangles, rank[kept].tolist(), 0, self.nms_iou))]
        kept = kept[self.confidence[kept] >= floor]
        return np.column_stack([self.boxes[kept[:limit]], self.confidence[kept[:limit]]])

    def scores(self, subject: Box | None) -> Scores:
        """Reduce the candidates to the numbers that are logged. `subject` is the subject's box, if it is known."""
        subject_objectness = subject_score = None
        if subject is not None:
            on_subject = iou(self.boxes, np.array(subject, np.float32)) >= SUBJECT_IOU
            subject_objectness = float(self.objectness[on_subject].max(initial=0))
            subject_score = float(self.confidence[on_subject].max(initial=0))
        return Scores(
            float(self.objectness.max(initial=0)),
            float(self.confidence.max(initial=0)),
            subject_objectness,
            subject_score,
            [[*(round(side, 1) for side in box), round(score, 4)] for *box, score in self.people().tolist()],
        )
