"""What a running session tells its operator. Events come from several threads."""

from dataclasses import dataclass
from pathlib import Path

from labapp.base.boxes import Box
from labapp.base.images import Array
from labapp.base.progress import Notice, Progress
from labapp.detectors.scores import Scores
from labapp.figures.palette import Look
from labapp.protocol.model import Protocol
from labapp.protocol.plan import Station


@dataclass(frozen=True)
class Step:
    """Calibration has come to its next step."""

    number: int
    count: int
    words: str


@dataclass(frozen=True)
class Started:
    """Recording begins, or is resumed."""

    session_id: int
    protocol: Protocol
    simulated: bool
    showings_done: int
    unscored: int
    looks: dict[str, Look]


@dataclass(frozen=True)
class StationDue:
    """A station is to be staged."""

    station: Station
    is_retake: bool


@dataclass(frozen=True)
class Guidance:
    """What the camera makes of a station that is being staged."""

    measured: tuple[float | None, ...]
    """Distance, yaw and pitch."""
    reading: str
    advice: str
    is_in_place: bool

    @classmethod
    def unmeasured(cls, advice: str, *, is_in_place: bool = False) -> "Guidance":
        """Give advice that comes with no measurement."""
        return cls((None, None, None), "", advice, is_in_place)


@dataclass(frozen=True)
class Meter:
    """How the camera records the screen's white, for an operator who can turn the monitor up or down."""

    white_level: float
    """From 0 to 255."""
    limit: float
    """Above this level, labapp would have to scale what it shows."""
    is_too_bright: bool
    advice: str

    def __str__(self) -> str:
        return (
            f"The screen's white is at level {self.white_level:.0f}, and the limit is {self.limit:.0f}. {self.advice}."
        )


@dataclass(frozen=True)
class Cue:
    """Tells a subject who holds the screen to move, or to hold still."""

    move: bool

    def __str__(self) -> str:
        return "Move about" if self.move else "Hold still"


@dataclass(frozen=True)
class StationDone:
    """A station has all of its showings."""

    station: Station


@dataclass(frozen=True)
class PlanDone:
    """No station is left. An operator may still retake the last."""


@dataclass(frozen=True)
class Waiting:
    """The runner waits for the operator's command or, with nobody attending, for a device to come back."""

    reason: str
    is_trouble: bool = False


@dataclass(frozen=True)
class Seen:
    """A frame has come from the camera, whether it is recorded or not."""

    pixels: Array
    screen_corners: Array | None


@dataclass(frozen=True)
class Showing:
    """A picture is going onto the screen."""

    station: Station
    patch: str | None
    """None for the reference showing, and while the screen is being found."""


@dataclass(frozen=True)
class Recorded:
    """A showing is safely on the disk."""

    station: Station
    patch: str
    showings_done: int
    frames: int


@dataclass(frozen=True)
class Retaken:
    """A station has been staged again, so its earlier showings no longer count."""

    station: Station
    showings_done: int


@dataclass(frozen=True)
class RecordingOver:
    """Only scoring is left. A STOP now leaves the rest of it for `rescore`."""


@dataclass(frozen=True)
class Scored:
    """A detector has scored some frames of a showing. Each showing's first frame comes alone, and before any second."""

    station: Station
    patch: str
    detector: str
    archive: Path
    frames: list[int]
    scores: list[Scores]
    subject_box: Box | None


Event = (
    Notice
    | Progress
    | Step
    | Started
    | StationDue
    | Guidance
    | Meter
    | Cue
    | StationDone
    | PlanDone
    | Waiting
    | Seen
    | Showing
    | Recorded
    | Retaken
    | RecordingOver
    | Scored
)
