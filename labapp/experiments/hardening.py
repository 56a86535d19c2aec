"""One hardening, judged by equal audits of the original and of the result."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from labapp.base.lasting_files import LastingFiles
from labapp.base.text import file_names, write_csv
from labapp.datasets.splits import read_splits
from labapp.detectors.options import classes_suffix, split_suffixes
from labapp.detectors.registry import resolve
from labapp.errors import InputError
from labapp.evaluation.cautions import (
    NO_FRESH_PATCH,
    Caution,
    for_row,
    hardening_overlap,
    namesake_cautions,
    patch_cautions,
    texts,
)
from labapp.experiments.audit.judging import JudgingJob, StrongestJob
from labapp.experiments.audit.plan import AuditPlan
from labapp.experiments.graph import Job
from labapp.experiments.jobs import HardeningJob, Model, PatchMaker, patch_key
from labapp.experiments.patch_files import given_files, patch_files, records_of
from labapp.experiments.rig_protocol import rig_protocol
from labapp.experiments.running import ExperimentResult
from labapp.experiments.scores import ModelTrials, outcomes_last
from labapp.experiments.stock import Stock
from labapp.protocol.patches import Patch, control, read_patches
from labapp.recipes.evaluation import read_evaluation_recipe
from labapp.recipes.hardening import read_hardening_recipe
from labapp.recipes.patch_record import PatchRecord
from labapp.settings.layers import Overrides, with_settings
from labapp.training.subject_labels import labelled_for

FRESH = "fresh"
_PROTOCOL = "before-and-after"


class Hardening:
    """The plan of `labapp harden`. Making one checks all that it names."""

    kind = "hardening"
    files: tuple[str, ...] = ("results.csv", "record.json", "report.html")

    def __init__(
        self,
        detector: str,
        patches: Sequence[str | Path],
        data: str | Path,
        recipe: str | Path | None = None,
        overrides: Overrides = (),
        evaluation: str | Path = "coco",
        *,
        minutes: float | None = None,
        download: bool = True,
    ) -> None:
        self.detector = resolve(detector)
        self.detector.require_hardenable()
        recipe = recipe or "live"
        self._settings = settings = read_hardening_recipe(recipe, with_settings(overrides, minutes=minutes))
        if minutes and settings.epochs:
            raise InputError("Give either --minutes or `epochs`, not both.")
        judged_by = read_evaluation_recipe(evaluation, {"other_sizes": []})
        judged_by.require_labels()
        self._given = _read_given(patches)
        self._records = records_of(self._given)
        splits = labelled_for(self.detector, partial(read_splits, data))
        if not splits.val:
            raise InputError(f"{data} needs the key `val`: the pictures on which AP is measured.")
        stock = Stock.to_harden(self.detector, splits, download)
        self._stock_hashes = {self.detector.name: stock.identity.weights_sha256} if stock.identity else {}
        self.cautions = hardening_overlap(splits.val, splits.train)
        self.cautions += patch_cautions(self._given, splits.val, self._stock_hashes)

        pool = tuple(self._given.values())
        self._hardened = HardeningJob("Harden", stock, pool, splits, settings)
        groups: dict[str, tuple[PatchMaker | Patch, ...]] = {"given patches": pool}
        self._fresh = None
        self._audits: dict[str, JudgingJob] = {}
        if settings.fresh:
            self._audit_plan = AuditPlan.of_hardening(
                settings.fresh, settings, stock, splits.train, splits.val, Path(data).name, patches
            )
            models: dict[str, Model] = {"before": stock, "after": self._hardened}
            self._audits = dict(zip(models, self._audit_plan.equal_audits(models), strict=True))
            self._fresh = StrongestJob("Pick the strongest fresh patch", self._audits["after"])
            groups["fresh patch"] = (self._fresh,)
        else:
            text = "No patch was trained against the hardened model, so its figures overstate the defence."
            self.cautions.append(Caution(text, NO_FRESH_PATCH))
        self._before = ModelTrials.of("before", stock, groups, splits.val, judged_by)
        self._after = ModelTrials.of("after", self._hardened, groups, splits.val, judged_by)
        self.goals: list[Job] = [self._hardened, *self._audits.values(), *self._before.jobs, *self._after.jobs]

    def write(self, root: Path, draft: Path, lasting: LastingFiles) -> ExperimentResult:
        """Write the table and, if the hardening is finished, its weights, audits, report, patches and protocol."""
        if not self._hardened.is_finished(root):
            table = self._write_table(root, draft, "", {}, self.cautions)
            return ExperimentResult(table, cautions=texts(self.cautions))

        content = self._hardened.file(root).read_bytes()
        weights = lasting.add(f"{Path(split_suffixes(self.detector.name)[0]).stem}-hardened", {".pt": content})
        patches = self._add_patches(root, lasting, weights)
        detectors = [self.detector.source, weights + classes_suffix(self.detector.classes)]
        protocol = lasting.add(_PROTOCOL, {".yaml": rig_protocol(_PROTOCOL, detectors, list(patches.values()))})
        cautions = list(self.cautions)
        hashes = {weights: hashlib.sha256(content).hexdigest()}
        for name, record in self._records.items():
            cautions += namesake_cautions(name, PatchRecord.model_validate_json(record), hashes)
        table = self._write_table(root, draft, weights, patches, cautions)
        self._write_record(root, draft, self._stock_hashes | hashes, cautions)
        result = ExperimentResult(
            table, cautions=texts(cautions), weights=lasting.out / weights, protocol=lasting.out / protocol
        )
        return self._with_report(result, root, draft, lasting, weights)

    def _with_report(
        self, result: ExperimentResult, root: Path, draft: Path, lasting: LastingFiles, weights: str
    ) -> ExperimentResult:
        # Planning does not need matplotlib.
        from labapp.experiments.audit.outputs import write_audit
        from labapp.experiments.hardening_report import conclusion, write_report

        audits = {}
        if all(job.is_finished(root) for job in self._audits.values()):
            audits = {
                when: write_audit(self._audit_plan, job, root, draft, lasting, Path(f"audit-{when}"), weights)
                for when, job in self._audits.items()
            }
        verdict, finding = conclusion(audits, result.table)
        assert result.protocol
        write_report(
            draft,
            audits,
            result.table,
            detector=self.detector.name,
            verdict=verdict,
            finding=finding,
            cautions=result.cautions,
            protocol=result.protocol.name,
            recipe=self._settings,
            evaluation=self._before.baseline.recipe,
        )
        reasons = audits["after"].findings.reasons if audits else []
        return replace(result, report=lasting.out / "report.html", verdict=verdict, finding=finding, reasons=reasons)

    def _add_patches(self, root: Path, lasting: LastingFiles, weights: str) -> dict[str, str]:
        """Give the file of each patch, by its name in the table."""
        stems = file_names([FRESH, *self._given])
        files = {}
        for name, patch in self._given.items():
            files[name] = lasting.add(f"patches/{stems[name]}", given_files(patch, self._records.get(name)))
        if self._fresh and self._fresh.is_finished(root):
            files[FRESH] = lasting.add(f"patches/{FRESH}", patch_files(self._fresh, root, weights))
        return files

    def _write_record(self, root: Path, draft: Path, weights: dict[str, str], cautions: list[Caution]) -> None:
        """Write what lets the folder join a report, as an evaluation's does. `weights` has each detector's hash."""
        from labapp.evaluation.outputs import write_record  # Planning does not need matplotlib.

        baseline = self._before.baseline
        greys = {name: control("grey", 0, shape) for name, shape in baseline.greys.items()}
        patches = {name: patch_key(patch) for name, patch in (greys | self._given).items()}
        if self._fresh and self._fresh.is_finished(root):
            patches[FRESH] = hashlib.sha256(self._fresh.file(root).read_bytes()).hexdigest()
        record = {
            "recipe": baseline.recipe.model_dump(mode="json"),
            "patches": patches,
            "detectors": {name: {"weights_sha256": sha256} for name, sha256 in weights.items()},
            "cautions": texts(cautions),
        }
        write_record(record, draft)

    def _write_table(
        self, root: Path, draft: Path, weights: str, files: dict[str, str], cautions: list[Caution]
    ) -> pd.DataFrame:
        names = [list(self._given), [FRESH]] if self._fresh else [list(self._given)]
        parts = []
        for when, trials, detector in (("before", self._before, self.detector.name), ("after", self._after, weights)):
            part = trials.table(root, names).drop(columns="group")
            part.insert(0, "model", when)
            part["detector"] = detector
            part["patch_file"] = [files.get(patch, "") for patch in part["patch"]]
            part["caution"] = [for_row(cautions, patch, detector) for patch in part["patch"]]
            parts.append(part)
        table = outcomes_last(pd.concat(parts, ignore_index=True))
        write_csv(table, draft / "results.csv")
        return table


def _read_given(files: Sequence[str | Path]) -> dict[str, Patch]:
    """The greys are read only so that no patch takes one of their names."""
    patches = read_patches(files, ["grey"], 0, taken=[FRESH])
    given = {name: patch for name, patch in patches.items() if not patch.is_control}
    if not given:
        raise InputError("Give at least one patch to harden against.")
    return given
