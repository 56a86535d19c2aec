"""Starting Qt, for the commands that open the window."""

import signal

from PySide6.QtCore import QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from labapp.folders import ASSETS
from labapp.gui.window import OperatorWindow
from labapp.protocol.rig_file import RigSettings
from labapp.session.study import Study
from labapp.store.lab import Lab
from labapp.store.queries import Overview

_LAST_LOOK_MS = 2000


def show_window(lab: Lab) -> None:
    application = _application()
    _exec(application, OperatorWindow(lab))


def run_in_window(study: Study, settings: RigSettings, lab: Lab, *, attended: bool) -> Overview:
    """One session. With nobody attending, the window closes by itself afterwards."""
    application = _application()
    window = OperatorWindow(lab)
    window.chooser.fix(study.protocol.name, settings.name or "")
    if not attended:
        window.finished.connect(lambda: QTimer.singleShot(_LAST_LOOK_MS, window.close))
    job = window.start(study, settings, attended=attended)
    _exec(application, window)
    return job.result()


def _application() -> QApplication:
    application = QApplication(["labapp"])
    application.setWindowIcon(QIcon(str(ASSETS / "icon.svg")))
    return application


def _exec(application: QApplication, window: OperatorWindow) -> None:
    window.show()
    previous = signal.signal(signal.SIGINT, lambda *_: window.stop_and_close())
    try:
        application.exec()
    finally:
        signal.signal(signal.SIGINT, previous)
