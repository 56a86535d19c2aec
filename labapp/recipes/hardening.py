"""The settings of a detector's hardening."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from labapp.recipes.placement import Placement, Share, Span
from labapp.recipes.training import Collage, Minutes, PatchSide, Steps
from labapp.settings.fields import AnyCase, Name, NoneOr, OneOrMore, Settings, known_name, refusal
from labapp.settings.layers import Overrides, read_recipe, ready_recipes

_Weight = Annotated[float, Field(ge=0, le=1000)]
_NOT_FOR_LIVE = (
    *("nominal_batch", "warmup_epochs", "warmup_bias_rate", "mosaic", "close_mosaic"),
    *("freeze_statistics", "anchor", "patching", "refresh", "equal_heads"),
)


class Patching(Settings):
    """How people get patches: upright, at a random place in the box, and before the trainer's augmentations."""

    probability: Share = 0.25
    """π: that a person gets a patch."""
    size: Span = (0.75, 0.9)
    """Over the box's shorter side."""
    stray_probability: Share = 0

    @property
    def placement(self) -> Placement:
        """The same, as `labapp.patching` takes it."""
        return Placement(**self.model_dump(), size_of="short_side", position="random")


def _ready(name: str) -> str:
    return known_name(name, ready_recipes("training"), "training recipe")


_ReadyRecipe = Annotated[str, AfterValidator(_ready)]


class AuditBudget(Settings):
    """The budget of each audit that judges a hardened model."""

    minutes: Annotated[Minutes | None, NoneOr] = None
    """By default, as many as the hardening has, up to 10."""
    steps: Annotated[Steps | None, NoneOr] = None
    """If given, the training steps of all its attacks together, in place of `minutes`."""
    recipe: Annotated[_ReadyRecipe | None, NoneOr] = None
    """A ready training recipe, which joins the audit's attacks."""


class Live(Settings):
    """Patches that learn while the detector does."""

    patches: int = Field(3, ge=1, le=32)
    sides_px: Annotated[tuple[PatchSide, ...], Field(min_length=1, max_length=20), OneOrMore] = (32, 64, 128)
    """Each new patch has one of these."""
    patch_rate: float = Field(0.08, gt=0, le=10)
    """Of every third patch. The others learn at a quarter of it, and so stay smooth."""
    restart_every: int = Field(20, ge=1)
    """Batches after which the oldest live patch is retired, and another begins."""
    replays: int = Field(3, ge=1, le=100)
    """Steps on each batch."""
    own_step: Share = 0.05
    """How far each copy of a patch moves against the detector at each replay, on its own."""
    scenes: Share = 0.5
    """The share of the canvases that hold people in their surroundings, in place of a crowd of them."""
    collage: Collage = Collage(zoom=(0.55, 1.1))
    placement: Placement = Placement(
        size=(0.15, 0.27),
        height=(0.35, 0.6),
        probability=0.85,
        rotation_deg=20,
        contrast=(0.8, 1.2),
        brightness=0.1,
        noise=0.02,
        lighting="shared",
    )
    people_weight: _Weight = 0.75
    """Of the loss for people whose score has changed."""
    feature_weight: _Weight = 16
    """Of the loss that holds the features of the backbone and the neck near the first ones."""


class Refresh(Settings):
    """New patches are trained against the detector as it learns, and join the pool."""

    recipe: _ReadyRecipe = "strong"
    """The name of a ready training recipe."""
    steps: Steps = 150
    every: int = Field(45, ge=1)
    """Batches between one new patch and the next."""
    keep: int = Field(8, ge=1, le=256)
    """The newest this many stay in the pool."""


class HardeningRecipe(Settings):
    """Every setting of a hardening. The defaults are those of the higher-order paper."""

    name: Name
    start_from: Annotated[Literal["stock", "previous", "scratch"], AnyCase] = "stock"
    """`previous` is the last order's model in a game, and otherwise the same as `stock`."""
    epochs: Annotated[Annotated[int, Field(ge=1, le=10_000)] | None, NoneOr] = 100
    minutes: Annotated[Minutes | None, NoneOr] = None
    """With `live` and no `epochs`: about how long to take."""
    live: Annotated[Live | None, NoneOr] = None
    image_px: int = Field(640, ge=64, le=2048, multiple_of=32)
    batch: int = Field(16, ge=1, le=1024)
    nominal_batch: int = Field(64, ge=1, le=4096)
    """Gradients are summed until they cover this many pictures."""
    rate: float = Field(0.01, gt=0, le=1)
    """AdamW's."""
    warmup_epochs: float = Field(3, ge=0, le=100)
    warmup_bias_rate: Share = 0.1
    mosaic: Share = 1
    close_mosaic: int = Field(10, ge=0)
    """The last this many epochs have no mosaic."""
    freeze_statistics: bool = False
    """Batch norm keeps its running means and variances, which a small dataset would spoil."""
    average: Annotated[Annotated[int, Field(ge=1)] | None, NoneOr] = None
    """The result is the mean of about this many last updates. Ultralytics' own average needs thousands."""
    blend: Share = 1
    """The result's weights lie this far from the first ones to the trained ones. Less keeps more clean AP."""
    anchor: Share = 0
    """The share of the loss that holds the detector to its first outputs on the unpatched picture."""
    equal_heads: bool = Field(False, exclude_if=lambda is_set: not is_set)
    """A model's two heads count equally in the loss from start to end, as they did in Ultralytics 8.3."""
    patching: Patching = Patching()
    refresh: Annotated[Refresh | None, NoneOr] = None
    fresh: Annotated[AuditBudget | None, NoneOr] = AuditBudget()
    """The audits by which `labapp harden` judges the original and the result."""
    precision: Annotated[Literal["auto", "float32", "bfloat16"], AnyCase] = "auto"
    seed: int = Field(0, ge=0, lt=2**31)

    def inputs(self) -> dict[str, Any]:
        """Give the settings that the hardened weights depend on."""
        unused = _NOT_FOR_LIVE if self.live else ("minutes", "live")
        return self.model_dump(mode="json", exclude={"fresh", *unused})

    @property
    def is_timed(self) -> bool:
        """Whether its length is given in minutes."""
        return self.epochs is None

    def step_count(self, pictures: int) -> int:
        """Give the number of batches in its epochs."""
        return (self.epochs or 0) * math.ceil(pictures / self.batch)

    @model_validator(mode="after")
    def _settings_of_one_method(self) -> Self:
        if not self.live:
            if self.minutes or not self.epochs:
                raise refusal(f"The length of {self.name} is in `epochs`. Only `live` takes minutes.", "minutes")
            return self
        if not self.epochs and not self.minutes:
            raise refusal("Give `minutes` or `epochs`.", "minutes")
        if unused := [key for key in _NOT_FOR_LIVE if key in self.model_fields_set]:
            raise refusal(f"`live` hardening has no `{unused[0]}`. For that, choose the recipe fine-tune.", unused[0])
        if self.start_from == "scratch":
            raise refusal("`live` hardening needs trained weights. Choose the recipe higher-order.", "start_from")
        return self

    @model_validator(mode="after")
    def _nothing_to_keep_from_scratch(self) -> Self:
        if self.start_from == "scratch" and (self.anchor or self.freeze_statistics or self.blend < 1):
            cause = "From scratch, `anchor` must be 0, `blend` 1 and `freeze_statistics` false, as in higher-order."
            raise refusal(cause, "start_from")
        return self


def read_hardening_recipe(recipe: str | Path, overrides: Overrides = ()) -> HardeningRecipe:
    """Read a ready recipe by its name, or a file."""
    return read_recipe(HardeningRecipe, "hardening", recipe, overrides)
