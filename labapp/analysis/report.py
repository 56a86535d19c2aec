"""report.html: one file, which needs no network."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from labapp.analysis.metrics import Metric
from labapp.analysis.sweeps import SweepFigure, session_looks
from labapp.analysis.tables import Results, patch_means
from labapp.folders import ASSETS
from labapp.store.lab import Lab
from labapp.store.schema import DetectorRow


@dataclass(frozen=True)
class Section:
    """What the report says of one session."""

    facts: dict[str, Any]
    cautions: list[str]


def section(
    lab: Lab, results: Results, showings: pd.DataFrame, figures: Sequence[SweepFigure], metric: Metric
) -> Section:
    session = results.session
    kept = [station for station in results.stations if not station.retaken]
    facts = {
        "session": session,
        "counts": results.overview,
        "looks": session_looks(session),
        "thumbnails": {patch.name: _thumbnail(lab.folder / patch.shown_file) for patch in session.patches},
        "findings": [_finding(results, showings, detector, metric) for detector in session.detectors],
        "figures": figures,
        "stations": [(station, _patch_to_diagonal(station, session.devices)) for station in kept],
        "retaken": [station for station in results.stations if station.retaken],
        "rig": _rig_rows(session.rig),
    }
    return Section(facts, _cautions(results))


def render(sections: Sequence[Section], metric: Metric) -> str:
    templates = Environment(loader=FileSystemLoader(ASSETS), autoescape=True, undefined=StrictUndefined)
    templates.filters["base64"] = lambda data: b64encode(data).decode()
    return templates.get_template("report.html.j2").render(sections=sections, metric=metric)


def _cautions(results: Results) -> list[str]:
    counts, session = results.overview, results.session
    cautions = []
    if counts.showings < counts.planned_showings:
        cause = f" {session.failure}" if session.failure else ""
        cautions.append(
            f"Session {session.id} is incomplete: {counts.showings:,} of {counts.planned_showings:,} showings "
            f"are recorded.{cause}"
        )
    if counts.unscored:
        cautions.append(
            f"Session {session.id} lacks {counts.unscored:,} scores, which are left empty. "
            f"`labapp rescore {session.id}` computes them."
        )
    if projected := [s for s in results.stations if not s.retaken and s.subject_box_source == "projected"]:
        cautions.append(
            f"At {len(projected):,} of session {session.id}'s stations no detector saw the whole subject even without "
            "a patch, so a low score there is not the patch's doing."
        )
    return cautions


def _finding(results: Results, showings: pd.DataFrame, detector: DetectorRow, metric: Metric) -> dict[str, Any]:
    patches = results.session.patches
    scored = showings[showings["detector"] == detector.name]
    by_subject, stations = patch_means(scored, metric, [patch.name for patch in patches])
    means = by_subject.mean().sort_values(kind="stable")
    controls = [patch.name for patch in patches if patch.is_control]
    return {
        "detector": detector,
        "stations": stations,
        "left_out": metric.startswith("subject") and scored["subject_seen"].nunique() > 1,
        "subjects": len(by_subject),
        "means": means.to_dict(),
        "controls": controls,
        "lowest": next((name for name in means.index if name not in controls), None),
    }


def _patch_to_diagonal(station: Any, devices: dict[str, Any]) -> float | None:
    """The patch's side over the diagonal of the subject's box, both in the picture."""
    if not station.subject_box:
        return None
    top_left, top_right, bottom_right, bottom_left = (complex(*corner) for corner in station.screen_corners)
    screen_height = (abs(bottom_left - top_left) + abs(bottom_right - top_right)) / 2
    left, top, right, bottom = station.subject_box
    return screen_height * devices["patch_px"] / devices["screen_px"][1] / abs(complex(right - left, bottom - top))


def _rig_rows(rig: dict[str, Any]) -> dict[str, Any]:
    rows = {}
    for part in ("screen", "camera", "virtual"):
        for key, value in rig.get(part, {}).items():
            # A report is shared; the folders on the operator's computer are nobody's business.
            photos = key == "photos" and ([Path(photo["file"]).name for photo in value] or "from Ultralytics")
            rows[f"{part}.{key}"] = photos or value
    return rows


def _thumbnail(path: Path) -> bytes | None:
    if not path.exists():
        return None
    with Image.open(path) as image:
        image.thumbnail((192, 192))
        png = BytesIO()
        image.save(png, "PNG")
    return png.getvalue()
