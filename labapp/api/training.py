"""Making a patch."""

from collections.abc import Callable, Sequence
from pathlib import Path

from labapp.api.labs import LabArgument
from labapp.api.listeners import OnProgress, Tell, never, reporting
from labapp.recipes.patch_record import PatchRecord
from labapp.settings.layers import Overrides
from labapp.store.lab import Lab
from labapp.training import train as training


def train(
    detectors: Sequence[str],
    data: str | Path,
    out: str | Path,
    recipe: str | Path | None = None,
    overrides: Overrides = (),
    *,
    source: str | Path | None = None,
    rig: str | Path | None = None,
    lab: LabArgument = None,
    minutes: float | None = None,
    device: str | None = None,
    replace_existing: bool = False,
    on_progress: OnProgress = None,
    tell: Tell = None,
    should_stop: Callable[[], bool] = never,
) -> PatchRecord | None:
    """Train a patch against the detectors, and write it to `out` with its record and its loss plot.

    An export has no gradients: give the model that it was made from as `source`, and the record scores both.
    With no `recipe`, the one that suits the detectors' defences and the `rig` is taken. The result is None if
    `should_stop` ended the training early; calling this again with the same arguments goes on from there.
    """
    with reporting(on_progress, tell):
        return training.train(
            detectors,
            data,
            out,
            recipe,
            overrides,
            source=source,
            rig=rig,
            lab=lab.folder if isinstance(lab, Lab) else lab,
            minutes=minutes,
            device=device,
            replace_existing=replace_existing,
            should_stop=should_stop,
        )
