"""The detectors that labapp knows by name."""

from dataclasses import dataclass
from pathlib import Path

from labapp.base.progress import warn
from labapp.detectors.registry import function_detector as function_detector
from labapp.detectors.registry import names, resolve
from labapp.detectors.weights import local_weights
from labapp.errors import LabError


@dataclass(frozen=True)
class KnownDetector:
    """A detector that labapp knows by name."""

    name: str
    score_kind: str
    """`objectness` or `confidence`: what its `max_objectness` is."""
    weights: Path | None
    """None if they will be downloaded on first use."""


def list_detectors() -> list[KnownDetector]:
    """List the published detectors, and those that other packages add."""
    known = []
    for name in names():
        try:
            spec = resolve(name)
        except LabError as error:
            warn(str(error))
        else:
            known.append(KnownDetector(name, spec.score_kind, local_weights(spec)))
    return known
