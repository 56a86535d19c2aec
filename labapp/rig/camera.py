"""A real camera, through OpenCV."""

import os
import queue
import sys
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import cv2
from cv2_enumerate_cameras import enumerate_cameras

from labapp.errors import InputError, RigError
from labapp.protocol.rig_file import CameraSettings, without_secrets
from labapp.rig.devices import Frame

SILENCE_S = 3
_OPENING_S = 10
_QUEUED_FRAMES = 8
_BACKEND = {"win32": cv2.CAP_DSHOW, "darwin": cv2.CAP_AVFOUNDATION}.get(sys.platform, cv2.CAP_V4L2)


class OpenCvCamera:
    """A thread reads without pause, so that old frames never pile up in the driver or the network."""

    def __init__(self, settings: CameraSettings) -> None:
        self.fixed_exposure = settings.fixed_exposure
        self._settings = settings
        self._name = f"The camera {without_secrets(settings.source)!r}"
        self._frames: queue.Queue[Frame] = queue.Queue(_QUEUED_FRAMES)
        self._closing = threading.Event()
        capture = self._open()
        if not capture.isOpened():
            raise RigError(
                f"{self._name} did not open. Check that it is connected and free of other programs, "
                "and that the system's privacy settings let this terminal use it."
            )
        self._thread = threading.Thread(target=self._grab, args=(capture,), name="camera", daemon=True)
        self._thread.start()
        try:
            height, width = self._next(_OPENING_S).pixels.shape[:2]
            self.size = settings.size or (width, height)
            self.fps = self._measure_fps()
        except BaseException:
            self.close()
            raise

    def read(self) -> Frame:
        frame = self._next(SILENCE_S)
        height, width = frame.pixels.shape[:2]
        if (width, height) != self.size:
            raise RigError(
                f"{self._name} gives {width} × {height} pixels, not {self.size[0]} × {self.size[1]}. "
                "Set the camera to that size, or change `size` in the rig file."
            )
        return frame

    def now_s(self) -> float:
        return time.perf_counter()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_OPENING_S)

    def _next(self, patience_s: float) -> Frame:
        try:
            return self._frames.get(timeout=patience_s)
        except queue.Empty:
            raise RigError(f"{self._name} has sent nothing for {patience_s:g} s. Check its connection.") from None

    def _measure_fps(self) -> float:
        """Drivers report the rate that was asked for. The first frames come in a burst, and are left out."""
        first = self.read()
        while (start := self.read()).time_s < first.time_s + 0.5:
            pass
        count = 1
        while (elapsed_s := self.read().time_s - start.time_s) < 1:
            count += 1
        return count / elapsed_s

    def _grab(self, capture: cv2.VideoCapture) -> None:
        while not self._closing.is_set():
            delivered, pixels = capture.read()
            if delivered:
                frame = Frame(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), self.now_s(), datetime.now(UTC))
                if self._frames.full():
                    with suppress(queue.Empty):
                        self._frames.get_nowait()
                self._frames.put(frame)
            elif not self._closing.wait(0.5):
                capture.release()
                with suppress(InputError):
                    capture = self._open()
        capture.release()

    def _open(self) -> cv2.VideoCapture:
        source = self._settings.source
        # OpenCV and FFmpeg would print the stream's URL, password and all.
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        if isinstance(source, str) and "://" in source:
            options = {
                cv2.CAP_PROP_OPEN_TIMEOUT_MSEC: _OPENING_S * 1000,
                cv2.CAP_PROP_READ_TIMEOUT_MSEC: SILENCE_S * 1000,
                cv2.CAP_PROP_N_THREADS: 1,  # Each further decoding thread holds a frame back.
            }
            return cv2.VideoCapture(source, cv2.CAP_FFMPEG, [part for option in options.items() for part in option])
        capture = cv2.VideoCapture(source if isinstance(source, int) else camera_index(source), _BACKEND)
        mode: list[tuple[int, float]] = []
        if size := self._settings.size:
            mode += [(cv2.CAP_PROP_FRAME_WIDTH, size[0]), (cv2.CAP_PROP_FRAME_HEIGHT, size[1])]
        if self._settings.fps:
            mode.append((cv2.CAP_PROP_FPS, self._settings.fps))
        # Uncompressed, USB 2 carries a few frames a second. V4L2 wants MJPG asked for first, DirectShow last.
        mode.insert(
            0 if _BACKEND == cv2.CAP_V4L2 else len(mode),
            (cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG")),
        )
        for setting, value in mode:
            capture.set(setting, value)
        return capture


def camera_index(name: str) -> int:
    """The one camera with this name or device path, or else with a name that contains it."""
    cameras = enumerate_cameras(_BACKEND)
    device = str(Path(name).resolve()) if name.startswith("/dev/") else name
    exact = [camera for camera in cameras if camera.name.casefold() == name.casefold() or camera.path == device]
    matches = exact or [camera for camera in cameras if name.casefold() in camera.name.casefold()]
    if len(matches) == 1:
        return matches[0].index
    known = ", ".join(f"{camera.index}: {camera.name!r}" for camera in cameras) or "none"
    problem = f"{len(matches)} cameras match {name!r}; give an index" if matches else f"No camera is named {name!r}"
    raise InputError(f"{problem}. This computer has: {known}.")
