"""The scores that a session had before it was resumed."""

from dataclasses import dataclass
from typing import NamedTuple

from labapp.protocol.plan import Station, stations
from labapp.session.events import Started
from labapp.store.lab import Lab


class ScoredShowing(NamedTuple):
    """One detector's mean presence_score over the scored frames of a showing."""

    detector: str
    station: Station
    patch: str
    mean: float
    frames: int


@dataclass(frozen=True)
class EarlierScores:
    """An event of the window's own, which follows `Started`."""

    showings: list[ScoredShowing]
    """In the order of the plan."""


def read_earlier_scores(lab: Lab, started: Started) -> EarlierScores:
    """Read what is scored already. Call it before scoring goes on, or some frames would count twice."""
    from labapp.analysis.tables import load_results  # It imports pandas, which a new session does not wait for.

    plan = {station.number: station for station in stations(started.protocol)}
    # Mean scores are the same at any threshold, and at this one no detector is left out for its floor.
    table = load_results(lab, started.session_id, threshold=1).showings.dropna(subset="presence_score")
    rows = table.sort_values("station", kind="stable")[["detector", "station", "patch", "presence_score", "frames"]]
    return EarlierScores(
        [
            ScoredShowing(detector, plan[number], patch, mean, frames)
            for detector, number, patch, mean, frames in rows.itertuples(index=False)
        ]
    )
