"""What calibration finds out about a rig."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from labapp.images import Array
from labapp.protocol.fields import Settings

GAMMA_LIMITS = (1, 4)
_Gamma = Annotated[float, Field(ge=GAMMA_LIMITS[0], le=GAMMA_LIMITS[1])]
_Colour = tuple[float, float, float]


class Lens(BaseModel):
    """OpenCV's camera model."""

    focal_px: tuple[float, float]
    centre_px: tuple[float, float]
    distortion: tuple[float, ...] = (0, 0, 0, 0, 0)
    focal_sd_px: float = 0
    error_px: float = 0

    @property
    def matrix(self) -> Array:
        (fx, fy), (cx, cy) = self.focal_px, self.centre_px
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


class ColourResponse(Settings):
    """From the levels sent to the screen to those that the camera records."""

    screen_gamma: _Gamma
    mixing: tuple[_Colour, _Colour, _Colour]
    """A row for each of the camera's channels: the light that it gets from each of the screen's."""
    black: _Colour
    camera_gamma: _Gamma

    def __call__(self, levels: Any, as_array: Callable[[Array], Any] = np.asarray) -> Any:
        """`levels` is [..., 3] in [0, 1]: an array, or a tensor if `as_array` makes tensors."""
        mixing, black = (as_array(np.array(part, np.float32)) for part in (self.mixing, self.black))
        return (levels**self.screen_gamma @ mixing.T + black).clip(1e-4, 1) ** (1 / self.camera_gamma)


class Calibration(BaseModel):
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

    def __str__(self) -> str:
        return (
            f"Lens: focal length {self.lens.focal_px[0]:.1f} ± {2 * self.lens.focal_sd_px:.1f} px, from {self.views} "
            f"views with an error of {self.lens.error_px:.2f} px.\nLatency: {self.latency_ms:.0f} ms.\n"
            f"Colour response: fitted to within {self.response_error:.1f} levels."
        )
