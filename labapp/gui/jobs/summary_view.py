"""The view of a job that ends in a conclusion and a table."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QPushButton, QTabWidget

from labapp.base.images import read_rgb
from labapp.base.progress import Notice, Progress
from labapp.gui.frame_view import FrameView
from labapp.gui.jobs.form import JobForm
from labapp.gui.jobs.view import JobView
from labapp.gui.jobs.work import Summary
from labapp.gui.table import Table
from labapp.gui.widgets import Banner, Page, Paragraph, button, column, open_file, steps_page

_NOTICES_KEPT = 200


class SummaryView[F: JobForm](JobView[F]):
    """It says what to do, then what the work is doing, and at last what it found."""

    protocol_offered = Signal(Path)
    steps: Sequence[str]

    def __init__(self, form: F, device: str | None) -> None:
        super().__init__(form)
        self._device = device
        self.summary: Summary | None = None
        self._notices: list[Paragraph] = []
        self._next_steps: list[QPushButton] = []
        self.banner = Banner()
        self.page = Page(scale=1.05)
        self.table = Table()
        self.figure = FrameView("")
        self._details = QTabWidget()
        self._details.addTab(self.table, "Table, with 95% intervals")
        self._details.addTab(self.figure, "Figure")

    def build(self, *next_steps: QPushButton) -> None:
        """Lay the view out, with the buttons that a result enables."""
        self._next_steps = list(next_steps)
        self.lay_out(column(self.banner, (self.page, 2), (self._details, 3)), *next_steps)
        self._clear(steps_page(self.steps))

    def job(self) -> tuple[Callable[..., Summary], dict[str, Any]]:
        """Give a function of `work`, and the keywords that the form sets."""
        raise NotImplementedError

    def report_button(self) -> QPushButton:
        """Make the button that opens the result's report."""
        return button("Open the report", lambda: open_file(self._result().report), "Ctrl+E")

    def protocol_button(self) -> QPushButton:
        """Make the button that takes the result's protocol to the rig."""
        return button("Use its protocol", lambda: self.protocol_offered.emit(self._result().protocol), "Ctrl+P")

    def prepare(self) -> tuple[Callable[..., Any], dict[str, Any]]:
        work, arguments = self.job()
        self._notices = []
        self._clear([Paragraph("The work has begun. Its progress is shown below.")])
        return work, arguments | {"device": self._device}

    def hear(self, event: Progress | Notice) -> None:
        if isinstance(event, Progress):
            super().hear(event)
            return
        notices = [*self._notices, Paragraph(str(event), trouble=event.is_warning)]
        earlier_warnings = dict.fromkeys(each for each in notices[:-_NOTICES_KEPT] if each.trouble)
        self._notices = [*earlier_warnings, *notices[-_NOTICES_KEPT:]]
        self.page.say(self._notices)
        self.page.verticalScrollBar().setValue(self.page.verticalScrollBar().maximum())

    def present(self, result: Summary) -> None:
        self.summary = result
        self.banner.proclaim(result.headline, result.verdict)
        said = [each.text for each in self._notices if each.trouble or not result.rows]
        cautions = [str(Notice(caution, is_warning=True)) for caution in result.cautions]
        warnings = {each.text for each in self._notices if each.trouble} | set(cautions)
        remarks = [Paragraph(text, trouble=text in warnings) for text in dict.fromkeys([*cautions, *said])]
        self.page.say([*map(Paragraph, result.paragraphs), *remarks])
        self.page.verticalScrollBar().setValue(0)
        self.table.fill(result.rows, result.headings)
        has_figure = result.figure is not None and result.figure.is_file()
        if result.figure and has_figure:
            self.figure.set_frame(read_rgb(result.figure))
        self._details.setTabVisible(self._details.indexOf(self.figure), has_figure)
        self._details.setVisible(bool(result.rows))
        self.status.say("")

    def end_without_result(self) -> None:
        self.page.say(self._notices or steps_page(self.steps))

    def has_unfinished_jobs(self, out: Path | None) -> bool:
        """Tell whether an audit or a hardening was begun in a folder, and did not end.

        A report there may be an earlier run's, or be written although a job failed.
        """
        if out is None or not (out / "jobs").is_dir():
            return False
        return self._was_cut_short or not (out / "report.html").exists()

    def enable(self) -> None:
        super().enable()
        for next_step in self._next_steps:
            next_step.setEnabled(self.summary is not None)

    def _result(self) -> Summary:
        assert self.summary
        return self.summary

    def _clear(self, paragraphs: Sequence[Paragraph]) -> None:
        self.summary = None
        self.banner.proclaim("")
        self.page.say(paragraphs)
        self._details.hide()
