"""A recipe by name or from a file, with what it is based on and the command line's overrides."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from labapp.errors import InputError, suggestion
from labapp.folders import PROTOCOLS
from labapp.protocol.document import Document, Location, first_fault, parse_document, read_document
from labapp.protocol.fields import beside

M = TypeVar("M", bound=BaseModel)
Overrides = Sequence[str] | Mapping[str, Any]
"""`key=value` as typed after --set, or a mapping. A nested key has dots: `placement.size`."""

_MAX_ANCESTORS = 10


def ready_recipes(kind: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((PROTOCOLS / "recipes" / kind).glob("*.yaml"))}


def read_recipe(model: type[M], kind: str, recipe: str | Path, overrides: Overrides = ()) -> M:
    """Its `name` is that of its file. A fault is laid at the door of the file or the override that has it."""
    files = _lineage(kind, str(recipe), Path())
    changes = (
        [_override(*item) for item in overrides.items()]
        if isinstance(overrides, Mapping)
        else list(map(_typed, overrides))
    )
    data = reduce(
        _merged, [*(file.data for file in files), *(change for _, change in changes)], {"name": files[-1].path.stem}
    )
    try:
        return model.model_validate(data)
    except ValidationError as error:
        location, cause = first_fault(error)
        for key, change in reversed(changes):
            if _depth(change, location) >= min(key.count(".") + 1, len(location)):
                raise InputError(f"--set {key}: {cause}") from error
        culprit = max(reversed(files), key=lambda file: _depth(file.data, location))
        raise culprit.error(location, cause) from error


def _lineage(kind: str, recipe: str, folder: Path, generation: int = 0) -> list[Document]:
    ready = ready_recipes(kind)
    if recipe.lower() not in ready and not Path(recipe).suffix:
        raise InputError(f"Unknown {kind} recipe {recipe!r}. {suggestion(recipe, ready)}")
    document = read_document(ready.get(recipe.lower()) or beside(folder, recipe))
    if not isinstance(document.data, dict):
        raise document.error((), "A recipe must hold keys and values, such as `key: value`.")
    own = replace(document, data={key: value for key, value in document.data.items() if key != "based_on"})
    if (base := document.data.get("based_on")) is None:
        return [own]
    if generation == _MAX_ANCESTORS:
        raise document.error(("based_on",), f"Recipes are based on each other more than {_MAX_ANCESTORS} deep.")
    return [*_lineage(kind, str(base), document.path.parent, generation + 1), own]


def _typed(setting: str) -> tuple[str, Any]:
    key, equals, text = setting.partition("=")
    if not equals or not text.strip():
        raise InputError(f"--set takes key=value, not {setting!r}.")
    return _override(key, parse_document(text.encode(), Path(f"--set {key}")).data)


def _override(key: str, value: Any) -> tuple[str, Any]:
    key = key.strip().lower()
    return key, reduce(lambda inner, part: {part: inner}, reversed(key.split(".")), value)


def _merged(base: Any, change: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return change
    return base | {key: _merged(base.get(key), value) for key, value in change.items()}


def _depth(data: Any, location: Location) -> int:
    """How much of the way to `location` is in `data`."""
    if location and isinstance(data, dict) and location[0] in data:
        return 1 + _depth(data[location[0]], location[1:])
    return 0
