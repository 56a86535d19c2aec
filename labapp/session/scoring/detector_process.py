"""The detectors of a session, in a child process at low priority: capture never waits for them."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from labapp.base.boxes import Box
from labapp.base.child import serve, take_pipes
from labapp.base.images import Array
from labapp.detectors.identity import DetectorIdentity
from labapp.detectors.registry import DetectorSpec
from labapp.detectors.scores import Scores
from labapp.session.scoring.subject import MIN_CONFIDENCE
from labapp.store.frames import read_frames

if TYPE_CHECKING:
    from labapp.detectors.scorer import Scorer

# In effect no limit: before suppression, one person has many candidates.
_MAX_CANDIDATES = 10_000
_LOWEST_PRIORITY = psutil.IDLE_PRIORITY_CLASS if os.name == "nt" else 19


class DetectorServer:
    """Answers the calls of `LoadedDetectors`, whose methods these are."""

    def __init__(self, *, gives_way: bool) -> None:
        self._gives_way = gives_way
        self._scorers: dict[DetectorIdentity, Scorer] = {}

    def load(self, spec: DetectorSpec, device: str | None) -> dict[str, Any]:
        from labapp.detectors.scorer import Scorer

        scorer = Scorer(spec, device)
        self._scorers[scorer.identity] = scorer
        return scorer.provenance()

    def people(self, detector: DetectorIdentity, pixels: Array) -> Array:
        (detections,) = self._scorer(detector).detect([pixels])
        return replace(detections, nms_iou=None).people(MIN_CONFIDENCE, limit=_MAX_CANDIDATES)

    def score(
        self, detector: DetectorIdentity, archive: Path, frames: Sequence[int], subjects: Sequence[Box | None]
    ) -> list[Scores]:
        found = self._scorer(detector).detect(read_frames(archive, frames))
        return [detections.scores(subject) for detections, subject in zip(found, subjects, strict=True)]

    def _scorer(self, detector: DetectorIdentity) -> "Scorer":
        if self._gives_way:
            _lower_priority()
        return self._scorers[detector]


@cache
def _lower_priority() -> None:
    """Give way to the recording. That is not done while the detectors load, since the operator waits for it."""
    own = psutil.Process()
    # On Linux each thread has its own priority.
    ids = [thread.id for thread in own.threads()] if psutil.LINUX else [own.pid]
    for each in ids:
        with suppress(psutil.Error):
            psutil.Process(each).nice(_LOWEST_PRIORITY)


if __name__ == "__main__":
    serve(DetectorServer(gives_way=True), take_pipes())
