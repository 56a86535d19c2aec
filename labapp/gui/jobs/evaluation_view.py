"""Evaluate patches on photographs."""

from collections.abc import Callable
from typing import Any

from labapp.gui.detectors import DetectorChoice
from labapp.gui.gallery import SMALL_SIDE_PX, Gallery
from labapp.gui.jobs import work
from labapp.gui.jobs.form import JobForm, RecipeField, SettingsField
from labapp.gui.jobs.summary_view import SummaryView
from labapp.gui.paths import dataset_field, results_field
from labapp.gui.widgets import button, open_file, row
from labapp.settings.layers import ready_recipes


class EvaluationForm(JobForm):
    """An evaluation's settings."""

    key = "evaluation_form"

    def __init__(self) -> None:
        super().__init__()
        self.detectors = DetectorChoice(["yolov5n"])
        self.patches = Gallery(SMALL_SIDE_PX)
        self.data = dataset_field()
        self.out = results_field("evaluation")
        self.recipe = RecipeField("the default", list(ready_recipes("evaluation")))
        self.overrides = SettingsField("placement.size=0.3")
        self.add("&Detectors", self.detectors)
        self.add("", self.detectors.buttons)
        self.add("&Patches", self.patches)
        self.add("", row(self.patches.browse, None))
        self.add("Pictures", self.data.with_buttons)
        self.add("Results", self.out.with_buttons)
        self.add("R&ecipe", self.recipe)
        self.add("&Settings", self.overrides)
        self.recall(
            detectors=self.detectors,
            patches=self.patches,
            data=self.data,
            out=self.out,
            recipe=self.recipe,
            overrides=self.overrides,
        )


class EvaluationView(SummaryView[EvaluationForm]):
    """The tab in which given patches are measured against detectors, with no rig."""

    title = "Evaluate"
    purpose = "Paste patches onto photographs of people, and measure how many people each detector still sees."
    after_a_stop = "Start it again with the same settings and folder, and it goes on from there."
    steps = (
        "Tick one or more detectors, and the patches to try. The bare pictures and the controls are measured too.",
        "Choose photographs of people on which the patches were not trained.",
        "Press Start. The table gives the shares of people seen whole, seen in part and unseen, and the AP.",
    )

    def __init__(self, device: str | None) -> None:
        super().__init__(EvaluationForm(), device)
        self.build(button("Open the folder", lambda: open_file(self._result().report), "Ctrl+E"))

    def job(self) -> tuple[Callable[..., work.Summary], dict[str, Any]]:
        form = self.form
        arguments = {
            "detectors": form.detectors.required(),
            "patches": form.patches.ticked(),
            "data": form.data.required(),
            "out": form.out.required(),
            "overrides": form.overrides.settings(),
        }
        if recipe := form.recipe.recipe():
            arguments["recipe"] = recipe
        return work.evaluate, arguments
