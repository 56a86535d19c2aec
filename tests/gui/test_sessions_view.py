"""The Sessions view."""

import shutil
import threading
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock

from labapp import api
from labapp.base.folders import cache_folder
from labapp.detectors.model_cache import cache_key
from labapp.detectors.registry import resolve
from labapp.detectors.weights import weights_sha256
from labapp.figures.palette import OUTCOME_COLOURS
from tests.support import needs
from tests.support.made_up_sessions import PART, UNSEEN, WHOLE, made_up_session
from tests.support.scored import scored_session
from tests.support.studies import write_protocol

if needs.QT_PROBLEM:
    pytest.skip(needs.QT_PROBLEM, allow_module_level=True)


from PySide6.QtCore import QPoint
from PySide6.QtGui import QColor

from labapp.gui.detectors import DetectorChoice

INSIDE = QPoint(3, 6)


def open_view(hands, *keys):
    """Turn to the view, press these keys, and wait until it has read what they chose."""
    view = hands.window.sessions
    for key in ("Ctrl+4", *keys):
        hands.press(key)
        hands.until(lambda: view.results.plot.series and not view.is_busy)
    return view


def choose(hands, box, text):
    hands.choose(box, text)
    hands.until(lambda: not hands.window.sessions.is_busy)


def listed(view, heading):
    """Give a column of the list of showings."""
    table = view.frames.table
    return [row[table.model().headings.index(heading)] for row in table.rows]


def plotted(view, patch, style=0):
    return list(view.results.plot.series[patch, style].getData()[1])


def test_the_finding_is_the_commands_and_the_table_gives_three_outcomes(hands, lab):
    def outcome(station, patch, detector, **_):
        if patch == "black" or detector == "net+jpeg":
            return WHOLE
        return {2: UNSEEN, 4: PART, 6: WHOLE}[station.pose.distance_m]

    keys = {"detectors": ["net", "net+jpeg"], "requirements": {"unseen_at_most_pct": 10}}
    made_up_session(lab, outcome, subjects=["<b>ann", "bo"], **keys)
    view = open_view(hands)
    finding = api.verdict(1, lab=lab)
    assert (len(finding.fixes), finding.verdict) == (1, "fail")
    assert view.banner.text() == finding.headline
    assert view.finding.toPlainText().splitlines() == [line for line in finding.lines() if line != finding.headline]
    assert "<b>ann" in view.finding.toPlainText()
    assert view.results.statistics.rows[0][:4] == ["net", "mine", "33%", "33%"]
    assert view.results.statistics.rows[0][4].startswith("33%")
    assert plotted(view, "mine") == pytest.approx([0, 0.7, 0.9])
    assert plotted(view, "mine", style=1) == pytest.approx([0.9] * 3)
    assert "Dashed: net+jpeg" in view.results.legend.text()
    assert view.results.plot.threshold.isVisible()
    first = [listed(view, heading)[0] for heading in ("Patch", "Unseen", "Pose", "Session", "Detector")]
    assert first == ["mine", "100%", "2 m", "1", "net"]

    choose(hands, view.results.score, "Objectness, whole subject")
    assert plotted(view, "mine") == pytest.approx([0, 0, 0.9])
    assert not view.results.plot.threshold.isVisible()


def test_the_view_opens_on_the_map_whose_cells_lead_to_their_showings(hands, lab):
    def outcome(station, patch, detector, frame):
        is_lost = (station.subject, station.pose, patch, detector, frame) == ("bo", (4, 30, 0), "mine", "other", 0)
        return UNSEEN if is_lost else WHOLE

    sweeps = [{"distance_m": [2, 4, 6]}, {"distance_m": 4, "yaw_deg": 30}]
    made_up_session(lab, outcome, subjects=["ann", "bo"], detectors=["net", "other"], sweeps=sweeps, frames=100)
    view = open_view(hands)
    outcomes = view.results.map
    assert outcomes.isVisible()
    assert [row.label for row in outcomes.grid.rows] == ["net", "mine", "black", "other", "mine", "black"]
    assert outcomes.grid.poses == ["2 m", "4 m", "6 m", "4 m\nyaw 30°"]
    picture = outcomes.viewport().grab().toImage()
    colours = {
        (row, column): picture.pixelColor(outcomes.visualRect(outcomes.model().index(row, column)).topLeft() + INSIDE)
        for row in (1, 2, 4, 5)
        for column in range(4)
    }
    assert colours.pop((4, 3)) == QColor(OUTCOME_COLOURS["unseen"])  # One frame in two hundred still shows.
    assert {colour.name().upper() for colour in colours.values()} == {OUTCOME_COLOURS["whole"]}

    hands.click_cell(outcomes, 4, 3)
    assert [listed(view, heading)[0] for heading in ("Detector", "Subject", "Unseen")] == ["other", "bo", "1%"]
    assert (listed(view, "Patch"), set(listed(view, "Pose"))) == (["mine"] * 2 + ["black"] * 2, {"4 m, yaw 30°"})
    choose(hands, view.results.subject, "ann")
    assert {shares.unseen for shares in outcomes.grid.cells.values()} == {0}


def test_the_threshold_and_the_requirements_reach_the_verdict_and_the_report(hands, lab, tmp_path):
    made_up_session(lab, lambda **_: PART, subjects=["ann"], sweeps={"distance_m": 4})
    view = open_view(hands)
    assert "No requirement was stated" in view.banner.text()

    def require(dialog):
        hands.type_into_cell(dialog.form.table, 0, 0, "10")
        hands.do(dialog.these_button.click, then=hands.file(tmp_path / "needs.yaml"))

    hands.press("Ctrl+L", then=require)
    hands.until(lambda: "PASS" in view.banner.text())
    hands.type_into(view.threshold, "0.8")
    hands.press("Return")
    hands.until(lambda: "FAIL" in view.banner.text() and not view.is_busy)
    headline = api.verdict(1, tmp_path / "needs.yaml", threshold=0.8, lab=lab).headline
    assert view.banner.text() == f"{headline} The requirements are those of needs.yaml."
    assert (view.results.plot.threshold.value(), set(listed(view, "Unseen"))) == (0.8, {"100%"})

    hands.press("Ctrl+E", then=hands.export_to(tmp_path / "out"))
    hands.press("Ctrl+.")
    hands.until(lambda: "It was stopped" in view.status.text())
    assert not (tmp_path / "out/report.html").exists()
    hands.press("Ctrl+E", then=hands.export_to(tmp_path / "out"))
    hands.until(lambda: hands.opened)
    assert headline in pd.read_excel(tmp_path / "out/results.xlsx", "findings")["Findings"].tolist()

    hands.press("Ctrl+L", then=lambda dialog: dialog.own_button.click())
    hands.until(lambda: "No requirement was stated" in view.banner.text())


def test_rigs_and_namesakes_are_chosen_and_never_averaged(hands, lab):
    made_up_session(lab, lambda **_: UNSEEN, subjects=["ann"])
    made_up_session(lab, lambda **_: PART, subjects=["ann"], rig={"name": "yard"})
    made_up_session(lab, lambda **_: WHOLE, subjects=["ann"], weights="retrained")
    view = open_view(hands, "Ctrl+A")
    expected = {
        "net [session 1], rig room": (1, 0),
        "net [session 1], rig yard": (2, 0.7),
        "net [session 3], rig room": (3, 0.9),
    }
    for setting, (session, presence) in expected.items():
        choose(hands, view.results.setting, setting)
        assert view.results.plot.series.keys() == {("mine", 0), ("black", 0)}
        assert plotted(view, "mine") == pytest.approx([presence] * 3)
        assert set(listed(view, "Session")) == {str(session)}
    assert view.frames.showing["detector_name"] == "net"


def test_conditions_are_chosen_and_never_averaged(hands, lab):
    outcomes = {"bright": WHOLE, "dim": UNSEEN}
    made_up_session(lab, lambda station, **_: outcomes[station.condition], subjects=["ann"], conditions=list(outcomes))
    view = open_view(hands)
    for setting, presence, whole in (("net, bright", 0.9, "100%"), ("net, dim", 0, "0%")):
        choose(hands, view.results.setting, setting)
        assert plotted(view, "mine") == pytest.approx([presence] * 3)
        assert view.results.statistics.rows[0][1] == whole


def test_a_provisional_finding_is_refreshed_while_a_session_runs(hands, lab, monkeypatch):
    monkeypatch.setattr("labapp.gui.sessions.view.REFRESH_MS", 50)
    made_up_session(lab, lambda frame, **_: None if frame else WHOLE, subjects=["ann"])
    may_end = threading.Event()
    hands.window.run.start(lambda _: may_end.wait(60))
    hands.press("Ctrl+4")
    view = hands.window.sessions
    hands.until(lambda: view.frames.table.rows)
    assert view.finding.toPlainText().startswith("PROVISIONAL: 18 scores")
    view.frames.table.selectRow(3)
    chosen = view.frames.showing["showing"]
    api.exclude(1, 1, "mine", "a door opened", lab=lab)
    hands.until(lambda: view.frames.table.rows[0][-1] == "Excluded: a door opened")
    assert "1 excluded showing" in view.finding.toPlainText()
    assert view.frames.showing["showing"] == chosen
    may_end.set()


def test_a_click_leads_to_the_frame_and_its_showing_can_be_excluded(hands, tmp_path, lab):
    protocol = write_protocol(tmp_path, frames=2, patches=["a.png"], controls=["black"])
    scored_session(lab, protocol, lambda _, patch, frame: 0.9 if patch == "black" else 0.1 + 0.4 * frame)
    view = open_view(hands, "Ctrl+P")
    hands.click_point(view.results.plot, ("a", 0), 1)
    assert (view.frames.showing["patch"], view.frames.showing["distance_m"]) == ("a", 6)
    assert view.frames.picture.pixels.shape == (240, 320, 3)
    assert "frame 0 of 0 to 1.\nnet: unseen, confidence 0.100" in view.frames.status.text()
    view.frames.slider.setValue(1)
    assert "frame 1 of 0 to 1.\nnet: seen whole, confidence 0.500" in view.frames.status.text()

    hands.press("Ctrl+X", then=hands.text("a door opened"))
    hands.until(lambda: len(plotted(view, "a")) == 1 and not view.is_busy)
    assert view.frames.table.rows[0][-1] == "Excluded: a door opened"
    hands.press("Ctrl+X")
    hands.until(lambda: len(plotted(view, "a")) == 2)


def test_a_rescore_shows_its_progress_and_goes_on_past_a_damaged_session(hands, tmp_path, lab, monkeypatch):
    weights = needs.model("yolov5n.pt")
    protocol = write_protocol(tmp_path, frames=1, patches=["a.png"], controls=["black"], sweeps={"distance_m": 6})
    for _ in range(2):
        scored_session(lab, protocol, lambda *_: 0.5)
    shutil.rmtree(lab.folder / "frames/1")
    view = open_view(hands, "Ctrl+A")
    said = hands.everything_said_by(view.status)

    def tick(dialog):
        hands.tick(dialog.findChild(DetectorChoice), "yolov5n")
        dialog.accept()

    hands.press("Ctrl+D", then=tick)
    assert view.progress.isVisible()
    hands.until(lambda: not view.is_busy)
    assert view.status.text().startswith("Session 1 failed: ")
    assert [session.unscored for session in api.list_sessions(lab=lab)] == [2, 0]
    assert "Scoring frames: 2 of 2" in said

    # With a cache that lacks the compiled detector, and that something else is filling.
    spec = resolve("yolov5n")
    entry = Path("compiled", cache_key(spec, weights, weights_sha256(spec, weights)))
    compiled = cache_folder() / entry
    monkeypatch.setenv("LABAPP_CACHE", str(tmp_path / "cache"))
    view.table.selectRow(1)
    with FileLock(tmp_path / "cache" / entry.with_suffix(".lock")):
        hands.press("Ctrl+D", then=tick)
        hands.until(lambda: "compile yolov5n" in view.status.text() or not view.is_busy)
        assert "compile yolov5n" in view.status.text()
        shutil.copytree(compiled, tmp_path / "cache" / entry)


def test_a_session_is_deleted(hands, lab):
    for _ in range(2):
        made_up_session(lab, subjects=["ann"])
    view = open_view(hands)
    hands.press("Ctrl+Del", then=hands.reply("Yes"))
    hands.until(lambda: len(view.table.rows) == 1 and not view.is_busy)
    assert view.frames.showing["session"] == 1
    hands.press("Ctrl+Del", then=hands.reply("Yes"))
    hands.until(lambda: not view.table.rows and not view.is_busy)
    assert view.finding.toPlainText().startswith("This lab has no sessions")
    assert (view.results.plot.series, view.results.isVisible(), view.banner.isVisible()) == ({}, False, False)
