"""The form that says which patch to train."""

from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QCheckBox

from labapp.gui.detectors import DetectorChoice, DetectorField
from labapp.gui.jobs.form import JobForm, MinutesField, RecipeField, SettingsField
from labapp.gui.paths import PathField, dataset_field
from labapp.settings.layers import ready_recipes

_USUAL_MINUTES = 5


class TrainingForm(JobForm):
    """A training's settings."""

    key = "training_form"

    def __init__(self) -> None:
        super().__init__()
        self.recipe = RecipeField("the one that suits the detectors and the rig", list(ready_recipes("training")))
        self.detectors = DetectorChoice(["yolov5n"])
        self.source = DetectorField("for an export: the weights that it was made from", has_keys=False)
        self.data = dataset_field()
        self.out = PathField("a file for the patch")
        self.out.offer_new_files(".png", "Ctrl+S")
        self.out.setText(str(Path.cwd() / "my-patch.png"))
        self.overrides = SettingsField("steps=2000; seed=1")
        self.minutes = MinutesField(_USUAL_MINUTES, self.overrides)
        self.for_rig = QCheckBox("For the calibrated colours of the rig under Run")
        self.add("&Detectors", self.detectors)
        self.add("", self.detectors.buttons)
        self.add("Source", self.source.with_buttons)
        self.add("Pictures", self.data.with_buttons)
        self.add("Patch", self.out.with_buttons)
        self.add("R&ecipe", self.recipe)
        self.add("&Minutes", self.minutes)
        self.add("&Settings", self.overrides)
        self.add("", self.for_rig)
        self.recall(
            recipe=self.recipe,
            source=self.source,
            data=self.data,
            out=self.out,
            overrides=self.overrides,
            detectors=self.detectors,
            minutes=self.minutes,
            for_rig=self.for_rig,
        )
        self.out.textChanged.connect(self.changed)

    def arguments(self, rig: str) -> dict[str, Any]:
        """Give the keywords of `api.train` that the form sets. `rig` counts only if its box is ticked."""
        return {
            "detectors": self.detectors.required(),
            "source": self.source.detector(),
            "data": self.data.required(),
            "out": self.out.required(),
            "recipe": self.recipe.recipe(),
            "overrides": self.overrides.settings(),
            "minutes": self.minutes.minutes(),
            "rig": rig if self.for_rig.isChecked() else None,
        }
