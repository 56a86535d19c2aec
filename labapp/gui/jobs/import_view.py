"""Import videos or photographs that were taken elsewhere."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit

from labapp.gui.detectors import DetectorChoice
from labapp.gui.jobs import work
from labapp.gui.jobs.form import JobForm
from labapp.gui.jobs.summary_view import SummaryView
from labapp.gui.paths import PathField
from labapp.gui.widgets import button
from labapp.store.lab import Lab


class ImportForm(JobForm):
    """An import's settings."""

    key = "import_form"

    def __init__(self) -> None:
        super().__init__()
        self.table = PathField("the table of the footage", "a CSV file or a workbook")
        self.table.offer_files("Tables (*.csv *.tsv *.txt *.xlsx)", "Ctrl+O")
        self.detectors = DetectorChoice(["yolov5n"])
        self.name = QLineEdit(placeholderText="the table's")
        self.consent = QLineEdit(placeholderText="for people: who agreed, to what and when")
        self.add("Table", self.table.with_buttons)
        self.add("&Detectors", self.detectors)
        self.add("", self.detectors.buttons)
        self.add("&Name", self.name)
        self.add("&Consent", self.consent)
        self.recall(table=self.table, detectors=self.detectors)  # One study's consent is not the next one's.


class ImportView(SummaryView[ImportForm]):
    """The tab in which footage becomes a session."""

    sessions_wanted = Signal()
    title = "Import"
    purpose = "Make a session of videos or photographs that were taken elsewhere, such as of a printed patch."
    after_a_stop = "If all its frames were stored, Resume under Sessions finishes the scoring. If not, nothing is kept."
    steps = (
        "In a spreadsheet, write a row for each clip or photograph, with the columns file, subject, patch and "
        "distance_m. A video also needs start_s and end_s. The columns yaw_deg, pitch_deg, repeat, condition and rig "
        "are optional.",
        "Give each station a row with a control as its patch, such as black, so that the patches have something to "
        "be compared with.",
        "Save the table beside the footage, choose it here, tick the detectors, and press Start.",
    )

    def __init__(self, lab: Lab, device: str | None) -> None:
        super().__init__(ImportForm(), device)
        self._lab = lab
        self.build(button("Read the verdict", self.sessions_wanted.emit, "Ctrl+E"))

    def job(self) -> tuple[Callable[..., work.Summary], dict[str, Any]]:
        form = self.form
        return work.import_footage, {
            "table": form.table.required(),
            "detectors": form.detectors.required(),
            "name": form.name.text().strip() or None,
            "consent": form.consent.text().strip() or None,
            "lab": self._lab.folder,
        }
