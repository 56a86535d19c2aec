"""Choosing protocols, rigs and other files."""

import json
from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import (
    QComboBox,
    QFileDialog,
    QListWidget,
    QListWidgetItem,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from labapp.base.folders import PROTOCOLS
from labapp.base.images import SUFFIXES
from labapp.gui.widgets import button, memory

YAML_FILES = "YAML (*.yaml *.yml);;All (*)"
IMAGE_FILES = f"Images ({' '.join(f'*{suffix}' for suffix in SUFFIXES)})"
READY_RIGS = {"virtual-realtime": str(PROTOCOLS / "rigs" / "virtual-realtime.yaml"), "virtual": "virtual"}
_RECENT_FILES = 8


class FileChoice(QComboBox):
    """A choice among the ready files of one kind, and those that were opened lately."""

    chosen = Signal()

    def __init__(self, kind: str, ready: Mapping[str, str | Path], key: str) -> None:
        super().__init__()
        self._kind = kind
        for file in self._recent():
            self.addItem(_short_name(Path(file)), file)
        for name, ready_file in ready.items():
            self.addItem(name, str(ready_file))
        self.setMinimumContentsLength(14)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.browse = button("Open…", self._ask, key)
        self.currentIndexChanged.connect(self.chosen)

    def choose(self, file: Path) -> None:
        """Make this file the choice, and remember it."""
        recent = list(dict.fromkeys([str(file), *self._recent()]))
        memory().setValue(self._kind, json.dumps(recent[:_RECENT_FILES]))
        if self.findData(str(file)) < 0:
            self.addItem(_short_name(file), str(file))
        self.setCurrentIndex(self.findData(str(file)))
        self.chosen.emit()

    def _recent(self) -> list[str]:
        return [file for file in json.loads(str(memory().value(self._kind, "[]"))) if Path(file).is_file()]

    def _ask(self) -> None:
        if file := QFileDialog.getOpenFileName(self, f"Open a {self._kind}", "", YAML_FILES)[0]:
            self.choose(Path(file))


class OutlinedTickBoxes(QStyledItemDelegate):
    """On a dark theme, Fusion gives an empty box in a list no outline that can be seen."""

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        super().paint(painter, option, index)
        item = QStyleOptionViewItem(option)
        self.initStyleOption(item, index)
        box = option.widget.style().subElementRect(QStyle.SubElement.SE_ItemViewItemCheckIndicator, item, option.widget)
        painter.setPen(option.palette.placeholderText().color())
        painter.drawRect(box.adjusted(0, 0, -1, -1))


def _short_name(file: Path) -> str:
    """Every audit calls its protocol protocol.yaml, so the folder is named too."""
    return f"{file.parent.name}/{file.name}"


def ticked(listed: QListWidget) -> list[QListWidgetItem]:
    """Give the items of a list that are ticked."""
    items = map(listed.item, range(listed.count()))
    return [item for item in items if item.checkState() == Qt.CheckState.Checked]


def ask_where(parent: QWidget, kind: str, suggestion: Path, suffix: str = ".yaml") -> Path | None:
    """Ask where to save a file. The answer is None if the user cancels."""
    dialog = QFileDialog(parent, f"Save the {kind}", str(suggestion.parent), f"*{suffix}")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffix[1:])
    dialog.selectFile(suggestion.name)
    return Path(dialog.selectedFiles()[0]) if dialog.exec() else None
