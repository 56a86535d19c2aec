"""What the Run view shows before a run."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from labapp.gui.run.briefing import plan_paragraphs, reach_paragraphs, strength_paragraphs
from labapp.gui.widgets import Banner, Page, Paragraph, column, row

if TYPE_CHECKING:
    from labapp.api.studies import CheckedStudy


class Outlook(QWidget):
    """What the chosen protocol will record on the chosen rig, and what it can show; or why it cannot run."""

    def __init__(self) -> None:
        super().__init__()
        self.banner = Banner()
        self.plan = Page(scale=1.1)
        self.reach = Page(scale=1.1)
        column(self.banner, (row((self.plan, 1), (self.reach, 1)), 1), on=self)

    def present(self, checked: "CheckedStudy") -> None:
        """Show a study that can run."""
        self.banner.proclaim(f"“{checked.name}” is ready. Press Run, and labapp will ask for each station in turn.")
        self.plan.say([*plan_paragraphs(checked), *strength_paragraphs(checked)])
        self.reach.say(reach_paragraphs(checked))
        self.reach.show()

    def refuse(self, reason: str) -> None:
        """Say why the study cannot run."""
        self.banner.proclaim("This cannot run.", "fail")
        self.plan.say([Paragraph(reason, trouble=True)])
        self.reach.hide()
