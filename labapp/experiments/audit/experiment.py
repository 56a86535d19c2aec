"""`labapp audit`: one detector's audit, as an experiment of its own."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from labapp.base.lasting_files import LastingFiles
from labapp.datasets.splits import read_train_and_val
from labapp.detectors.floors import require_above_floor
from labapp.detectors.loadable import require_loadable
from labapp.detectors.registry import resolve
from labapp.evaluation.cautions import Caution
from labapp.experiments.audit.plan import AuditPlan
from labapp.experiments.graph import Job
from labapp.experiments.running import ExperimentResult
from labapp.experiments.stock import Stock
from labapp.settings.layers import Overrides, with_settings
from labapp.training.sources import source_for
from labapp.training.subject_labels import labelled_for


class Audit:
    """The plan of `labapp audit`. Making one checks all that it names."""

    kind = "audit"
    files: tuple[str, ...] = (
        *("report.html", "results.csv", "sizes.csv", "people.csv", "record.json"),
        *(f"figures/{stem}.png" for stem in ("sizes", "outcomes", "examples")),
    )

    def __init__(
        self,
        detector: str | Path,
        data: str | Path,
        overrides: Overrides = (),
        *,
        source: str | Path | None = None,
        patches: Sequence[str | Path] = (),
        download: bool = True,
    ) -> None:
        spec = resolve(str(detector))
        self.detector = source_for([spec], source) if source else spec
        train, val = labelled_for(spec, partial(read_train_and_val, data))
        model = Stock.of(spec, download)
        victim = Stock.of(self.detector, download) if source else model
        hardened_on = model.hardened_on() | victim.hardened_on()
        name = Path(data).expanduser().resolve().name
        if source:  # An export keeps one of the heads, and does not say which.
            overrides = with_settings(overrides, **{"training.both_heads": True})
        self._plan = AuditPlan(train, val, name, overrides, patches=patches, hardened_on=hardened_on)
        if spec.is_export and (traits := require_loadable(spec)):
            evaluation = self._plan.evaluation
            lowest = min(evaluation.operating_score, evaluation.truth_score)
            what = "The lower of evaluation.operating_score and evaluation.truth_score"
            require_above_floor(spec.name, traits.score_floor, lowest, what)
        self._judging = self._plan.judging("Audit", victim, model, self._plan.budget(victim, model))
        self.goals: list[Job] = [self._judging, *filter(None, [self._judging.of_source])]
        self.cautions: list[Caution] = []

    def write(self, root: Path, draft: Path, lasting: LastingFiles) -> ExperimentResult:
        """Write the report, the tables, the patches and the protocol. An unfinished audit has nothing to say."""
        # Planning needs neither pandas nor matplotlib, which are slow to import.
        import pandas as pd

        from labapp.experiments.audit.outputs import write_audit

        if not all(job.is_finished(root) for job in self.goals):
            return ExperimentResult(pd.DataFrame())
        source = None
        if of_source := self._judging.of_source:
            source = write_audit(self._plan, of_source, root, draft, lasting, Path("source")).findings
        written = write_audit(self._plan, self._judging, root, draft, lasting, source=source)
        findings = written.findings
        return ExperimentResult(
            written.table,
            cautions=written.cautions,
            protocol=written.protocol,
            report=lasting.out / "report.html",
            verdict="inconclusive" if findings.reasons else "conclusive",
            finding=findings.sentences,
            reasons=findings.reasons,
        )
