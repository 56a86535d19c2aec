"""Telling whether two detectors are the same, whatever they are called. This module imports no torch."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from labapp.detectors.defences import DEFENCES
from labapp.detectors.options import HEADS, classes_suffix
from labapp.detectors.registry import DetectorSpec
from labapp.detectors.weights import fetch_weights, weights_sha256
from labapp.recipes.patch_record import PatchRecord

_DEFENCE = rf"\+(?:{'|'.join(DEFENCES)})=[0-9.]+"
# Stored names may have their head before, between or after their defences.
_NAME = re.compile(
    rf"(?P<weights>.*?)(?:{_DEFENCE})*(?::(?P<head>{'|'.join(HEADS)}))?(?::class=(?P<classes>[\w ,]+))?(?:{_DEFENCE})*",
    re.DOTALL,
)
_SHOWN_DIGITS = 12


@dataclass(frozen=True)
class DetectorIdentity:
    """What decides a detector's scores. Its name, and where its weights lie, do not."""

    weights_sha256: str
    head: str | None = None
    defences: tuple[str, ...] = ()
    """Each as `jpeg=50`, in the order in which they act."""
    classes: tuple[str, ...] = ()
    """Those that were chosen with `:class=`."""

    @classmethod
    def of(cls, spec: DetectorSpec, weights_sha256: str) -> "DetectorIdentity":
        """Give the identity of a detector whose weights have been hashed already."""
        return cls(weights_sha256, spec.head, tuple(map(str, spec.defences)), spec.classes)

    @classmethod
    def from_provenance(cls, source: str, weights_sha256: str, preprocessing: Mapping[str, Any]) -> "DetectorIdentity":
        """Give the identity of a stored detector, whose weights need not be on this computer."""
        return replace(cls.named(source, weights_sha256), defences=tuple(preprocessing.get("defences", ())))

    @classmethod
    def named(cls, name: str, weights_sha256: str) -> "DetectorIdentity":
        """Give the identity of a detector that a record names."""
        parts = _parts(name)
        defences = re.findall(_DEFENCE, name[parts.end("weights") :])
        classes = tuple(parts["classes"].split(",")) if parts["classes"] else ()
        return cls(weights_sha256, parts["head"], tuple(defence.removeprefix("+") for defence in defences), classes)

    @property
    def key(self) -> str:
        """The identity as text. Checkpoints and jobs' keys hold it, so its form must not change."""
        return "+".join([self.weights_sha256 + (self.head or "") + classes_suffix(self.classes), *self.defences])

    def __str__(self) -> str:
        return self.key


def identify(spec: DetectorSpec) -> DetectorIdentity:
    """Give a detector's identity, downloading its weights if need be."""
    return DetectorIdentity.of(spec, weights_sha256(spec, fetch_weights(spec)))


def weights_name(detector_name: str) -> str:
    """Give a detector's name without its head, its classes and its defences."""
    return _parts(detector_name)["weights"]


def is_made_for(record: PatchRecord, detector: DetectorIdentity) -> bool:
    """Tell whether a patch was trained against these very weights, with this head, and through the same defences.

    An export has no gradients, so for it a patch counts that was trained against its source, and carried over.
    """
    if detector in (DetectorIdentity.named(*export) for export in record.exports_sha256.items()):
        return True
    for name, sha256 in record.weights_sha256.items():
        victim = DetectorIdentity.named(name, sha256)
        has_both_heads = victim.head == "both" or (victim.head is None and record.recipe.get("both_heads"))
        if replace(victim, head=detector.head if has_both_heads else victim.head) == detector:
            return True
    return False


def namesake_warning(patch_name: str, record: PatchRecord, detector_name: str, weights_sha256: str) -> str | None:
    """Give a warning if the patch was trained against other weights that have this detector's name."""
    name = weights_name(detector_name)
    for trained_against, trained_sha256 in record.weights_sha256.items():
        if weights_name(trained_against).casefold() == name.casefold() and trained_sha256 != weights_sha256:
            return (
                f"The patch {patch_name!r} was trained against other weights that were also named {name} "
                f"(SHA-256 {trained_sha256[:_SHOWN_DIGITS]}…, and here {weights_sha256[:_SHOWN_DIGITS]}…). "
                "A patch that is trained against these weights may do far more."
            )
    return None


def _parts(name: str) -> re.Match[str]:
    parts = _NAME.fullmatch(name)
    assert parts, "every text matches"
    return parts
