"""A session's first and last record: everything that its numbers depend on, and how it ended."""

import hashlib
import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from labapp.protocol.rig_file import RigSettings
from labapp.rig.canvas import lay_out, patch_side_px
from labapp.rig.devices import Rig
from labapp.session.study import Study
from labapp.store.frames import encode
from labapp.store.lab import Lab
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
    lab: Lab, study: Study, settings: RigSettings, rig: Rig, detectors: Sequence[dict[str, Any]]
) -> SessionRow:
    side_px = patch_side_px(rig.screen, study.protocol.patch_size_mm)
    patches = [
        PatchRow(
            name=patch.name,
            is_control=patch.is_control,
            sha256=hashlib.sha256(patch.source).hexdigest(),
            file=lab.keep_patch(patch.source, patch.path.suffix.lower()),
            shown_file=lab.keep_patch(encode(lay_out(patch.pixels(), rig.screen.size, side_px)), ".png"),
        )
        for patch in study.patches.values()
    ]
    session = SessionRow(
        name=study.protocol.name,
        status="unfinished",
        simulated=settings.virtual is not None,
        started_at=datetime.now(UTC),
        planned_showings=study.protocol.showing_count,
        protocol=study.protocol.model_dump(mode="json"),
        protocol_source=study.document.source,
        rig=settings.model_dump(mode="json", exclude_none=True),
        devices={
            "screen_px": rig.screen.size,
            "screen_width_mm": rig.screen.width_mm,
            "patch_px": side_px,
            "patch_mm": round(side_px * rig.screen.width_mm / rig.screen.size[0], 1),
            "camera_px": rig.camera.size,
            "camera_fps": round(rig.camera.fps, 1),
            "fixed_exposure": rig.camera.fixed_exposure,
        },
        versions={
            "python": platform.python_version(),
            "system": platform.platform(),
            **{name: version(name) for name in _LIBRARIES},
        },
        patches=patches,
        detectors=[DetectorRow(**provenance) for provenance in detectors],
    )
    with lab.writing() as db:
        db.add(session)
    return session


def end_session(lab: Lab, session_id: int, status: str, failure: str | None = None) -> None:
    with lab.writing() as db:
        session = db.get_one(SessionRow, session_id)
        session.status, session.failure, session.ended_at = status, failure, datetime.now(UTC)
