import pytest

from labapp.session import sounds


@pytest.fixture
def device():
    """What `--device` said. A test may parametrize it."""
    return


@pytest.fixture
def hands(qtbot, lab, device, tmp_path, monkeypatch):
    # Qt is imported here, so that the tests can skip where it cannot load.
    from PySide6.QtGui import QDesktopServices

    from labapp.gui.window import OperatorWindow
    from tests.support.hands import Hands

    monkeypatch.setattr("labapp.gui.widgets.cache_folder", lambda: tmp_path)
    monkeypatch.chdir(tmp_path)
    hands = Hands(qtbot, OperatorWindow(lab, device))
    hands.window.turn_to("run")
    monkeypatch.setattr(sounds, "play", hands.heard.append)
    monkeypatch.setattr(QDesktopServices, "openUrl", hands.opened.append)
    yield hands
    hands.window.stop_and_close()
    hands.until(hands.window.isHidden)
    hands.window.deleteLater()


@pytest.fixture
def jobs_here(monkeypatch):
    """Long work is done in the test's own process, which has torch already and sees what the test has patched."""
    from tests.support.worker_here import WorkerHere

    monkeypatch.setattr("labapp.gui.jobs.child.Child", WorkerHere)
