"""Cameras, consoles and monitors that misbehave as their drivers' own source says that they do."""

import os
import pty
import signal
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from cv2_enumerate_cameras import CameraInfo

from labapp.base.progress import listening
from labapp.cli.terminal import Terminal
from labapp.errors import CameraError, InputError
from labapp.protocol.rig_file import CameraSettings, RigSettings
from labapp.rig import camera
from labapp.rig.camera_modes import best_size
from labapp.session.operator import Command
from tests.support import needs


class Driver:
    """Stands for `VideoCapture`. It opens at 640 × 480, and takes the nearest size to the one that is asked for."""

    def __init__(self, monkeypatch, sizes=((640, 480),), works=lambda opening, count: True):
        self.sizes, self.works, self.openings = sizes, works, 0
        monkeypatch.setattr(cv2, "VideoCapture", self._open)
        monkeypatch.setattr(camera, "enumerate_cameras", lambda backend: [])
        monkeypatch.setattr(camera, "measure_fps", lambda read: (read(), 30)[1])
        monkeypatch.setattr(camera, "_REOPEN_AFTER_S", 0.1)

    def _open(self, index, backend):
        self.openings += 1
        self._width, self._count = 640, 0
        return self

    def isOpened(self):
        return True

    def set(self, setting, value):
        self._width = value if setting == cv2.CAP_PROP_FRAME_WIDTH else self._width

    def grab(self):
        time.sleep(0.005)
        return True

    def retrieve(self):
        self._count += 1
        width, height = min(self.sizes, key=lambda size: abs(size[0] - self._width))
        return self.works(self.openings, self._count), np.zeros((height, width, 3), np.uint8)

    def read(self):
        """As on DirectShow, it passes on the picture and drops the flag."""
        return self.grab(), self.retrieve()[1]

    def release(self):
        pass


def test_a_camera_that_another_program_holds_is_refused_and_not_recorded_as_black(monkeypatch):
    Driver(monkeypatch, works=lambda opening, count: False)
    with pytest.raises(CameraError, match=r"opened, but has sent nothing.*no other program is using it"):
        camera.OpenCvCamera(CameraSettings(source=0))


def test_a_first_read_that_blocks_for_the_whole_time_out_gets_a_second_try(monkeypatch):
    monkeypatch.setattr(camera, "_OPENING_S", 0.3)
    driver = Driver(monkeypatch, works=lambda opening, count: opening > 1 or bool(time.sleep(0.3)))
    with closing(camera.OpenCvCamera(CameraSettings(source=0, size=(640, 480)))) as device:
        assert device.read().pixels.shape == (480, 640, 3)
    assert driver.openings == 2


def test_one_corrupt_frame_does_not_reopen_the_camera(monkeypatch):
    def works(opening, count):
        if count == 3:
            raise cv2.error
        return True

    driver = Driver(monkeypatch, works=works)
    monkeypatch.setattr(camera, "_REOPEN_AFTER_S", 30)
    with closing(camera.OpenCvCamera(CameraSettings(source=0, size=(640, 480)))) as device:
        assert len([device.read() for _ in range(6)]) == 6
    assert driver.openings == 1


def test_with_no_size_a_camera_runs_in_its_best_usual_mode_and_says_so(monkeypatch):
    Driver(monkeypatch, sizes=((640, 480), (1280, 720)))
    said = []
    with listening(said.append), closing(camera.OpenCvCamera(CameraSettings(source=0))) as device:
        assert device.read().pixels.shape == (720, 1280, 3)
    assert "best usual mode: 1280 × 720 pixels at 30 frames a second" in said[0].text


@pytest.mark.parametrize(
    ("modes", "best"),
    [
        ({(1920, 1080): 30, (1280, 720): 30, (640, 480): 30}, (1920, 1080)),
        ({(1920, 1080): 5, (1280, 720): 30, (640, 480): 30}, (1280, 720)),
        ({(1920, 1080): 15, (1280, 720): 15, (640, 480): 15}, (1920, 1080)),
        ({(1280, 720): 30, (640, 480): 30}, (1280, 720)),
        ({(640, 480): 30}, (640, 480)),
    ],
    ids=["all fast", "slow when large", "dim light", "no 1080p", "only the default"],
)
def test_the_best_mode_is_the_largest_that_is_not_slow(modes, best):
    def try_size(asked):
        size = asked if asked in modes else (640, 480)
        return size, modes[size]

    assert best_size(try_size, None) == best


def test_a_camera_with_no_size_keeps_the_one_that_it_was_calibrated_or_recorded_at():
    def rig(**keys):
        return RigSettings(screen={"name": "A", "width_mm": 500}, camera=keys).with_camera_size([640, 480]).camera.size

    assert (rig(source=0), rig(source=0, size=(800, 600)), rig(source="rtsp://cam/1")) == ((640, 480), (800, 600), None)


@pytest.mark.parametrize("ports", [("1-2", "1-2"), ("1-2", "1-3")], ids=["one camera", "two cameras"])
def test_nodes_of_one_name_are_one_camera_only_on_one_usb_device(tmp_path, monkeypatch, ports):
    for index, port in zip((0, 2), ports, strict=True):
        (interface := tmp_path / port / f"{port}_1.{index}").mkdir(parents=True)
        (interface.parent / "idVendor").write_text("046d")
        (tmp_path / f"video{index}").mkdir()
        (tmp_path / f"video{index}/device").symlink_to(interface)
    nodes = [CameraInfo(index, "Logitech BRIO", f"/dev/video{index}", 0x46D, 0x85E, 0) for index in (2, 0)]
    monkeypatch.setattr(camera, "enumerate_cameras", lambda backend: nodes)
    monkeypatch.setattr(camera, "_VIDEO_NODES", tmp_path)
    if len(set(ports)) == 1:
        assert camera.find_camera("brio").index == 0
    else:
        with pytest.raises(InputError, match="2 cameras match"):
            camera.find_camera("brio")


@pytest.mark.parametrize("is_ctrl_c", [True, False], ids=["Ctrl-C on Windows", "the end of input"])
def test_a_console_read_that_gives_nothing_stops_once(monkeypatch, is_ctrl_c):
    keyboard, console = pty.openpty()
    monkeypatch.setattr("sys.stdin", SimpleNamespace(fileno=lambda: console))
    others = set(threading.enumerate())
    with Terminal(attended=True) as operator:
        (reader,) = (thread for thread in set(threading.enumerate()) - others if thread.name == "keyboard")
        if is_ctrl_c:
            signal.raise_signal(signal.SIGINT)
        os.write(keyboard, b"\x04s\n")  # An empty read, and then a line.
        assert operator.next_command(30) is Command.STOP
        if is_ctrl_c:
            assert operator.next_command(30) is Command.SKIP
            os.write(keyboard, b"\x04")
        reader.join(30)
    os.close(keyboard)
    os.close(console)


@needs.qt
@pytest.mark.parametrize(
    ("environment", "policy"),
    [
        ({"WAYLAND_DISPLAY": "wayland-0"}, "PassThrough"),
        ({"WAYLAND_DISPLAY": "wayland-0", "QT_QPA_PLATFORM": "xcb"}, "Floor"),
        ({}, "Floor"),
    ],
)
def test_fractional_scaling_is_left_on_under_wayland(monkeypatch, environment, policy):
    from labapp.rig.patch_window import rounding_policy

    monkeypatch.setattr(os, "environ", environment)
    assert rounding_policy().name == policy


@needs.qt
def test_the_patch_has_the_windows_own_scale_and_not_its_monitors_whole_number(qapp):
    from contextlib import ExitStack

    from labapp.rig.patch_window import PatchWindow

    class ScaledByCompositor(PatchWindow):
        def devicePixelRatioF(self):
            return 1.25

    monitor = qapp.primaryScreen()
    with ExitStack() as cleanup:
        window = ScaledByCompositor(cleanup)
        cleanup.callback(window.hide)
        cleanup.enter_context(pytest.MonkeyPatch.context()).setattr(
            "labapp.rig.patch_window.keep.presenting", lambda **_: ExitStack()
        )
        assert window.open_on(monitor.name()) == (monitor.size().width() * 1.25, monitor.size().height() * 1.25)
