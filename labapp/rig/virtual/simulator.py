"""The virtual rig in time: a monitor that scans and fades, and a camera that lags, exposes and adds noise."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from labapp.base.images import Array
from labapp.protocol.model import Pose
from labapp.protocol.plan import Station
from labapp.protocol.rig_file import VirtualSettings
from labapp.rig.devices import Controls, Frame, Rig
from labapp.rig.virtual.cutouts import backdrop, cutouts
from labapp.rig.virtual.lens import pinhole
from labapp.rig.virtual.light import light_level
from labapp.rig.virtual.processing import Processor
from labapp.rig.virtual.scene import Place, VirtualScene

_SCREEN_WIDTH_PX = 1280
_REFRESH_S = 1 / 60
_DRIVER_QUEUE = 4
_DRIFT_PERIOD_S = 20
_ADAPTATION_S = 0.3
_METERED_TARGET = 0.25
_CENTRE_WEIGHT = 0.3  # The screen's part in what automatic exposure meters.
_ROOM_WEIGHT = 0.7
_READOUT_SHARE = 0.8  # Of a frame's time, from the top row to the bottom.
_MAINS_ERROR = 1.0007  # Mains is never in step with a camera's clock, so even bands that should stand still creep.
_LEAST_GHOST = 0.01  # The least share of an earlier frame that counts, where noise reduction has left it.

Truth = list[tuple[Array, float]]
"""Each picture that put any light into a frame, with its largest share of a row.

A picture that noise reduction has carried over from earlier frames counts too.
"""


@dataclass
class _Shown:
    canvas: Array
    since_s: float
    glow: Array | None = None


@dataclass
class _Exposure:
    glow: Array
    """The screen's own light, in its region."""
    truth: Truth
    screen_mean: float = 0
    """The light on and just around the screen, which automatic exposure meters."""
    gain: float = 1
    pixels: Array | None = None
    """The whole picture at that gain, before noise."""


class Simulator:
    """A room with a subject, a screen and a camera.

    `witness` is told the truth about each frame. Nothing that `rig()` hands out tells it.
    """

    def __init__(
        self,
        settings: VirtualSettings,
        subjects: Sequence[str],
        witness: Callable[[Frame, Truth], None] | None = None,
    ) -> None:
        self.settings = settings
        self.screen_size = (
            _SCREEN_WIDTH_PX,
            round(_SCREEN_WIDTH_PX * settings.screen_mm[1] / settings.screen_mm[0]),
        )
        self._witness = witness
        self._cutouts = cutouts(settings.photos, subjects)
        self._random = np.random.default_rng(settings.seed)
        self._backdrop = backdrop(settings.background, settings.size) if settings.background else None
        self._processor = Processor(settings, self._random)
        self.shutter_s = settings.shutter_ms / 1000
        self._traces: Truth = []
        self._shown = [_Shown(np.zeros((*self.screen_size[::-1], 3), np.uint8), -math.inf)]
        self._still: _Exposure | None = None
        """Kept for as long as neither the screen nor the scene changes, which is for most frames."""
        self._gain = 1.0
        self._count = 0
        self._delivered_s = 0.0
        self.stage(Station(0, 1, subjects[0], Pose(3)))
        self._started_s = time.perf_counter()

    def rig(self) -> Rig:
        """Give its devices, as a session sees them."""
        settings = self.settings
        fixed = not settings.auto_exposure and not settings.exposure_drift_pct
        screen = _Screen(self.screen_size, settings.screen_mm[0], self.show)
        camera = _Camera(settings.size, settings.fps, fixed, self.read, self.now_s)
        known_lens = None if settings.distortion else pinhole(settings)
        return Rig(screen, camera, self.stage, self.walk, self.aim, known_lens)

    def stage(self, station: Station) -> None:
        """Set up a station, as an operator would."""
        self.cutout = self._cutouts[station.subject]
        self.light = light_level(self.settings, station.condition)
        self._walked_s = 0.0
        self._is_walking = False
        self.put(station.pose or _stroll(0)[0])

    def walk(self, moving: bool) -> None:
        """Have a free-form subject move, or hold still."""
        self._is_walking = moving

    def aim(self, share: float, angles_deg: tuple[float, float], place: Place) -> None:
        """Hold the screen as calibration asks: at a `share` of the picture's width, turned, and at a `place`."""
        width, height = self.settings.size
        width_mm, height_mm = self.settings.screen_mm
        mm_a_pixel = max(width_mm / width, height_mm / height) / share
        self.put(Pose(pinhole(self.settings).focal_px[0] * mm_a_pixel / 1000, *angles_deg), place)

    def put(self, pose: Pose, place: Place = (0, 0)) -> None:
        """Move the camera to a pose, and take up any change of `cutout` or `light`."""
        self.scene = VirtualScene(self.settings, self.cutout, self._backdrop, pose, place, self.light)
        self._unlit = self._processor.encoded(self.scene.unlit)
        self._unlit_mean = float(self.scene.unlit[::8, ::8].mean())
        self._still = None
        for shown in self._shown:
            shown.glow = None

    def now_s(self) -> float:
        return time.perf_counter() - self._started_s if self.settings.realtime else self._delivered_s

    def show(self, canvas: Array) -> None:
        """Send a picture to the monitor, which takes it up at its next refresh."""
        next_refresh_s = math.floor(self.now_s() / _REFRESH_S + 1) * _REFRESH_S
        self._shown.append(_Shown(canvas, next_refresh_s))
        self._still = None

    def read(self) -> Frame:
        """Expose and deliver the camera's next frame."""
        settings = self.settings
        latency_s = settings.latency_ms / 1000
        arrived = math.floor((self.now_s() - latency_s - settings.jitter_ms / 1000) * settings.fps)
        self._count = max(self._count + 1, arrived - _DRIVER_QUEUE)
        # The frame is complete at `_count / fps`. Jitter delays it, but frames keep their order.
        complete_s = self._count / settings.fps
        lag_s = max(latency_s + self._random.uniform(-1, 1) * settings.jitter_ms / 1000, 0)
        self._delivered_s = max(self._delivered_s, complete_s + lag_s)
        if self._is_walking:
            self._walked_s += 1 / settings.fps
            self.put(*_stroll(self._walked_s))
        pixels, truth = self._expose(complete_s)
        if settings.realtime:
            time.sleep(max(self._delivered_s - self.now_s(), 0))
        frame = Frame(pixels, self._delivered_s, datetime.now(UTC))
        if self._witness:
            self._witness(frame, truth)
        return frame

    def _expose(self, complete_s: float) -> tuple[Array, Truth]:
        settings = self.settings
        exposure = self._still or self._gather_light(complete_s)
        if settings.auto_exposure:
            metered = _ROOM_WEIGHT * self._unlit_mean + _CENTRE_WEIGHT * exposure.screen_mean
            step = 1 - math.exp(-1 / settings.fps / _ADAPTATION_S)
            self._gain *= (_METERED_TARGET / metered / self._gain) ** step
        drift = settings.exposure_drift_pct / 100 * math.sin(2 * math.pi * complete_s / _DRIFT_PERIOD_S)
        gain = self._gain * (1 + drift)
        flickers = settings.lamp_flicker_pct or settings.backlight_flicker_pct
        if exposure.pixels is None or gain != exposure.gain or flickers:
            exposure.gain = gain
            exposure.pixels = self._develop(exposure.glow, gain, complete_s)
        return self._processor.delivered(exposure.pixels), self._with_ghosts(exposure.truth)

    def _develop(self, glow: Array, gain: float, complete_s: float) -> Array:
        settings = self.settings
        region = self.scene.screen_region
        closes_s = self._closes_s(complete_s)
        lamps = gain * self._ripple(settings.lamp_flicker_pct, 2 * settings.mains_hz * _MAINS_ERROR, closes_s)
        backlight = gain * self._ripple(settings.backlight_flicker_pct, settings.backlight_hz, closes_s)
        pixels = self._processor.toned(self._unlit, lamps if settings.lamp_flicker_pct else gain)
        light = self.scene.unlit[region] * lamps[region[0], None, None] + glow * backlight[region[0], None, None]
        pixels[region] = self._processor.toned(self._processor.encoded(light))
        return pixels

    def _closes_s(self, complete_s: float) -> Array:
        """When the rolling shutter closes on each row."""
        height = self.settings.size[1]
        return complete_s - _READOUT_SHARE / self.settings.fps * (1 - np.arange(height) / height)

    def _ripple(self, depth_pct: float, hz: float, closes_s: Array) -> Array:
        """For each row, the mean of a flickering light while the shutter is open."""
        depth = depth_pct / 100 * np.sinc(hz * self.shutter_s)
        return (1 + depth * np.sin(2 * np.pi * hz * (closes_s - self.shutter_s / 2))).astype(np.float32)

    def _with_ghosts(self, truth: Truth) -> Truth:
        carried = self.settings.denoising
        if not carried:
            return truth
        canvases = {id(canvas): canvas for canvas, _ in (*self._traces, *truth)}
        before, now = ({id(canvas): share for canvas, share in each} for each in (self._traces, truth))
        shares = {key: carried * before.get(key, 0) + (1 - carried) * now.get(key, 0) for key in canvases}
        self._traces = [(canvases[key], share) for key, share in shares.items() if key in now or share >= _LEAST_GHOST]
        return self._traces

    def _gather_light(self, complete_s: float) -> _Exposure:
        exposure = _Exposure(np.zeros_like(self.scene.unlit[self.scene.screen_region]), [])
        shares = self._shares(complete_s)
        for shown, share in shares:
            if shown.glow is None:
                shown.glow = self.scene.glow(shown.canvas)
            exposure.glow += shown.glow * share[:, None, None]
            exposure.truth.append((shown.canvas, float(share.max())))
        panel = self.scene.unlit[self.scene.panel_region]
        exposure.screen_mean = float(panel.sum() + exposure.glow.sum()) / panel.size
        if len(self._shown) == 1 and all(share.min() == 1 for _, share in shares):
            self._still = exposure
        return exposure

    def _shares(self, complete_s: float) -> list[tuple[_Shown, Array]]:
        """For each row of the screen's region, how much of its light comes from each picture."""
        rows = np.arange(self.settings.size[1])[self.scene.screen_region[0]]
        moments_s = self._closes_s(complete_s)[rows, None] - np.linspace(0, self.shutter_s, 5)
        panel_rows = self.scene.panel_region[0]
        # The monitor redraws from the top.
        scan_s = np.interp(rows, (panel_rows.start, panel_rows.stop - 1), (0, _REFRESH_S))[:, None]
        response_s = max(self.settings.response_ms / 1000, 1e-6)
        arrived = [
            (1 - (1 - np.clip((moments_s - shown.since_s - scan_s) / response_s, 0, 1)) ** 2).mean(1)
            for shown in self._shown
        ]
        while len(arrived) > 1 and arrived[1].min() == 1:
            del arrived[0], self._shown[0]
        shares = -np.diff([*arrived, np.zeros(len(rows))], axis=0).astype(np.float32)
        return [(shown, share) for shown, share in zip(self._shown, shares, strict=True) if share.any()]


def _stroll(time_s: float) -> tuple[Pose, Place]:
    """Where a free-form subject is: to and fro, turning and bobbing."""
    to_and_fro, turning, sideways, stepping = (math.sin(2 * math.pi * time_s / period_s) for period_s in (9, 5, 7, 0.6))
    return Pose(4.5 + to_and_fro, 30 * turning), (0.4 * sideways, 0.01 * stepping)


@dataclass
class _Screen:
    size: tuple[int, int]
    width_mm: float
    _show: Callable[[Array], None]

    def show(self, pixels: Array) -> None:
        self._show(pixels)

    def check(self) -> None:
        pass


@dataclass
class _Camera:
    size: tuple[int, int]
    fps: float
    fixed_exposure: bool
    _read: Callable[[], Frame]
    _now_s: Callable[[], float]
    name: str = "virtual"
    controls: Controls | None = None

    def restart(self) -> None:
        pass

    def read(self) -> Frame:
        return self._read()

    def now_s(self) -> float:
        return self._now_s()
