"""A file to attach to a bug report. It has numbers and words only: no frame, password or private folder."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from labapp.base.files import durable, report_write_errors
from labapp.base.text import hide_secrets
from labapp.errors import InputError
from labapp.protocol.rig_file import RigSettings
from labapp.session.snapshot import versions

# A photograph's name, or its subject's, may be a person's.
_PRIVATE_SETTINGS: dict[str, Any] = {"virtual": {"photos", "background"}}


def require_free(bundle: Path) -> None:
    """Refuse a place where a bundle cannot go, before the rig is rehearsed."""
    if bundle.suffix.lower() != ".zip":
        raise InputError(f"A bundle is a ZIP file, so its name must end in .zip, and {bundle.name!r} does not.")
    if bundle.exists():
        raise InputError(f"{bundle} exists. Choose another name.")


def write_bundle(bundle: Path, text: str, rig: RigSettings | None, measured: Mapping[str, Any], lab: Path) -> None:
    """Write what `doctor` said, the rig's settings, what was measured and the libraries' versions."""
    photographs = [(file, "a photograph") for file in _photographs(rig)]
    for path, name in (*photographs, (lab, "LAB"), (Path.home(), "~")):
        text = text.replace(str(path), name)
    described = rig.model_dump(mode="json", exclude=_PRIVATE_SETTINGS, exclude_none=True) if rig else None
    with report_write_errors(bundle), durable(bundle) as file, ZipFile(file, "w", ZIP_DEFLATED) as archive:
        archive.writestr("doctor.txt", hide_secrets(text) + "\n")
        for name, content in (("rig", described), ("measured", measured), ("versions", versions())):
            archive.writestr(f"{name}.json", json.dumps(content, indent=1))


def _photographs(rig: RigSettings | None) -> list[Path]:
    """The message about one that cannot be used has its path."""
    if not (rig and rig.virtual):
        return []
    return list(filter(None, [*(photo.file for photo in rig.virtual.photos), rig.virtual.background]))
