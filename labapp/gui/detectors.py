"""Choosing detectors: ready ones, the user's own weights and exports, and their input defences."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QFileDialog,
    QFormLayout,
    QInputDialog,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QWidget,
)

from labapp import api
from labapp.detectors.defences import DEFENCES, read_defence
from labapp.detectors.registry import MODEL_SUFFIXES
from labapp.errors import InputError
from labapp.gui.choices import OutlinedTickBoxes, ticked
from labapp.gui.description import DescriptionDialog
from labapp.gui.widgets import Text, as_markup, button, column, dialog_buttons, row

_WRITTEN = Qt.ItemDataRole.UserRole
_MODEL_FILES = f"Weights and exports ({' '.join(f'*{suffix}' for suffix in MODEL_SUFFIXES)});;All (*)"
_DEFENCE_LABELS = {"jpeg": "JPEG compression", "median": "Median filter", "lgs": "Local gradient smoothing"}
_NOT_HERE = "Its weights are downloaded on first use."


class DetectorChoice(QListWidget):
    """Detectors to tick. Its `buttons`, which add others, are for the caller to place."""

    def __init__(self, detectors: Sequence[str] = (), locate: Callable[[str], str] = str) -> None:
        """`locate` turns a detector as it is listed into one that is found from the working folder."""
        super().__init__()
        self._locate = locate
        self.setItemDelegate(OutlinedTickBoxes(self))
        self.setMinimumHeight(4 * self.fontMetrics().lineSpacing())
        self.buttons = column(
            row(
                button("File…", lambda: self._add(_ask_file(self)), "Ctrl+W"),
                button("Folder…", lambda: self._add(_ask_folder(self))),
                button("Inspect…", self._inspect),
            ),
            row(button("Name…", self._ask_name, "Ctrl+T"), button("Defence…", self._ask_defence, "Ctrl+F")),
        )
        self.recall(detectors)

    def recall(self, detectors: Sequence[str]) -> None:
        """List these detectors, ticked, and then the other ready ones."""
        self.clear()
        is_here = ready_detectors()
        for written in dict.fromkeys([*detectors, *is_here]):
            item = QListWidgetItem(Path(written).name if Path(written).is_absolute() else written)
            item.setData(_WRITTEN, written)
            item.setCheckState(Qt.CheckState.Checked if written in detectors else Qt.CheckState.Unchecked)
            item.setToolTip(as_markup(written))
            if not is_here.get(written, True):
                item.setText(f"{written}  (to download)")
                item.setToolTip(_NOT_HERE)
            self.addItem(item)

    def ticked(self) -> list[str]:
        """Give the ticked detectors, as a protocol or a command would name them."""
        return [item.data(_WRITTEN) for item in ticked(self)]

    def required(self) -> list[str]:
        """Give the ticked detectors, or raise if there is none."""
        if detectors := self.ticked():
            return detectors
        raise InputError("Tick a detector.")

    def _inspect(self) -> None:
        chosen = self.selectedItems() or ticked(self)[-1:] or [self.item(0)]
        DescriptionDialog(self, self._locate(chosen[0].data(_WRITTEN))).exec()

    def _ask_name(self) -> None:
        hint = "A name, a hub id or a path, such as yolov10n:one2one or best.pt:class=worker"
        name, is_given = QInputDialog.getText(self, "Add a detector", hint)
        self._add(name.strip() if is_given else "")

    def _ask_defence(self) -> None:
        listed = [self.item(index).data(_WRITTEN) for index in range(self.count())]
        self._add(DefenceDialog(self, listed).ask())

    def _add(self, detector: str) -> None:
        if detector:
            self.recall([*self.ticked(), detector])
            self.itemChanged.emit(self.item(0))


class DetectorField(QComboBox):
    """One detector, to pick, type or find. Place its `with_buttons`, and not the field itself."""

    def __init__(self, hint: str, *, has_keys: bool = True, can_defend: bool = True) -> None:
        super().__init__(editable=True)
        self.addItems(list(ready_detectors()))
        self.setCurrentIndex(-1)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        editor = self.lineEdit()
        assert editor
        editor.setPlaceholderText(hint)
        actions: list[tuple[str, Callable[[], str], list[str]]] = [
            ("File…", lambda: _ask_file(self), ["Ctrl+W"]),
            ("Folder…", lambda: _ask_folder(self), []),
        ]
        if can_defend:
            actions.append(("Defence…", self._ask_defence, ["Ctrl+F"]))
        buttons = [button(label, self._taking(ask), *(keys if has_keys else ())) for label, ask, keys in actions]
        self.with_buttons = column(self, row(*buttons, button("Inspect…", self._inspect)))

    def detector(self) -> str | None:
        """Give the detector as a command would name it, or None if the field is blank."""
        return self.currentText().strip() or None

    def required(self) -> str:
        """Give the detector, or raise if the field is blank."""
        if detector := self.detector():
            return detector
        raise InputError("Choose a detector.")

    def _ask_defence(self) -> str:
        return DefenceDialog(self, list(filter(None, [self.detector(), *ready_detectors()]))).ask()

    def _inspect(self) -> None:
        if detector := self.detector():
            DescriptionDialog(self, detector).exec()
        else:
            self.setFocus()

    def _taking(self, ask: Callable[[], str]) -> Callable[[], None]:
        return lambda: self.setCurrentText(ask() or self.currentText())


class DefenceDialog(QDialog):
    """A dialog that puts an input defence in front of a detector."""

    def __init__(self, parent: QWidget, detectors: Sequence[str]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Add an input defence")
        self.setMinimumWidth(460)
        self.detector = QComboBox()
        self.detector.addItems(detectors)
        self.kind = QComboBox()
        for kind in DEFENCES:
            self.kind.addItem(_DEFENCE_LABELS.get(kind, kind), kind)
        self.strength = QLineEdit()
        self.remark = Text()
        self._defended = ""
        form = QFormLayout(self)
        form.addRow("&Detector", self.detector)
        form.addRow("De&fence", self.kind)
        form.addRow("&Strength", self.strength)
        form.addRow(self.remark)
        form.addRow(dialog_buttons(self))
        self.kind.currentIndexChanged.connect(self._describe)
        self._describe()

    def ask(self) -> str:
        """Give the defended detector's name, or nothing if the user cancels."""
        return self._defended if self.exec() else ""

    def accept(self) -> None:
        try:
            defence = read_defence(self.kind.currentData(), self.strength.text().strip() or None)
        except InputError as error:
            self.remark.say(str(error), trouble=True)
            return
        self._defended = f"{self.detector.currentText()}+{defence}"
        super().accept()

    def _describe(self) -> None:
        strengths = DEFENCES[self.kind.currentData()]
        self.strength.setPlaceholderText(f"{strengths.default:g}")
        self.remark.say(f"The strength is {strengths.meaning}.")


def ready_detectors() -> dict[str, bool]:
    """Tell for each ready detector whether its weights are on this computer. Those that are come first."""
    known = sorted(api.list_detectors(), key=lambda detector: detector.weights is None)
    return {detector.name: detector.weights is not None for detector in known}


def _ask_file(parent: QWidget) -> str:
    return QFileDialog.getOpenFileName(parent, "Open weights or an export", "", _MODEL_FILES)[0]


def _ask_folder(parent: QWidget) -> str:
    return QFileDialog.getExistingDirectory(parent, "Open a model's folder")
