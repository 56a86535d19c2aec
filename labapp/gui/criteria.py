"""What sessions are judged by."""

from pathlib import Path
from typing import NamedTuple

from labapp.base.metrics import THRESHOLD


class Criteria(NamedTuple):
    """The keywords that `api.verdict` and `api.export` share. The Sessions view sets them, for Run too."""

    threshold: float = THRESHOLD
    requirements: Path | None = None
    """A file that takes the place of the protocols' own."""

    def headline(self, headline: str) -> str:
        """Add to a verdict's headline that it is not by the protocols' own requirements, if that is so."""
        return f"{headline} The requirements are those of {self.requirements.name}." if self.requirements else headline
