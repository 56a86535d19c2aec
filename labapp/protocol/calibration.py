"""What calibration finds out about a rig."""

from datetime import datetime
from typing import Any

import numpy as np
from pydantic import BaseModel

from labapp.base.images import Array
from labapp.protocol.screen_match import ScreenMatch
from labapp.settings.colour_response import ColourResponse


class Lens(BaseModel):
    """OpenCV's camera model."""

    focal_px: tuple[float, float]
    centre_px: tuple[float, float]
    distortion: tuple[float, ...] = (0, 0, 0, 0, 0)
    focal_sd_px: float = 0
    error_px: float = 0

    @property
    def matrix(self) -> Array:
        """The 3 × 3 camera matrix."""
        (fx, fy), (cx, cy) = self.focal_px, self.centre_px
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


class Calibration(BaseModel):
    """A rig's lens, latency and colours, as they were measured."""

    made_at: datetime
    hardware: dict[str, Any]
    """What must stay the same for this to hold."""
    lens: Lens
    views: int
    latency_ms: float
    response: ColourResponse
    response_error: float
    """In 8-bit levels."""
    controls: dict[str, float]
    """The values at which the camera was locked."""
    screen: ScreenMatch | None = None
    """How the charts were shown. The response is from their levels before scaling."""

    def __str__(self) -> str:
        screen = f"\nScreen: {self.screen}" if self.screen else ""
        return (
            f"Lens: focal length {self.lens.focal_px[0]:.1f} ± {2 * self.lens.focal_sd_px:.1f} px, from {self.views} "
            f"views with an error of {self.lens.error_px:.2f} px.\nLatency: {self.latency_ms:.0f} ms.\n"
            f"Colour response: fitted to within {self.response_error:.1f} levels.{screen}"
        )
