"""One model's evaluations, and the table that they give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labapp.base.metrics import OUTCOME_NAMES
from labapp.datasets.dataset import Dataset
from labapp.experiments.jobs import EvaluationJob, Model, PatchMaker
from labapp.protocol.patches import Patch
from labapp.recipes.evaluation import EvaluationRecipe

if TYPE_CHECKING:
    import pandas as pd

_FIGURES = ["size", "ap", "ap_low", "ap_high", "delta_ap", "recall", "false_per_image", "method"]
_LAST_COLUMNS = [*OUTCOME_NAMES, "people"]


@dataclass(frozen=True)
class ModelTrials:
    """The jobs that measure one model: clean and with grey, and then with each group of patches."""

    baseline: EvaluationJob
    groups: list[EvaluationJob]

    @classmethod
    def of(
        cls,
        name: str,
        model: Model,
        groups: Mapping[str, tuple[PatchMaker | Patch, ...]],
        dataset: Dataset,
        recipe: EvaluationRecipe,
        head: str | None = None,
    ) -> "ModelTrials":
        """Plan them. `name` and the keys of `groups` go into the jobs' labels."""
        shapes = tuple(dict.fromkeys(patch.shape for patches in groups.values() for patch in patches))
        return cls(
            EvaluationJob(f"Evaluate {name}, grey", model, (), dataset, recipe, shapes, head),
            [
                EvaluationJob(f"Evaluate {name}, {key}", model, group, dataset, recipe, head=head)
                for key, group in groups.items()
            ],
        )

    @property
    def jobs(self) -> list[EvaluationJob]:
        """All of them, the baseline first."""
        return [self.baseline, *self.groups]

    def table(self, root: Path, names: Sequence[Sequence[str]]) -> "pd.DataFrame":
        """Give a row for each patch and size. `names` has the patches of each group; the baseline is `group` 0.

        ΔAP is this model's own AP with a grey of the patch's shape, less its AP with the patch. A job that is not
        finished has empty figures.
        """
        import pandas as pd

        controls = {"clean": ""} | self.baseline.greys
        rows = _rows(self.baseline, root, {name: (name, shape) for name, shape in controls.items()}, group=0)
        for group, (job, own_names) in enumerate(zip(self.groups, names, strict=True), 1):
            shown = {str(number): (own_names[number], patch.shape) for number, patch in enumerate(job.patches)}
            rows += _rows(job, root, shown, group)
        columns = ["group", "patch", *_FIGURES, "shape", *_LAST_COLUMNS]
        table = pd.DataFrame(rows).reindex(columns=columns).astype({"size": float})
        alike = ["shape", "size"]
        grey_ap = table[alike].merge(table[table["group"] == 0], how="left", on=alike)["ap"]
        return table.assign(delta_ap=(grey_ap - table["ap"]).where(table["group"] > 0))


def outcomes_last(table: "pd.DataFrame") -> "pd.DataFrame":
    """Move the outcomes and the count of people to the end, since scripts may read the other columns by place."""
    return table[[*table.columns.drop(_LAST_COLUMNS), *_LAST_COLUMNS]]


def _rows(job: EvaluationJob, root: Path, shown: Mapping[str, tuple[str, str]], group: int) -> list[dict[str, Any]]:
    """`shown` has the name and the shape of each patch, by what the job calls it."""
    found = job.rows(root) if job.is_finished(root) else [{"patch": key} for key in shown]
    rows = []
    for row in found:
        if row["patch"] in shown:
            name, shape = shown[row["patch"]]
            rows.append(row | {"group": group, "patch": name, "shape": shape})
    return rows
