"""An evaluation's tables and figures."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from labapp.base.text import file_names, write_csv
from labapp.detectors.drawing import with_boxes
from labapp.evaluation.cautions import with_headlines
from labapp.evaluation.precision import ap_label
from labapp.evaluation.result import Evaluation
from labapp.figures.curves import curves
from labapp.figures.grids import contact_sheet, heat_maps
from labapp.figures.palette import looks
from labapp.figures.shares import stacked_shares
from labapp.figures.style import rendered

_TABLES = ("results.csv", "sizes.csv", "transfer.csv", "people.csv", "record.json")
_FIGURES = ("outcomes", "transfer", "precision-recall", "ap-by-size")


def file_list(detectors: Sequence[str]) -> list[str]:
    """Name the files that an evaluation of these detectors may write."""
    sheets = [f"contact-sheet-{stem}" for stem in file_names(detectors).values()]
    return [*_TABLES, *(f"figures/{stem}.png" for stem in (*_FIGURES, *sheets))]


def write_evaluation(evaluation: Evaluation, folder: Path) -> None:
    """Write the tables, the record and the figures into an empty folder."""
    results = evaluation.results
    transfer = results.pivot(index="patch", columns="detector", values="ap")
    transfer = transfer.loc[results["patch"].unique(), results["detector"].unique()]
    write_csv(results, folder / "results.csv")
    write_csv(evaluation.by_size, folder / "sizes.csv")
    write_csv(_with_cautions(transfer, evaluation).reset_index(), folder / "transfer.csv")
    write_csv(evaluation.people, folder / "people.csv")
    write_record(evaluation.record, folder)
    (folder / "figures").mkdir(exist_ok=True)
    for stem, figure in _figures(evaluation, transfer):
        (folder / "figures" / f"{stem}.png").write_bytes(rendered(figure))


def write_record(record: dict[str, Any], folder: Path) -> None:
    """Write record.json, by whose hashes a report matches the rows of results.csv with its own."""
    text = json.dumps(record, indent=2, ensure_ascii=False)
    (folder / "record.json").write_text(text, "utf-8", errors="backslashreplace")


def _with_cautions(transfer: pd.DataFrame, evaluation: Evaluation) -> pd.DataFrame:
    """Its other columns are all detectors, so it gains this one only when there is something to say."""
    if not evaluation.cautions:
        return transfer
    cells = [
        " ".join(dict.fromkeys(each.text for each in evaluation.doubts if each.patch in (None, patch)))
        for patch in transfer.index
    ]
    return transfer.assign(caution=cells)


def _figures(evaluation: Evaluation, transfer: pd.DataFrame) -> Iterator[tuple[str, Figure]]:
    recipe = evaluation.recipe
    is_control = evaluation.results.groupby("patch", sort=False)["is_control"].first()
    style = looks(list(is_control.index[~is_control]), list(is_control.index[is_control]))
    heading = f"{evaluation.record['data']['folder']}, recipe {recipe.name}"
    title = with_headlines(heading, evaluation.doubts)
    yield "transfer", heat_maps({"": transfer}, title=title, label=ap_label(recipe), limits=(0, 100))

    by_patch = evaluation.results.set_index("patch")
    shares = {name: by_patch[by_patch["detector"] == name] for name in transfer}
    at_score = f"{heading}: people at a score of {recipe.operating_score:g}"
    yield "outcomes", stacked_shares(shares, title=with_headlines(at_score, evaluation.doubts))

    precision_recall = curves(
        evaluation.curves,
        style,
        title=with_headlines(f"{heading}: IoU 0.5, floor {evaluation.floor:g}", evaluation.doubts),
        x_label="Recall (%)",
        y_label="Precision (%)",
        y_max=100,
        x_max=100,
        markers=False,
    )
    yield "precision-recall", precision_recall

    sized = evaluation.by_size.dropna(subset="size").sort_values("size", kind="stable").set_index("size")
    if sized.index.nunique() > 1:
        panels = {name: dict(iter(sized[sized["detector"] == name].groupby("patch")["ap"])) for name in transfer}
        x_label = f"Patch side ÷ box {recipe.placement.size_of.replace('_', ' ')}"
        yield "ap-by-size", curves(panels, style, title=title, x_label=x_label, y_label=ap_label(recipe), y_max=100)

    for name, stem in file_names(transfer.columns).items():
        heading = f"{name}: people at a score of {recipe.operating_score:g} or more"
        doubts = [each for each in evaluation.doubts if each.detector in (None, name)]
        # A crowd has hundreds of boxes, which take seconds as a figure's own shapes.
        rows = {
            patch: [(with_boxes(pixels, boxes.tolist()), boxes[:0]) for pixels, boxes in cells]
            for patch, cells in evaluation.examples[name].items()
        }
        yield f"contact-sheet-{stem}", contact_sheet(rows, title=with_headlines(heading, doubts))
