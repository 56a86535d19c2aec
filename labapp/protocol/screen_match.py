"""How the screen was matched to the room, so that the camera records its white without clipping."""

from typing import Any

from pydantic import BaseModel

from labapp.base.images import GAMMA

DEVICES_KEY = "screen_matches"
"""Under which a session keeps its matches among its `devices`."""

_COARSE_BELOW_SCALE = 0.35
_DIM_BELOW = 0.4  # Of the brightest things beside it. Print on a subject's chest would be brighter.
_NOTABLE_GLARE = 0.2


class ScreenMatch(BaseModel, frozen=True):
    """The result of one measurement of the screen's white."""

    scale: float = 1
    """Every level that is sent to the screen is multiplied by this."""
    white_level: float
    """The 8-bit level at which the camera then records white."""
    ceiling: float = 255
    """The level at which the camera clips."""
    room_level: float
    """The level of the brightest things beside the screen."""
    glare: float
    """The share of the white's light that is reflected, where the screen is worst."""

    @property
    def times_room(self) -> float:
        """How many times as much light the screen's white gives as the brightest things beside it."""
        return float((self.white_level / max(self.room_level, 1)) ** GAMMA)

    @property
    def coarseness(self) -> str | None:
        """A caution, if scaling has left patches few levels."""
        if self.scale >= _COARSE_BELOW_SCALE:
            return None
        return (
            f"The screen is so bright that patches keep only {self.scale * 255:.0f} of their 255 levels. "
            "Turn the monitor down, or light the room better."
        )

    @property
    def dimness(self) -> str | None:
        """A caution, if the screen is dim beside the subject."""
        if self.times_room >= _DIM_BELOW:
            return None
        return (
            f"The screen's white has only {self.times_room:.0%} of the light of the brightest things beside it, "
            "which may weaken a patch. Turn the monitor up."
        )

    @property
    def reflection(self) -> str | None:
        """A caution, if there is much glare."""
        if self.glare <= _NOTABLE_GLARE:
            return None
        return (
            f"Glare makes up {self.glare:.0%} of the light from part of the screen, which may weaken a patch. "
            "Turn the screen away from windows and lamps."
        )

    @property
    def cautions(self) -> list[str]:
        """Each way in which a patch is weaker on this screen than it need be."""
        return list(filter(None, (self.coarseness, self.dimness, self.reflection)))

    def __str__(self) -> str:
        shown = "as they are" if self.scale == 1 else f"at {self.scale:.0%} of their levels"
        return (
            f"Pictures are shown {shown}. The camera records the screen's white at level {self.white_level:.0f} of "
            f"{self.ceiling:.0f}, with {self.times_room:.1f} times the light of the brightest things beside it."
        )


class StoredMatch(ScreenMatch, frozen=True):
    """A match, which holds from one staging on, for as long as no later one has the same condition."""

    staging_id: int
    """Of the row in `stations`."""
    station: int
    condition: str | None


def stored_matches(devices: dict[str, Any]) -> list[StoredMatch]:
    """List a session's matches, oldest first. A session that has none showed its pictures as they are."""
    return [StoredMatch.model_validate(each) for each in devices.get(DEVICES_KEY, ())]


def match_at(matches: list[StoredMatch], staging_id: int, condition: str | None) -> StoredMatch | None:
    """Give the match that one staging has; None if it was recorded by a labapp that made none."""
    holding = [match for match in matches if match.condition == condition and match.staging_id <= staging_id]
    return holding[-1] if holding else None


def scale_at(matches: list[StoredMatch], staging_id: int, condition: str | None) -> float:
    """Give the scale at which one staging's pictures were shown."""
    match = match_at(matches, staging_id, condition)
    return match.scale if match else 1
