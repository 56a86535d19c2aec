"""Start, watch, stop and resume a training."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget, QWidget

from labapp.base.images import Array, read_rgb
from labapp.base.progress import Notice, Progress
from labapp.gui.frame_view import FrameView
from labapp.gui.jobs import work
from labapp.gui.jobs.training_form import TrainingForm
from labapp.gui.jobs.view import JobView
from labapp.gui.plots import Plot
from labapp.gui.widgets import Page, ask, button, column, row, steps_page
from labapp.recipes.patch_record import PatchRecord, checkpoint_path, read_record
from labapp.store.lab import Lab
from labapp.training.progress import TrainingProgress

_OUTLINED_PX = 900  # At this size, a border of one pixel leaves the superpixels visible.
_PLOTTED_POINTS = 400  # About as many as the plot is wide.
_STEPS = (
    "Tick the detector that the patch is to fool. If it is an exported model, also give its source.",
    "Choose some hundreds of photographs of people. They need no labels.",
    "Press Start. The patch and its loss appear here as it learns.",
    "Press Add to the protocol, to show the patch on the rig.",
)


class TrainingView(JobView[TrainingForm]):
    """The tab in which patches are made."""

    offered = Signal(Path)
    title = "Training"
    purpose = "Make a patch against your own detector. A study can pass only with such a patch."
    after_a_stop = "It goes on from its checkpoint when you press Resume."

    def __init__(self, lab: Lab, device: str | None, rig: Callable[[], str]) -> None:
        super().__init__(TrainingForm())
        self._lab = lab
        self._device = device
        self._rig = rig
        self.patch = FrameView("")
        self.superpixels = FrameView("")
        self.plot = Plot("Step", "Loss")
        self._loss = self.plot.plot(pen={"color": "#0072B2", "width": 2})
        self.add_button = button("Add to the protocol", self._offer, "Ctrl+I")
        self._learning = QWidget()
        column((row((self.patch, 1), (self.superpixels, 1)), 3), (self.plot, 2), on=self._learning)
        guide = Page(scale=1.1)
        guide.say(steps_page(_STEPS))
        self._guide_or_learning = QStackedWidget()
        self._guide_or_learning.addWidget(guide)
        self._guide_or_learning.addWidget(self._learning)
        self.lay_out(self._guide_or_learning, self.add_button)

    def prepare(self) -> tuple[Callable[..., Any], dict[str, Any]] | None:
        arguments = self.form.arguments(self._rig())
        out = arguments["out"]
        if out.exists() and not ask(self, f"{out} exists. Replace it when training ends?"):
            return None
        self._guide_or_learning.setCurrentIndex(0)
        arguments |= {"lab": self._lab.folder, "device": self._device, "replace_existing": out.exists()}
        return work.train, arguments

    def hear(self, event: Progress | Notice) -> None:
        super().hear(event)
        if isinstance(event, TrainingProgress) and event.patch is not None:
            self._guide_or_learning.setCurrentWidget(self._learning)
            self._loss.setData(*_smoothed(event.losses))
            self.patch.set_frame(event.patch)
            self.superpixels.setVisible(event.superpixels is not None)
            if event.superpixels is not None:
                self.superpixels.set_frame(_outlined(event.patch, event.superpixels))

    def present(self, result: PatchRecord) -> None:
        out = self.form.out.required()
        self.patch.set_frame(read_rgb(out))
        self.conclude(f"{out.name}: {result}")

    def can_resume(self) -> bool:
        out = self._patch_file()
        return out is not None and checkpoint_path(out).exists()

    def enable(self) -> None:
        super().enable()
        out = self._patch_file()
        self.add_button.setEnabled(not self._is_working and out is not None and read_record(out) is not None)

    def _patch_file(self) -> Path | None:
        out = self.form.out.path()
        return out if out and out.name else None

    def _offer(self) -> None:
        self.offered.emit(self.form.out.required())


def _smoothed(losses: Sequence[float]) -> tuple[Array, Array]:
    """Give steps and mean losses, few enough to plot."""
    parts = np.array_split(np.array(losses), min(len(losses), _PLOTTED_POINTS))
    return np.cumsum([len(part) for part in parts]), np.array([part.mean() for part in parts])


def _outlined(patch: Array, labels: Array) -> Array:
    """Enlarge the patch, and draw the borders of its superpixels in black."""
    scale = max(_OUTLINED_PX // max(labels.shape), 1)
    large = patch.repeat(scale, 0).repeat(scale, 1)
    labels = labels.repeat(scale, 0).repeat(scale, 1)
    large[np.diff(labels, axis=0, prepend=labels[:1]) != 0] = 0
    large[np.diff(labels, axis=1, prepend=labels[:, :1]) != 0] = 0
    return large
