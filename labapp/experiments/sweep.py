"""A grid over a training recipe's settings."""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, count, product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labapp.base.lasting_files import Group, LastingFiles
from labapp.base.metrics import OUTCOME_NAMES
from labapp.base.text import file_names, write_csv
from labapp.datasets.dataset import read_dataset
from labapp.detectors.registry import resolve_all
from labapp.evaluation.cautions import Caution
from labapp.experiments.graph import Job
from labapp.experiments.jobs import PatchJob
from labapp.experiments.nested_recipes import blamed_on, nested_recipes
from labapp.experiments.patch_files import patch_files
from labapp.experiments.running import ExperimentResult
from labapp.experiments.stock import Stock
from labapp.recipes.experiments import SweepFile
from labapp.recipes.patch_record import HeldOutScores, PatchRecord
from labapp.recipes.training import TrainingRecipe, default_training_recipe
from labapp.settings.layers import Overrides, read_layers
from labapp.settings.paths import resolve_path

if TYPE_CHECKING:
    import pandas as pd
from labapp.training.sources import require_gradients
from labapp.training.subject_labels import labelled_for

_RUN_FILE = re.compile(r"patches/run-([0-9]+)\.png")


class SweepExperiment:
    """The plan of `labapp sweep`. Making one checks all that it names, and fetches the weights if `download`."""

    kind = "sweep"
    files: tuple[str, ...] = ("results.csv",)

    def __init__(self, file: str | Path, overrides: Overrides = (), *, download: bool = True) -> None:
        layers = read_layers(self.kind, file, overrides)
        self._settings = settings = layers.validate(SweepFile)
        with blamed_on(layers, "detectors"):
            specs = resolve_all(settings.detectors, layers.folder("detectors"))
            require_gradients(specs)
        default = default_training_recipe(is_defended=any(spec.defences for spec in specs), is_for_rig=False)
        points = [dict(zip(settings.grid, values, strict=True)) for values in product(*settings.grid.values())]
        recipes = nested_recipes(layers, "training", TrainingRecipe, default, points)
        if len(set(recipes)) < len(recipes):
            raise layers.error(("grid",), "Two runs of the grid have the same settings. Is a value there twice?")
        if not settings.data:
            raise layers.error((), "Say where the pictures are: with --data DIR, or with the key `data`.")
        with blamed_on(layers, "data"):
            data = resolve_path(layers.folder("data"), settings.data)
            dataset = labelled_for(specs[0], partial(read_dataset, data))
        with blamed_on(layers, "detectors"):
            victims = tuple(Stock.of(spec, download) for spec in specs)

        self.detector = specs[0]
        self.cautions: list[Caution] = []
        self._detector_names = [spec.name for spec in specs]
        self._points = [{key: _setting(recipe, key) for key in settings.grid} for recipe in recipes]
        self._runs = []
        for point, recipe in zip(self._points, recipes, strict=True):
            label = ", ".join(f"{key}={value}" for key, value in point.items())
            self._runs.append(PatchJob(label, victims, dataset, recipe, data.resolve().name))
        self.goals: list[Job] = list(self._runs)

    def write(self, root: Path, draft: Path, lasting: LastingFiles) -> ExperimentResult:
        """Write each finished run's patch, the table and the figures."""
        import pandas as pd

        rows: list[dict[str, Any]] = []
        unused_numbers = (number for number in count(1) if lasting.is_unused(f"{_stem(number)}.png"))
        for point, job in zip(self._points, self._runs, strict=True):
            record = None
            if job.is_finished(root):
                files = patch_files(job, root)
                record = PatchRecord.model_validate_json(files[".json"])
                number = _run_number(files, lasting, unused_numbers)
                lasting.write(_stem(number), files)
            else:
                number = next(unused_numbers)  # It stays free, for the next attempt.
            rows += self._rows(number, point, record)
        table = pd.DataFrame(rows).astype(dict.fromkeys(OUTCOME_NAMES, float))  # Older records have None.
        write_csv(table, draft / "results.csv")
        self._write_figures(table, draft / "figures")
        return ExperimentResult(table)

    def _rows(self, number: int, point: dict[str, Any], record: PatchRecord | None) -> Iterator[dict[str, Any]]:
        for place, detector in enumerate(self._detector_names):
            # By place, since the same weights may have had another name when the job was done.
            scores = record.scores.get(list(record.weights_sha256)[place]) if record else None
            figures = scores.model_dump() if scores else dict.fromkeys(HeldOutScores.model_fields, float("nan"))
            patch = f"{_stem(number)}.png" if record else ""
            shares = {outcome: figures.pop(outcome) for outcome in OUTCOME_NAMES}
            run = {"run": number, **point, "detector": detector, "finished": bool(record)}
            yield {**run, **figures, "patch": patch, **shares}

    def _write_figures(self, table: "pd.DataFrame", folder: Path) -> None:
        from labapp.figures.spread import spread
        from labapp.figures.style import rendered

        if table["max_objectness"].isna().all():
            return
        folder.mkdir()
        title = f"{self._settings.name}: a dot for each run; lower is a stronger patch"
        for key, stem in file_names(self._settings.grid).items():
            panels = {name: part.set_index(key)["max_objectness"].dropna() for name, part in table.groupby("detector")}
            figure = spread(panels, title=title, x_label=key, y_label="max_objectness, held-out mean")
            (folder / f"objectness-by-{stem}.png").write_bytes(rendered(figure))


def _stem(number: int) -> str:
    return f"patches/run-{number:03}"


def _run_number(files: Group, lasting: LastingFiles, unused_numbers: Iterator[int]) -> int:
    """The number that this patch has had in the folder, or else one that no patch has."""
    earlier = [int(run[1]) for name in lasting.names_of(files[".png"]) if (run := _RUN_FILE.fullmatch(name))]
    return next(number for number in chain(earlier, unused_numbers) if lasting.fits(_stem(number), files))


def _setting(recipe: TrainingRecipe, key: str) -> Any:
    """As the recipe has read it, and so a number where it is one."""
    value: Any = recipe.model_dump(mode="json")
    for part in key.split("."):
        if value is not None:
            value = value[part]
    if isinstance(value, list) and len(value) == 2 and value[0] == value[1]:  # A range of one value, or a square.
        value = value[0]
    return value if isinstance(value, int | float | str) else json.dumps(value).replace("null", "none")
