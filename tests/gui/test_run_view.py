"""The Run view."""

import threading
from pathlib import Path

import pytest

from labapp import api
from labapp.analysis.tables import load_frames, load_results
from labapp.detectors.scores import Scores
from labapp.errors import LabError
from labapp.figures.palette import looks
from labapp.protocol.model import Pose
from labapp.protocol.plan import Station, stations
from labapp.session import events
from labapp.session.study import read_study
from tests.support import needs
from tests.support.made_up_sessions import UNSEEN, made_up_session
from tests.support.studies import write_protocol

if needs.QT_PROBLEM:
    pytest.skip(needs.QT_PROBLEM, allow_module_level=True)

from PySide6.QtCore import QPoint, Qt

from labapp.gui.run.scores import LiveScores


def choose_study(hands, tmp_path, **keys):
    needs.model("yolov5n.pt")
    (tmp_path / "rig.yaml").write_text("virtual: {size: 640x360, fps: 15, realtime: true}")
    hands.press("Ctrl+Shift+O", then=hands.file(tmp_path / "rig.yaml"))
    hands.press("Ctrl+O", then=hands.file(write_protocol(tmp_path, patches=["a.png"], controls=["black"], **keys)))


def scored(station, frames, presences):
    scores = [Scores(1, 1, 0, 0, [], whole_score=0, presence_score=presence) for presence in presences]
    return events.Scored(station, "mine", "net", Path(), frames, scores, None)


def test_a_bad_protocol_is_explained_and_does_not_run(hands, tmp_path):
    hands.press("Ctrl+O", then=hands.file(write_protocol(tmp_path, frames=0)))
    hands.press("Ctrl+R")
    hands.until(lambda: not hands.window.run.is_busy)
    assert "protocol.yaml, line 1: frames should be" in hands.window.run.outlook.plan.toPlainText()
    assert not hands.window.run.is_running


def test_a_session_ends_with_its_verdict(hands, tmp_path, lab):
    choose_study(hands, tmp_path, sweeps=[{"distance_m": 3}], requirements=[{"unseen_at_most_pct": 0}])
    run = hands.window.run
    hands.press("Ctrl+R")
    hands.answer("Station 1 of 1", "Space")
    hands.answer("All stations are done", "Space")
    hands.until(lambda: not run.is_busy)
    finding = api.verdict(1, lab=lab)
    assert not finding.provisional
    assert run.display.briefing.isVisible()
    assert run.display.briefing.toPlainText().startswith(finding.headline)
    stored = load_frames(lab, 1).query("patch == 'black'")["presence_score"].to_numpy()
    assert run.display.scores.frames.series["black", 0].getData()[1] == pytest.approx(stored)


def test_a_provisional_verdict_comes_while_scoring_goes_on(hands, lab):
    session_id = made_up_session(
        lab, lambda frame, **_: None if frame else UNSEEN, requirements={"unseen_at_most_pct": 0}
    )
    protocol = read_study("five-minute").protocol
    station = Station(1, 1, "ann", Pose(2), "dim")
    may_end = threading.Event()

    def work(operator):
        operator.tell(events.Started(session_id, protocol, False, 0, 0, {}))
        operator.tell(events.StationDue(station, False))
        operator.tell(events.RecordingOver())
        may_end.wait(60)

    run = hands.window.run
    headings = hands.everything_said_by(run.display.heading)
    run.start(work)
    hands.until(lambda: "Verdict (PROVISIONAL): FAIL" in run.display.briefing.toPlainText())
    assert "The requirements are those of" not in run.display.briefing.toPlainText()
    Path("lax.yaml").write_text("requirements: {unseen_at_most_pct: 50}")
    run.criteria = run.criteria._replace(requirements=Path("lax.yaml"))
    hands.press("Ctrl+0")
    hands.press("Ctrl+3")
    hands.until(lambda: "The requirements are those of lax.yaml." in run.display.briefing.toPlainText())
    assert run.is_running
    may_end.set()
    assert "Station 1 of 7: ann, dim" in headings


def test_the_sweep_averages_a_showings_spells_and_keeps_conditions_apart(qtbot):
    plots = LiveScores()
    plots.begin(looks(["mine"], []), [Pose(2), Pose(4)])
    bright = Station(1, 1, "ann", Pose(2), "bright")
    near = Station(2, 1, "ann", Pose(2), "dim")
    far = Station(3, 1, "ann", Pose(4), "dim")
    for station, presence in ((bright, 0.9), (near, 0.1), (far, 0.5)):
        plots.add(scored(station, [0], [presence]))
    plots.add(scored(near, [1, 2], [0.4, 0.4]))
    plots.add(scored(bright, [1, 2], [0.9, 0.9]))
    plots.redraw()
    x, y = plots.sweep.series["mine", 0].getData()
    assert (list(x), list(y)) == ([2, 4], pytest.approx([0.3, 0.5]))

    plots.add(scored(near, [0], [0.8]))  # Its box was corrected.
    plots.redraw()
    assert plots.sweep.series["mine", 0].getData()[1] == pytest.approx([0.8, 0.5])
    assert plots.sweep.threshold.value() == 0.25


def test_a_resumed_sweep_has_its_earlier_points_and_the_plans_axis(hands, lab):
    sweeps = [{"distance_m": [2, 3, 4]}, {"distance_m": 3, "yaw_deg": [-30, 30]}]
    session_id = made_up_session(
        lab, lambda station, **_: (0, station.number / 10), subjects=["ann"], sweeps=sweeps, skip=[4, 5]
    )
    protocol = load_results(lab, session_id).session.read_protocol()
    plan = stations(protocol)
    assert [station.pose[:2] for station in plan] == [(2, 0), (3, -30), (3, 0), (3, 30), (4, 0)]
    run = hands.window.run
    sweep = run.display.scores.sweep
    for station, label, points in (
        (plan[3], "Yaw", ([-30, 0, 30], [0.2, 0.3, 0.9])),
        (plan[4], "Distance", ([2, 3, 4], [0.1, 0.3, 0.9])),
    ):

        def work(operator, station=station):
            operator.tell(events.Started(session_id, protocol, False, 6, 0, looks(["mine"], ["black"])))
            operator.tell(scored(station, [0], [0.9]))

        run.start(work)
        hands.until(lambda: not run.is_busy)
        assert sweep.getAxis("bottom").labelText.startswith(label)
        assert [list(values) for values in sweep.series["mine", 0].getData()] == list(map(pytest.approx, points))


@pytest.mark.parametrize(("answer", "frames"), [("Save", [7]), ("No", [2]), ("Cancel", [])])
def test_run_asks_about_edits_that_are_not_saved(hands, tmp_path, monkeypatch, answer, frames):
    ran = []
    monkeypatch.setattr(api, "run", lambda protocol, *_, **__: ran.append(read_study(protocol).protocol.frames))
    hands.press("Ctrl+2")
    hands.press("Ctrl+O", then=hands.file(write_protocol(tmp_path, frames=2)))
    hands.type_into(hands.window.protocol.fields["frames"], "7")
    hands.press("Ctrl+3")
    hands.press("Ctrl+R", then=hands.reply(answer))
    hands.until(lambda: not hands.window.run.is_busy)
    assert ran == frames


def test_the_brightness_meter_shows_until_recording_begins(hands):
    display = hands.window.run.display
    may_end = threading.Event()
    reading = events.Meter(250, 235, True, "Turn the monitor down")

    def work(operator):
        operator.tell(reading)
        may_end.wait(60)

    hands.window.run.start(work)
    hands.until(display.meter.isVisible)
    assert display.meter.words.text() == str(reading)
    display.take(events.Showing(Station(1, 1, "ann", Pose(2)), None))
    assert not display.meter.isVisible()
    may_end.set()


def test_edits_that_cannot_be_saved_do_not_run(hands):
    hands.press("Ctrl+2")
    hands.type_into(hands.window.protocol.fields["frames"], "0")
    hands.press("Ctrl+3")
    hands.press("Ctrl+R", then=hands.reply("Save"))
    assert not hands.window.run.is_running
    assert "Not saved. frames should be" in hands.window.run.outlook.plan.toPlainText()


def test_closing_during_a_run_asks_and_keeps_what_was_recorded(hands, tmp_path, lab):
    window = hands.window
    choose_study(hands, tmp_path, frames=1)
    hands.press("Ctrl+R")
    hands.answer("Station 1 of 2", "Space")
    hands.wait_at("Station 2 of 2")

    def draw(dialog):
        corners = [dialog.picture.fit().map(point) for point in (QPoint(280, 110), QPoint(360, 315))]
        hands.drag(dialog.picture, *corners)
        hands.qtbot.keyClick(dialog, Qt.Key.Key_Return)

    hands.press("X", then=draw)
    hands.do(window.close, then=hands.reply("No"))
    assert window.isVisible()
    hands.do(window.close, then=hands.reply("Yes"))
    hands.until(window.isHidden)
    results = load_results(lab, 1)
    assert (results.overview.status, results.overview.showings) == ("stopped", 2)
    assert results.stations[0].subject_box == pytest.approx([280, 110, 360, 315], abs=3)


@pytest.mark.parametrize("device", ["cuda:7"])
@pytest.mark.parametrize("action", ["run", "resume", "rescore"])
def test_the_asked_device_is_passed_on(hands, lab, monkeypatch, action):
    def refuse(*_, device, **__):
        raise LabError(f"No {device} here.")

    monkeypatch.setattr(api, action, refuse)
    said = hands.everything_said_by(hands.window.run.display.advice)
    if action != "run":
        made_up_session(lab, skip=[1], subjects=["ann"])
        hands.press("Ctrl+4")
        hands.until(hands.window.sessions.buttons[action].isEnabled)
    if action == "rescore":
        said = hands.everything_said_by(hands.window.sessions.status)
        hands.press("Ctrl+D", then=lambda dialog: dialog.accept())
    else:
        hands.press("Ctrl+R")
    hands.until(lambda: any("No cuda:7 here." in text for text in said))
