"""How soon the window is up, how soon it shows a result, and its longest stall meanwhile. Needs a display.

A run is `five-minute` on the virtual rig in real time, at 720p and at 1080p; and then with ten times the stations, of
three frames a showing. The Sessions view opens the published study as six detectors scored it, and then ten times that.
The Protocol view opens that study's protocol, with one repeat and with ten. `--quick` shrinks the runs, and leaves out
the larger inputs.
"""

import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PySide6.QtCore import QEventLoop, Qt, QTimer

from benchmarks.large_session import fill
from benchmarks.table import at_most
from labapp import api
from labapp.gui.application import new_application
from labapp.gui.window import OperatorWindow
from labapp.protocol.rig_file import RigSettings, VirtualSettings
from labapp.session.study import read_study
from labapp.store.lab import Lab

# The real command, which says so and quits when its first view is painted.
UNTIL_PAINTED = """
import os
from labapp.cli import main
from labapp.gui.widgets import Text
Text.paintEvent = lambda *_: os._exit(0)
main()
"""


def start_up(lab):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", UNTIL_PAINTED, "--lab", lab], check=True, timeout=60)
    return time.perf_counter() - start


@contextmanager
def watched(what, is_counted=lambda: True):
    """Report the longest time in the block for which the window did not answer."""
    beats = []
    timer = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: is_counted() and beats.append(time.perf_counter()))
    timer.start()
    if is_counted():
        beats.append(time.perf_counter())
    yield
    timer.stop()
    gaps_ms = 1000 * np.diff([*beats, time.perf_counter()])
    at_most(f"The window's longest stall, {what}", gaps_ms.max(), 100, "ms")
    print(f"  99.9% under {np.percentile(gaps_ms, 99.9):.0f} ms")


def wait_until(is_so):
    loop = QEventLoop()
    timer = QTimer(interval=10)
    timer.timeout.connect(lambda: is_so() and loop.quit())
    timer.start()
    loop.exec()


def time_step(what, action, is_shown, most_s):
    with watched(what):
        start = time.perf_counter()
        action()
        wait_until(is_shown)
        seconds = time.perf_counter() - start
    at_most(f"The window: {what}", seconds, most_s, "s")


def time_run(lab, what, size, **changes):
    window = OperatorWindow(lab)
    window.show()
    rig = RigSettings(name="benchmark", virtual=VirtualSettings(size=size, realtime=True))
    study = read_study("five-minute")
    study = replace(study, protocol=study.protocol.model_copy(update=changes))
    with watched(what, lambda: window.run.session_id):
        task = window.run.start(lambda operator: api.run(study, rig, operator=operator, lab=lab), attended=False)
        wait_until(lambda: not window.run.is_busy)
    print(f"  {task.result()}")
    window.close()


def time_reading(folder, repeats):
    with Lab(folder / f"lab-{repeats}") as lab:
        scores = f"{fill(lab, repeats):,} scores"
        window = OperatorWindow(lab)
        window.show()
        sessions = window.sessions
        protocol = window.protocol
        wait_until(lambda: not window.run.is_busy and not protocol.is_busy)

        def is_read():
            return sessions.results.map.grid.cells and not sessions.is_busy

        time_step(f"opening {scores}", lambda: window.turn_to("sessions"), is_read, 3)
        time_step(f"a new threshold for {scores}", lambda: sessions.threshold.setValue(0.5), is_read, 3)
        time_step(
            f"a click among {scores}",
            lambda: sessions.results.map.setCurrentIndex(sessions.results.map.model().index(1, 0)),
            is_read,
            0.2,
        )

        window.turn_to("protocol")
        window.run.protocol.setCurrentText("cutout-study")
        wait_until(lambda: not window.run.is_busy and not protocol.is_busy)
        stations = f"{repeats * read_study('cutout-study').protocol.station_count:,} stations"
        protocol.outlook.say([])
        time_step(
            f"checking {stations} as they are typed",
            lambda: protocol.fields["repeats"].setText(f"{repeats} "),
            lambda: stations in protocol.outlook.toPlainText(),
            1,
        )
        window.stop_and_close()
        wait_until(window.isHidden)


def main(folder, is_quick):
    first, *later = (start_up(folder / "lab") for _ in range(2 if is_quick else 4))
    at_most("The window is up", np.median(later), 2, "s")
    at_most("The window is up, with a new lab", first, 2, "s")
    new_application()
    for repeats in (1,) if is_quick else (1, 10):
        time_reading(folder, repeats)
    with Lab(folder / "lab") as lab:
        if is_quick:
            time_run(lab, "360p", (640, 360), frames=1, controls=())
            return
        at_most("The window is up, with a million scores", start_up(folder / "lab-10"), 2, "s")
        for size in ((1280, 720), (1920, 1080)):
            time_run(lab, f"{size[1]}p", size)
        time_run(lab, "ten times the stations", (1280, 720), repeats=10, frames=3)


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        main(Path(name), is_quick="--quick" in sys.argv)
