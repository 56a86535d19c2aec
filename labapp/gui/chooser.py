"""The row in which a protocol and a rig are chosen."""

from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFileDialog, QHBoxLayout, QLabel, QPushButton, QWidget

from labapp.folders import PROTOCOLS
from labapp.session.study import ready_protocols


class FileChoice(QComboBox):
    def __init__(self, kind: str, ready: Mapping[str, str | Path]) -> None:
        super().__init__()
        self._kind = kind
        for name, file in ready.items():
            self.addItem(name, str(file))
        self.setMinimumContentsLength(18)
        self.browse = QPushButton("Open…", clicked=self._ask)  # type: ignore[call-overload]

    def choose(self, file: Path) -> None:
        if self.findData(str(file)) < 0:
            self.addItem(file.name, str(file))
        self.setCurrentIndex(self.findData(str(file)))

    def _ask(self) -> None:
        if file := QFileDialog.getOpenFileName(self, f"Open a {self._kind}", "", "YAML (*.yaml *.yml);;All (*)")[0]:
            self.choose(Path(file))


class Chooser(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.protocol = FileChoice("protocol", ready_protocols())
        self.protocol.setCurrentText("five-minute")
        rigs = {"virtual-realtime": str(PROTOCOLS / "rigs" / "virtual-realtime.yaml"), "virtual": "virtual"}
        self.rig = FileChoice("rig", rigs)
        self.run = QPushButton("Run")
        self.is_fixed = False
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        for label, choice in (("Protocol", self.protocol), ("Rig", self.rig)):
            row.addWidget(QLabel(label))
            row.addWidget(choice, 1)
            row.addWidget(choice.browse)
            row.addSpacing(12)
            choice.currentIndexChanged.connect(self.changed)
        row.addWidget(self.run)

    def fix(self, protocol: str, rig: str) -> None:
        """Show what the command line chose, for a window that runs only that."""
        self.is_fixed = True
        for choice, name in ((self.protocol, protocol), (self.rig, rig)):
            choice.blockSignals(True)
            choice.clear()
            choice.addItem(name)
