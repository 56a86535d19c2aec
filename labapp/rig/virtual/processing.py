"""What the virtual camera does to its sensor's picture: gain, tone curve, sharpening, noise and compression."""

import math
from fractions import Fraction

import cv2
import numpy as np

from labapp.base.images import GAMMA, Array
from labapp.protocol.rig_file import VirtualSettings

_NOISE_OFFSETS = 2**20
_SHARPENING_PX = 1
_STRIPS = 120  # Rows that share a gain. A band of flicker is tens of strips high.
_LEVELS = np.arange(256, dtype=np.float32) / 255


class Processor:
    """Turns light into frames. The steps that a still scene needs only once are apart from those of each frame."""

    def __init__(self, settings: VirtualSettings, random: np.random.Generator) -> None:
        self._settings = settings
        self._random = random
        # A colour response has its camera's tone curve in it.
        self._tone_curve = 0 if settings.response else settings.tone_curve
        # Drawing fresh noise would take most of a frame's time; each frame takes a random slice of this.
        noise = random.standard_normal(math.prod(settings.size) * 3 + _NOISE_OFFSETS, np.float32)
        self._noise = (noise * settings.noise).round().clip(-127, 127).astype(np.int8)
        self._last: Array | None = None
        self._stream = None if settings.h264_crf is None else _H264(settings)

    def encoded(self, light: Array) -> Array:
        """Give the sharpened 8-bit levels of some light, before the tone curve."""
        levels = cv2.convertScaleAbs(cv2.pow(light, 1 / GAMMA), alpha=255)
        if amount := self._settings.sharpening:
            return cv2.addWeighted(levels, 1 + amount, cv2.GaussianBlur(levels, (5, 5), _SHARPENING_PX), -amount, 0)
        return levels

    def toned(self, levels: Array, gains: Array | float = 1) -> Array:
        """Multiply the light of `encoded` levels by a gain, or by one for each row, and apply the tone curve."""
        if np.ndim(gains) == 0:
            return cv2.LUT(levels, self._tables(np.array([gains]))[0])
        height = math.ceil(len(levels) / _STRIPS)
        toned = np.empty_like(levels)
        for strip, table in enumerate(self._tables(np.asarray(gains)[::height])):
            rows = slice(strip * height, (strip + 1) * height)
            cv2.LUT(levels[rows], table, toned[rows])
        return toned

    def delivered(self, pixels: Array) -> Array:
        """Give the next frame of a toned picture: with noise, noise reduction and compression."""
        settings = self._settings
        start = self._random.integers(_NOISE_OFFSETS)
        pixels = cv2.add(pixels, self._noise[start : start + pixels.size].reshape(pixels.shape), dtype=cv2.CV_8U)
        if settings.denoising:
            last = pixels if self._last is None else self._last
            pixels = self._last = cv2.addWeighted(last, settings.denoising, pixels, 1 - settings.denoising, 0)
        if settings.jpeg_quality:
            options = [cv2.IMWRITE_JPEG_QUALITY, settings.jpeg_quality]
            jpeg = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)[1]
            pixels = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB))
        return self._stream.passed(pixels) if self._stream else pixels

    def _tables(self, gains: Array) -> Array:
        levels = np.minimum(gains[:, None].astype(np.float32) ** np.float32(1 / GAMMA) * _LEVELS, 1)
        s_curve = levels * levels * (3 - 2 * levels)
        return (255 * (levels + self._tone_curve * (s_curve - levels)) + 0.5).astype(np.uint8)


class _H264:
    """An encoder and a decoder that hold no frame back, as in a live stream."""

    def __init__(self, settings: VirtualSettings) -> None:
        import av  # Few rooms need it, and it is slow to load.

        self._to_frame = av.VideoFrame.from_ndarray
        self._decoder = av.CodecContext.create("h264", "r")
        self._decoder.thread_count = 1
        encoder = av.CodecContext.create("libx264", "w")
        assert isinstance(encoder, av.VideoCodecContext)
        encoder.width, encoder.height = settings.size
        encoder.pix_fmt = "yuv420p"
        encoder.framerate = Fraction(round(settings.fps))
        encoder.time_base = 1 / encoder.framerate
        encoder.gop_size = round(2 * settings.fps)
        encoder.thread_count = 1
        encoder.options = {"crf": str(settings.h264_crf), "preset": "veryfast", "tune": "zerolatency"}
        self._encoder = encoder
        self._count = 0

    def passed(self, pixels: Array) -> Array:
        frame = self._to_frame(cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420).view(np.uint8), "yuv420p")
        frame.pts = self._count
        self._count += 1
        (packet,) = self._encoder.encode(frame)
        (decoded,) = self._decoder.decode(packet)
        return cv2.cvtColor(decoded.to_ndarray(), cv2.COLOR_YUV2RGB_I420)
