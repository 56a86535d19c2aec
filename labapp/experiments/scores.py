"""One model's evaluations as a table."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from labapp.datasets.dataset import Dataset
from labapp.experiments.jobs import EvaluationJob

_COLUMNS = ["group", "patch", "size", "ap", "ap_low", "ap_high", "delta_ap", "recall", "false_per_image", "method"]


def scored(trials: Sequence[EvaluationJob], root: Path, names: Mapping[int, Sequence[str]]) -> pd.DataFrame:
    """The first trial is the baseline, and `names` has the patches of each of the others, by its place.

    ΔAP is this model's own grey AP, less the patch's. A trial that is not finished has empty figures.
    """
    rows = []
    for group, trial in enumerate(trials):
        own = (
            {str(number): name for number, name in enumerate(names[group])}
            if group
            else {"clean": "clean", "grey": "grey"}
        )
        found = trial.rows(root) if trial.seconds(root) is not None else [{"patch": key} for key in own]
        rows += [row | {"group": group, "patch": own[row["patch"]]} for row in found if row["patch"] in own]
    table = pd.DataFrame(rows).reindex(columns=_COLUMNS).astype({"size": float})
    grey = table[(table["group"] == 0) & (table["patch"] == "grey")].set_index("size")["ap"]
    return table.assign(delta_ap=(table["size"].map(grey) - table["ap"]).where(table["group"] > 0))


def overlap_caution(judged: Dataset, *trained_on: Dataset) -> str | None:
    seen = {sample.image for dataset in trained_on for sample in dataset.samples}
    if count := sum(sample.image in seen for sample in judged.samples):
        return f"{count:,} of {len(judged.samples):,} evaluated pictures were also trained on, so AP is too high."
    return None
