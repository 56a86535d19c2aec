"""Harden a detector."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from labapp.errors import LabError
from labapp.gui.detectors import DetectorField
from labapp.gui.gallery import SMALL_SIDE_PX, Gallery
from labapp.gui.jobs import work
from labapp.gui.jobs.form import JobForm, MinutesField, RecipeField, SettingsField
from labapp.gui.jobs.summary_view import SummaryView
from labapp.gui.paths import dataset_field, results_field
from labapp.gui.widgets import row
from labapp.recipes.hardening import read_hardening_recipe
from labapp.settings.layers import ready_recipes

_USUAL_MINUTES = 15


class HardeningForm(JobForm):
    """A hardening's settings."""

    key = "hardening_form"

    def __init__(self) -> None:
        super().__init__()
        self.detector = DetectorField("Ultralytics weights, and not their export", can_defend=False)
        self.patches = Gallery(SMALL_SIDE_PX)
        self.data = dataset_field("a data.yaml, with train and val")
        self.out = results_field("hardened")
        self.recipe = RecipeField("the default", list(ready_recipes("hardening")))
        self.overrides = SettingsField("seed=1")
        self.minutes = MinutesField(_USUAL_MINUTES, self.overrides)
        self.add("Detector", self.detector.with_buttons)
        self.add("&Patches", self.patches)
        self.add("", row(self.patches.browse, None))
        self.add("Pictures", self.data.with_buttons)
        self.add("Results", self.out.with_buttons)
        self.add("R&ecipe", self.recipe)
        self.add("&Minutes", self.minutes)
        self.add("&Settings", self.overrides)
        self.recall(
            detector=self.detector,
            patches=self.patches,
            data=self.data,
            out=self.out,
            recipe=self.recipe,
            minutes=self.minutes,
            overrides=self.overrides,
        )
        self.out.textChanged.connect(self.changed)
        self.recipe.activated.connect(self._follow_recipe)

    def _follow_recipe(self) -> None:
        """A recipe that counts in epochs refuses minutes. Any other keeps those that the user gave."""
        recipe = self.recipe.recipe()
        if not recipe:
            self.minutes.setValue(self.minutes.value() or _USUAL_MINUTES)
            return
        with suppress(LabError):  # Start says what is wrong with it.
            if read_hardening_recipe(recipe).epochs:
                self.minutes.setValue(0)


class HardeningView(SummaryView[HardeningForm]):
    """The tab in which a detector is trained to see through patches."""

    title = "Harden"
    purpose = "Train a detector to see through patches, and audit it before and after to learn whether that helped."
    after_a_stop = "Finished jobs are kept, and Resume goes on from there."
    steps = (
        "Choose the weights to harden. Your file is not changed: the result is a new one.",
        "Tick the patches to harden against, such as the strongest of an audit.",
        "Choose a data.yaml. Its train pictures teach the detector, and its labelled val pictures judge it.",
        "The default recipe is live, in which patches learn while the detector does.",
        "Press Start. The two audits take time of their own, beyond the minutes of the hardening.",
        "Read whether it helped. Then use its protocol to compare both detectors on the rig.",
    )

    def __init__(self, device: str | None) -> None:
        super().__init__(HardeningForm(), device)
        self.build(self.report_button(), self.protocol_button())

    def propose(self, weights: str, patches: Sequence[str], data: str) -> None:
        """Fill the form in from an audit, unless a hardening is under way."""
        if not self._is_working:
            self.form.detector.setCurrentText(weights)
            self.form.patches.recall(patches)
            self.form.data.setText(data)

    def job(self) -> tuple[Callable[..., work.Summary], dict[str, Any]]:
        form = self.form
        return work.harden, {
            "detector": form.detector.required(),
            "patches": form.patches.ticked(),
            "data": form.data.required(),
            "out": form.out.required(),
            "recipe": form.recipe.recipe(),
            "minutes": form.minutes.minutes(),
            "overrides": form.overrides.settings(),
        }

    def can_resume(self) -> bool:
        return self.has_unfinished_jobs(self.form.out.path())
