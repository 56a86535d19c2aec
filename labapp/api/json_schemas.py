"""JSON Schemas of the files that people write, so that an editor can complete and check them."""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from labapp.protocol.model import Protocol
from labapp.protocol.requirements_file import RequirementsFile
from labapp.protocol.rig_file import RigSettings
from labapp.recipes.audit import AuditRecipe
from labapp.recipes.data_file import DataFile
from labapp.recipes.evaluation import EvaluationRecipe
from labapp.recipes.experiments import GameFile, SweepFile
from labapp.recipes.hardening import HardeningRecipe
from labapp.recipes.model_description import ModelDescription
from labapp.recipes.placement import Pair
from labapp.recipes.training import TrainingRecipe
from labapp.settings.fields import NoneOr, OneOrMore

_WHOLE: dict[str, type[BaseModel]] = {
    "protocol": Protocol,
    "rig": RigSettings,
    "data": DataFile,
    "requirements": RequirementsFile,
    "model": ModelDescription,
}
_LAYERED: dict[str, type[BaseModel]] = {
    "training": TrainingRecipe,
    "hardening": HardeningRecipe,
    "evaluation": EvaluationRecipe,
    "audit": AuditRecipe,
    "sweep": SweepFile,
    "game": GameFile,
}


def schemas() -> dict[str, dict[str, Any]]:
    """Give the schema of each kind of file."""
    found = {kind: model.model_json_schema(schema_generator=_AsWritten) for kind, model in (_WHOLE | _LAYERED).items()}
    for kind in _LAYERED:  # Any key can come from the file that it is based on.
        for part in (found[kind], *found[kind].get("$defs", {}).values()):
            part.pop("required", None)
        found[kind]["properties"]["based_on"] = {"type": "string", "description": "A ready one's name, or a file."}
    return {kind: {"$schema": _AsWritten.schema_dialect, **schema} for kind, schema in found.items()}


class _AsWritten(GenerateJsonSchema):
    """Writes schemas that allow the short forms that the fields accept."""

    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        full, function = super().function_before_schema(schema), schema["function"]["function"]
        if function is NoneOr.func:
            return {"anyOf": [full, {"const": "none"}]}
        if function is OneOrMore.func:
            return {"anyOf": [full, full["items"]]}
        return {"anyOf": [full, full["prefixItems"][0]]} if function is Pair.func else full

    def model_schema(self, schema: Any) -> dict[str, Any]:
        """Add the fields' docstrings. pydantic can too, but only at import, which would slow every command."""
        full = super().model_schema(schema)
        definition: Any = ast.parse(inspect.getsource(schema["cls"])).body[0]
        for field, after in pairwise(definition.body):
            is_described = isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
            if is_described and (name := ast.unparse(field.target)) in full["properties"]:  # Internal ones are not.
                full["properties"][name]["description"] = ast.literal_eval(after.value)
        return full
