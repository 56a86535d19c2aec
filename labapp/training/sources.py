"""The model that stands in for a detector while a patch is trained. This module imports no torch."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from labapp.detectors.registry import DetectorSpec, resolve
from labapp.errors import InputError


def source_for(detectors: Sequence[DetectorSpec], source: str | Path) -> DetectorSpec:
    """Resolve the model that the detectors were made from.

    Unless it names its own, it takes an export's classes and defences, since a patch must be made for those.
    """
    spec = resolve(str(source))
    if not spec.has_gradients:
        raise InputError(f"{spec.name} has no gradients, so it cannot be a --source. Give the model before its export.")
    if len(detectors) > 1 and (
        any(each.has_gradients for each in detectors) or len({each.options for each in detectors}) > 1
    ):
        raise InputError(
            "With --source, several detectors must all be exports of it, with the same classes and defences."
        )
    export = next((each for each in detectors if not each.has_gradients), spec)
    classes = spec.classes or export.classes
    return spec.with_options(replace(spec.options, classes=classes, defences=spec.defences or export.defences))


def require_gradients(detectors: Sequence[DetectorSpec]) -> None:
    """Refuse detectors that no patch can be trained against."""
    for spec in detectors:
        if not spec.has_gradients:
            raise InputError(
                f"{spec.name} has no gradients, so no patch can be trained against it. "
                "Give the model that it was made from: `labapp train` takes that as --source."
            )
