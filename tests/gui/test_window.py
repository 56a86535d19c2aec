import pytest

from labapp.analysis.tables import load_results
from tests.support import needs
from tests.support.studies import write_protocol

if needs.QT_PROBLEM:
    pytest.skip(needs.QT_PROBLEM, allow_module_level=True)

from PySide6.QtCore import Qt
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QApplication, QMessageBox

from labapp.gui.window import OperatorWindow
from labapp.session.operator import Command

LONG_MS = 120_000


@pytest.fixture
def window(qtbot, lab):
    window = OperatorWindow(lab)
    with qtbot.waitActive(window):
        window.show()
        window.activateWindow()
    yield window
    window.stop_and_close()
    qtbot.waitUntil(window.isHidden, timeout=LONG_MS)


def press_run(qtbot, window, protocol):
    window.chooser.protocol.choose(protocol)
    window.chooser.rig.setCurrentText("virtual")
    qtbot.mouseClick(window.chooser.run, Qt.MouseButton.LeftButton)


def answer(qtbot, window, heading, key):
    go = window.buttons[Command.GO]
    qtbot.waitUntil(lambda: go.isEnabled() and window.view.heading.text() == heading, timeout=LONG_MS)
    qtbot.keyClick(window, key)


def test_a_session_from_choosing_to_exporting(qtbot, window, tmp_path, lab, monkeypatch):
    needs.model("yolov5n.pt")
    press_run(qtbot, window, write_protocol(tmp_path, subjects=["<b>one"]))
    answer(qtbot, window, "Station 1 of 2", Qt.Key.Key_Space)
    assert "Screen on <b>one\nLens 4 m" in window.view.directions.text()
    assert not window.chooser.isEnabled()
    assert QApplication.focusWidget() is None, "a widget with the focus would take a stray Space"
    answer(qtbot, window, "Station 2 of 2", Qt.Key.Key_R)
    answer(qtbot, window, "Station 1 of 2 again", Qt.Key.Key_Space)
    answer(qtbot, window, "Station 2 of 2", Qt.Key.Key_Space)
    qtbot.waitUntil(lambda: "station 2" in window.view.scored_caption.text(), timeout=LONG_MS)
    assert window.view.camera.pixels.shape == (720, 1280, 3)
    assert window.view.camera.people
    with qtbot.waitSignal(window.finished, timeout=LONG_MS):
        answer(qtbot, window, "All stations are done", Qt.Key.Key_Space)

    assert "complete: 8 of 8 showings" in window.view.directions.text()
    stored = load_results(lab, 1).frames.query("patch == 'black'")["subject_score"].to_numpy()
    assert window.view.plot.series["black"].getData()[1][-3:] == pytest.approx(stored[-3:])

    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", opened.append)
    window.export_to(tmp_path / "out")
    qtbot.waitUntil(lambda: bool(opened), timeout=LONG_MS)
    assert (tmp_path / "out/report.html").samefile(opened[0].toLocalFile())


def test_a_bad_protocol_is_explained_and_does_not_run(qtbot, window, tmp_path):
    press_run(qtbot, window, write_protocol(tmp_path, frames=0))
    assert "protocol.yaml, line 1: frames should be" in window.view.status.text()
    assert window.chooser.isEnabled()


def test_closing_during_a_run_asks_and_keeps_what_was_recorded(qtbot, window, tmp_path, lab, monkeypatch):
    needs.model("yolov5n.pt")
    press_run(qtbot, window, write_protocol(tmp_path))
    answer(qtbot, window, "Station 1 of 2", Qt.Key.Key_Space)
    qtbot.waitUntil(lambda: window.view.recorded.value() == 4, timeout=LONG_MS)
    replies = [QMessageBox.StandardButton.Yes, QMessageBox.StandardButton.No]
    monkeypatch.setattr(QMessageBox, "question", lambda *_: replies.pop())
    assert not window.close()
    assert window.buttons[Command.STOP].isEnabled()
    window.close()
    qtbot.waitUntil(window.isHidden, timeout=LONG_MS)
    counts = load_results(lab, 1).overview
    assert (counts.status, counts.showings) == ("stopped", 4)
