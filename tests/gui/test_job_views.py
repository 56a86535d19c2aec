"""The Evaluate, Audit, Harden and Import views. The tutorial's test takes an audit and a hardening to their ends."""

import shutil

import pandas as pd
import pytest

from labapp import api
from labapp.experiments.running import ExperimentResult
from tests.support import needs
from tests.support.small_data import photos
from tests.support.studies import STOCK_PHOTOS

if needs.QT_PROBLEM:
    pytest.skip(needs.QT_PROBLEM, allow_module_level=True)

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
    def fail(device, **_):
        return ExperimentResult(pd.DataFrame(), failures=[f"Harden: there is no {device}."])

    monkeypatch.setattr(api, "harden", fail)
    hands.press("Ctrl+8")
    view = hands.window.hardening
    view.propose("yolov10n", [], str(tmp_path))
    run_job(hands, view)
    assert view.status.text().startswith("Harden: there is no cuda:7.")
    assert (view.summary, view.banner.isVisible(), view.start_button.isEnabled()) == (None, False, True)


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
