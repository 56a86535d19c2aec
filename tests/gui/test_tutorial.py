"""The tutorial's whole job, at the smallest budgets: first in the window, and then by the page's own commands.

Both use one folder. So the commands find the window's jobs finished, which shows that both ask for the same work.
"""

import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from labapp import api
from labapp.session.study import read_study
from tests.support import needs
from tests.support.installed import ROOT
from tests.support.small_audit import small_audits
from tests.support.small_data import photos, yolo_data
from tests.support.uncompiled import uncompiled  # noqa: F401

if needs.QT_PROBLEM:
    pytest.skip(needs.QT_PROBLEM, allow_module_level=True)

from PySide6.QtWidgets import QPushButton

from labapp.gui.detectors import DetectorChoice

AUDIT_SETTINGS = ["steps=4"]
HARDENING_SETTINGS = ["epochs=1", "image_px=192", "live.replays=1", "live.collage.canvas_px=128", "fresh.steps=4"]
EXPORT_PX = 192


def click(view, label):
    next(each for each in view.findChildren(QPushButton) if each.text().startswith(label)).click()


def run_job(hands, view, settings):
    hands.type_into(view.form.overrides, "; ".join(settings))
    hands.press("Ctrl+R")
    hands.until(lambda: not view.is_busy, minutes=10)
    assert view.summary, view.status.text()


def run_offered_study(hands):
    """Take the protocol of the result in view, cut it down to one station, and record it."""
    hands.press("Ctrl+P")
    form = hands.window.protocol
    form.subjects.setPlainText("cutout-a")
    form.sweeps.set([{"distance_m": "4"}])
    form.controls["noise"].setChecked(False)
    hands.type_into(form.fields["frames"], "1")
    hands.press("Ctrl+3")
    hands.press("Ctrl+R", then=hands.reply("Save"))
    hands.answer("Station 1 of 1", "Space")
    hands.answer("All stations are done", "Space")
    hands.until(lambda: not hands.window.run.is_busy)
    hands.press("Ctrl+4")
    hands.until(lambda: hands.window.sessions.banner.isVisible() and not hands.window.sessions.is_busy)


def in_the_window(hands, lab):
    from tests.support.exports import ultralytics_onnx

    window = hands.window
    hands.press("Ctrl+Shift+O", then=hands.file(Path("rig.yaml").resolve()))

    def read_description(dialog):
        hands.until(dialog.page.toPlainText)
        assert "made against its source model" in dialog.page.toPlainText()
        assert dialog.picture.pixels is not None
        dialog.reject()

    hands.press("Ctrl+7")
    audit = window.audit
    hands.press("Ctrl+W", then=hands.file(Path("model.onnx").resolve()))
    hands.do(lambda: click(audit, "Inspect"), then=read_description)
    hands.type_into(audit.form.source.lineEdit(), "best.pt")
    hands.type_into(audit.form.data, "dataset/data.yaml")
    run_job(hands, audit, AUDIT_SETTINGS)
    assert audit.banner.text() == "The audit is inconclusive."
    shown = pd.DataFrame(audit.table.rows, columns=audit.table.model().headings).set_index("Patch")
    written = pd.read_csv("audit/results.csv", index_col="patch")
    assert shown.loc["worst", "Unseen (%)"].startswith(f"{written.loc['worst', 'unseen']:.1f} (")

    run_offered_study(hands)
    assert api.session_overview(1, lab=lab).detectors == ["model.onnx"]
    assert window.sessions.banner.text() == api.verdict(1, lab=lab).headline

    hands.press("Ctrl+7")
    hands.press("Ctrl+H")
    window.hardening.form.recipe.setCurrentText("live")
    run_job(hands, window.hardening, HARDENING_SETTINGS)
    assert "best-hardened.pt" in window.hardening.page.toPlainText()
    ultralytics_onnx("hardened/best-hardened.pt", Path("hardened.onnx").resolve(), imgsz=EXPORT_PX)

    def add_export(dialog):
        by_file = dialog.findChild(DetectorChoice).parent()
        hands.do(lambda: click(by_file, "File"), then=hands.file(Path("hardened.onnx").resolve()))
        dialog.accept()

    run_offered_study(hands)
    hands.press("Ctrl+D", then=add_export)
    sessions = window.sessions
    hands.until(lambda: "hardened.onnx" in sessions.results.legend.text() and not sessions.is_busy)
    assert api.verdict(2, lab=lab).fixes[0] in sessions.finding.toPlainText()

    hands.press("Ctrl+E", then=hands.export_to("report", "hardened"))
    hands.until(lambda: not sessions.is_busy)
    assert Path("report/report.html").samefile(hands.opened[-1].toLocalFile())
    assert "Signature" in Path("report/report.html").read_text("utf-8")
    assert set(pd.read_csv("report/frames.csv")["detector"]) == {"best.pt", "best-hardened.pt", "hardened.onnx"}
    assert set(pd.read_csv("report/digital.csv")["evaluation"]) == {"hardened"}


def tutorial_commands():
    """The page's commands, with the small budgets and with the patches that it says to put in."""
    patches = [f"--patch {shlex.quote(str(each.file))}" for each in read_study("audit/protocol.yaml").protocol.patches]
    page = (ROOT / "docs/tutorial.md").read_text("utf-8")
    for block in re.findall(r"```sh\n(.*?)```", page, re.S):
        for line in block.replace("--patch audit/patches/warm.png", " ".join(patches)).splitlines():
            _, command, *words = shlex.split(re.sub(r" --minutes \d+", "", line))
            settings = {"audit": AUDIT_SETTINGS, "harden": HARDENING_SETTINGS}.get(command, [])
            further = {"run": ["--headless", "--yes"], "harden": ["--recipe", "live"]}.get(command, [])
            yield [command, *words, *further, *(f"--set={setting}" for setting in settings)]


@pytest.mark.endurance
def test_the_tutorial_goes_from_an_export_to_a_report(hands, jobs_here, lab, labapp, tmp_path):
    from tests.support.exports import ultralytics_onnx

    shutil.copyfile(needs.model("yolov10n.pt"), "best.pt")
    ultralytics_onnx("best.pt", tmp_path / "model.onnx", imgsz=EXPORT_PX)
    yolo_data(tmp_path / "dataset", train=4, val=2)
    photos(tmp_path / "dataset/images/train", every=250)  # Hardening needs people who are seen even at this size.
    Path("rig.yaml").write_text(json.dumps({"virtual": {"size": [640, 360], "fps": 15, "realtime": True}}))
    with small_audits():
        in_the_window(hands, lab)
        by_the_window = pd.read_csv("report/frames.csv")
        statuses = {"pass": 0, "fail": 3, "inconclusive": 4}
        for words in tutorial_commands():
            said = labapp(*words, status=statuses[api.verdict(lab=lab).verdict] if words[0] == "verdict" else 0).stderr
            if words[0] in ("audit", "harden"):
                assert re.search(r"\b(\d+) of \1 jobs are finished already", said), said
    by_commands = pd.read_csv("report/frames.csv")
    assert set(by_commands["session"]) == {4}
    assert by_commands[["detector", "patch"]].equals(by_the_window[["detector", "patch"]])
