"""An audit's folder: its report, tables, patches and protocol."""

import os
from dataclasses import asdict, dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from labapp.base.lasting_files import LastingFiles
from labapp.base.metrics import OUTCOME_NAMES
from labapp.base.text import file_names, write_csv
from labapp.evaluation.cautions import Caution, for_row, patch_overlap, texts
from labapp.evaluation.outputs import write_record
from labapp.experiments.audit.attacks import damage
from labapp.experiments.audit.figures import outcomes_figure, size_figure
from labapp.experiments.audit.findings import Findings, read_findings
from labapp.experiments.audit.judging import EXAMPLES_FILE, JudgingJob
from labapp.experiments.audit.plan import AuditPlan
from labapp.experiments.jobs import patch_key
from labapp.experiments.patch_files import given_files, patch_files
from labapp.experiments.rig_protocol import rig_protocol
from labapp.experiments.stock import Stock
from labapp.figures.pages import page
from labapp.figures.style import rendered
from labapp.protocol.patches import Patch

_PATCHES_ON_THE_RIG = 2
_THUMBNAIL_PX = (96, 96)
_OWN_BOXES = Caution(
    "Where the pictures have no labels, the people are those whom the detector sees without a patch. "
    "Anyone whom it never sees is not counted.",
    "the people are the detector's own boxes",
)


@dataclass(frozen=True)
class WrittenAudit:
    """An audit whose files have been written."""

    findings: Findings
    table: pd.DataFrame
    """Its results.csv."""
    cautions: list[str]
    folder: Path
    """Relative to the output."""
    protocol: Path


def write_audit(
    plan: AuditPlan,
    judging: JudgingJob,
    root: Path,
    draft: Path,
    lasting: LastingFiles,
    folder: Path = Path(),
    weights: str | None = None,
    source: Findings | None = None,
) -> WrittenAudit:
    """Write a finished audit in `folder`, within the output. `weights` is where a hardened model's file was put."""
    model = judging.model
    if isinstance(model, Stock):
        weights = None
        name, written = model.spec.name, model.spec.source
    else:
        assert weights
        name, written = Path(weights).name, Path(os.path.relpath(weights, folder)).as_posix() + str(model.options)
    findings = read_findings(plan, judging, root, name, source)
    cautions = _cautions(plan, judging, root)
    patches = judging.patches(root)
    files = _add_patches(plan, judging, root, lasting, folder, weights)
    ranked = sorted(files, key=lambda patch: -damage(findings.results.loc[patch]))
    strongest = [files[patch] for patch in ranked[:_PATCHES_ON_THE_RIG]]
    protocol = lasting.add((folder / "protocol").as_posix(), {".yaml": rig_protocol("audit", [written], strongest)})

    out = draft / folder
    out.mkdir(parents=True, exist_ok=True)
    table = _table(findings.results, files, cautions)
    if source:
        table = table.join(source.results[[*OUTCOME_NAMES, "ap"]].add_prefix("source_"), on="patch")
    write_csv(table, out / "results.csv")
    write_csv(_table(findings.by_size, files, cautions), out / "sizes.csv")
    write_csv(_people(findings), out / "people.csv")
    record = {
        "recipe": plan.evaluation.model_dump(mode="json"),
        "audit": plan.settings.model_dump(mode="json"),
        "budget": asdict(findings.budget),
        "patches": {patch: patch_key(each) for patch, each in patches.items()},
        "detectors": {name: {"weights_sha256": findings.identity.weights_sha256}},
        "checks": list(map(asdict, findings.checks)),
        "cautions": [*findings.reasons, *texts(cautions)],
    }
    write_record(record, out)

    figures = {
        "sizes": rendered(size_figure({"": findings})),
        "outcomes": rendered(outcomes_figure(findings)),
        "examples": (root / judging.key / EXAMPLES_FILE).read_bytes(),
    }
    (out / "figures").mkdir()
    for stem, png in figures.items():
        (out / f"figures/{stem}.png").write_bytes(png)
    report = page(
        "audit.html.j2",
        plan=plan,
        findings=findings,
        rows=table.astype(object).where(table.notna(), None).to_dict("records"),
        thumbnails={patch: _thumbnail(each) for patch, each in patches.items()},
        figures=figures,
        cautions=texts(cautions),
        protocol=Path(protocol).name,
    )
    (out / "report.html").write_text(report, "utf-8", errors="backslashreplace")
    return WrittenAudit(findings, table, texts(cautions), folder, lasting.out / protocol)


def _cautions(plan: AuditPlan, judging: JudgingJob, root: Path) -> list[Caution]:
    judged = judging.judged(root)
    has_labels = plan.evaluation.truth == "labels" and all(sample.labels for sample in judged.samples)
    cautions = [] if has_labels else [_OWN_BOXES]
    if count := sum(sample.fingerprint in plan.known_to_patches for sample in judged.samples):
        cautions.append(patch_overlap("Ready or given patches, which some attacks begin from, were", count, judged))
    return cautions


def _add_patches(
    plan: AuditPlan, judging: JudgingJob, root: Path, lasting: LastingFiles, folder: Path, weights: str | None
) -> dict[str, str]:
    """Give each patch's file, relative to the audit's folder."""
    groups = {name: given_files(patch, plan.records.get(name)) for name, patch in plan.given.items()}
    groups |= {name: patch_files(job, root, weights) for name, job in judging.made(root).items()}
    stems = file_names(groups)
    written = {name: lasting.add((folder / "patches" / stems[name]).as_posix(), groups[name]) for name in groups}
    return {name: Path(file).relative_to(folder).as_posix() for name, file in written.items()}


def _table(rows: pd.DataFrame, files: dict[str, str], cautions: list[Caution]) -> pd.DataFrame:
    table = rows.drop(columns=["is_control", "outcomes"]).reset_index(drop=True)
    return table.assign(patch_file=table["patch"].map(files), caution=for_row(cautions, "", ""))


def _people(findings: Findings) -> pd.DataFrame:
    names = np.array(OUTCOME_NAMES)
    tables = [
        findings.people.assign(patch=patch, outcome=names[outcomes])
        for patch, outcomes in findings.results["outcomes"].items()
    ]
    return pd.concat(tables, ignore_index=True)


def _thumbnail(patch: Patch) -> bytes:
    image = Image.fromarray(patch.pixels())
    image.thumbnail(_THUMBNAIL_PX)
    image.save(file := BytesIO(), "PNG")
    return file.getvalue()
