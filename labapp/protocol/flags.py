"""Why a showing may be less than sound. Flags are stored and exported under these words."""

from enum import StrEnum


class Flag(StrEnum):
    """One reason to doubt a showing."""

    LIGHT = "light"
    CLIPPED = "clipped"
    GLARE = "glare"
    COVERED = "covered"
    MOVED = "moved"
    DROPPED = "dropped"
    POSE = "pose"

    @property
    def meaning(self) -> str:
        """The flag in words, for a report."""
        return {
            Flag.LIGHT: "the light changed",
            Flag.CLIPPED: "the screen is too bright for the camera",
            Flag.GLARE: "glare on the screen washes out the patch",
            Flag.COVERED: "the screen was out of sight for a while",
            Flag.MOVED: "the subject moved or left, the camera shifted, or something passed in front",
            Flag.DROPPED: "the camera dropped frames",
            Flag.POSE: "the measured pose is out of tolerance",
        }[self]
