"""Reading the chosen sessions, and setting out their finding."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from labapp.analysis.comparison import Setting
from labapp.analysis.finding import Finding, analyse
from labapp.analysis.pool import Pool
from labapp.base.wording import count_of
from labapp.gui.criteria import Criteria
from labapp.gui.widgets import Paragraph
from labapp.protocol.requirements_file import read_requirements
from labapp.store.lab import Lab


@dataclass(frozen=True)
class OpenedSessions:
    """All that the view needs of the chosen sessions."""

    finding: Finding
    pool: Pool
    settings: dict[Setting, pd.DataFrame]
    """Every showing of each detector, rig and condition, the excluded ones too."""


def open_sessions(lab: Lab, session_ids: Sequence[int], criteria: Criteria) -> OpenedSessions:
    """Read and analyse sessions. It can take a second or two, so it is for the background."""
    requirements = read_requirements(criteria.requirements) if criteria.requirements else None
    with lab.reading() as db:
        analysis = analyse(db, session_ids, criteria.threshold, requirements)
    groups = analysis.pool.every_showing.groupby(["detector", "rig", "condition"], sort=False)
    return OpenedSessions(analysis.finding, analysis.pool, {Setting(*key): showings for key, showings in groups})


def finding_paragraphs(opened: OpenedSessions) -> list[Paragraph]:
    """Set out a finding but for its headline, and then its cautions. These are announced at the top too."""
    finding = opened.finding
    paragraphs = []
    if finding.provisional:
        missing = sum(results.overview.unscored for results in opened.pool.sessions)
        paragraphs.append(
            Paragraph(f"PROVISIONAL: {count_of(missing, 'score')} still to come.", bold=True, trouble=True)
        )
    if finding.cautions:
        paragraphs.append(Paragraph(f"See {count_of(len(finding.cautions), 'caution')} at the end.", trouble=True))
    paragraphs += [Paragraph(line, bold=line in finding.fixes) for line in finding.lines() if line != finding.headline]
    return [*paragraphs, *(Paragraph(caution, trouble=True) for caution in finding.cautions)]
