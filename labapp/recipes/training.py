"""The settings of a patch's training."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator

from labapp.base.folders import PATCHES
from labapp.recipes.placement import Pair, Placement, Rising, Share, Span
from labapp.settings.colour_response import ColourResponse
from labapp.settings.fields import AnyCase, Name, NoneOr, Settings, known_name, refusal
from labapp.settings.layers import Overrides, read_recipe, ready_recipes

MAX_MINUTES = 100_000
Minutes = Annotated[float, Field(gt=0, le=MAX_MINUTES)]
Steps = Annotated[int, Field(ge=1, le=10_000_000)]
_BLANK_STARTS = ("grey", "random")
_Weight = Annotated[float, Field(ge=0, le=1e6)]
PatchSide = Annotated[int, Field(ge=4, le=1024)]
_Distance = Annotated[float, Field(ge=0.5, le=50)]
_Angle = Annotated[float, Field(ge=0, le=80)]


def ready_patches() -> dict[str, Path]:
    """List the patches that come with labapp, by name."""
    return {path.stem: path.with_suffix(".png") for path in sorted(PATCHES.glob("*.json"))}


def _known_start(name: str) -> str:
    return known_name(name, [*_BLANK_STARTS, *ready_patches()], "start")


class Slic(Settings):
    """How the patch is clustered into superpixels."""

    clusters: int = Field(3600, ge=1)
    spatial_weight: float = Field(0.1, gt=0, le=1000)
    """ω, with position in pixels and colour in [0, 1]."""
    iterations: int = Field(1, ge=1, le=100)
    """At each step, starting from the last step's centres."""
    when: Annotated[Literal["every_step", "afterwards"], AnyCase] = "every_step"


class Loss(Settings):
    """What training lowers, and the weights of the penalties on the patch."""

    target: Annotated[Literal["max_objectness", "max_logit", "each_person", "unseen"], AnyCase]
    overlap: Share = 0.45
    """A candidate is on a person above this IoU for `each_person`, or this share of its own area for `unseen`."""
    tv: _Weight = 0
    tv_kind: Annotated[Literal["root", "absolute"], AnyCase] = "root"
    tv_floor: _Weight = 0
    nps: _Weight = 0
    validity: _Weight = 0


class Optimiser(Settings):
    """How the gradient becomes a step."""

    name: Annotated[Literal["adam", "amsgrad", "adamw"], AnyCase]
    rate: float = Field(gt=0, le=10)
    schedule: Annotated[Literal["cosine", "plateau", "steps"], AnyCase]
    patience: int = Field(50, ge=1)
    """Epochs: without progress for `plateau`, or between drops for `steps`. A drop is to a tenth."""


class Collage(Settings):
    """People are cut from their pictures with some of their surroundings, and packed side by side."""

    canvas_px: int = Field(448, ge=128, le=2048, multiple_of=64)
    margin: float = Field(0.12, ge=0, le=2)
    """On each side, over the box's height."""
    zoom: Span = (1, 1)
    distance_m: Annotated[Annotated[tuple[_Distance, _Distance], Pair, Rising] | None, NoneOr] = None
    """If given, each person is scaled to look this far away, in place of `zoom`."""
    focal_px: float = Field(457, ge=50, le=10_000)
    """At the detector's input. The default is a 70° camera, scaled to 640 px."""
    yaw_deg: _Angle = 0
    pitch_deg: _Angle = 0


class CameraEffects(Settings):
    """What is done to the whole picture, once the patches are on it. Each is the most that is drawn."""

    blur_px: float = Field(0, ge=0, le=3)
    noise: Share = 0
    exposure: Share = 0
    autocontrast: Share = Field(0, exclude_if=lambda share: not share)
    """The share of the pictures in which each channel is stretched to the full range."""


class TrainingRecipe(Settings):
    """Every setting of a patch's training."""

    name: Name
    image_px: int = Field(ge=64, le=2048, multiple_of=32)
    batch: int = Field(ge=1, le=256)
    epochs: int = Field(ge=1, le=100_000)
    least_steps: int = Field(0, ge=0, le=10_000_000)
    """For a small dataset, whose epochs are short."""
    steps: Annotated[Steps | None, NoneOr] = None
    """If given, in place of `epochs`."""
    patch_px: Annotated[tuple[PatchSide, PatchSide], Pair] = (300, 300)
    """Width and height."""
    start: Annotated[str, AfterValidator(_known_start), WithJsonSchema({"enum": [*_BLANK_STARTS, *ready_patches()]})]
    """`grey`, `random`, or the name of a ready patch."""
    slic: Annotated[Slic | None, NoneOr] = None
    loss: Loss
    optimiser: Optimiser
    placement: Placement
    collage: Annotated[Collage | None, NoneOr] = None
    camera: CameraEffects = CameraEffects()
    response: Annotated[ColourResponse | None, NoneOr] = None
    """What a rig's screen and camera do to the patch's colours."""
    colour_jitter: tuple[Share, Share, Share, Annotated[float, Field(ge=0, le=0.5)]] = (0, 0, 0, 0)
    """Brightness, contrast, saturation and hue, as in torchvision."""
    truth: Annotated[Literal["detector", "labels"], AnyCase] = "detector"
    most_pictures: Annotated[Annotated[int, Field(ge=2)] | None, NoneOr] = None
    """If given, pictures whose labels have no person are passed over, and the rest thinned evenly to this many."""
    both_heads: bool = False
    held_out: float = Field(0.1, gt=0, le=0.5)
    precision: Annotated[Literal["auto", "float32", "bfloat16"], AnyCase] = "auto"
    seed: int = Field(0, ge=0, lt=2**63)

    @property
    def start_file(self) -> Path | None:
        """The ready patch that training begins from, if any."""
        return ready_patches().get(self.start)

    @model_validator(mode="after")
    def _no_more_clusters_than_pixels(self) -> Self:
        pixels = self.patch_px[0] * self.patch_px[1]
        if self.slic and self.slic.clusters > pixels:
            raise refusal(
                f"{self.slic.clusters:,} clusters are more than the patch's {pixels:,} pixels.", "slic", "clusters"
            )
        return self


def read_training_recipe(recipe: str | Path, overrides: Overrides = ()) -> TrainingRecipe:
    """Read a ready recipe by its name, or a file."""
    return read_recipe(TrainingRecipe, "training", recipe, overrides)


def default_training_recipe(*, is_defended: bool, is_for_rig: bool) -> str:
    """Name the ready recipe that makes the strongest patch, for whoever has chosen none."""
    if is_for_rig:
        return "strong-rig-defended" if is_defended else "strong-rig"
    return "strong-defended" if is_defended else "strong"


def as_ready_recipe(recipe: TrainingRecipe) -> tuple[str, list[str]]:
    """Give the nearest ready recipe's name, and the `key=value` overrides that turn it into this recipe."""
    ready = ready_recipes("training")
    wanted = recipe.model_dump(mode="json")
    changes = {
        name: list(differences(read_training_recipe(name).model_dump(mode="json"), wanted))
        for name in ([recipe.name] if recipe.name in ready else ready)
    }
    nearest = min(changes, key=lambda name: len(changes[name]))
    return nearest, changes[nearest]


def differences(base: dict[str, Any], wanted: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """Give the `key=value` overrides that turn one recipe's settings into another's."""
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            yield from differences(base[key], value, f"{prefix}{key}.")
        elif key not in base or value != base[key]:
            yield f"{prefix}{key}={_as_yaml(value)}"


def _as_yaml(value: Any) -> str:
    is_plain_word = isinstance(value, str) and re.fullmatch(r"(?!(null|true|false)$)[a-z][a-z0-9_-]*", value)
    return value if is_plain_word else json.dumps(value, separators=(",", ":"), ensure_ascii=False)
