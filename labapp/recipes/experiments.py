"""The files of a sweep and of a game."""

from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from labapp.recipes.hardening import AuditBudget
from labapp.settings.fields import AnyCase, Name, NoneOr, OneOrMore, Settings, refusal
from labapp.settings.ranges import Range

MAX_RUNS = 10_000


def _values(axis: Any) -> Any:
    if isinstance(axis, dict):
        return [int(value) if value.is_integer() else value for value in Range.model_validate(axis).values()]
    return [axis] if isinstance(axis, str) else axis


def _dotted(grid: Any) -> Any:
    """`slic: {clusters: [...]}` is `slic.clusters: [...]`."""
    if not isinstance(grid, dict):
        return grid
    flat = {}
    for key, axis in grid.items():
        is_nested = isinstance(axis, dict) and not axis.keys() & {"from", "to", "step"}
        axes = {f"{key}.{inner}": values for inner, values in _dotted(axis).items()} if is_nested else {key: axis}
        for name, values in axes.items():
            if name in flat:
                raise refusal(f"The grid has {name} twice.", key)
            flat[name] = values
    return flat


Recipe = Annotated[
    dict[str, Any],
    BeforeValidator(lambda given: {"based_on": given} if isinstance(given, str) else given, str | dict[str, Any]),
]
"""A recipe's name or file; or `based_on` with changes."""
_Axis = Annotated[
    tuple[Any, ...], Field(min_length=1), BeforeValidator(_values, list[Any] | dict[str, Any] | str | float)
]


class SweepFile(Settings):
    """A grid of training settings, with a patch to be trained at each point."""

    name: Name
    detectors: Annotated[tuple[str, ...], Field(min_length=1, max_length=32), OneOrMore]
    data: str | None = None
    """The pictures to train on. Or give --data."""
    training: Recipe = Field(default_factory=dict)
    grid: Annotated[dict[str, _Axis], Field(min_length=1, max_length=20), BeforeValidator(_dotted)]
    """For each setting of the recipe: a list of values, or `{from, to, step}`."""

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if (runs := prod(map(len, self.grid.values()))) > MAX_RUNS:
            raise refusal(f"The grid has {runs:,} runs; the limit is {MAX_RUNS:,}.", "grid")
        return self


class GameFile(Settings):
    """A detector to be attacked and hardened in turns."""

    name: Name
    detector: str
    head: Annotated[Literal["one2one", "both"] | None, AnyCase, NoneOr] = None
    """The head by which the stock and the hardened models are evaluated, if they have two. By default, one-to-many."""
    orders: int = Field(5, ge=1, le=50)
    """How often the detector is hardened. Patches go one order further."""
    k: int = Field(1, ge=1, le=50)
    """New patches for the pool in each order."""
    successive: bool = False
    """The pool keeps the patches of earlier orders."""
    validation: int = Field(4, ge=1, le=50)
    """Patches of each order that never enter a pool."""
    data: str = "."
    """The folder that the three datasets' paths start from. Or give --data."""
    patch_data: str
    hardening_data: str | dict[str, Any]
    """A data.yaml, or its keys."""
    evaluation_data: str
    training: Recipe = Field(default_factory=dict)
    hardening: Recipe = Field(default_factory=dict)
    evaluation: Recipe = Field(default_factory=dict)
    audit: Annotated[AuditBudget | None, NoneOr] = None
    """If given, the stock model and each hardened one are audited, with this budget each."""
    transfer: Annotated[tuple[str, ...], Field(max_length=64), OneOrMore] = ()
    """Stock detectors to try the validation patches on. By default, `detector` alone."""
