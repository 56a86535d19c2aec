"""An audit's checks of itself. Each that fails is a reason why a stronger attack may exist."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from labapp.base.images import Array
from labapp.base.wording import count_of
from labapp.experiments.audit.attacks import LARGE, Attempt, damage
from labapp.experiments.audit.probe import Probe

LEAST_STEPS = 500
"""An attack may gain nothing in its first few hundred steps, and much afterwards."""
MOST_GAIN = 2
"""Points of damage. Two runs of one attack differ by about this much."""
MOST_GAP_TO_SOURCE = 4
"""Points of damage. Past this, an export does not behave under attack as its source does."""
LEAST_LOST_TO_LARGE_PCT = 80
LEAST_PEOPLE = 100
"""With fewer, an interval is over ±10 points, and noise decides the other checks."""


@dataclass(frozen=True)
class Check:
    """One question about the audit, and its answer."""

    name: str
    passed: bool
    text: str


def check_gradients(probe: Probe, attempts: Sequence[Attempt]) -> Check:
    """Check that the gradients could guide the attacks."""
    problems = list(filter(None, [probe.problem, *(attempt.failure for attempt in attempts)]))
    return Check("gradients", not problems, " ".join(problems) or "The detector's gradients guide the attacks.")


def check_convergence(results: pd.DataFrame, attempts: Sequence[Attempt]) -> Check:
    """Check that more steps would gain nothing. `results` has the judged figures, by patch."""
    trained = [attempt for attempt in attempts if attempt.steps and attempt.name != LARGE]
    if not trained:
        return Check("convergence", False, "No attack was trained against this detector.")
    longest = max(trained, key=lambda attempt: attempt.steps)
    # The attack that hides most people may not be the most damaging, and so may have been stopped early.
    goals = (("damage", results.apply(damage, axis=1), 0), ("people unseen", results["unseen"], MOST_GAIN))
    for goal, figures, margin in goals:
        leader = max(
            trained, key=lambda attempt: figures[attempt.name] + (margin if attempt.kind == longest.kind else 0)
        )
        last = max((each for each in trained if each.kind == leader.kind), key=lambda attempt: attempt.steps)
        subject = f"The attack {last.kind!r}, which leads in {goal},"
        if last.steps < LEAST_STEPS or not last.parent:
            problem = f"{subject} had only {count_of(last.steps, 'step')}, and may still have been improving."
        elif (gain := figures[last.name] - figures[last.parent]) > MOST_GAIN:
            problem = f"{subject} was still improving when time ran out: its last round gained {gain:.1f} points."
        else:
            continue
        return Check("convergence", False, f"{problem} Give the audit more minutes.")
    return Check("convergence", True, f"Doubling the leading attacks' steps gained no more than {MOST_GAIN} points.")


def check_transfer(results: pd.DataFrame) -> Check:
    """Check that training on this detector gained something. `results` has `kind` and `made_for_it` too."""
    shown = results[results["size"].notna()]
    damages = shown.apply(damage, axis=1)
    is_trained = shown["kind"] == "trained"
    if not is_trained.any():
        return Check("transfer", False, "Only patches that were made earlier could be tried, which proves little.")
    best = damages[is_trained].max()
    # Attacks that begin from a ready patch beat it by noise alone, so they must do clearly more.
    others = damages[~is_trained & ~shown["made_for_it"].astype(bool)]
    if best <= others.max() + MOST_GAIN:
        text = (
            f"{others.idxmax()!r}, which was not made for this detector, does about as much as every patch that the "
            "audit trained, or more. So the attacks were too weak, or the gradients are masked."
        )
        return Check("transfer", False, text)
    if damages.max() > best + MOST_GAIN:
        text = f"{damages.idxmax()!r} beats every patch that the audit trained, so its attacks were too weak."
        return Check("transfer", False, text)
    return Check("transfer", True, "The audit's own patches beat all those that were not made for this detector.")


def check_large_patch(grey: Array, worst: Array, size: float) -> Check:
    """Check that the attacks can succeed at all. `grey` and `worst` tell who is seen whole with patches of that size.

    Those whom plain grey hides do not count, since that takes no attack.
    """
    lost_pct = 100 * (1 - worst[grey].mean()) if grey.any() else 100
    text = (
        f"At a size of {size:g}, the attacks hide some or all of {lost_pct:.0f}% of the people whom grey leaves whole."
    )
    if lost_pct >= LEAST_LOST_TO_LARGE_PCT:
        return Check("large patch", True, text)
    return Check(
        "large patch", False, f"{text} With so large a patch, a sound attack reaches {LEAST_LOST_TO_LARGE_PCT}%."
    )


def check_source(source: str, results: pd.DataFrame, on_source: pd.DataFrame, has_gradients: bool) -> Check:
    """Check that the source stands in well for the detector, which the attacks never met. Both have a row a patch."""
    trained = results.index[results["kind"] == "trained"]
    opening = f"The patches were trained against {source}."
    if has_gradients or trained.empty:
        return Check("source", False, f"{opening} A direct attack may do more.")
    own, sources = (max(damage(each.loc[patch]) for patch in trained) for each in (results, on_source))
    figures = f"{opening} The strongest does {sources:.0f} points of damage to that, and {own:.0f} to this detector."
    if abs(own - sources) > MOST_GAP_TO_SOURCE:
        return Check("source", False, f"{figures} The two differ, so a direct attack may do more.")
    return Check("source", True, figures)


def check_pictures(people: int, learnt_pictures: int) -> Check:
    """Check that the judged pictures are enough, and that the detector was not hardened on them."""
    if learnt_pictures:
        text = f"The detector was hardened on {learnt_pictures:,} of the judged pictures. Audit it on other ones."
        return Check("pictures", False, text)
    if people < LEAST_PEOPLE:
        text = f"Only {people} of the {LEAST_PEOPLE} people needed were judged. Give more pictures, or more minutes."
        return Check("pictures", False, text)
    return Check("pictures", True, f"{people:,} people were judged.")
