"""Audit a detector."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Signal

from labapp.detectors.options import classes_suffix, read_options, split_suffixes
from labapp.gui.detectors import DetectorField
from labapp.gui.gallery import SMALL_SIDE_PX, Gallery
from labapp.gui.jobs import work
from labapp.gui.jobs.form import JobForm, MinutesField, SettingsField
from labapp.gui.jobs.summary_view import SummaryView
from labapp.gui.paths import dataset_field, results_field
from labapp.gui.widgets import button, row

_USUAL_MINUTES = 10


class AuditForm(JobForm):
    """An audit's settings."""

    key = "audit_form"

    def __init__(self) -> None:
        super().__init__()
        self.detector = DetectorField("the model that you ship")
        self.source = DetectorField("for an export: the weights that it was made from", has_keys=False)
        self.data = dataset_field()
        self.patches = Gallery(SMALL_SIDE_PX)
        self.out = results_field("audit")
        self.overrides = SettingsField("steps=5000; seed=1")
        self.minutes = MinutesField(_USUAL_MINUTES, self.overrides)
        self.add("Detector", self.detector.with_buttons)
        self.add("Source", self.source.with_buttons)
        self.add("Pictures", self.data.with_buttons)
        self.add("&Also try", self.patches)
        self.add("", row(self.patches.browse, None))
        self.add("Results", self.out.with_buttons)
        self.add("&Minutes", self.minutes)
        self.add("&Settings", self.overrides)
        self.recall(
            detector=self.detector,
            source=self.source,
            data=self.data,
            patches=self.patches,
            out=self.out,
            minutes=self.minutes,
            overrides=self.overrides,
        )
        self.out.textChanged.connect(self.changed)


class AuditView(SummaryView[AuditForm]):
    """The tab in which a detector is attacked on photographs."""

    hardening_wanted = Signal(str, list, str)
    """The weights to harden, the strongest patches, and the pictures."""
    title = "Audit"
    purpose = "Attack a detector in several ways, on photographs, and find the worst that happens to each person."
    after_a_stop = "Finished jobs are kept, and Resume goes on from there."
    steps = (
        "Choose the detector. If it is an exported model, also give its source, against which the patches are made.",
        "Choose some hundreds of photographs of people, on which the detector was not trained.",
        "Press Start. The audit trains several patches, and judges each on photographs that it held back.",
        "Read the conclusion here. Then take the strongest patches to the rig, or harden the detector against them.",
    )

    def __init__(self, device: str | None) -> None:
        super().__init__(AuditForm(), device)
        self._audited: tuple[str, str] = ("", "")
        harden = button("Harden against its patches", self._offer_hardening, "Ctrl+H")
        self.build(self.report_button(), self.protocol_button(), harden)

    def job(self) -> tuple[Callable[..., work.Summary], dict[str, Any]]:
        form = self.form
        arguments = {
            "detector": form.detector.required(),
            "source": form.source.detector(),
            "data": form.data.required(),
            "patches": form.patches.ticked(),
            "out": form.out.required(),
            "minutes": form.minutes.minutes(),
            "overrides": form.overrides.settings(),
        }
        self._audited = _weights_to_harden(form.detector.required(), form.source.detector()), str(form.data.required())
        return work.audit, arguments

    def can_resume(self) -> bool:
        return self.has_unfinished_jobs(self.form.out.path())

    def _offer_hardening(self) -> None:
        weights, data = self._audited
        self.hardening_wanted.emit(weights, self._result().patches, data)


def _weights_to_harden(detector: str, source: str | None) -> str:
    """Hardening takes no head and no defence, but it must keep the classes that were audited."""
    weights, *source_suffixes = split_suffixes(source or detector)
    classes = read_options(source_suffixes).classes or read_options(split_suffixes(detector)[1:]).classes
    return weights.strip() + classes_suffix(classes)
