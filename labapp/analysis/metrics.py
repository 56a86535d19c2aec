"""The four scores that are logged for each frame and detector."""

from enum import StrEnum


class Metric(StrEnum):
    MAX_OBJECTNESS = "max_objectness"
    MAX_SCORE = "max_score"
    SUBJECT_SCORE = "subject_score"
    SUBJECT_OBJECTNESS = "subject_objectness"

    def meaning(self, score_kind: str) -> str:
        what = "objectness" if self.endswith("objectness") and score_kind == "objectness" else "person confidence"
        return f"largest {what} {'on the subject' if self.startswith('subject') else 'in the frame'}"
