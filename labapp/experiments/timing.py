"""How long jobs will take: their pixels, at the speed that the detector shows on this computer."""

import time
from collections.abc import Sequence
from pathlib import Path

from labapp.datasets.dataset import Dataset
from labapp.detectors.registry import DetectorSpec
from labapp.experiments.audit.attacks import AttackJob
from labapp.experiments.audit.budget import JUDGING_SHARE
from labapp.experiments.audit.judging import JudgingJob
from labapp.experiments.graph import Job
from labapp.experiments.jobs import EvaluationJob, HardeningJob, PatchJob
from labapp.recipes.training import TrainingRecipe, read_training_recipe

# A pixel's cost, where a pass forward and back to the picture is 1. Fitted to the small game on a CPU.
_PATCH = 1.7
_HARDENING = 3.6
_EVALUATION = 0.45
_FILLED = 0.75  # Of a square, by a photograph.
_COLLAGE_PX_A_PERSON = 25_000
_SET_UP_S = 4
_ATTACKS_SHARE = 0.78  # Of an audit's minutes.
_TRIAL_PX = 448  # The default canvas of a collage.
_TRIAL_S = 0.7  # After one pass to warm up.


def forecast_seconds(jobs: Sequence[Job], root: Path, detector: DetectorSpec, device: str) -> list[float]:
    """Estimate the seconds of each job. Finished jobs correct the estimate for the others of their kind."""
    rate = _seconds_a_pixel(detector, device)
    guesses = [_given_seconds(job) or _SET_UP_S + rate * _pixels(job) for job in jobs]
    taken = [job.seconds(root) for job in jobs]
    corrections = {}
    for kind in {type(job) for job in jobs}:
        pairs = [
            (real, guess) for job, real, guess in zip(jobs, taken, guesses, strict=True) if real and type(job) is kind
        ]
        corrections[kind] = sum(real for real, _ in pairs) / sum(guess for _, guess in pairs) if pairs else 1
    return [guess * corrections[type(job)] for job, guess in zip(jobs, guesses, strict=True)]


def _given_seconds(job: Job) -> float | None:
    """A job that has a budget in minutes takes its share of them."""
    if isinstance(job, HardeningJob) and job.recipe.is_timed:
        return 60 * (job.recipe.minutes or 0)
    if isinstance(job, AttackJob) and not job.probe.budget.steps:
        return 60 * job.probe.budget.minutes * _ATTACKS_SHARE * job.share
    if isinstance(job, JudgingJob) and not job.budget.steps:
        return 60 * job.budget.minutes * JUDGING_SHARE
    return None


def _pixels(job: Job) -> float:
    if isinstance(job, AttackJob):
        return _steps(job.probe.budget.training, job.share * (job.probe.budget.steps or 0))
    if isinstance(job, JudgingJob):
        return _EVALUATION * job.budget.passes * len(job.budget.pictures.judged.samples) * job.recipe.image_px**2
    if isinstance(job, PatchJob):
        return len(job.victims) * _training(job.recipe, job.dataset)
    if isinstance(job, HardeningJob):
        pictures = job.recipe.batch * job.recipe.step_count(len(job.splits.train.samples))
        if live := job.recipe.live:
            return _HARDENING * pictures * live.replays * live.collage.canvas_px**2
        pixels = _HARDENING * pictures * job.recipe.image_px**2
        if refresh := job.recipe.refresh:
            each = _steps(read_training_recipe(refresh.recipe), refresh.steps)
            pixels += each * (pictures / job.recipe.batch // refresh.every)
        return pixels
    if not isinstance(job, EvaluationJob):
        return 0
    recipe = job.recipe
    shown = len(job.patches) + len(job.grey_shapes) * recipe.grey_levels
    trials = 1 + shown * (1 + len(recipe.other_sizes))
    filled = 1 if recipe.pad_to_square else _FILLED
    return _EVALUATION * trials * len(job.dataset.samples) * recipe.image_px**2 * filled


def _training(recipe: TrainingRecipe, dataset: Dataset) -> float:
    used = min(len(dataset.samples), recipe.most_pictures or len(dataset.samples))
    pictures = used * (1 - recipe.held_out)
    a_step = recipe.batch
    if recipe.collage:
        a_step = max(round(recipe.batch * recipe.collage.canvas_px**2 / _COLLAGE_PX_A_PERSON / 2), 1)
    steps = recipe.steps or max(recipe.epochs * pictures / a_step, recipe.least_steps)
    return _steps(recipe, steps) + _EVALUATION * used * recipe.image_px**2


def _steps(recipe: TrainingRecipe, count: float) -> float:
    side = recipe.collage.canvas_px if recipe.collage else recipe.image_px * _FILLED**0.5
    return _PATCH * count * recipe.batch * side**2


def _seconds_a_pixel(spec: DetectorSpec, device: str) -> float:
    import torch

    from labapp.detectors.adapter import load_detector
    from labapp.detectors.gpu import memory_format
    from labapp.training.attack import choose_precision

    detector = load_detector(spec).on(device, training=True)
    where = torch.device(device)
    images = torch.rand(2 if where.type == "cpu" else 16, 3, _TRIAL_PX, _TRIAL_PX, device=device)
    images = images.contiguous(memory_format=memory_format(device, training=True)).requires_grad_()
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < _TRIAL_S:
        started_s = time.perf_counter()
        with torch.autocast(where.type, torch.bfloat16, enabled=choose_precision("auto", where) == "bfloat16"):
            found = detector(images)
        torch.autograd.grad(found.person_logit.sum(), images)[0].sum().item()
        times.append(time.perf_counter() - started_s)
    return min(times) / images[:, 0].numel()
