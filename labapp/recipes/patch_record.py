"""The record that training leaves beside a patch."""

import hashlib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from labapp.base.images import read_bytes
from labapp.errors import InputError

FORMAT_VERSION = 1
MAX_BYTES = 64 * 2**20  # Room for the fingerprints of two million pictures.


class HeldOutScores(BaseModel):
    """How the saved 8-bit image does against one detector, on the held-out pictures."""

    ap: float
    recall: float
    false_per_image: float
    max_objectness: float
    whole: float | None = None
    part: float | None = None
    unseen: float | None = None
    """The three outcomes, in percent of the people. Older records lack them."""

    @property
    def brief(self) -> str:
        """The two figures that say most, for a caption."""
        if self.unseen is None:
            return f"AP {self.ap:.0f}, recall {self.recall:.0f}"
        return f"AP {self.ap:.0f}, {self.unseen:.0f}% unseen"

    def __str__(self) -> str:
        figures = f"AP {self.ap:.1f}, recall {self.recall:.1f}"
        return figures if self.unseen is None else f"{figures}, {self.unseen:.1f}% unseen"


class PatchRecord(BaseModel):
    """How a patch was made, and how well it did."""

    format: int = FORMAT_VERSION
    patch_sha256: str
    command: str
    recipe: dict[str, Any]
    seed: int
    steps: int
    best_step: int
    seconds: float
    device: str
    precision: str
    data: dict[str, Any]
    """The dataset. `pictures` lists the fingerprint of each picture that shaped the patch; older records lack it."""
    weights_sha256: dict[str, str]
    """Of each detector that it was trained against, by name."""
    exports_sha256: dict[str, str] = Field(default_factory=dict, exclude_if=lambda exports: not exports)
    """Of each export of those detectors on which the patch proved about as strong. It counts as made for them too."""
    versions: dict[str, str]
    scores: dict[str, HeldOutScores]
    method: str

    def __str__(self) -> str:
        figures = "; ".join(f"{scores} on {name}" for name, scores in self.scores.items())
        return f"{figures or 'no AP, since nobody was detected'} ({self.data['held_out']} held-out images)"


def record_path(patch: Path) -> Path:
    """Give the path of a patch's record."""
    return patch.with_suffix(".json")


def checkpoint_path(patch: Path) -> Path:
    """Give the path at which an unfinished training of this file is saved."""
    return patch.with_suffix(".checkpoint")


def read_record(patch: str | Path) -> PatchRecord | None:
    """Read a patch's record. None if it has none, or if the patch has been changed since it was made."""
    patch = Path(patch)
    try:
        record = PatchRecord.model_validate_json(read_bytes(record_path(patch), MAX_BYTES))
        return record if record.patch_sha256 == hashlib.sha256(patch.read_bytes()).hexdigest() else None
    except (InputError, ValidationError, OSError):
        return None
