"""The ready rooms of the virtual rig. Each gives defaults to some of its settings."""

from typing import Any, NamedTuple


class Room(NamedTuple):
    """A kind of room, monitor and camera to rehearse in."""

    description: str
    settings: dict[str, Any]
    """Those that differ from the ordinary room's."""


ROOMS = {
    "ordinary": Room("An office, a monitor twice as bright as white paper, and a webcam that is locked", {}),
    "ideal": Room(
        "A screen that matches the room from every angle, and a camera that does nothing to its picture",
        {"screen_gain": 1, "black_level": 0, "off_axis_loss": 0, "bloom": 0, "tone_curve": 0, "sharpening": 0},
    ),
    "bright-monitor": Room("A monitor at full brightness in an office", {"screen_gain": 3, "bloom": 0.05}),
    "dim-room": Room(
        "A monitor at full brightness in a dim room, which the camera exposes for",
        {"screen_gain": 6, "bloom": 0.05, "noise": 4, "denoising": 0.4},
    ),
    "flickering-lamps": Room(
        "LED lamps with 40% ripple at 100 Hz, and a shutter of 1/250 s", {"lamp_flicker_pct": 40, "shutter_ms": 4}
    ),
    "window-glare": Room("A window that is reflected in part of a glossy screen", {"glare": 0.35}),
    "dimmed-backlight": Room(
        "A monitor that is turned down, and whose backlight then flickers",
        {"screen_gain": 0.4, "backlight_flicker_pct": 60, "shutter_ms": 6},
    ),
    "cheap-webcam": Room(
        "A 640 × 480 webcam with automatic exposure, harsh processing and JPEG",
        {"size": (640, 480), "fov_deg": 60, "auto_exposure": True, "noise": 5, "blur_px": 0.9}
        | {"tone_curve": 0.6, "sharpening": 1, "jpeg_quality": 70},
    ),
    "phone-stream": Room(
        "A phone's H.264 stream, which is late and has no controls",
        {"screen_gain": 3, "auto_exposure": True, "denoising": 0.5, "h264_crf": 28, "latency_ms": 400},
    ),
}
