"""Audits, hardenings, sweeps and games. Each is a graph of jobs, and calling it again goes on where it stopped.

`ray` is `"local"` or the address of a Ray cluster. A job that fails does not raise: it is named in `failures`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from labapp.api.listeners import OnProgress, Tell, reporting
from labapp.experiments.audit.experiment import Audit
from labapp.experiments.game import Game
from labapp.experiments.running import ExperimentResult, dry_run, run_experiment
from labapp.experiments.sweep import SweepExperiment
from labapp.settings.layers import Overrides, with_settings

Plan = list[dict[str, Any]]
"""For each job: its name (`job`), its `key`, whether it is `finished`, and the `seconds` that it still needs here."""


def audit(
    detector: str | Path,
    data: str | Path,
    out: str | Path,
    overrides: Overrides = (),
    *,
    minutes: float | None = None,
    source: str | Path | None = None,
    patches: Sequence[str | Path] = (),
    device: str | None = None,
    ray: str | None = None,
    on_progress: OnProgress = None,
    tell: Tell = None,
) -> ExperimentResult:
    """Attack a detector in several ways for about `minutes`, and report the worst case for each person.

    Patches are trained against `source`, if it is given. `patches` are tried too, as they are.
    """
    with reporting(on_progress, tell):
        experiment = Audit(detector, data, with_settings(overrides, minutes=minutes), source=source, patches=patches)
        return run_experiment(experiment, out, device=device, ray=ray)


def harden(
    detector: str | Path,
    patches: Sequence[str | Path],
    data: str | Path,
    out: str | Path,
    recipe: str | Path | None = None,
    overrides: Overrides = (),
    evaluation: str | Path = "coco",
    *,
    minutes: float | None = None,
    device: str | None = None,
    ray: str | None = None,
    on_progress: OnProgress = None,
    tell: Tell = None,
) -> ExperimentResult:
    """Harden a detector against patches, and audit the original and the result.

    The recipe is `live` by default, which takes 10 `minutes` unless they are given.
    """
    from labapp.experiments.hardening import Hardening  # It imports torch, which a sweep's plan does not need.

    with reporting(on_progress, tell):
        experiment = Hardening(str(detector), patches, data, recipe, overrides, evaluation, minutes=minutes)
        return run_experiment(experiment, out, device=device, ray=ray)


def sweep(
    file: str | Path,
    out: str | Path,
    overrides: Overrides = (),
    *,
    device: str | None = None,
    ray: str | None = None,
    on_progress: OnProgress = None,
    tell: Tell = None,
) -> ExperimentResult:
    """Train a patch for each point of a grid of settings."""
    with reporting(on_progress, tell):
        return run_experiment(SweepExperiment(file, overrides), out, device=device, ray=ray)


def game(
    file: str | Path,
    out: str | Path,
    overrides: Overrides = (),
    *,
    device: str | None = None,
    ray: str | None = None,
    on_progress: OnProgress = None,
    tell: Tell = None,
) -> ExperimentResult:
    """Attack and harden a detector in turns."""
    with reporting(on_progress, tell):
        return run_experiment(Game(file, overrides), out, device=device, ray=ray)


def plan_audit(
    detector: str | Path,
    data: str | Path,
    out: str | Path,
    overrides: Overrides = (),
    *,
    minutes: float | None = None,
    source: str | Path | None = None,
    patches: Sequence[str | Path] = (),
    device: str | None = None,
    on_progress: OnProgress = None,
    tell: Tell = None,
) -> Plan:
    """List the jobs of `audit`, and forecast their time. Nothing is downloaded or written."""
    with reporting(on_progress, tell):
        settings = with_settings(overrides, minutes=minutes)
        return dry_run(Audit(detector, data, settings, source=source, patches=patches, download=False), out, device)


def plan_hardening(
    detector: str | Path,
    patches: Sequence[str | Path],
    data: str | Path,
    out: str | Path,
    recipe: str | Path | None = None,
    overrides: Overrides = (),
    evaluation: str | Path = "coco",
    *,
    minutes: float | None = None,
    device: str | None = None,
    on_progress: OnProgress = None,
    tell: Tell = None,
) -> Plan:
    """List the jobs of `harden`, and forecast their time. Nothing is downloaded or written."""
    from labapp.experiments.hardening import Hardening

    with reporting(on_progress, tell):
        experiment = Hardening(
            str(detector), patches, data, recipe, overrides, evaluation, minutes=minutes, download=False
        )
        return dry_run(experiment, out, device)


def plan_sweep(
    file: str | Path,
    out: str | Path,
    overrides: Overrides = (),
    *,
    device: str | None = None,
    on_progress: OnProgress = None,
    tell: Tell = None,
) -> Plan:
    """List the jobs of `sweep`, and forecast their time. Nothing is downloaded or written."""
    with reporting(on_progress, tell):
        return dry_run(SweepExperiment(file, overrides, download=False), out, device)


def plan_game(
    file: str | Path,
    out: str | Path,
    overrides: Overrides = (),
    *,
    device: str | None = None,
    on_progress: OnProgress = None,
    tell: Tell = None,
) -> Plan:
    """List the jobs of `game`, and forecast their time. Nothing is downloaded or written."""
    with reporting(on_progress, tell):
        return dry_run(Game(file, overrides, download=False), out, device)
