"""A rig file: what measures."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_serializer, model_validator

from labapp.base.text import hide_secrets, public_address
from labapp.errors import InputError, suggestion
from labapp.protocol.rooms import ROOMS
from labapp.settings.colour_response import ColourResponse
from labapp.settings.document import Document, read_document
from labapp.settings.fields import (
    EmptyMeansDefaults,
    ExactName,
    File,
    Internal,
    NoneOr,
    OneOrMore,
    RecordedName,
    Settings,
    is_from_file,
    refusal,
    refuse_repeats,
)

RULER_ERROR_MM = 1
"""A size that was read off a ruler may be this much over."""

_READY_RIG = re.compile(r"virtual(:(?P<room>[\w-]+))?")
_STREAM = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_ANY_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+:", re.IGNORECASE)  # One letter would be a Windows drive.
_Side = Annotated[int, Field(ge=64, le=8192)]


def _split_size(size: Any) -> Any:
    """Read `1280x720` as a pair."""
    return re.split(r"\s*[xX×]\s*", size) if isinstance(size, str) else size


_Size = Annotated[tuple[_Side, _Side], BeforeValidator(_split_size, str | tuple[_Side, _Side])]
_Fps = Annotated[float, Field(ge=1, le=240)]
_FieldOfView = Annotated[float, Field(ge=5, le=140)]
_Percent = Annotated[float, Field(ge=0, le=100)]
_ScreenMm = Annotated[float, Field(ge=50, le=10_000)]
_Light = Annotated[float, Field(ge=0.01, le=4)]


class Mounting(Settings):
    """Where the screen hangs on a subject. It places the subject's box when no detector sees the subject."""

    subject_height_m: float = Field(1.75, ge=0.5, le=2.5)
    screen_centre_m: float = Field(1.15, ge=0.1, le=2.5)

    @model_validator(mode="after")
    def _on_the_subject(self) -> Self:
        if self.screen_centre_m > self.subject_height_m:
            raise refusal("screen_centre_m is above the subject's head. Measure it from the feet.", "screen_centre_m")
        return self


class ScreenSettings(Mounting):
    """A real rig's monitor."""

    name: ExactName
    width_mm: _ScreenMm


def without_secrets(source: int | str) -> int | str:
    """Give a camera's source as it may be printed or stored: of a stream, only the scheme, host and port."""
    return source if isinstance(source, int) else public_address(source)


def _index_or_text(source: Any, info: ValidationInfo) -> Any:
    if isinstance(source, list | dict):
        raise refusal("source must be one index, name or address. Put an address in quotes.")
    if re.fullmatch(r"[0-9]{1,4}", str(source)):
        return int(source)
    if not (is_from_file(info) and isinstance(source, str)) or _STREAM.match(source):
        return source
    if "://" in source or hide_secrets(source) != source:
        raise refusal("source looks like a stream's address, but must start with a scheme and ://, as in rtsp://host.")
    return source


class CameraSettings(Settings):
    """A real rig's camera."""

    source: Annotated[int | str, BeforeValidator(_index_or_text), Field(repr=False)]
    """An index, a device's name, or a stream's address."""
    size: _Size | None = None
    fps: _Fps | None = None
    fov_deg: _FieldOfView | None = None
    """Horizontal. It lets `check` tell what the camera will see, before the rig is calibrated."""
    fixed_exposure: bool = False
    """That it was locked in its own software. This is tested, not believed."""

    @property
    def is_stream(self) -> bool:
        return "://" in str(self.source)

    @field_serializer("source")
    def _hide_secrets(self, source: int | str) -> int | str:
        return without_secrets(source)


class Photo(Settings):
    """A photograph that the virtual rig cuts a subject out of."""

    file: File
    subject: RecordedName | None = None
    box: tuple[int, int, int, int] | None = None


def _photo(entry: Any) -> Any:
    return {"file": entry} if isinstance(entry, str) else entry


def _sixteen_by_nine(width_mm: Any) -> Any:
    if re.fullmatch(r"[0-9]+(\.[0-9]*)?", str(width_mm)):
        return float(width_mm), round(float(width_mm) * 9 / 16, 1)
    return width_mm


def _unknown_room(name: str) -> str:
    return f"There is no ready room named {hide_secrets(name)!r}. {suggestion(name, ROOMS)}"


class VirtualSettings(Mounting):
    """A simulated screen, camera and subject."""

    room: str = Field("ordinary", json_schema_extra={"enum": [*ROOMS]})
    """A ready room, which gives defaults to the other keys."""
    size: _Size = (1280, 720)
    fps: _Fps = 30
    latency_ms: float = Field(120, ge=0, le=60_000)
    jitter_ms: float = Field(40, ge=0, le=1_000)
    realtime: bool = False
    fov_deg: _FieldOfView = 70
    distortion: float = Field(0, ge=-0.2, le=0.5)
    """The share by which the lens draws the picture's corners inwards."""
    colours_of: ExactName | None = None
    """A calibrated rig, whose colour response becomes `response`."""
    response: ColourResponse | None = None
    screen_mm: Annotated[
        tuple[_ScreenMm, _ScreenMm], BeforeValidator(_sixteen_by_nine, _ScreenMm | tuple[_ScreenMm, _ScreenMm])
    ] = (527, 296)
    response_ms: float = Field(12, ge=0, le=200)
    screen_gain: float = Field(2, ge=0.05, le=20)
    """The screen's white, as a multiple of white paper in the usual light."""
    black_level: float = Field(0.001, ge=0, le=0.1)
    """The screen's black, as a share of its white."""
    off_axis_loss: float = Field(0.3, ge=0, le=0.8)
    """The share of its brightness that the screen loses when it is seen from 45°."""
    glare: float = Field(0, ge=0, le=4)
    """How bright a window's reflection in part of the screen is, as a multiple of white paper."""
    bloom: float = Field(0.03, ge=0, le=0.3)
    """The share of the screen's light that the lens spreads around it."""
    lamp_flicker_pct: _Percent = 0
    mains_hz: float = Field(50, ge=45, le=65)
    """Lamps flicker at twice this rate."""
    backlight_flicker_pct: _Percent = 0
    backlight_hz: float = Field(220, ge=50, le=30_000)
    shutter_ms: float = Field(10, ge=0.1, le=100)
    """It decides how much flicker is seen, and not how bright the picture is."""
    tone_curve: float = Field(0.3, ge=0, le=1)
    """How far the camera's levels are bent towards an S-curve."""
    sharpening: float = Field(0.4, ge=0, le=3)
    denoising: float = Field(0, ge=0, le=0.9)
    """The share of each frame that is carried into the next."""
    jpeg_quality: Annotated[Annotated[int, Field(ge=1, le=100)] | None, NoneOr] = None
    h264_crf: Annotated[Annotated[int, Field(ge=1, le=51)] | None, NoneOr] = None
    background: File | None = None
    """A photograph, in place of the wall and the floor."""
    blur_px: float = Field(0.7, ge=0, le=10)
    noise: float = Field(2, ge=0, le=25)
    light: _Light = 1
    """How brightly the room is lit, as a multiple of the usual. The screen has its own light."""
    light_by_condition: Annotated[dict[RecordedName, _Light], Field(max_length=100), EmptyMeansDefaults] = Field(
        default_factory=dict
    )
    """The `light` under a protocol's conditions. Common names, such as bright, dim and dark, need no entry."""
    auto_exposure: bool = False
    exposure_drift_pct: float = Field(0, ge=0, le=90)
    photos: Annotated[
        tuple[Annotated[Photo, BeforeValidator(_photo, str | Photo)], ...], Field(max_length=100), OneOrMore
    ] = ()
    seed: int = Field(0, ge=0, lt=2**63)

    @model_validator(mode="before")
    @classmethod
    def _with_rooms_defaults(cls, data: Any) -> Any:
        if not (isinstance(data, dict) and isinstance(data.get("room"), str)):
            return data
        name = data["room"].lower()
        if name not in ROOMS:
            raise refusal(_unknown_room(data["room"]), "room")
        return ROOMS[name].settings | data | {"room": name}

    @model_validator(mode="after")
    def _size_suits_h264(self) -> Self:
        if self.h264_crf and any(side % 2 for side in self.size):
            raise refusal("H.264 needs a size whose width and height are even.", "size")
        return self

    @model_validator(mode="after")
    def _one_photo_a_subject(self) -> Self:
        refuse_repeats((photo.subject for photo in self.photos if photo.subject), "subject", "photos")
        return self


class RigSettings(Settings):
    """What measures: a real screen and camera, or a virtual rig."""

    name: ExactName | None = None
    screen: ScreenSettings | None = None
    camera: CameraSettings | None = None
    virtual: Annotated[VirtualSettings | None, EmptyMeansDefaults] = None
    own_devices: Annotated[bool | None, Internal] = None
    """True if the screen and the camera are objects that a program gave. They cannot be opened from these settings."""

    _file: Path | None = None

    @property
    def file(self) -> Path | None:
        """The file that it was read from, if any."""
        return self._file

    @model_validator(mode="after")
    def _real_or_virtual(self) -> Self:
        if self.virtual and (self.screen or self.camera):
            raise refusal("A rig is virtual, or has a screen and a camera; not both.", "virtual")
        if not self.virtual and not (self.screen and self.camera):
            missing = "camera" if self.screen else "screen"
            raise refusal(f"The key {missing!r} is missing.")
        return self

    def with_camera_size(self, size: Sequence[int] | None) -> Self:
        """Give a camera that has no `size` the one that it had before, since its best mode depends on the light."""
        if not size or not self.camera or self.camera.size or self.camera.is_stream or self.own_devices:
            return self
        return self.model_copy(update={"camera": self.camera.model_copy(update={"size": tuple(size)})})

    @property
    def mounting(self) -> Mounting:
        """Where the screen hangs, on either kind of rig."""
        mounting = self.virtual or self.screen
        assert mounting
        return mounting


def read_rig(rig: str | Path) -> RigSettings:
    """Read a rig's settings. `rig` is a file, the word `virtual`, or that word and a room: `virtual:dim-room`."""
    if ready := _READY_RIG.fullmatch(str(rig).lower()):
        room = ready["room"] or "ordinary"
        if room not in ROOMS:
            raise InputError(_unknown_room(room))
        return RigSettings(name=ready[0].replace(":", "-"), virtual=VirtualSettings(room=room))
    if _is_address(str(rig)):
        raise InputError(
            "The rig must be a file or `virtual`, and this looks like a stream's address. "
            "Put the address in a rig file, as the camera's `source`."
        )
    return rig_in(read_document(Path(rig)))


def stored_rig(stored: dict[str, Any]) -> RigSettings:
    """Make a rig's settings of what a session stored, which is every setting of its day that had a value."""
    if "virtual" not in stored:
        return RigSettings.model_validate(stored)
    # One that names no room is from before rooms had optics. A room's defaults must not fill what was left empty.
    unsaid = {"room": "ideal", "jpeg_quality": None, "h264_crf": None}
    return RigSettings.model_validate(stored | {"virtual": unsaid | stored["virtual"]})


def _is_address(rig: str) -> bool:
    if os.path.exists(rig) or Path(rig).suffix.lower() in (".yaml", ".yml"):  # noqa: PTH110 (a long name is no error)
        return False
    return "@" in rig or "://" in rig or bool(_ANY_SCHEME.match(rig)) or hide_secrets(rig) != rig


def rig_in(document: Document) -> RigSettings:
    """Make a rig's settings of a rig file's text, which need not have been saved."""
    settings = document.validate(RigSettings)
    for index, photo in enumerate(settings.virtual.photos if settings.virtual else ()):
        if not photo.file.is_file():
            raise document.error(("virtual", "photos", index), f"There is no photograph at {photo.file}.")
    if settings.virtual and (background := settings.virtual.background) and not background.is_file():
        raise document.error(("virtual", "background"), f"There is no photograph at {background}.")
    settings._file = document.path.resolve()
    return settings.model_copy(update={"name": settings.name or document.path.stem})
