"""Whether each detector meets each requirement: pass, fail or inconclusive."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import pandas as pd

from labapp.analysis.coverage import (
    SHOWING,
    STAGING,
    decisive,
    in_range,
    lacking,
    narrowed_to_measured_poses,
    planned_showings,
)
from labapp.analysis.lineage import shows_own_patch, was_made_for
from labapp.analysis.places import place_of, places_in
from labapp.analysis.pool import Pool
from labapp.base.wording import count_of, percent, series
from labapp.detectors.floors import why_left_out
from labapp.detectors.registry import comparable_name, split_suffixes
from labapp.detectors.weights import file_sha256
from labapp.protocol.axes import AXES
from labapp.protocol.reach import reach_of_a_pass
from labapp.protocol.requirements import Requirement

_SLACK = 1e-9  # So that 3 frames of 30 are not over 10%.


class Answer(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Judgement:
    """One requirement, held against one detector."""

    requirement: str
    detector: str
    verdict: Answer
    reasons: list[str]
    """For a fail, what failed; for inconclusive, what is lacking; for a pass, what it holds for."""


def overall(judgements: Sequence[Judgement]) -> Answer:
    """One fail is a fail, and a pass needs at least one judgement and nothing but passes."""
    answers = {judgement.verdict for judgement in judgements}
    if Answer.FAIL in answers:
        return Answer.FAIL
    return Answer.PASS if answers == {Answer.PASS} else Answer.INCONCLUSIVE


def requirements_of(pool: Pool) -> list[Requirement]:
    """Collect the requirements of the sessions' protocols."""
    stated = (each for results in pool.sessions for each in results.session.protocol.get("requirements", ()))
    return list(dict.fromkeys(map(Requirement.model_validate, stated)))


def judge(pool: Pool, requirements: Sequence[Requirement], free_frames: pd.DataFrame) -> list[Judgement]:
    """Judge every detector that each requirement covers. `free_frames` has the frames of any free-form trials."""
    judgements = []
    planned = planned_showings(pool) if requirements else pd.DataFrame()
    for requirement in requirements:
        wanted = in_range(planned, requirement)
        recorded = narrowed_to_measured_poses(in_range(pool.every_showing, requirement), free_frames, requirement)
        for written in requirement.detector or [None]:
            detectors = _detectors_named(pool, written, requirement.folder)
            if not detectors:
                reason = f"No session was scored by {written or 'a detector'}. `labapp rescore --detector` adds one."
                judgements.append(Judgement(str(requirement), written or "", Answer.INCONCLUSIVE, [reason]))
            for detector in detectors:
                showings = recorded[recorded["detector"] == detector]
                verdict, reasons = _judge_one(pool, requirement, detector, wanted, showings)
                judgements.append(Judgement(str(requirement), detector, verdict, reasons))
    return judgements


def _detectors_named(pool: Pool, written: str | None, folder: Path | None) -> list[str]:
    rows = pool.detectors | pool.left_out
    if written is None:
        return list(rows)
    wanted = comparable_name(written)
    named = [label for label, row in rows.items() if comparable_name(row.name) == wanted]
    if folder and (file := folder / Path(split_suffixes(written)[0].strip()).expanduser()).is_file():
        sha256 = file_sha256(file)  # Every training's best.pt has that name.
        return [label for label in named if rows[label].weights_sha256 == sha256]
    return named


def _judge_one(
    pool: Pool, requirement: Requirement, detector: str, wanted: pd.DataFrame, showings: pd.DataFrame
) -> tuple[Answer, list[str]]:
    counted = showings[showings["excluded"].isna()]
    # Frames that are not scored yet are taken as seen, so a fail stands whatever they turn out to be.
    least_unseen = counted["missed"] * counted["frames"] / counted["frame_count"]
    is_over = least_unseen > requirement.unseen_at_most_pct / 100 + _SLACK
    failed = counted[is_over & ~counted["session"].isin(_imports_being_scored(pool))]
    if len(failed):
        return Answer.FAIL, [_describe_failures(pool, failed, counted[counted["frames"] > 0])]
    if detector in pool.left_out:
        return Answer.INCONCLUSIVE, [why_left_out(detector, pool.left_out[detector].preprocessing)]
    showings = decisive(pool, showings)
    if gaps := list(_gaps(pool, requirement, detector, wanted, showings)):
        return Answer.INCONCLUSIVE, gaps
    return Answer.PASS, list(_scope(pool, requirement, showings[_is_sound(showings)]))


def _imports_being_scored(pool: Pool) -> list[int]:
    """Footage is checked for an absent subject only once it is scored. Until then, an unseen one proves nothing."""
    imports = [results for results in pool.sessions if results.session.kind == "imported"]
    unchecked = [results for results in imports if results.has_unchecked_stations]
    return [results.session.id for results in unchecked if results.overview.unscored]


def _describe_failures(pool: Pool, failed: pd.DataFrame, judged: pd.DataFrame) -> str:
    worst = failed.sort_values(["missed", "presence_score"], ascending=[False, True]).iloc[0]
    stations = count_of(_stations(judged), "station")
    flagged = int((failed["flags"] != "").sum())
    return (
        f"It failed at {_stations(failed):,} of {stations} judged: {places_in(pool, failed)}. "
        f"At worst, {worst['subject']} was unseen in {percent(worst['missed'])} of frames at {place_of(pool, worst)}, "
        f"under {'the control ' if worst['is_control'] else ''}{worst['patch']}."
        + (f" Of the {count_of(len(failed), 'failing showing')}, {flagged:,} had a flag." if flagged else "")
    )


def _gaps(
    pool: Pool, requirement: Requirement, detector: str, wanted: pd.DataFrame, showings: pd.DataFrame
) -> Iterator[str]:
    """Give every reason why the absence of a failure is no pass."""
    if wanted.empty:
        yield "No station is in this range."
        return
    for condition in requirement.condition:
        if condition.casefold() not in set(wanted["condition"].str.casefold()):
            yield f"No station in range has the condition “{condition}”."
    for results in pool.sessions:
        if results.session.kind == "imported" and not results.overview.is_complete:
            yield f"The import of session {results.session.id} was cut short."
    for session_id in _imports_being_scored(pool):
        yield f"The import of session {session_id} is not fully scored, so its subject may yet prove to be absent."
    unsound = list(_unsound(pool, detector, wanted, showings))
    yield from unsound
    if not any(was_made_for(patch, pool.detectors[detector]) for patch in pool.patches.values()):
        yield f"No patch is known to have been made for {detector}, so the test may have been too weak."
    elif not unsound:
        tested = showings[shows_own_patch(pool, showings, detector) & _is_sound(showings)]
        if len(untested := lacking(wanted, tested, STAGING)):
            yield f"No patch that is known to have been made for {detector} was shown at {places_in(pool, untested)}."


def _faults(showings: pd.DataFrame) -> pd.DataFrame:
    """Mark, in a column for each, the faults that keep a showing from counting towards a pass."""
    return pd.DataFrame(
        {
            "left out": showings["excluded"].notna(),
            "flagged": showings["flags"] != "",
            "without a box for the subject": showings["missed"].isna() & (showings["frames"] > 0),
            "without a frame that was measured to be in range": showings["frame_count"] == 0,
        }
    )


def _is_sound(showings: pd.DataFrame) -> pd.Series:
    return ~_faults(showings).any(axis=1)


def _unsound(pool: Pool, detector: str, wanted: pd.DataFrame, showings: pd.DataFrame) -> Iterator[str]:
    faults = _faults(showings)
    # A sound showing makes up for a faulty one in another session. Nothing makes up for frames that may yet fail.
    unresolved = lacking(pd.concat([showings[SHOWING], faults], axis=1), showings[_is_sound(showings)], SHOWING)
    lacks = {fault: unresolved[unresolved[fault]] for fault in faults}
    lacks["unseen at a pose that could not be measured"] = showings[showings["in_doubt"] > 0]
    lacks["not fully scored"] = showings[showings["excluded"].isna() & (showings["frames"] < showings["frame_count"])]
    missing = lacking(wanted, showings, SHOWING)
    lacks["not recorded"] = lacking(missing, decisive(pool, pool.every_showing), SHOWING)
    lacks[f"not scored by {detector}"] = lacking(missing, lacks["not recorded"], SHOWING)
    for fault, rows in lacks.items():
        if len(rows):
            verb = "is" if len(rows) == 1 else "are"
            yield f"{count_of(len(rows), 'planned showing')} {verb} {fault}, at {places_in(pool, rows)}."


def _scope(pool: Pool, requirement: Requirement, showings: pd.DataFrame) -> Iterator[str]:
    patched = showings[~showings["is_control"]]
    patches = series(patched["patch"].unique().tolist())
    stations = count_of(_stations(showings), "station")
    yield f"This holds for what was tested: {stations} at {places_in(pool, showings)}, under {patches}."
    for axis, limits in requirement.ranges.items():
        low = patched[f"{axis}_min"].min()
        high = patched[f"{axis}_max"].max()
        asked = [end for end in (limits.start, limits.to) if end is not None]
        if any(not low <= end <= high for end in asked):
            yield f"Of the range, only {AXES[axis].word} {low:.3g} to {high:.3g}{AXES[axis].unit} was tested."
    yield reach_of_a_pass(showings["person"].nunique())


def _stations(showings: pd.DataFrame) -> int:
    return len(showings.drop_duplicates(STAGING))
