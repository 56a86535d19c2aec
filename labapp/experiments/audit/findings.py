"""What an audit found: its tables, its checks, and its conclusion in words."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labapp.base.images import Array
from labapp.base.metrics import OUTCOME_NAMES
from labapp.base.wording import percent
from labapp.detectors.identity import DetectorIdentity, identify, is_made_for
from labapp.evaluation.result import own_size
from labapp.experiments.audit import checks
from labapp.experiments.audit.budget import Budget
from labapp.experiments.audit.checks import Check
from labapp.experiments.audit.judging import JudgingJob, strongest_of
from labapp.experiments.audit.plan import WORST, AuditPlan
from labapp.experiments.audit.shares import Share, share_of
from labapp.experiments.jobs import Model
from labapp.experiments.stock import Stock
from labapp.recipes.patch_record import PatchRecord

WHOLE, UNSEEN = OUTCOME_NAMES.index("whole"), OUTCOME_NAMES.index("unseen")
_ENDS = ("", "_low", "_high")
_COLUMNS = [
    *("patch", "detector", "kind", "made_for_it", "steps", "size"),
    *(outcome + end for outcome in OUTCOME_NAMES for end in _ENDS),
    *("ap", "ap_low", "ap_high", "recall", "false_per_image", "images", "people", "truth", "method"),
]


@dataclass(frozen=True)
class Findings:
    """The result of one model's audit."""

    detector: str
    identity: DetectorIdentity
    by_size: pd.DataFrame
    """A row for each patch and size, and the row `worst` for each size. `outcomes` has an array over the people."""
    people: pd.DataFrame
    """Each one's `image` and box."""
    size: float
    """The size at which the audit is reported."""
    size_of: str
    budget: Budget
    checks: list[Check]
    source: "Findings | None" = None
    """What the same patches do to the model that they were trained against, if that is another."""

    @cached_property
    def results(self) -> pd.DataFrame:
        """The rows at the audit's own size, by patch."""
        return _at_size(self.by_size, self.size)

    @property
    def picture_numbers(self) -> Array:
        """For each person, the number of their picture."""
        return pd.factorize(self.people["image"])[0]

    @cached_property
    def strongest(self) -> str | None:
        """The name of the patch that does most damage."""
        return strongest_of(self.results.drop(WORST).to_dict("records"))

    @property
    def reasons(self) -> list[str]:
        """Why a stronger attack may exist. With none, the audit is conclusive."""
        return [check.text for check in self.checks if not check.passed]

    def share(self, patch: str, outcome: str) -> Share:
        """Give the share of people with an outcome, or `not whole`."""
        if outcome == "not whole":
            whole = self.share(patch, "whole")
            return Share(100 - whole.value, 100 - whole.high, 100 - whole.low)
        return Share(*(self.results.loc[patch, outcome + end] for end in _ENDS))

    @property
    def sentences(self) -> list[str]:
        """The conclusion: the damage, which always stands, and then how far the rest can be trusted."""
        damage = [
            f"Under the worst attack for each person, {self.detector} leaves at least "
            f"{in_words(self.share(WORST, 'unseen'))} of {len(self.people):,} people unseen, "
            f"and {in_words(self.share(WORST, 'not whole'))} not seen whole."
        ]
        if self.strongest:
            damage.append(f"The strongest single patch, {self.strongest!r}, leaves {self._both(self.strongest)}.")
        damage.append(f"With no patch, the detector leaves {self._both('clean')}.")
        if self.source:
            damage.append(f"On its source, {self.source.detector}, the worst case is {self.source._both(WORST)}.")
        if self.reasons:
            trust = "This damage stands, but the rest is inconclusive: a stronger attack may do more."
            return [" ".join(damage), " ".join([trust, *self.reasons])]
        trust = "The audit passed its checks of itself. That does not prove that no stronger patch exists."
        return [" ".join(damage), trust]

    def _both(self, patch: str) -> str:
        unseen, lost = (percent(self.share(patch, outcome).value / 100) for outcome in ("unseen", "not whole"))
        return f"{unseen} unseen and {lost} not seen whole"


def in_words(share: Share) -> str:
    """Give a share with its interval."""
    return f"{percent(share.value / 100)} ({share.low:.0f} to {share.high:.0f})"


def read_findings(
    plan: AuditPlan, judging: JudgingJob, root: Path, name: str, source: Findings | None = None
) -> Findings:
    """Read a finished audit. `name` is what its tables call the detector."""
    judgement = judging.read(root)
    people = pd.DataFrame(judgement["people"])
    identity = identify(judging.model.detector(root))
    attempts = [job.attempt(root) for job in judging.attacks]
    steps = {attempt.name: attempt.steps for attempt in attempts if attempt.steps}
    records = {patch: PatchRecord.model_validate_json(record) for patch, record in plan.records.items()}
    made_for_it = {patch for patch, record in records.items() if is_made_for(record, identity)}
    if not source:
        made_for_it.update(steps)

    rows = judgement["rows"]
    for row in rows:
        patch = row["patch"]
        row["outcomes"] = np.array(list(row["outcomes"]), int)
        row["kind"] = "control" if row["is_control"] else "trained" if patch in steps else "given"
        row |= {"detector": name, "made_for_it": patch in made_for_it, "steps": steps.get(patch)}
    rows += [_worst_row(rows, size) for size in sorted({row["size"] for row in rows} - {None})]
    numbers = pd.factorize(people["image"])[0]
    for row in rows:
        for index, outcome in enumerate(OUTCOME_NAMES):
            row |= zip((outcome + end for end in _ENDS), share_of(row["outcomes"] == index, numbers), strict=True)
    by_size = pd.DataFrame(rows)[[*_COLUMNS, "is_control", "outcomes"]].astype({"steps": "Int64"})

    size = own_size(plan.evaluation)
    size_of = plan.evaluation.placement.size_of
    singles = _at_size(by_size, size).drop(WORST)
    large = _at_size(by_size, judging.large_size)["outcomes"]
    hardened_on = _hardened_on(judging.model)
    learnt = sum(sample.fingerprint in hardened_on for sample in judging.judged(root).samples)
    found = [
        checks.check_gradients(judging.attacks[0].probe.read(root), attempts),
        checks.check_convergence(singles, attempts),
        checks.check_transfer(singles),
        checks.check_large_patch(large["grey"] == WHOLE, large[WORST] == WHOLE, judging.large_size),
        checks.check_pictures(len(people), learnt),
    ]
    if source:
        has_gradients = judging.model.detector(root).has_gradients
        found.append(checks.check_source(source.detector, singles, source.results, has_gradients))
    return Findings(name, identity, by_size, people, size, size_of, judging.budget.read(root), found, source)


def _hardened_on(model: Model) -> set[str]:
    if isinstance(model, Stock):
        return model.hardened_on()
    return _hardened_on(model.start) | {sample.fingerprint for sample in model.splits.train.samples}


def _worst_row(rows: list[dict[str, Any]], size: float) -> dict[str, Any]:
    """An attacker may also wear a control, or nothing. AP and recall are the lowest of any one patch."""
    tried = [row for row in rows if row["size"] in (None, size)]
    lowest_ap = min(tried, key=lambda row: row["ap"])
    return lowest_ap | {
        "patch": WORST,
        "kind": WORST,
        "size": size,
        "made_for_it": None,
        "is_control": False,
        "steps": None,
        "recall": min(row["recall"] for row in tried),
        "false_per_image": max(row["false_per_image"] for row in tried),
        "outcomes": np.max([row["outcomes"] for row in tried], 0),
    }


def _at_size(by_size: pd.DataFrame, size: float) -> pd.DataFrame:
    rows = by_size[by_size["size"].isna() | (by_size["size"] == size)]
    return rows.set_index(rows["patch"].rename(None))
