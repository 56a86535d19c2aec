"""Patches against controls and each other, for one detector. Subjects are the unit, or else one subject's repeats."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from labapp.analysis.metrics import Metric
from labapp.analysis.tables import Results, is_seen
from labapp.figures.intervals import LEVEL, holm, mean_interval, paired_p, share_interval
from labapp.store.schema import DetectorRow

_ENDS = ("", "_low", "_high")


@dataclass(frozen=True)
class Comparison:
    unit: str
    """`subject` or `repeat`."""
    units: int
    stations: int
    unseen_stations: int
    controls: list[str]
    patches: pd.DataFrame
    """By patch, strongest first: `mean`, `missed` and `drop_from_CONTROL`, each with its interval; and `beats`."""
    pairs: pd.DataFrame

    def finding(self, detector: str, metric: Metric, threshold: float) -> str:
        if not self.stations:
            return f"No station has a {metric} of {detector} for every patch, so the patches cannot be compared."
        best = next((name for name in self.patches.index if name not in self.controls), self.patches.index[0])
        row = self.patches.loc[best]
        text = f"On {detector}, the strongest patch was {best}, with a mean {metric} of {estimate(row, 'mean')}"
        text = text if self.units < 2 else "(95% interval: ".join(text.rsplit("(", 1))
        if controls := [name for name in self.controls if name != best]:
            text += ", against " + " and ".join(f"{self.patches.loc[name, 'mean']:.3f} for {name}" for name in controls)
        if not np.isnan(row["missed"]):
            share = estimate(row, "missed", ".0%")
            text += f". The subject was missed in {share} of its frames, at a threshold of {threshold:g}"
        if self.units < 2:
            return f"{text}. One subject, staged once, is too little data to say whether any difference is real."
        doubtful = [name for name in controls if name not in row["beats"]]
        if controls and not doubtful:
            text += ". Its drop from every control is real"
        elif controls:
            text += f". Over {self.units} {self.unit}s, no real drop from {' or '.join(doubtful)} is shown"
        return f"{text}. This holds for this one subject only." if self.unit == "repeat" else f"{text}."


def estimate(row: pd.Series, column: str, form: str = "z.3f") -> str:
    value, low, high = (row[column + end] for end in _ENDS)
    if np.isnan(value):
        return ""
    return f"{value:{form}}" if np.isnan(low) else f"{value:{form}} ({low:{form}} to {high:{form}})"


def compare_all(results: Results, metric: Metric) -> dict[DetectorRow, Comparison]:
    showings, patches = results.showings, {patch.name: patch.is_control for patch in results.session.patches}
    return {
        row: compare(showings[showings["detector"] == row.name], metric, patches) for row in results.session.detectors
    }


def compare(showings: pd.DataFrame, metric: Metric, is_control: dict[str, bool]) -> Comparison:
    """Only stations with a score for every patch count, so that all are compared on the same poses.

    A subject that nothing saw even without a patch says nothing of a patch; such stations count only if all are so.
    """
    names, controls = list(is_control), [name for name, so in is_control.items() if so]
    seen = is_seen(showings) | (not is_seen(showings).any())
    wide = showings.assign(seen=seen).set_index(["subject", "repeat", "station", "seen", "patch"])
    scores, missed = (wide[column].unstack("patch").reindex(columns=names) for column in (metric.value, "missed"))
    scores = scores.dropna()
    is_in = scores.index.get_level_values("seen").to_numpy(bool)
    unseen = int((~is_in).sum()) if metric.startswith("subject") else 0
    missed = missed.loc[scores.index[is_in]].dropna()
    scores = scores[is_in] if unseen else scores
    unit = "subject" if scores.index.get_level_values("subject").nunique() > 1 else "repeat"
    means, shares = (table.groupby(unit).mean() for table in (scores, missed))

    order = list(means.mean().sort_values(kind="stable").index)
    pairs = _pairs(means, order)
    rows = {}
    for name in order if len(means) else ():
        values = {"mean": (means[name].mean(), *mean_interval(means[name].to_numpy(), (0, 1)))}
        values["missed"] = (shares[name].mean(), *share_interval(shares[name].to_numpy()))
        for control in controls:
            drops = (means[control] - means[name]).to_numpy()
            values[f"drop_from_{control}"] = (
                (np.nan,) * 3 if name == control else (drops.mean(), *mean_interval(drops, (-1, 1)))
            )
        rows[name] = {
            key + end: value for key, three in values.items() for end, value in zip(_ENDS, three, strict=True)
        }
        rows[name]["beats"] = list(pairs["other"][(pairs["patch"] == name) & pairs["is_real"]])
    return Comparison(unit, len(means), len(scores), unseen, controls, pd.DataFrame.from_dict(rows, "index"), pairs)


def _pairs(means: pd.DataFrame, order: list[str]) -> pd.DataFrame:
    columns, rows = {name: means[name].to_numpy() for name in order}, []
    for patch, other in combinations(order if len(means) else (), 2):
        drops = columns[other] - columns[patch]
        rows.append((patch, other, drops.mean(), *mean_interval(drops, (-1, 1)), paired_p(drops)))
    pairs = pd.DataFrame(rows, columns=["patch", "other", "drop", "drop_low", "drop_high", "p"])
    adjusted = holm(pairs["p"].to_numpy(float))
    return pairs.assign(p_holm=adjusted, is_real=adjusted < LEVEL)


def comparison_tables(
    results: Results, comparisons: dict[DetectorRow, Comparison], metric: Metric
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A session's part of patches.csv and of pairs.csv."""
    patches, pairs = (
        [pd.DataFrame(columns=["session", "detector", "patch"])],
        [pd.DataFrame(columns=["session", "detector", "patch"])],
    )
    flagged = results.showings[results.showings["flags"] != ""]
    for detector, each in comparisons.items():
        counted = flagged["patch"][flagged["detector"] == detector.name].value_counts()
        about = {
            "session": results.session.id,
            "detector": detector.name,
            "metric": metric.value,
            "unit": each.unit,
            "units": each.units,
            "stations": each.stations,
            "simulated": results.session.simulated,
            "session_complete": results.overview.is_complete,
        }
        if each.stations:
            table = each.patches.assign(beats=each.patches["beats"].str.join("; "), threshold=results.threshold)
            table["flagged"] = counted.reindex(table.index, fill_value=0)
            patches.append(pd.DataFrame([about]).merge(table.rename_axis("patch").reset_index(), how="cross"))
            pairs.append(pd.DataFrame([about]).merge(each.pairs, how="cross"))
    return pd.concat(patches[1:] or patches), pd.concat(pairs[1:] or pairs)
