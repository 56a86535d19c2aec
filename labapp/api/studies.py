"""Starting a study, and checking one before the day."""

import json
from dataclasses import dataclass
from pathlib import Path

from labapp.api.labs import LabArgument, opened
from labapp.base.files import durable, report_write_errors
from labapp.base.folders import ASSETS, PATCHES, PROTOCOLS
from labapp.base.outputs import results_folder
from labapp.errors import InputError
from labapp.protocol.calibration import Calibration
from labapp.protocol.plan import describe_poses
from labapp.protocol.rig_file import RigSettings, read_rig
from labapp.recipes.patch_record import read_record
from labapp.session.forecast import Forecast, forecast
from labapp.session.reach import describe_reach
from labapp.session.study import Study, read_study
from labapp.store.calibrations import find_calibration
from labapp.store.lab import Lab, holds_a_lab, lab_folder

__all__ = ["read_record"]


@dataclass(frozen=True)
class CheckedStudy:
    """What labapp understood of a protocol."""

    name: str
    forecast: Forecast
    """Its counts, and the time and disk that it needs."""
    poses: list[str]
    """The poses in words, a line for each run of them."""
    subjects: list[str]
    conditions: list[str]
    patches: list[str]
    """The patches and the controls."""
    strengths: list[str]
    """How strong each patch is digitally, where it has a record."""
    requirements: list[str]
    reach: list[str]
    """What a study of this size, with these patches, can show."""
    warnings: list[str]


def check(protocol: str | Path | Study, rig: str | Path | None = None, *, lab: LabArgument = None) -> CheckedStudy:
    """Validate a protocol, against a rig if one is given, and count what it will take. No device is touched.

    A real rig's calibration in `lab`, if it has one, says what its camera will see.
    """
    study = protocol if isinstance(protocol, Study) else read_study(protocol)
    settings = read_rig(rig) if rig else None
    calibration = _calibration(settings, lab) if settings and not settings.virtual else None
    if settings and calibration:
        settings = settings.with_camera_size(calibration.hardware["camera_px"])
    warnings = study.warnings(settings, calibration)
    study.require_loadable_detectors()
    return CheckedStudy(
        name=study.protocol.name,
        forecast=forecast(study.protocol, settings),
        poses=describe_poses(study.protocol),
        subjects=list(study.protocol.subjects),
        conditions=list(study.protocol.conditions),
        patches=list(study.patches),
        strengths=study.strengths(),
        requirements=list(map(str, study.protocol.requirements)),
        reach=describe_reach(study, settings, calibration),
        warnings=warnings,
    )


def _calibration(rig: RigSettings, lab: LabArgument) -> Calibration | None:
    if not isinstance(lab, Lab) and not holds_a_lab(lab_folder(lab)):
        return None
    with opened(lab) as store:
        return find_calibration(store, rig.name)


def init_study(folder: str | Path) -> None:
    """Lay out a study to edit: a protocol, a rig, patches, recipes and schemas. No file is replaced."""
    folder = Path(folder).expanduser()
    if any(path.is_file() for path in (folder, *folder.parents)):
        raise InputError(f"{folder} is a file, or inside one, but a folder is needed.")
    contents = _starting_files()
    for name in sorted([*contents, "schemas"]):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists. Choose another folder.")
    for name, content in contents.items():
        with report_write_errors(folder / name), durable(folder / name) as file:
            file.write(content)
    write_schemas(folder / "schemas")


def write_schemas(folder: str | Path) -> None:
    """Write a JSON Schema for each kind of YAML file, so that an editor can complete and check them."""
    from labapp.api.json_schemas import schemas  # It imports every kind of file, which `check` has no time for.

    with results_folder(Path(folder).expanduser().resolve(), "schemas") as draft:
        for kind, schema in schemas().items():
            (draft / f"{kind}.json").write_text(json.dumps(schema, indent=2) + "\n", "utf-8")


def _starting_files() -> dict[str, bytes]:
    contents = {path.name: path.read_bytes() for path in (ASSETS / "study").iterdir()}
    for path in PATCHES.glob("strong*"):
        if ".loss" not in path.name:
            contents[f"patches/{path.name}"] = path.read_bytes()
    _, _, rig_without_title = (PROTOCOLS / "rigs/webcam.yaml").read_bytes().partition(b"\n")
    contents["rig.yaml"] = b"# yaml-language-server: $schema=schemas/rig.json\n" + rig_without_title
    return contents
