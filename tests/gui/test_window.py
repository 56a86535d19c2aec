"""The window as a whole, driven by keyboard and mouse."""

import re

import pandas as pd
import pytest

from labapp import api
from labapp.analysis.tables import load_frames
from labapp.protocol.rig_file import read_rig
from labapp.store.calibrations import find_calibration
from tests.support import needs
from tests.support.made_up_sessions import made_up_session
from tests.support.studies import write_protocol

if needs.QT_PROBLEM:
    pytest.skip(needs.QT_PROBLEM, allow_module_level=True)

from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication, QLabel, QPushButton

from labapp.gui.window import OperatorWindow


@pytest.mark.endurance
def test_a_whole_study_from_an_empty_lab_to_the_report(hands, lab, tmp_path):
    needs.model("yolov5n.pt")
    window = hands.window
    run = window.run

    hands.press("Ctrl+1")
    hands.type_into(window.rig.name, "rehearsal")
    hands.press("Ctrl+S")
    assert "Not saved. The key 'name' is missing" in window.rig.status.text()
    hands.click(window.rig.is_virtual)
    hands.press("Ctrl+S", then=hands.file(tmp_path / "rig"))
    assert read_rig(tmp_path / "rig.yaml").virtual.realtime
    (tmp_path / "rig.yaml").write_text("{name: rehearsal, virtual: {size: 800x450, fps: 15, realtime: true}}")
    hands.press("Ctrl+O", then=hands.file(tmp_path / "rig.yaml"))
    hands.press("Ctrl+K")
    hands.answer("Calibration: step 1", "Space")
    hands.until(lambda: not run.is_running)
    assert find_calibration(lab, "rehearsal").views == 10

    hands.press("Ctrl+2")
    form = window.protocol
    hands.press("Ctrl+N")
    hands.type_into(form.name, "=1+1")
    hands.type_into(form.subjects, "<b>one")
    hands.type_into(form.fields["frames"], "3")
    hands.type_into_cell(form.sweeps, 0, 0, "4, 6")
    hands.tick(form.gallery, "strong-rig-yolov5n")
    hands.until(lambda: "2 stations, 6 showings, 18 frames" in form.outlook.toPlainText())
    hands.press("Ctrl+S", then=hands.file(tmp_path / "study.yaml"))

    hands.press("Ctrl+3")
    hands.until(lambda: "2 stations" in run.outlook.plan.toPlainText())
    assert "strong-rig-yolov5n: AP" in run.outlook.plan.toPlainText()
    hands.press("Ctrl+R")
    hands.until(lambda: run.display.advice.text == "In place")
    assert (run.display.heading.text(), run.display.pose.text) == ("Station 1 of 2: <b>one (simulated)", "4\xa0m")
    assert run.display.room.measured[0] == pytest.approx(4, rel=0.03)
    hands.answer("Station 1 of 2", "PgDown")
    hands.answer("Station 2 of 2", "PgUp")
    hands.answer("Station 1 of 2 again", "Space")
    hands.wait_at("Station 2")
    hands.press("N", then=hands.text("a lamp flickered"))
    hands.press("Ctrl+.")
    hands.until(lambda: not run.is_running)
    assert "stopped: 3 of 6 showings" in run.display.advice.text
    assert hands.heard.count("done") > 2

    hands.press("Ctrl+4")
    sessions = window.sessions
    hands.until(sessions.buttons["resume"].isEnabled)
    hands.press("Ctrl+R")
    hands.answer("Station 2 of 2", "Right")
    hands.answer("All stations are done", "Space")
    hands.until(lambda: not run.is_running)
    stored = load_frames(lab, 1).query("patch == 'black' and station == 2")["presence_score"].to_numpy()
    earlier = load_frames(lab, 1).query("patch == 'black' and station == 1")["presence_score"]
    assert run.display.scores.frames.series["black", 0].getData()[1][-3:] == pytest.approx(stored)
    assert run.display.scores.sweep.series["black", 0].getData()[1] == pytest.approx([earlier.mean(), stored.mean()])

    hands.press("Ctrl+4")
    hands.press("Ctrl+P")
    plot = sessions.results.plot
    hands.until(
        lambda: ("black", 0) in plot.series and len(plot.series["black", 0].getData()[0]) == 2 and not sessions.is_busy
    )
    hands.click_point(plot, ("strong-rig-yolov5n", 0), 1)
    assert (sessions.frames.showing["patch"], sessions.frames.showing["distance_m"]) == ("strong-rig-yolov5n", 6)
    assert sessions.frames.picture.pixels.shape == (450, 800, 3)

    said = hands.everything_said_by(sessions.status)
    hands.press("Ctrl+E", then=hands.export_to(tmp_path / "out"))
    hands.until(lambda: hands.opened)
    assert (tmp_path / "out/report.html").samefile(hands.opened[0].toLocalFile())
    assert "a lamp flickered" in (tmp_path / "out/report.html").read_text("utf-8")
    assert len(pd.read_csv(tmp_path / "out/frames.csv")) == 18
    assert any(text.startswith("Drawing figures: ") for text in said)
    assert set(pd.read_csv(tmp_path / "out/patches.csv")["metric"]) == {"subject_score"}


def test_a_first_launch_says_what_to_do_and_later_ones_open_on_run(hands, lab):
    window = OperatorWindow(lab)
    hands.qtbot.addWidget(window)
    assert window.currentWidget().isAncestorOf(window.start)
    said = " ".join(label.text() for label in window.start.findChildren(QLabel))
    assert re.search("Set up a rig.*Choose what to test.*Run.*Read the verdict", said)
    for way in window.start.findChildren(QPushButton):
        if way.text().startswith("Open "):
            hands.window.turn_to("start")
            next(each for each in hands.window.start.findChildren(QPushButton) if each.text() == way.text()).click()
            assert hands.window.tabText(hands.window.currentIndex()).startswith(way.text().removeprefix("Open "))
    made_up_session(lab, subjects=["ann"])
    later = OperatorWindow(lab)
    hands.qtbot.addWidget(later)
    assert later.currentWidget().isAncestorOf(later.run)


@pytest.mark.endurance
def test_the_demo_ends_on_its_verdict(hands, lab, tmp_path, monkeypatch):
    needs.model("yolov5n.pt")
    one_pose = write_protocol(tmp_path, frames=1, patches=["a.png"], controls=["black"], sweeps={"distance_m": 4})
    monkeypatch.setattr("labapp.api.demonstration.ready_protocols", lambda: {"demo": one_pose})
    hands.press("Ctrl+0")
    hands.press("Ctrl+D")
    sessions = hands.window.sessions
    hands.until(sessions.banner.isVisible)
    assert sessions.banner.text() == api.verdict(1, lab=lab).headline
    assert (tmp_path / "labapp-demo/report.html").samefile(sessions.status.text().partition(" is at ")[2])


def test_every_view_fits_a_small_laptop_and_follows_the_theme(hands):
    for number in range(10):
        hands.press(f"Ctrl+{number}")
        assert hands.window.currentIndex() == number
    assert hands.window.tabBar().sizeHint().width() <= 1366
    needed = hands.window.minimumSizeHint()
    assert (needed.width() <= 1366, needed.height() <= 700) == (True, True)
    light = QApplication.palette()
    try:
        QApplication.setPalette(QPalette(QColor("#333333"), QColor("#222222")))
        hands.until(lambda: hands.window.training.plot.backgroundBrush().color().lightness() < 100)
    finally:
        QApplication.setPalette(light)
