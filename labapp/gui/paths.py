"""Fields that hold a path."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QLineEdit

from labapp.errors import InputError
from labapp.gui.choices import ask_where
from labapp.gui.widgets import button, row
from labapp.settings.paths import resolve_path


class PathField(QLineEdit):
    """A path to type or to choose. Place its `with_buttons`, and not the field itself."""

    def __init__(self, what: str, hint: str = "") -> None:
        """`what` completes the sentence "Choose …"."""
        super().__init__(placeholderText=hint)
        self._what = what
        self.setAccessibleName(what)
        self.with_buttons = row((self, 1))

    def offer_folders(self, *keys: str) -> None:
        """Add a button that chooses a folder."""
        self.with_buttons.addWidget(button("Folder…", self._ask_folder, *keys))

    def offer_files(self, kinds: str, *keys: str) -> None:
        """Add a button that chooses a file, among the `kinds` of a Qt filter."""
        self.with_buttons.addWidget(button("File…", lambda: self._ask_file(kinds), *keys))

    def offer_new_files(self, suffix: str, *keys: str) -> None:
        """Add a button that chooses a file to be written."""
        self.with_buttons.addWidget(button("File…", lambda: self._ask_new_file(suffix), *keys))

    def path(self) -> Path | None:
        """Give the whole path, or None if the field is blank."""
        text = self.text().strip().strip('"')  # Windows's "Copy as path" adds the quotes.
        return resolve_path(Path(), text).absolute() if text else None

    def required(self) -> Path:
        """Give the whole path, or raise if the field is blank."""
        if path := self.path():
            return path
        raise InputError(f"Choose {self._what}.")

    def _ask_folder(self) -> None:
        self._take(QFileDialog.getExistingDirectory(self, f"Choose {self._what}"))

    def _ask_file(self, kinds: str) -> None:
        self._take(QFileDialog.getOpenFileName(self, f"Choose {self._what}", "", f"{kinds};;All (*)")[0])

    def _ask_new_file(self, suffix: str) -> None:
        self._take(ask_where(self, "file", self.path() or Path.cwd() / f"new{suffix}", suffix))

    def _take(self, path: str | Path | None) -> None:
        if path:
            self.setText(str(path))


def dataset_field(hint: str = "a dataset, or photographs of people") -> PathField:
    """Make a field for `--data`."""
    field = PathField("the pictures", hint)
    field.offer_folders("Ctrl+O")
    field.offer_files("Datasets (*.yaml *.yml *.json)")
    return field


def results_field(name: str) -> PathField:
    """Make a field for an `--out` that is a folder. It starts as a folder of this name in the working one."""
    field = PathField("a folder for the results")
    field.offer_folders("Ctrl+S")
    field.setText(str(Path.cwd() / name))
    return field
