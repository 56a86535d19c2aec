"""Scoring a stored session again."""

from collections.abc import Callable, Sequence

from labapp.api.labs import LabArgument, SessionKey, opened
from labapp.api.listeners import OnProgress, Tell, never, reporting
from labapp.base.boxes import Box
from labapp.detectors.registry import AnyDetector
from labapp.session.scoring import rescoring
from labapp.store.queries import Overview


def rescore(
    session: SessionKey = "latest",
    detectors: AnyDetector | Sequence[AnyDetector] = (),
    *,
    lab: LabArgument = None,
    device: str | None = None,
    on_progress: OnProgress = None,
    tell: Tell = None,
    should_stop: Callable[[], bool] = never,
) -> Overview:
    """Score a session's stored frames with further detectors or, with none given, finish scoring it."""
    with reporting(on_progress, tell), opened(lab) as store:
        return rescoring.rescore(store, session, detectors, device=device, should_stop=should_stop)


def correct_box(
    session: SessionKey,
    station: int,
    box: Box,
    *,
    lab: LabArgument = None,
    device: str | None = None,
    on_progress: OnProgress = None,
    tell: Tell = None,
    should_stop: Callable[[], bool] = never,
) -> Overview:
    """Set the subject's box at a station, as left, top, right and bottom in pixels, and score the station again."""
    with reporting(on_progress, tell), opened(lab) as store:
        return rescoring.rescore(store, session, device=device, correction=(station, box), should_stop=should_stop)
