"""What the map, the plot and the table show for one choice of detectors, circumstances, score, sweep and subject."""

from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from labapp.analysis.comparison import Comparison, Setting, compare, format_estimate
from labapp.analysis.sweeps import slices
from labapp.base.metrics import Metric
from labapp.base.wording import percent
from labapp.gui.labels import quantity_label
from labapp.gui.plots import Line, Series
from labapp.gui.sessions.finding import OpenedSessions
from labapp.gui.sessions.outcome_grid import OutcomeGrid, outcome_grid
from labapp.protocol.axes import AXES

EVERY_SUBJECT = "All subjects"
_EVERY_DETECTOR = "All detectors"
_EVERY_STATION = "Every station"


class Choice(NamedTuple):
    """What the user has chosen. A sweep or a subject that the settings lack gives way to their first."""

    settings: tuple[Setting, ...]
    """One detector or several, all on one rig and under one condition."""
    metric: Metric
    sweep: str
    subject: str


class Source(NamedTuple):
    """Whose scores a line has. Its place among a selection's sources is the line's style."""

    detector: str
    session: int


@dataclass(frozen=True)
class Selection:
    """The figures for one choice."""

    opened: OpenedSessions
    choice: Choice
    sweeps: list[str]
    subjects: list[str]
    """These two are what else could be chosen."""
    grid: OutcomeGrid
    axis: str
    """The column that is plotted across."""
    showings: pd.DataFrame
    """Those along the sweep, the excluded ones too."""
    sources: list[Source]
    series: Series
    headings: list[str]
    table: list[list[str]]
    scope: str
    """What the table rests on."""


def setting_choices(opened: OpenedSessions) -> dict[str, tuple[Setting, ...]]:
    """Name what can be plotted at once: all the detectors of one rig and condition, or one of them."""
    alike: dict[tuple[str, str], list[Setting]] = {}
    for setting in opened.settings:
        alike.setdefault((setting.rig, setting.condition), []).append(setting)
    together = {
        ", ".join([_EVERY_DETECTOR, *opened.pool.circumstances(*circumstances)]): tuple(settings)
        for circumstances, settings in alike.items()
        if len(settings) > 1
    }
    return together | {setting.heading(opened.pool): (setting,) for setting in opened.settings}


def select(opened: OpenedSessions, choice: Choice) -> Selection:
    """Work out the map, the plot and the table. It is slow for a large session, so it is for the background."""
    sweeps = _sweeps(pd.concat([opened.settings[setting] for setting in choice.settings]))
    subjects = [EVERY_SUBJECT, *opened.pool.every_showing["subject"].unique()]
    if choice.sweep not in sweeps:
        choice = choice._replace(sweep=next(iter(sweeps)))
    if choice.subject not in subjects:
        choice = choice._replace(subject=EVERY_SUBJECT)
    subject = None if choice.subject == EVERY_SUBJECT else choice.subject
    axis, showings = sweeps[choice.sweep]
    sources = [Source(*pair) for pair in showings[["detector", "session"]].drop_duplicates().itertuples(index=False)]
    if subject is not None:
        showings = showings[showings["subject"] == subject]
    comparisons = {
        setting.detector: compare(_without_excluded(opened.settings[setting]), choice.metric, opened.pool.patches)
        for setting in choice.settings
    }
    headings, table = _table(comparisons, choice.metric)
    return Selection(
        opened=opened,
        choice=choice,
        sweeps=list(sweeps),
        subjects=subjects,
        grid=outcome_grid(opened, subject),
        axis=axis,
        showings=showings,
        sources=sources,
        series=_series(_without_excluded(showings), axis, choice.metric, sources),
        headings=headings,
        table=table,
        scope=f"Over all subjects and poses, at {_scope(comparisons)}{opened.pool.marks}. Brackets hold 95% intervals.",
    )


def share_text(share: float) -> str:
    """Write a share of frames, or nothing if no frame has an outcome."""
    return "" if pd.isna(share) else percent(share)


def _without_excluded(showings: pd.DataFrame) -> pd.DataFrame:
    return showings[showings["excluded"].isna()]


def _sweeps(showings: pd.DataFrame) -> dict[str, tuple[str, pd.DataFrame]]:
    """For the name of each sweep, its axis and its showings."""
    poses = showings[list(AXES)].drop_duplicates()
    sweeps = {}
    for axis in AXES:
        for held, run in slices(poses, axis):
            sweeps[f"{AXES[axis].word.title()} at {held}"] = (axis, showings.merge(run))
    return sweeps | {_EVERY_STATION: ("station", showings)}


def _series(showings: pd.DataFrame, axis: str, metric: Metric, sources: list[Source]) -> Series:
    keys = ["patch", "detector", "session"]
    by_person = showings.groupby([*keys, axis, "person"])[metric.value].mean()
    means = by_person.groupby([*keys, axis]).mean().dropna()
    series = {}
    for (patch, detector, session_id), points in means.groupby(keys):
        line = Line(patch, sources.index(Source(detector, session_id)))
        series[line] = (points.index.get_level_values(axis).tolist(), points.tolist())
    return series


def _scope(comparisons: dict[str, Comparison]) -> str:
    scopes = {comparison.scope for comparison in comparisons.values()}
    if len(scopes) == 1:
        return scopes.pop()
    return "; ".join(f"{comparison.scope} for {detector}" for detector, comparison in comparisons.items())


def _table(comparisons: dict[str, Comparison], metric: Metric) -> tuple[list[str], list[list[str]]]:
    headings = ["Patch", "Whole", "Part", "Unseen", quantity_label(metric), "Really lower than"]
    if len(comparisons) == 1:
        return headings, _rows(*comparisons.values())
    rows = [[detector, *row] for detector, comparison in comparisons.items() for row in _rows(comparison)]
    return ["Detector", *headings], rows


def _rows(comparison: Comparison) -> list[list[str]]:
    rows = []
    for name, patch in comparison.patches.iterrows():
        unseen = share_text(patch["missed"])
        if not pd.isna(patch["missed_low"]):
            unseen += f" ({100 * patch['missed_low']:.0f} to {100 * patch['missed_high']:.0f})"
        seen = [share_text(patch["whole"]), share_text(patch["part"])]
        rows.append([str(name), *seen, unseen, format_estimate(patch, "mean", "z.2f"), ", ".join(patch["beats"])])
    return rows
