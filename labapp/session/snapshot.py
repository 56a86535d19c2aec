"""A session's first and last record: everything that its numbers depend on, and how it ended."""

import hashlib
import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from sqlalchemy import select

from labapp.protocol.calibration import Calibration
from labapp.protocol.patches import Patch
from labapp.protocol.rig_file import RigSettings
from labapp.rig.canvas import lay_out, patch_side_px
from labapp.rig.devices import Rig
from labapp.rig.virtual.light import light_levels
from labapp.rig.virtual.people import describe_people
from labapp.session.study import Study
from labapp.store.frames import encode
from labapp.store.lab import Lab
from labapp.store.patch_records import record_to_store
from labapp.store.schema import DetectorRow, PatchRow, SessionRow

_LIBRARIES = (
    "labapp",
    "numpy",
    "opencv-python-headless",
    "openvino",
    "pillow",
    "PySide6-Essentials",
    "torch",
    "torchvision",
    "transformers",
    "ultralytics-opencv-headless",
)


def begin_session(
    lab: Lab,
    study: Study,
    settings: RigSettings,
    rig: Rig,
    detectors: Sequence[dict[str, Any]],
    calibration: Calibration | None = None,
) -> SessionRow:
    """Store a new session, with its protocol, patches, rig and the provenance of each detector."""
    protocol = study.protocol
    side_px = patch_side_px(rig.screen, protocol.patch_size_mm)
    shown = {name: encode(lay_out(patch.pixels(), rig.screen.size, side_px)) for name, patch in study.patches.items()}
    devices = {
        **hardware(rig, settings),
        "patch_px": side_px,
        "patch_mm": round(side_px * rig.screen.width_mm / rig.screen.size[0], 1),
        "camera_fps": round(rig.camera.fps, 1),
    }
    if settings.virtual:
        devices |= describe_people(settings.virtual, protocol.subjects, _stored_likenesses(lab))
        devices |= simulated_light(settings, protocol.conditions)
    with lab.writing() as db:
        session = SessionRow(
            name=protocol.name,
            kind="free-form" if protocol.free_form else "staged",
            simulated=settings.virtual is not None,
            consent=protocol.consent,
            planned_showings=protocol.showing_count,
            protocol=protocol.model_dump(mode="json", exclude_none=True),
            protocol_source=study.document.source,
            rig=settings.model_dump(mode="json", exclude_none=True),
            rig_file=str(settings.file) if settings.file else None,
            calibration=calibration.model_dump(mode="json") if calibration else None,
            devices=devices,
            patches=[patch_row(lab, patch, shown[name]) for name, patch in study.patches.items()],
            **opening(detectors),
        )
        db.add(session)
    return session


def opening(detectors: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Give the columns that every new session starts with, whether it is run or imported."""
    rows = [DetectorRow(**provenance) for provenance in detectors]
    return {"status": "unfinished", "started_at": datetime.now(UTC), "versions": versions(), "detectors": rows}


def patch_row(lab: Lab, patch: Patch, shown: bytes | None) -> PatchRow:
    """Store a patch's file and the screen's pixels as `shown`, and give its row. Call it while writing."""
    sha256 = hashlib.sha256(patch.source).hexdigest()
    return PatchRow(
        name=patch.name,
        is_control=patch.is_control,
        shape=patch.shape,
        record=None if patch.is_control else record_to_store(patch.path, sha256),
        sha256=sha256,
        file=lab.keep_patch(patch.source, patch.path.suffix.lower()),
        shown_file=lab.keep_patch(shown, ".png") if shown else None,
    )


def hardware(rig: Rig, settings: RigSettings) -> dict[str, Any]:
    """Describe what a calibration or a resumed session needs to find unchanged."""
    virtual = settings.virtual.model_dump(include={"fov_deg", "distortion"}) if settings.virtual else {}
    return {
        "screen_px": list(rig.screen.size),
        "screen_width_mm": rig.screen.width_mm,
        "camera": rig.camera.name,
        "camera_px": list(rig.camera.size),
        **virtual,
    }


def simulated_light(settings: RigSettings, conditions: Sequence[str]) -> dict[str, Any]:
    """Describe how a virtual rig lights each condition, which a resumed session needs to find unchanged."""
    if settings.virtual and conditions:
        return {"light_by_condition": light_levels(settings.virtual, conditions)}
    return {}


def difference(now: dict[str, Any], then: dict[str, Any]) -> str | None:
    """Name the first way in which two descriptions of the hardware differ, if they do."""
    for key, value in now.items():
        if then.get(key) != value:
            return f"{key} is {value}, not {then.get(key)}"
    return None


def reopen_session(lab: Lab, session_id: int, camera: str) -> SessionRow:
    """Mark a session as running again, and note when it was resumed and with what."""
    with lab.writing() as db:
        session = db.get_one(SessionRow, session_id)
        session.status = "unfinished"
        session.failure = None
        session.ended_at = None
        session.resumed = [
            *session.resumed,
            {"at": datetime.now(UTC).isoformat(timespec="seconds"), "camera": camera, "versions": versions()},
        ]
    return session


def end_session(lab: Lab, session_id: int, status: str, failure: str | None = None) -> None:
    """Store how and when a session ended."""
    with lab.writing() as db:
        session = db.get_one(SessionRow, session_id)
        session.status = status
        # The message may name a path that is not UTF-8, which SQLite cannot store.
        session.failure = failure.encode(errors="backslashreplace").decode() if failure else None
        session.ended_at = datetime.now(UTC)


def _stored_likenesses(lab: Lab) -> list[dict[str, Any]]:
    """What the virtual people of the lab's sessions look like, oldest first."""
    with lab.reading() as db:
        described = db.scalars(select(SessionRow.devices).filter_by(simulated=True).order_by(SessionRow.id))
        return [devices["likenesses"] for devices in described if "likenesses" in devices]


def versions() -> dict[str, str]:
    """Name the versions of Python, the system and each library that a number may depend on."""
    system = {"python": platform.python_version(), "system": platform.platform()}
    return system | {name: version(name) for name in _LIBRARIES}
