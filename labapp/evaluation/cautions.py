"""Reasons to doubt an evaluation's figures, which every one of its outputs repeats."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from labapp.datasets.dataset import Dataset
from labapp.datasets.sample import Sample
from labapp.detectors.identity import namesake_warning
from labapp.protocol.patches import Patch
from labapp.recipes.patch_record import PatchRecord, read_record

PATCH_SAW_THE_PICTURES = "a patch was trained on evaluated pictures"
MODEL_SAW_THE_PICTURES = "a model was trained on evaluated pictures"
SHARED_NAME = "different weights share a name"
NO_FRESH_PATCH = "no patch was trained against the hardened model"
OTHER_CLASS = "the labels lack the chosen class"
HIGHER_FLOOR = "a model hides its weak boxes"


@dataclass(frozen=True)
class Caution:
    """A warning, and the rows of a table that it is about."""

    text: str
    headline: str
    """A few words, for a figure's title."""
    patch: str | None = None
    """None is every patch."""
    detector: str | None = None
    """None is every detector."""


def patch_cautions(patches: Mapping[str, Patch], dataset: Dataset, weights: Mapping[str, str]) -> list[Caution]:
    """Check the patches' records against the pictures, and against `weights`: each detector's hash, by its name."""
    cautions = []
    unlabelled = replace(dataset, samples=[Sample(sample.image) for sample in dataset.samples])
    for name, patch in patches.items():
        record = None if patch.is_control else read_record(patch.path)
        if record is None:
            continue
        if count := _seen_in_training(record, dataset, unlabelled):
            cautions.append(patch_overlap(f"The patch {name!r} was", count, dataset, patch=name))
        cautions += namesake_cautions(name, record, weights)
    return cautions


def namesake_cautions(patch: str, record: PatchRecord, weights: Mapping[str, str]) -> list[Caution]:
    """Find the detectors that have the name, but not the weights, of one that the patch was trained against."""
    return [
        Caution(text, SHARED_NAME, patch, detector)
        for detector, sha256 in weights.items()
        if (text := namesake_warning(patch, record, detector, sha256))
    ]


def floor_cautions(own_floors: Mapping[str, float], floor: float) -> list[Caution]:
    """Find the detectors that hide boxes which the recipe, with its lower `floor`, would have counted."""
    return [
        Caution(
            f"{name} hides boxes under {own:g}, so its AP is counted down to {own:g}, and not to {floor:g}. "
            f"To compare it with other detectors, set score_floor={own:g}.",
            HIGHER_FLOOR,
            detector=name,
        )
        for name, own in own_floors.items()
        if own > floor
    ]


def patch_overlap(subject: str, count: int, evaluated: Dataset, patch: str | None = None) -> Caution:
    """Say that patches were trained on evaluated pictures. `subject` begins the sentence, and ends with its verb."""
    text = (
        f"{subject} trained on {count:,} of the {len(evaluated.samples):,} evaluated pictures, "
        "so the figures do not show the effect on new ones."
    )
    return Caution(text, PATCH_SAW_THE_PICTURES, patch)


def hardening_overlap(evaluated: Dataset, trained_on: Dataset) -> list[Caution]:
    """Check that a hardening's training and validation pictures are apart."""
    count = shared_pictures(evaluated, trained_on)
    if not count:
        return []
    text = (
        f"{count:,} of {len(evaluated.samples):,} evaluated pictures were also trained on, "
        "so AP after hardening is too high."
    )
    return [Caution(text, MODEL_SAW_THE_PICTURES)]


def shared_pictures(evaluated: Dataset, trained_on: Dataset) -> int:
    """Count the evaluated pictures that are in the other dataset too, under any name."""
    return _count_among(evaluated, (sample.fingerprint for sample in trained_on.samples))


def texts(cautions: Iterable[Caution]) -> list[str]:
    """Give each caution's sentence, once."""
    return list(dict.fromkeys(caution.text for caution in cautions))


def for_row(cautions: Iterable[Caution], patch: str, detector: str) -> str:
    """Give the cell of a table's `caution` column."""
    return " ".join(
        texts(each for each in cautions if each.patch in (None, patch) and each.detector in (None, detector))
    )


def with_headlines(title: str, cautions: Iterable[Caution]) -> str:
    """Add the cautions to a figure's title."""
    headlines = dict.fromkeys(caution.headline for caution in cautions)
    return "\n".join([title, *(f"(Caution: {headline})" for headline in headlines)])


def _seen_in_training(record: PatchRecord, dataset: Dataset, unlabelled: Dataset) -> int:
    if "pictures" in record.data:
        return _count_among(dataset, record.data["pictures"])
    # An older record has only a hash of its whole dataset, which covers the labels if there were any.
    if record.data.get("sha256") in (dataset.sha256, unlabelled.sha256):
        return len(dataset.samples)
    return 0


def _count_among(dataset: Dataset, fingerprints: Iterable[str]) -> int:
    known = set(fingerprints)
    return sum(sample.fingerprint in known for sample in dataset.samples)
