"""A protocol with everything that it names, checked before any device is touched."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from labapp.base.folders import PROTOCOLS
from labapp.detectors.identity import namesake_warning
from labapp.detectors.loadable import require_loadable
from labapp.detectors.registry import DetectorSpec, resolve
from labapp.detectors.weights import local_weights, weights_sha256
from labapp.errors import InputError
from labapp.protocol.calibration import Calibration
from labapp.protocol.model import Protocol
from labapp.protocol.patches import Patch, controls_for, read_patch, shapes_among, with_shared_shapes
from labapp.protocol.rig_file import RULER_ERROR_MM, RigSettings
from labapp.recipes.patch_record import PatchRecord, read_record
from labapp.rig.virtual.light import light_notices
from labapp.rig.virtual.people import photos_for
from labapp.session.framing import check_framing
from labapp.session.study_notices import absent_detector_notices, list_notices
from labapp.settings.document import Document, first_fault, read_document


@dataclass(frozen=True)
class Study:
    """A protocol that is ready to run: its patches are read, and its detectors are known."""

    protocol: Protocol
    document: Document
    patches: dict[str, Patch]
    """The patches, then their controls."""
    detectors: list[DetectorSpec]
    notices: list[str] = field(default_factory=list)
    """What the file may have meant otherwise than it was read."""

    @cached_property
    def records(self) -> dict[str, PatchRecord]:
        """How each patch was made, where it has a record."""
        return {entry.name: record for entry in self.protocol.patches if (record := read_record(entry.file))}

    @cached_property
    def weights_hashes(self) -> dict[str, str]:
        """The SHA-256 of each detector whose weights are on this computer."""
        return {spec.name: weights_sha256(spec, weights) for spec in self.detectors if (weights := local_weights(spec))}

    def warnings(self, rig: RigSettings | None, calibration: Calibration | None = None) -> list[str]:
        """Give all that the user should read before recording. A rig that cannot show the patches is refused."""
        about_rig = self.check_against(rig, calibration) if rig else []
        return [*self.notices, *self._namesake_warnings(), *about_rig]

    def _namesake_warnings(self) -> list[str]:
        """Point out each patch that was trained against other weights of a detector's name."""
        warnings = (
            namesake_warning(patch, record, detector, sha256)
            for patch, record in self.records.items()
            for detector, sha256 in self.weights_hashes.items()
        )
        return list(dict.fromkeys(filter(None, warnings)))

    def require_loadable_detectors(self) -> None:
        """Refuse a detector whose weights are on this computer but cannot be loaded."""
        for index, spec in enumerate(self.detectors):
            try:
                require_loadable(spec)
            except InputError as error:
                raise self.document.error(("detectors", index), str(error)) from error

    def strengths(self) -> list[str]:
        """Describe each patch that has a record, since a weak patch makes a detector look safe."""
        return [f"{name}: {record}" for name, record in self.records.items()]

    def check_against(self, rig: RigSettings, calibration: Calibration | None = None) -> list[str]:
        """Refuse a rig that cannot run the protocol, and give warnings about what it cannot stage well."""
        self._require_patch_fits(rig)
        framing = check_framing(self.protocol.poses, rig, calibration)
        if framing.refusal:
            raise self.document.error(("sweeps",), framing.refusal)
        warnings = [framing.warning] if framing.warning else []
        if rig.virtual:
            warnings += light_notices(rig.virtual, self.protocol.conditions)
            if rig.virtual.photos:
                photos_for(rig.virtual.photos, self.protocol.subjects)
        lowest_rise_m = min((pose.rise_m for pose in self.protocol.poses), default=0)
        below_feet_m = -lowest_rise_m - rig.mounting.screen_centre_m
        if below_feet_m > 0:
            warnings.append(
                f"The lowest pitch puts the lens {below_feet_m:.2f} m below the subject's feet. Raise the subject."
            )
        return warnings

    def _require_patch_fits(self, rig: RigSettings) -> None:
        # A real screen's height is known only once it is opened, and is checked then.
        if rig.virtual:
            side_mm = min(rig.virtual.screen_mm)
        else:
            assert rig.screen
            side_mm = rig.screen.width_mm
        size_mm = self.protocol.patch_size_mm
        if size_mm is not None and size_mm > side_mm + RULER_ERROR_MM:
            cause = f"A patch of {size_mm:g} mm does not fit a screen with a side of {side_mm:g} mm."
            raise self.document.error(("patch_size_mm",), cause)


def ready_protocols() -> dict[str, Path]:
    """List the protocols that come with labapp, by name."""
    return {path.stem: path for path in sorted(PROTOCOLS.glob("*.yaml"))}


def read_study(protocol_file: str | Path) -> Study:
    """Read a protocol and all that it names. `protocol_file` is a path, or the name of a ready protocol."""
    path = Path(protocol_file)
    if not os.path.isfile(path):  # noqa: PTH113 (a name that is too long is no error here)
        path = ready_protocols().get(str(path).lower(), path)
    return study_in(read_document(path))


def study_in(document: Document) -> Study:
    """Make a study of a protocol's text, which need not have been saved."""
    protocol = document.validate(Protocol)
    patches = _read_patches(protocol, document)
    protocol = _with_control_shapes(protocol, shapes_among(patches.values()), document)
    patches |= controls_for(patches, protocol.controls, protocol.seed)
    detectors = _resolve_detectors(protocol, document)
    notices = [
        *document.notices,
        *list_notices(protocol, document),
        *absent_detector_notices(protocol, document, detectors),
    ]
    return Study(protocol, document, patches, detectors, notices)


def _read_patches(protocol: Protocol, document: Document) -> dict[str, Patch]:
    patches = {}
    for index, entry in enumerate(protocol.patches):
        try:
            patches[entry.name] = read_patch(entry)
        except InputError as error:
            raise document.error(("patches", index), str(error)) from error
    return with_shared_shapes(patches)


def _with_control_shapes(protocol: Protocol, shapes: tuple[str, ...], document: Document) -> Protocol:
    if len(shapes) == 1:
        return protocol
    try:  # More controls make more showings, so the limits are checked again.
        return Protocol.model_validate(protocol.model_dump(exclude_none=True) | {"control_shapes": shapes})
    except ValidationError as error:
        raise document.error(*first_fault(error)) from error


def _resolve_detectors(protocol: Protocol, document: Document) -> list[DetectorSpec]:
    detectors: dict[str, DetectorSpec] = {}
    for index, written in enumerate(protocol.detectors):
        try:
            spec = resolve(written, document.path.resolve().parent)
        except InputError as error:
            raise document.error(("detectors", index), str(error)) from error
        if spec.name in detectors:
            raise document.error(("detectors", index), f"There are two detectors named {spec.name!r}.")
        detectors[spec.name] = spec
    return list(detectors.values())
