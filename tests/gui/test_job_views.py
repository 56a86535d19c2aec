"""The Evaluate, Audit, Harden and Import views. The tutorial's test takes an audit and a hardening to their ends."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from labapp import api
from labapp.base.progress import notify, warn
from labapp.detectors.scorer import Scorer
from labapp.errors import InputError
from labapp.experiments.running import ExperimentResult
from tests.support import needs
from tests.support.small_data import photos
from tests.support.studies import STOCK_PHOTOS, write_protocol

if needs.QT_PROBLEM:
    pytest.skip(needs.QT_PROBLEM, allow_module_level=True)

from PySide6.QtWidgets import QPushButton

from labapp.gui.jobs.audit_view import AuditForm


def run_job(hands, view):
    hands.press("Ctrl+R")
    hands.until(lambda: not view.is_busy)


def test_an_evaluation_shows_the_figures_that_it_wrote(hands, jobs_here, tmp_path):
    needs.model("yolov5n.pt")
    hands.press("Ctrl+6")
    view = hands.window.evaluation
    run_job(hands, view)
    assert view.status.text() == "Choose the pictures."
    hands.type_into(view.form.data, f'"{shutil.copytree(STOCK_PHOTOS, tmp_path / "photos")}"')
    hands.tick(view.form.patches, "strong")
    hands.type_into(view.form.overrides, "other_sizes=[]; resamples=100")
    run_job(hands, view)
    assert view.summary, view.status.text()
    written = pd.read_csv(tmp_path / "evaluation/results.csv")
    shown = pd.DataFrame(view.table.rows, columns=view.table.model().headings)
    assert shown["Patch"].tolist() == written["patch"].tolist()
    assert "strong" in shown["Patch"].tolist()
    for heading, column in (("Unseen (%)", "unseen"), ("Whole (%)", "whole"), ("AP", "ap")):
        assert [float(cell.split()[0]) for cell in shown[heading]] == pytest.approx(written[column], abs=0.051)
    assert view.figure.pixels is not None
    assert shown["People"].tolist() == [str(people) for people in written["people"]]
    assert "whom each detector itself finds" in view.page.toPlainText()


def test_a_stopped_evaluation_goes_on_from_what_it_saved(hands, jobs_here, monkeypatch):
    needs.model("yolov5n.pt")
    monkeypatch.setattr("labapp.evaluation.trials._PICTURES_BETWEEN_SAVES", 1)
    monkeypatch.setattr("labapp.evaluation.outputs._figures", lambda *_: [])
    detect, passes, stops = Scorer.detect, [], [3]

    def counting(self, images, resize):
        for found in detect(self, images, resize=resize):
            if len(passes) in stops:
                raise KeyboardInterrupt  # As Stop does in the work's own process.
            passes.append(found)
            yield found

    monkeypatch.setattr(Scorer, "detect", counting)
    hands.press("Ctrl+6")
    view = hands.window.evaluation
    view.form.data.setText(str(STOCK_PHOTOS))
    view.form.overrides.setText("image_px=128; other_sizes=[]; controls=grey; resamples=100")
    run_job(hands, view)
    assert view.status.text().startswith("Stopped."), view.status.text()
    assert "has begun" not in view.page.toPlainText()
    stops.clear()
    run_job(hands, view)
    assert [row[1] for row in view.table.rows] == ["clean", "grey"], view.status.text()
    assert len(passes) == 4, "two pictures, clean and with grey, and none of them twice"


def audit_table(**columns):
    return pd.DataFrame({"detector": "net", "patch": "worst", "method": "Counted so."} | columns)


def test_an_audit_keeps_its_method_its_early_warnings_and_a_single_unseen_person(hands, jobs_here, monkeypatch):
    def audit(**_):
        warn("The pictures overlap.")
        for job in range(250):
            notify(f"Finished {job}.")
        table = audit_table(unseen=[0, 0.02], whole=[100, 99.98], people=[5000.0, 5000.0])
        return ExperimentResult(table, verdict="conclusive")

    monkeypatch.setattr(api, "audit", audit)
    hands.press("Ctrl+7")
    view = hands.window.audit
    view.form.detector.setCurrentText("net")
    view.form.data.setText("photos")
    run_job(hands, view)
    assert [list(row[2:]) for row in view.table.rows] == [["0.0", "100.0", "5000"], ["under 0.1", "over 99.9", "5000"]]
    assert "The pictures overlap." in view.page.toPlainText()
    assert "The table's method: Counted so." in view.page.toPlainText()


@pytest.mark.parametrize(
    ("detector", "source", "hardened"),
    [
        ("model.onnx:class=worker+jpeg", "best.pt", "best.pt:class=worker"),
        ("best.pt:one2one+lgs", "", "best.pt"),
    ],
)
def test_the_audited_classes_are_the_ones_to_harden(hands, jobs_here, monkeypatch, detector, source, hardened):
    monkeypatch.setattr(api, "audit", lambda **_: ExperimentResult(audit_table(unseen=[1.0])))
    hands.press("Ctrl+7")
    view = hands.window.audit
    view.form.detector.setCurrentText(detector)
    view.form.source.setCurrentText(source)
    view.form.data.setText("photos")
    run_job(hands, view)
    hands.press("Ctrl+H")
    assert hands.window.hardening.form.detector.detector() == hardened


def test_only_a_recipe_in_epochs_takes_the_minutes_away(hands):
    hands.press("Ctrl+8")
    form = hands.window.hardening.form
    form.minutes.setValue(45)
    for recipe, minutes in (("live", 45), ("the default", 45), ("fine-tune", None), ("the default", 15)):
        form.recipe.setCurrentIndex(form.recipe.findText(recipe))
        form.recipe.activated.emit(form.recipe.currentIndex())
        assert form.minutes.minutes() == minutes


@pytest.mark.parametrize("device", ["cuda:7"])
def test_inspect_takes_the_protocols_own_weights_and_the_windows_device(hands, jobs_here, tmp_path, monkeypatch):
    def describe(detector, device):
        raise InputError(f"{Path(detector).resolve()} on {device}")

    def read(dialog):
        hands.until(dialog.page.toPlainText)
        said.append(dialog.page.toPlainText())
        dialog.reject()

    said = []
    monkeypatch.setattr(api, "describe_detector", describe)
    (study := tmp_path / "study").mkdir()
    for folder in (tmp_path, study):
        (folder / "best.pt").touch()
    hands.press("Ctrl+2")
    form = hands.window.protocol
    form.load(write_protocol(study, detectors=["best.pt"]))
    inspect = next(each for each in form.findChildren(QPushButton) if each.text().startswith("Inspect"))
    hands.do(inspect.click, then=read)
    assert said == [f"{(study / 'best.pt').resolve()} on cuda:7"]


def test_footage_is_imported_and_leads_to_its_verdict(hands, jobs_here, lab, tmp_path):
    needs.model("yolov5n.pt")
    shutil.copy(STOCK_PHOTOS / "bus.jpg", tmp_path)
    (table := tmp_path / "street.csv").write_text("file,subject,distance_m,patch\nabsent.jpg,ann,3,black\n")
    hands.press("Ctrl+9")
    view = hands.window.importing
    hands.press("Ctrl+O", then=hands.file(table))
    run_job(hands, view)
    assert ("line 2" in view.status.text(), api.list_sessions(lab=lab)) == (True, [])
    table.write_text(table.read_text().replace("absent", "bus"))
    run_job(hands, view)
    assert "Subjects: ann." in view.page.toPlainText()
    hands.press("Ctrl+E")
    hands.until(hands.window.sessions.banner.isVisible)
    assert [(each.name, each.origin, each.unscored) for each in api.list_sessions(lab=lab)] == [
        ("street", "imported", 0)
    ]


@pytest.mark.parametrize("device", ["cuda:7"])
def test_a_job_that_failed_is_named_and_gives_no_result(hands, jobs_here, tmp_path, monkeypatch):
    def fail(device, out, **_):
        (out / "jobs").mkdir(parents=True)
        (out / "report.html").touch()
        return ExperimentResult(pd.DataFrame(), failures=[f"Harden: there is no {device}."])

    monkeypatch.setattr(api, "harden", fail)
    hands.press("Ctrl+8")
    view = hands.window.hardening
    view.propose("yolov10n", [], str(tmp_path))
    run_job(hands, view)
    assert view.status.text().startswith("Harden: there is no cuda:7.")
    assert (view.summary, view.banner.isVisible(), view.start_button.isEnabled()) == (None, False, True)
    assert view.start_button.text() == "Resume (Ctrl+R)"
    assert view.page.toPlainText().startswith("What to do")


@pytest.mark.endurance
def test_an_audit_in_its_own_process_is_stopped_and_remembered_for_resuming(hands, tmp_path):
    needs.model("yolov5n.pt")
    hands.press("Ctrl+7")
    view = hands.window.audit
    view.form.detector.setCurrentText("yolov5n")
    hands.type_into(view.form.data, str(photos(tmp_path / "photos")))
    hands.tick(view.form.patches, "strong")
    hands.type_into(view.form.overrides, "steps=5000")
    hands.press("Ctrl+R")
    hands.until(lambda: "Starting: " in view.page.toPlainText() or not view.is_busy)
    assert view.progress.isVisible(), view.status.text()
    hands.press("Ctrl+.")
    hands.until(lambda: not view.is_busy)
    assert view.status.text().startswith("Stopped. Finished jobs are kept")
    assert (view.start_button.text(), view.summary) == ("Resume (Ctrl+R)", None)
    again = AuditForm()
    assert (again.detector.detector(), again.data.path()) == ("yolov5n", tmp_path / "photos")
    assert (again.patches.ticked(), again.minutes.minutes()) == (view.form.patches.ticked(), None)
