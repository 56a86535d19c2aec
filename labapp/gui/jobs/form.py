"""The form of a job."""

import json
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QFormLayout, QLayout, QLineEdit, QWidget

from labapp.gui.detectors import DetectorChoice
from labapp.gui.gallery import Gallery
from labapp.gui.widgets import memory

_LENGTH_KEYS = {"steps", "epochs", "minutes"}
_MOST_MINUTES = 10_000
_QT_PROPERTIES = {QLineEdit: "text", QComboBox: "currentText", QDoubleSpinBox: "value", QCheckBox: "checked"}


class JobForm(QWidget):
    """A job's settings. They are remembered, since resuming needs the same ones, perhaps on another day."""

    changed = Signal()
    """Its output has been changed."""
    key: str
    """What it is remembered under."""

    def __init__(self) -> None:
        super().__init__()
        self._rows = QFormLayout(self)
        self._rows.setContentsMargins(0, 8, 0, 0)
        self._rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self._remembered: dict[str, QWidget] = {}

    def add(self, label: str, part: QWidget | QLayout) -> None:
        """Add a row."""
        self._rows.addRow(label, part)

    def recall(self, **fields: QWidget) -> None:
        """Give these fields the values with which the job was last started, and remember them from now on."""
        self._remembered = fields
        values = json.loads(str(memory().value(self.key, "{}")))
        for name in fields.keys() & values.keys():
            field = fields[name]
            if isinstance(field, DetectorChoice | Gallery):
                field.recall(values[name])
            else:
                field.setProperty(_qt_property(field), values[name])

    def remember(self) -> None:
        """Keep the values for the next time that the window opens."""
        values = {name: _value_of(field) for name, field in self._remembered.items()}
        memory().setValue(self.key, json.dumps(values))


class SettingsField(QLineEdit):
    """What `--set` gives on the command line, separated by semicolons."""

    def __init__(self, example: str) -> None:
        super().__init__(placeholderText=f"optional, such as {example}")

    def settings(self) -> list[str]:
        """Give each `key=value`."""
        return [setting.strip() for setting in self.text().split(";") if setting.strip()]


class MinutesField(QDoubleSpinBox):
    """How long to take. It stands aside while the settings give a length of their own."""

    def __init__(self, minutes: float, settings: SettingsField) -> None:
        super().__init__(maximum=_MOST_MINUTES, decimals=1)
        self.setSpecialValueText("the recipe's length")
        self.setValue(minutes)
        self._settings = settings
        settings.textChanged.connect(self._follow_settings)

    def minutes(self) -> float | None:
        """Give the minutes, or None if the length is the recipe's or the settings'."""
        return None if self._is_overruled() else self.value() or None

    def _is_overruled(self) -> bool:
        return any(each.partition("=")[0].strip().lower() in _LENGTH_KEYS for each in self._settings.settings())

    def _follow_settings(self) -> None:
        self.setEnabled(not self._is_overruled())
        self.setSuffix("  (not used: Settings gives the length)" if self._is_overruled() else "")


class RecipeField(QComboBox):
    """A ready recipe, or the path of one. The first entry leaves the choice to labapp."""

    def __init__(self, default: str, ready: list[str]) -> None:
        super().__init__(editable=True)
        self.addItems([default, *ready])

    def recipe(self) -> str | None:
        """Give the recipe, or None for the default."""
        text = self.currentText().strip()
        return None if text in ("", self.itemText(0)) else text


def _value_of(field: QWidget) -> Any:
    return field.ticked() if isinstance(field, DetectorChoice | Gallery) else field.property(_qt_property(field))


def _qt_property(field: QWidget) -> str:
    return next(name for kind, name in _QT_PROPERTIES.items() if isinstance(field, kind))
