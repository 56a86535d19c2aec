"""The commands that start a study."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from labapp import api
from labapp.base.progress import warn
from labapp.cli.options import Json, LabFolder, OptionalRig, ProtocolFile, answer

Folder = Annotated[Path, typer.Argument(metavar="DIR")]


def init(folder: Folder, lab: LabFolder = None, as_json: Json = False) -> None:
    """Lay out a study to edit: a protocol, a rig, patches, recipes and schemas. No file is replaced."""
    api.init_study(folder)
    answer(as_json, {"out": folder}, f"The study is in {folder}. Its README.md says what to do next.")


def schemas(folder: Folder, lab: LabFolder = None, as_json: Json = False) -> None:
    """Write JSON Schemas of labapp's YAML files, for an editor."""
    api.write_schemas(folder)
    answer(as_json, {"out": folder}, f"The schemas are in {folder}")


def check(protocol: ProtocolFile, rig: OptionalRig = None, lab: LabFolder = None, as_json: Json = False) -> None:
    """Validate a protocol, list its poses, and count its stations, showings, frames, time and disk."""
    checked = api.check(protocol, rig, lab=lab)
    for warning in checked.warnings:
        warn(warning)
    lines = [
        f"{checked.name}: {checked.forecast}",
        "Poses:",
        *(f"  {line}" for line in checked.poses),
        f"Subjects: {'; '.join(checked.subjects)}",
    ]
    if checked.conditions:
        lines.append(f"Conditions: {'; '.join(checked.conditions)}")
    lines += [
        f"Shown: {'; '.join(checked.patches)}",
        *checked.strengths,
        *(f"Requirement: {requirement}." for requirement in checked.requirements),
        *checked.reach,
    ]
    data = {
        "name": checked.name,
        **asdict(checked.forecast),
        "pose_list": checked.poses,
        "subjects": checked.subjects,
        "conditions": checked.conditions,
        "patches": checked.patches,
        "requirements": checked.requirements,
        "reach": checked.reach,
        "warnings": checked.warnings,
    }
    answer(as_json, data, "\n".join(lines))
