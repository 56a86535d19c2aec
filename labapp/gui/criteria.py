"""What sessions are judged by."""

from pathlib import Path
from typing import NamedTuple

from labapp.base.metrics import THRESHOLD


class Criteria(NamedTuple):
    """The keywords that `api.verdict` and `api.export` share. The Sessions view sets them for the whole window."""

    threshold: float = THRESHOLD
    requirements: Path | None = None
    """A file that takes the place of the protocols' own."""
