"""What the runner knows of a rig."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from labapp.images import Array
from labapp.protocol.plan import Station


@dataclass(frozen=True)
class Frame:
    pixels: Array
    time_s: float
    """When it arrived, on the camera's clock."""
    captured_at: datetime


class Screen(Protocol):
    size: tuple[int, int]
    """Width and height, in device pixels."""
    width_mm: float

    def show(self, pixels: Array) -> None:
        """Show RGB pixels of exactly `size`. The camera sees them some unknown time later."""


class Camera(Protocol):
    size: tuple[int, int]
    fps: float
    fixed_exposure: bool

    def read(self) -> Frame:
        """The next frame, in the order of capture. It may be old."""

    def now_s(self) -> float:
        """The camera's clock."""


@dataclass(frozen=True)
class Rig:
    screen: Screen
    camera: Camera
    stage: Callable[[Station], None] = lambda station: None
    """Called when a station is due. A real rig is staged by its operator."""
