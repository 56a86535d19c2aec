"""Patches to tick, each with the strength that its record gives."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QIcon, QImageReader, QPixmap
from PySide6.QtWidgets import QFileDialog, QListWidget, QListWidgetItem

from labapp.gui.choices import IMAGE_FILES, OutlinedTickBoxes, ticked
from labapp.gui.widgets import as_markup, button
from labapp.recipes.patch_record import read_record
from labapp.recipes.training import ready_patches
from labapp.settings.paths import resolve_path, written_path

_INDEX = Qt.ItemDataRole.UserRole
SMALL_SIDE_PX = 36
_SIDE = 64
_READ_SIDE = 3 * _SIDE  # Enough for the densest screens.


class Gallery(QListWidget):
    """Patches, as pictures to tick. Its `browse` button, which adds others, is for the caller to place."""

    def __init__(self, side_px: int = _SIDE) -> None:
        super().__init__()
        self.setIconSize(QSize(side_px, side_px))
        self.setItemDelegate(OutlinedTickBoxes(self))
        self.setSpacing(2)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.browse = button("Add images…", self._ask, "Ctrl+I")
        self._patches: list[tuple[Path, Any]] = []
        self.recall([])

    def recall(self, files: Sequence[str]) -> None:
        """List those of these patches that still exist, ticked, and then the ready ones."""
        self.set([file for file in files if Path(file).is_file()], Path.cwd())

    def ticked(self) -> list[str]:
        """Give the whole paths of the ticked patches."""
        return [str(self._patches[item.data(_INDEX)][0].resolve()) for item in ticked(self)]

    def set(self, entries: Sequence[Any], folder: Path) -> None:
        """List the patches of a protocol in `folder`, ticked, and then the ready ones."""
        self.clear()
        self._patches = []
        self._folder = folder
        for entry in entries:
            self._add(resolve_path(folder, entry["file"] if isinstance(entry, dict) else entry), entry, is_ticked=True)
        for file in ready_patches().values():
            if self._find(file) is None:
                self._add(file, None, is_ticked=False)

    def tick(self, file: Path) -> None:
        """Tick a patch, adding it if it is not listed."""
        index = self._find(file)
        item = self._add(file, None, is_ticked=False) if index is None else self.item(index)
        item.setCheckState(Qt.CheckState.Checked)
        self.scrollToItem(item)

    def entries(self, folder: Path) -> list[Any]:
        """Give the ticked patches, as a protocol in `folder` writes them."""
        entries = []
        for file, entry in (self._patches[item.data(_INDEX)] for item in ticked(self)):
            if entry is None or folder != self._folder:
                path = written_path(file, folder)
                entry = entry | {"file": path} if isinstance(entry, dict) else path
            entries.append(entry)
        return entries

    def _find(self, file: Path) -> int | None:
        for index, (listed, _) in enumerate(self._patches):
            if listed.resolve() == file.resolve():
                return index
        return None

    def _add(self, file: Path, entry: Any, *, is_ticked: bool) -> QListWidgetItem:
        reader = QImageReader(str(file))
        reader.setScaledSize(reader.size().scaled(_READ_SIDE, _READ_SIDE, Qt.AspectRatioMode.KeepAspectRatio))
        name = entry.get("name", file.stem) if isinstance(entry, dict) else file.stem
        record = read_record(file)
        scores = record.scores if record else {}
        strengths = [f"{each.brief} on {detector}" for detector, each in scores.items()]
        text = "\n".join([name, *(strengths or ["Strength unknown"])])
        item = QListWidgetItem(QIcon(QPixmap.fromImage(reader.read())), text)
        item.setToolTip(as_markup(f"{file} {record or ''}"))
        item.setData(_INDEX, len(self._patches))
        item.setCheckState(Qt.CheckState.Checked if is_ticked else Qt.CheckState.Unchecked)
        self._patches.append((file, entry))
        self.addItem(item)
        return item

    def _ask(self) -> None:
        for file in QFileDialog.getOpenFileNames(self, "Add patches", "", f"{IMAGE_FILES};;All (*)")[0]:
            self.tick(Path(file))
