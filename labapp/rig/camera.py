"""A real camera, through OpenCV."""

import os
import queue
import re
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import cv2
from cv2_enumerate_cameras import CameraInfo, enumerate_cameras

from labapp.base.progress import notify
from labapp.errors import CameraError, InputError, RigError
from labapp.protocol.rig_file import CameraSettings, without_secrets
from labapp.rig.camera_modes import best_size
from labapp.rig.controls import DriverControls
from labapp.rig.devices import Controls, Frame, measure_fps

SILENCE_S = 2
"""A camera that sends nothing for so long has failed."""
_REOPEN_AFTER_S = 0.5  # Of reads that fail. One corrupt frame is no reason, since reopening takes seconds.
_RETRY_READ_AFTER_S = 0.02
_OPENING_S = 10
_FIRST_FRAME_S = 25  # V4L2's read blocks for 10 s, and a camera that was stuck may work once it is opened again.
_MAX_FIRST_OPENINGS = 3
_QUEUED_FRAMES = 8
_BACKEND = {"win32": cv2.CAP_DSHOW, "darwin": cv2.CAP_AVFOUNDATION}.get(sys.platform, cv2.CAP_V4L2)
_VIDEO_NODES = Path("/sys/class/video4linux")
_CHECK_ACCESS = (
    "Check that it is connected, that no other program is using it, "
    "and that the system's privacy settings let this terminal use it."
)


class OpenCvCamera:
    """A webcam, capture card or stream.

    A thread reads without pause, so that old frames never pile up in the driver or the network.
    """

    def __init__(self, settings: CameraSettings) -> None:
        self.fixed_exposure = settings.fixed_exposure
        self._settings = settings
        self._title = f"The camera {without_secrets(settings.source)!r}"
        self._asked_size = settings.size
        self._thread: threading.Thread | None = None
        self._is_stuck = threading.Event()
        self._requests: queue.SimpleQueue[tuple[Callable[[Any], Any], Future[Any]]] = queue.SimpleQueue()
        self._driver = DriverControls(_BACKEND, self._ask)
        self._device = None if settings.is_stream else find_camera(settings.source)
        self._has_twin = bool(self._device and [camera.name for camera in cameras()].count(self._device.name) > 1)
        self.controls: Controls | None = None if settings.is_stream else self._driver
        self.name = self._device.name if self._device else str(without_secrets(settings.source))
        if settings.size or settings.is_stream:
            self._start(settings.size)
        else:
            self._start_in_best_mode()

    def read(self) -> Frame:
        frame = self._next(SILENCE_S)
        height, width = frame.pixels.shape[:2]
        if (width, height) != self.size:
            self.restart()
            raise CameraError(
                f"{self._title} gives {width} × {height} pixels, not {self.size[0]} × {self.size[1]}. "
                "Set the camera to that size, or change `size` in the rig file."
            )
        return frame

    def now_s(self) -> float:
        return time.perf_counter()

    def restart(self) -> None:
        self._is_stuck.set()

    def close(self) -> None:
        if self._thread:
            self._closing.set()
            self._thread.join(_OPENING_S)

    def _start_in_best_mode(self) -> None:
        best = best_size(self._try_size, self._settings.fps)
        if best != self.size:
            self._try_size(best)
        self._asked_size = self.size
        notify(
            f"{self._title} has no `size` in the rig file, so it runs in its best usual mode: "
            f"{self.size[0]} × {self.size[1]} pixels at {self.fps:.0f} frames a second."
        )

    def _try_size(self, size: tuple[int, int]) -> tuple[tuple[int, int], float]:
        self.close()
        self._start(size)
        return self.size, self.fps

    def _start(self, size: tuple[int, int] | None) -> None:
        """Open it, and wait for frames."""
        self._asked_size = size
        self._frames: queue.Queue[Frame] = queue.Queue(_QUEUED_FRAMES)
        self._closing = threading.Event()
        self._openings = 0
        capture = self._open()
        if not capture.isOpened():
            raise RigError(f"{self._title} did not open. {_CHECK_ACCESS}")
        self._thread = threading.Thread(target=self._grab, args=(capture, self._closing), name="camera", daemon=True)
        self._thread.start()
        try:
            height, width = self._first_frame().pixels.shape[:2]
            self.size: tuple[int, int] = self._settings.size or (width, height)
            self.fps: float = measure_fps(self.read)
        except BaseException:
            self.close()
            raise

    def _first_frame(self) -> Frame:
        give_up_at_s = time.monotonic() + (_OPENING_S if self._settings.is_stream else _FIRST_FRAME_S)
        while time.monotonic() < give_up_at_s and self._openings <= _MAX_FIRST_OPENINGS:
            with suppress(queue.Empty):
                return self._frames.get(timeout=_REOPEN_AFTER_S)
        advice = "Check its connection." if self._settings.is_stream else _CHECK_ACCESS
        raise CameraError(f"{self._title} opened, but has sent nothing. {advice}")

    def _next(self, patience_s: float) -> Frame:
        try:
            return self._frames.get(timeout=patience_s)
        except queue.Empty:
            raise self._silent(patience_s) from None

    def _silent(self, for_s: float) -> CameraError:
        return CameraError(f"{self._title} has sent nothing for {for_s:g} s. Check its connection.")

    def _ask(self, request: Callable[[Any], Any]) -> Any:
        """A `VideoCapture` may be used by one thread only."""
        answer: Future[Any] = Future()
        self._requests.put((request, answer))
        try:
            return answer.result(SILENCE_S)
        except TimeoutError:
            answer.cancel()
            raise self._silent(SILENCE_S) from None

    def _grab(self, capture: cv2.VideoCapture, closing: threading.Event) -> None:
        good_at_s = time.monotonic()
        while not closing.is_set():
            try:
                delivered = self._take_frame(capture)
            except cv2.error:  # Such as for a corrupt MJPG frame.
                delivered = False
            if delivered:
                good_at_s = time.monotonic()
            has_failed = time.monotonic() > good_at_s + _REOPEN_AFTER_S
            if not (has_failed or self._is_stuck.is_set()):
                closing.wait(0 if delivered else _RETRY_READ_AFTER_S)
            elif not closing.wait(_REOPEN_AFTER_S):
                capture.release()
                with suppress(InputError, OSError, cv2.error):
                    capture = self._open()
                self._is_stuck.clear()
                good_at_s = time.monotonic()
        with suppress(cv2.error):
            self._driver.put_back(capture)
        capture.release()

    def _take_frame(self, capture: cv2.VideoCapture) -> bool:
        # On DirectShow, `read` claims success with a blank frame while another program holds the camera.
        delivered, pixels = capture.retrieve() if capture.grab() else (False, None)
        if not delivered or pixels is None:
            return False
        frame = Frame(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), self.now_s(), datetime.now(UTC))
        if self._frames.full():
            with suppress(queue.Empty):
                self._frames.get_nowait()
        self._frames.put(frame)
        while not self._requests.empty():
            request, answer = self._requests.get()
            if answer.set_running_or_notify_cancel():
                answer.set_result(request(capture))
        return True

    def _open(self) -> cv2.VideoCapture:
        source = self._settings.source
        self._openings += 1
        # OpenCV and FFmpeg would print the stream's URL, password and all.
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        if self._settings.is_stream:
            options = {
                cv2.CAP_PROP_OPEN_TIMEOUT_MSEC: _OPENING_S * 1000,
                cv2.CAP_PROP_READ_TIMEOUT_MSEC: SILENCE_S * 1000,
                cv2.CAP_PROP_N_THREADS: 1,  # Each further decoding thread holds a frame back.
            }
            return cv2.VideoCapture(source, cv2.CAP_FFMPEG, [part for option in options.items() for part in option])
        capture = cv2.VideoCapture(self._index(), _BACKEND)
        mode: list[tuple[int, float]] = []
        if size := self._asked_size:
            mode += [(cv2.CAP_PROP_FRAME_WIDTH, size[0]), (cv2.CAP_PROP_FRAME_HEIGHT, size[1])]
        if self._settings.fps:
            mode.append((cv2.CAP_PROP_FPS, self._settings.fps))
        # Uncompressed, USB 2 carries a few frames a second. V4L2 wants MJPG asked for first, DirectShow last.
        position = 0 if _BACKEND == cv2.CAP_V4L2 else len(mode)
        mode.insert(position, (cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG")))
        for setting, value in mode:
            capture.set(setting, value)
        self._driver.send_again(capture)
        return capture

    def _index(self) -> int:
        """Indices change when a camera is plugged in again, and another camera may then have this one's."""
        if self._device is None:
            return int(self._settings.source)
        namesakes = [camera for camera in cameras() if camera.name == self._device.name]
        if self._has_twin:
            namesakes = [camera for camera in namesakes if camera.path == self._device.path]
        if len(namesakes) != 1:
            raise InputError(f"{self._title} is not connected.")
        return namesakes[0].index


def cameras() -> list[CameraInfo]:
    """List this computer's cameras, without opening any.

    Linux lists a camera's infrared sensor as a second node of the same name. Only the first, in colour, is kept.
    """
    first_nodes: dict[tuple[str, Path | int], CameraInfo] = {}
    for camera in sorted(enumerate_cameras(_BACKEND), key=lambda camera: camera.index):
        first_nodes.setdefault((camera.name, _usb_device(camera) or camera.index), camera)
    return list(first_nodes.values())


def _usb_device(camera: CameraInfo) -> Path | None:
    """A node's `device` leads to one interface, such as `1-2:1.0`, within the folder of its USB device."""
    if not str(camera.path).startswith("/dev/"):
        return None
    interface = (_VIDEO_NODES / Path(str(camera.path)).name / "device").resolve()
    return interface.parent if (interface.parent / "idVendor").exists() else None


def find_camera(source: int | str) -> CameraInfo | None:
    """Find the one camera with this index, name or device path, or else with a name that contains it.

    None for an index that the system does not list: it may still open.
    """
    listed = cameras()
    if isinstance(source, int):
        return next((camera for camera in listed if camera.index == source), None)
    device = str(Path(source).resolve()) if source.startswith("/dev/") else source
    exact = [camera for camera in listed if camera.name.casefold() == source.casefold() or camera.path == device]
    matches = exact or [camera for camera in listed if source.casefold() in camera.name.casefold()]
    if len(matches) == 1:
        return matches[0]
    known = ", ".join(f"{camera.index}: {camera.name!r}" for camera in listed) or "none"
    if matches:
        raise InputError(f"{len(matches)} cameras match {source!r}; give an index. This computer has: {known}.")
    # Anything but plain words may be a piece of a mistyped address, with its password.
    if not re.fullmatch(r"[\w ()-]+|/dev/[\w/-]+", source):
        raise InputError(
            "The camera's source is neither a camera's name nor a stream's address, such as rtsp://host. "
            f"This computer has: {known}."
        )
    raise InputError(f"No camera is named {source!r}. This computer has: {known}.")
