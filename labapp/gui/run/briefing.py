"""What the operator is told before a session and after it."""

from typing import TYPE_CHECKING

from labapp.base.wording import series
from labapp.gui.criteria import Criteria
from labapp.gui.widgets import Paragraph

if TYPE_CHECKING:
    from labapp.analysis.finding import Finding
    from labapp.api.studies import CheckedStudy


def reach_paragraphs(checked: "CheckedStudy") -> list[Paragraph]:
    """Give a study's warnings and requirements, and what it can show."""
    return [
        *(Paragraph(warning, trouble=True) for warning in checked.warnings),
        *(Paragraph(f"Required: {requirement}.") for requirement in checked.requirements),
        Paragraph("What this study can show", bold=True),
        *map(Paragraph, checked.reach),
    ]


def plan_paragraphs(checked: "CheckedStudy") -> list[Paragraph]:
    """Say what a study records, and what that takes."""
    paragraphs = [
        Paragraph("What it will record", bold=True),
        Paragraph(str(checked.forecast)),
        Paragraph(f"Subjects: {series(checked.subjects)}."),
        Paragraph(f"Shown: {series(checked.patches)}."),
    ]
    if checked.conditions:
        paragraphs.append(Paragraph(f"Conditions: {series(checked.conditions)}."))
    return [*paragraphs, Paragraph("Its poses", bold=True), *map(Paragraph, checked.poses)]


def strength_paragraphs(checked: "CheckedStudy") -> list[Paragraph]:
    """Say how strong each of a study's patches is digitally, as far as that is known."""
    if not checked.strengths:
        return []
    return [Paragraph("Its patches", bold=True), *map(Paragraph, checked.strengths)]


def verdict_paragraphs(finding: "Finding", criteria: Criteria) -> list[Paragraph]:
    """Give a finding's headline, whether any fix helped, and where each detector left a subject unseen."""
    headline = Paragraph(criteria.headline(finding.headline), bold=True)
    return [headline, *map(Paragraph, [*finding.fixes, *finding.observations])]
