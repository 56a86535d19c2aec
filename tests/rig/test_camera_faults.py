"""The real camera class on a driver that is unplugged, freezes or changes size, in real time."""

import threading
from contextlib import closing
from dataclasses import replace

import cv2
import pytest
from cv2_enumerate_cameras import CameraInfo

from labapp.api.computer import doctor
from labapp.protocol.rig_file import CameraSettings
from labapp.rig import camera
from labapp.rig.virtual.simulator import Simulator
from labapp.session import events
from labapp.session.operator import Operator
from tests.support.coarse_screen import coarse_screen  # noqa: F401
from tests.support.judge import Judge
from tests.support.studies import record, small_rig, write_protocol


class Bus:
    """The study's camera, and another that takes its index while it is away."""

    def __init__(self, simulator):
        self.simulator, self.fault, self.index, self.opened = simulator, None, 0, []
        self.mended = threading.Event()

    def listed(self, backend):
        names = {0: "Laptop"} if self.fault == "unplugged" else {0: "Laptop", self.index: "C920"}
        return [CameraInfo(index, name, f"/dev/video{index}", None, None, 0) for index, name in names.items()]

    def open(self, index, backend):
        self.opened.append({each.index: each.name for each in self.listed(backend)}[index])
        return Capture(self)


class Capture:
    def __init__(self, bus):
        self._bus, self._fault = bus, None

    def grab(self):
        return True

    def retrieve(self):
        bus = self._bus
        self._fault = self._fault or bus.fault  # It stays so until it is opened again.
        if self._fault == "unplugged":
            bus.mended.wait(10)
            raise cv2.error
        pixels = bus.simulator.read().pixels[..., ::-1].copy()
        if self._fault == "frozen":
            return True, bus.last
        bus.last = pixels
        return True, pixels[::2, ::2].copy() if self._fault == "resized" else pixels

    def isOpened(self):
        return True

    def set(self, setting, value):
        return True

    def release(self):
        pass


@pytest.fixture
def bus(monkeypatch):
    judge = Judge()
    bus = Bus(Simulator(small_rig(realtime=True).virtual, ["one"], judge.witness))
    bus.judge = judge
    monkeypatch.setattr(camera, "enumerate_cameras", bus.listed)
    monkeypatch.setattr(cv2, "VideoCapture", bus.open)
    return bus


@pytest.mark.endurance
def test_each_fault_pauses_the_session_which_goes_on_with_the_same_camera(tmp_path, lab, bus):
    faults, troubles = ["unplugged", "frozen", "resized"], []

    def tell(event):
        if isinstance(event, events.Showing) and event.patch and not bus.fault and len(recorded) >= len(troubles) < 3:
            bus.fault, bus.since_s = faults[len(troubles)], bus.simulator.now_s()
        elif isinstance(event, events.Waiting):
            troubles.append((event.reason, bus.simulator.now_s() - bus.since_s))
            bus.fault, bus.index = None, 2
            bus.mended.set()
        elif isinstance(event, events.Recorded):
            recorded.append(event)

    recorded = []
    with closing(camera.OpenCvCamera(CameraSettings(source=0, fixed_exposure=True))) as device:
        rig = replace(bus.simulator.rig(), camera=device, stage=lambda station: None, lens=None)
        protocol = write_protocol(tmp_path, sweeps=[{"distance_m": 3}], frames=8)
        assert record(lab, protocol, small_rig(), rig, Operator(tell))[1] == "complete"
    for (reason, after_s), words in zip(
        troubles, ("Check its connection", "reconnect it", "Set the camera to"), strict=True
    ):
        assert words in reason
        assert after_s < 3
    assert set(bus.opened) == {"C920"}
    assert bus.judge.verdicts(lab) == {"right": 32, "wrong": 0}


def test_the_doctor_gives_a_cameras_true_size_and_rate(tmp_path, bus):
    (finding,) = (each for each in doctor(lab=tmp_path).findings if each.topic == "Cameras")
    assert finding.text.startswith("C920 (source: 0): 320 × 240 pixels at ")
    assert float(finding.text.split()[-4]) == pytest.approx(30, abs=6)
