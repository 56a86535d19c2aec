"""A view that edits a YAML file."""

from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QFileDialog, QLineEdit

from labapp.base.files import durable, report_write_errors
from labapp.base.folders import PROTOCOLS
from labapp.base.text import file_names
from labapp.errors import InputError, LabError
from labapp.gui.choices import YAML_FILES, FileChoice, ask_where
from labapp.gui.view import View
from labapp.gui.widgets import Text, ask, ask_to_save, button, row
from labapp.settings.document import Document, parse_document, read_document
from labapp.settings.editing import edited


class FileForm(View):
    """A form that opens, edits and saves one kind of file.

    Its values are text. Whether they are right is for the file's own reader to say.
    """

    kind: str

    def __init__(self, choice: FileChoice | None = None) -> None:
        """`choice` is the Run view's, which follows the file that is opened or saved here."""
        super().__init__()
        self._choice = choice
        self.document: Document | None = None
        self._as_opened: dict[str, Any] = {}
        self.name = QLineEdit()
        self._where = Text()
        self.toolbar = row(
            button("New", self._new, "Ctrl+N"),
            button("Open…", self._open, "Ctrl+O"),
            button("Save", self.save, "Ctrl+S"),
            button("Save as…", lambda: self.save(elsewhere=True), "Ctrl+Shift+S"),
            (self._where, 1),
        )

    def fill(self, data: dict[str, Any]) -> None:
        """Put a file's data into the fields. With no data, begin a new file."""
        raise NotImplementedError

    def values(self, folder: Path) -> dict[str, Any]:
        """Give the fields' values, for a file in `folder`. None removes a key, and a key that is not given stays."""
        raise NotImplementedError

    def validate(self, document: Document) -> Any:
        """Give what the document means, or raise if it is not fit to be saved."""
        raise NotImplementedError

    @property
    def folder(self) -> Path:
        """The folder from which the file's paths start."""
        return self.document.path.resolve().parent if self.document else Path.cwd()

    @property
    def is_saved(self) -> bool:
        """Whether a file holds all that the form does."""
        return self.document is not None and not self.question_on_closing()

    def settle_edits(self) -> bool:
        """Before a run, offer to save what is not saved. Tell whether the run may go on."""
        assert self._choice
        if not (question := self.question_on_closing()):
            return True
        without = f"No runs {self._choice.currentText()} without them."
        wants_saving = ask_to_save(self, f"{question} Save them, and run with them? {without}")
        if wants_saving and not self.save():
            raise InputError(self.status.text() or f"The {self.kind} was not saved.")
        return wants_saving is not None

    def open(self, path: Path) -> None:
        """Open a file, unless the user keeps what is not saved."""
        if self._may_discard():
            self._open_and_choose(path)

    def follow_choice(self) -> None:
        """Open the file that is chosen under Run, unless that would lose an edit."""
        assert self._choice
        path = Path(self._choice.currentData())
        is_open = self.document is not None and self.document.path == path
        if not is_open and not self.question_on_closing():
            self.load(path)

    def question_on_closing(self) -> str | None:
        if self.values(self.folder) == self._as_opened:
            return None
        return f"The {self.kind} has changes that are not saved."

    def stop(self) -> None:
        self._as_opened = self.values(self.folder)

    def load(self, path: Path | None) -> None:
        """Open a file, or with None begin a new one."""
        try:
            document = read_document(path) if path else None
            if document:
                self.check_readable(document)
        except LabError as error:
            self.complain(str(error))
            return
        self.document = document
        self.fill(document.data if document else {})
        self._as_opened = self.values(self.folder)
        if not path:
            self._where.say(f"A new {self.kind}")
        elif self._is_ready_made:
            self._where.say(f"Ready-made: {path.stem}")
        else:
            self._where.say(str(path))

    def check_readable(self, document: Document) -> None:
        """Raise if the form cannot show this document."""
        self.validate(document)

    def draft(self, path: Path | None = None) -> Document:
        """Give the document that saving to `path` would write."""
        path = path or (self.document.path if self.document else Path(f"{self.kind}.yaml"))
        values = self.values(path.resolve().parent)
        # What the form left alone stays as it was written, defaults that are left out included.
        changed = {
            key: value for key, value in values.items() if not self.document or value != self._as_opened.get(key)
        }
        if self.document and path != self.document.path and "name" in values:  # A rig without a name has its file's.
            changed["name"] = values["name"]
        return parse_document(edited(self.document, changed), path)

    def save(self, *, elsewhere: bool = False) -> bool:
        """Write the file if it is valid, and tell whether it was written."""
        self.status.say("")
        try:
            self.validate(self.draft())
            keeps_its_place = not elsewhere and not self._is_ready_made
            path = self.document.path if self.document and keeps_its_place else self._ask_where()
            if not path or not self._may_replace(path):
                return False
            draft = self.draft(path)
            self.validate(draft)
            with report_write_errors(path), durable(path.resolve()) as file:
                file.write(draft.source)
        except LabError as error:
            self.complain(f"Not saved. {error.cause or error}")
            return False
        self._open_and_choose(path)
        self.status.say(f"Saved as {path}")
        return True

    @property
    def _is_ready_made(self) -> bool:
        return self.folder.is_relative_to(PROTOCOLS)

    def _ask_where(self) -> Path | None:
        (stem,) = file_names([self.name.text()]).values()
        folder = Path.cwd() if self._is_ready_made else self.folder
        return ask_where(self, self.kind, folder / f"{stem}.yaml")

    def _may_replace(self, path: Path) -> bool:
        opened = self.document
        if opened and path == opened.path and path.exists() and path.read_bytes() != opened.source:
            return ask(self, f"{path} has been changed by something else. Replace it?")
        return True

    def _may_discard(self) -> bool:
        question = self.question_on_closing()
        return not question or ask(self, f"{question} Discard them?")

    def _new(self) -> None:
        if self._may_discard():
            self.load(None)

    def _open(self) -> None:
        if not self._may_discard():
            return
        if file := QFileDialog.getOpenFileName(self, f"Open a {self.kind}", "", YAML_FILES)[0]:
            self._open_and_choose(Path(file))

    def _open_and_choose(self, path: Path) -> None:
        self.load(path)
        if self._choice and self.document and self.document.path == path:
            self._choice.choose(path)


def text_of(field: QLineEdit) -> str | None:
    """Give what a field holds, or None if it is blank."""
    return field.text().strip() or None


def as_list(value: Any) -> list[Any]:
    """Give the items of a key that may hold a list, a single item or nothing."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
