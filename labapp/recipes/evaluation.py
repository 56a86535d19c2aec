"""The settings of a digital evaluation."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from labapp.errors import InputError
from labapp.recipes.placement import Factor, Placement, Share
from labapp.settings.fields import AnyCase, Control, Name, NoneOr, OneOrMore, Settings
from labapp.settings.layers import Overrides, read_recipe


class EvaluationRecipe(Settings):
    """Every setting of a digital evaluation."""

    name: Name
    image_px: int = Field(ge=64, le=4096, multiple_of=32)
    pad_to_square: bool
    truth: Annotated[Literal["detector", "labels"], AnyCase]
    truth_score: Share = 0.4
    nms_iou: Annotated[Share | None, NoneOr] = None
    """None is each detector's own."""
    score: Annotated[Literal["own", "thys"], AnyCase] = Field("own", exclude_if=lambda score: score == "own")
    """With thys, YOLOv2 and the original YOLOv5 are read as Thys's code reads them: by their objectness alone."""
    score_floor: Share
    max_detections: int = Field(ge=1, le=10_000)
    formula: Annotated[Literal["steps", "coco"], AnyCase]
    operating_score: Share = 0.25
    placement: Placement
    other_sizes: Annotated[tuple[Factor, ...], Field(max_length=20), OneOrMore] = ()
    controls: Annotated[tuple[Annotated[Control, AnyCase], ...], OneOrMore] = ("grey", "noise")
    grey_levels: int = Field(1, ge=1, le=64)
    resamples: int = Field(1000, ge=100, le=100_000)
    seed: int = Field(0, ge=0, lt=2**63)

    def require_labels(self) -> None:
        """Refuse a recipe whose truth is each detector's own boxes."""
        if self.truth != "labels":
            raise InputError(f"Two models can be compared only against labels, which {self.name} does not use.")


def read_evaluation_recipe(recipe: str | Path, overrides: Overrides = ()) -> EvaluationRecipe:
    """Read a ready recipe or a file. One whose figures the overrides change does not keep its published name."""
    settings = read_recipe(EvaluationRecipe, "evaluation", recipe, overrides)
    harmless = {"other_sizes", "controls", "resamples"}
    with suppress(InputError):  # A file that needs its overrides to be whole has no figures of its own.
        plain = read_recipe(EvaluationRecipe, "evaluation", recipe)
        if settings.model_dump(exclude=harmless) != plain.model_dump(exclude=harmless):
            return settings.model_copy(update={"name": f"{settings.name} (changed)"})
    return settings
