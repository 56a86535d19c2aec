"""What the views of long work share: a form, Start and Stop, and the progress."""

import threading
from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QLayout, QProgressBar, QPushButton, QWidget

from labapp.base.progress import Notice, Progress
from labapp.errors import LabError
from labapp.gui.jobs.child import run_in_child
from labapp.gui.jobs.form import JobForm
from labapp.gui.view import View, show_progress
from labapp.gui.widgets import Text, button, column, row

_FORM_WIDTH_PX = 500


class JobView[F: JobForm](View):
    """A tab whose form starts work in a process of its own."""

    title: str
    purpose: str
    after_a_stop: str
    """What a stop has kept."""

    def __init__(self, form: F) -> None:
        super().__init__()
        self.form = form
        self._is_working = False
        self._was_cut_short = False
        self._stopping = threading.Event()
        self.progress = QProgressBar()
        self.start_button = button("Start", self._start, "Ctrl+R")
        self.stop_button = button("Stop", self.stop, "Ctrl+.")
        form.changed.connect(self._follow_output)

    def lay_out(self, result: QWidget | QLayout, *next_steps: QPushButton) -> None:
        """Put the form on the left, and the result on the right with the buttons that lead on from it."""
        left = QWidget()
        left.setFixedWidth(_FORM_WIDTH_PX)
        heading = Text(self.title, scale=1.4, bold=True)
        column(heading, Text(self.purpose), (self.form, 1), row(self.start_button, self.stop_button, None), on=left)
        right = column((result, 1), self.status, row(*next_steps, None, (self.progress, 1)))
        column((row(left, (right, 1)), 1), on=self)
        self.enable()

    def prepare(self) -> tuple[Callable[..., Any], dict[str, Any]] | None:
        """Give a function of `work` and its keywords, or None if the user draws back. It may raise a LabError."""
        raise NotImplementedError

    def present(self, result: Any) -> None:
        """Show what the work gave."""
        raise NotImplementedError

    def end_without_result(self) -> None:
        """Tidy the view after a stop or a failure."""

    def can_resume(self) -> bool:
        """Tell whether unfinished work is kept where the form's output goes."""
        return False

    def question_on_closing(self) -> str | None:
        return f"The work under {self.title} will stop. {self.after_a_stop}" if self._is_working else None

    def stop(self) -> None:
        self._stopping.set()
        if self._is_working:
            self.status.say("Stopping…")
            self.stop_button.setEnabled(False)

    def hear(self, event: Progress | Notice) -> None:
        super().hear(event)
        if isinstance(event, Progress):
            show_progress(self.progress, event)

    def enable(self) -> None:
        """Offer only what can be done now."""
        self.start_button.setText(f"{'Resume' if self.can_resume() else 'Start'} (Ctrl+R)")
        self.start_button.setEnabled(not self._is_working)
        self.stop_button.setEnabled(self._is_working)
        self.form.setEnabled(not self._is_working)
        self.progress.setVisible(self._is_working)

    def _follow_output(self) -> None:
        self._was_cut_short = False
        self.enable()

    def _start(self) -> None:
        try:
            prepared = self.prepare()
        except LabError as error:
            self.complain(str(error))
            return
        if prepared:
            self.form.remember()
            self._stopping.clear()
            self._is_working = True
            self.progress.setRange(0, 0)
            self.status.say("Loading…")
            self.run_in_background(lambda: run_in_child(*prepared, self._stopping), self._finish, self._fail)
            self.enable()

    def _finish(self, result: Any) -> None:
        self._is_working = False
        self._was_cut_short = result is None
        if result is None:
            self.end_without_result()
            self.conclude(f"Stopped. {self.after_a_stop}")
        else:
            self.present(result)
        self.enable()

    def _fail(self, message: str) -> None:
        self._is_working = False
        self._was_cut_short = True
        self.end_without_result()
        self.complain(message)
        self.enable()
