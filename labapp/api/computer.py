"""What this computer has for a study, and what to do about what it lacks."""

import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import psutil

from labapp.api.bug_bundle import require_free, write_bundle
from labapp.api.labs import LabArgument, opened
from labapp.api.recording import RigArgument, chosen_rig
from labapp.base.progress import notify
from labapp.detectors.registry import names, resolve
from labapp.detectors.runtime import choose_device
from labapp.detectors.weights import local_weights, weights_sha256
from labapp.errors import LabError
from labapp.protocol.calibration import Calibration
from labapp.protocol.rig_file import CameraSettings, RigSettings
from labapp.rig.camera import cameras
from labapp.rig.devices import Camera, Rig, Screen
from labapp.rig.monitor import display_problem, monitors
from labapp.rig.opening import open_camera, open_rig
from labapp.rig.virtual.people import any_subject
from labapp.session.rehearsal import Rehearsal, rehearse
from labapp.session.snapshot import difference, hardware
from labapp.store.calibrations import find_calibration, with_colours
from labapp.store.lab import Lab, holds_a_lab, lab_folder

_PUBLISHED_STUDY_GB = 23
_BLACK_BELOW_LEVEL = 20  # A covered sensor's noise stays under this.
_LEAST_USUAL_FPS = 15
_SLOW_BELOW_SHARE = 0.8  # Of the rate that was asked for. Less than this is more than a clock's error.
_NETWORK_DISKS = ("nfs", "cifs", "smb", "afp", "fuse.sshfs", "webdav", "9p")
_CAMERA_ACCESS = {
    "darwin": "Allow this terminal under System Settings, Privacy & Security, Camera.",
    "win32": "Allow desktop apps under Settings, Privacy & security, Camera.",
}.get(sys.platform, "Check that /dev/video* exists, and that you are in the group `video`.")


@dataclass(frozen=True)
class Diagnosis:
    """One fact about this computer."""

    topic: str
    text: str
    remedy: str | None = None
    """None if all is well."""


@dataclass(frozen=True)
class Checkup:
    """What `doctor` found, topic by topic."""

    findings: list[Diagnosis]
    margins: dict[str, float | None] = field(default_factory=dict)
    """What a rehearsal measured, by name."""

    @property
    def problems(self) -> int:
        return sum(finding.remedy is not None for finding in self.findings)

    def __str__(self) -> str:
        lines = []
        for topic, findings in groupby(self.findings, key=lambda finding: finding.topic):
            lines.append(topic)
            for finding in findings:
                lines.append(f"  ! {finding.text}\n    {finding.remedy}" if finding.remedy else f"    {finding.text}")
        return "\n".join(lines)


def doctor(
    rig: RigArgument = None,
    *,
    screen: Screen | None = None,
    camera: Camera | None = None,
    lab: LabArgument = None,
    bundle: str | Path | None = None,
) -> Checkup:
    """Examine this computer's monitors, cameras, GPU, weights and disk. Nothing in the lab is changed.

    With a rig, one station is rehearsed as it stands. `bundle` names a ZIP file to write for a bug report.
    """
    settings, devices = chosen_rig(rig, screen, camera)
    folder = lab.folder if isinstance(lab, Lab) else lab_folder(lab)
    bundle = Path(bundle).expanduser() if bundle else None
    if bundle:
        require_free(bundle)
    about_lab, calibration = _lab(folder, settings)
    if settings and calibration:
        settings = settings.with_camera_size(calibration.hardware.get("camera_px"))
    findings: list[Diagnosis] = []
    rehearsal = Rehearsal()
    has_screen = True
    if not (devices or (settings and settings.virtual)):
        findings, has_screen = _monitors(settings)
    if settings and has_screen:
        rehearsal = _rehearse(settings, devices, calibration, lab, findings)
    else:
        findings += _cameras(settings.camera if settings else None)
    findings += [*_gpu(), *_weights(), *_disk(folder), *about_lab]
    checkup = Checkup(findings, {margin.name: margin.value for margin in rehearsal.margins})
    if bundle:
        write_bundle(bundle, str(checkup), settings, rehearsal.details | {"margins": checkup.margins}, folder)
    return checkup


def _rehearse(
    settings: RigSettings,
    devices: Rig | None,
    calibration: Calibration | None,
    lab: LabArgument,
    findings: list[Diagnosis],
) -> Rehearsal:
    """Open the rig once, and add what is found of its camera and its margins."""
    if settings.virtual and settings.virtual.colours_of:
        with opened(lab) as store:
            settings = with_colours(store, settings)
    notify("Rehearsing one station as it stands. The screen will flash; stay out of the picture.")
    try:
        with open_rig(settings, [any_subject(settings)], devices) as rig:
            if settings.camera:
                findings.append(_camera(rig.camera, settings.camera))
            if calibration and (changed := difference(hardware(rig, settings), calibration.hardware)):
                problem = f"Its calibration will not be used, since its {changed}."
                findings.append(Diagnosis("Rig", problem, "Run `labapp calibrate` again."))
                calibration = None
            rehearsal = rehearse(rig, settings.mounting, calibration.controls if calibration else None)
    except LabError as error:
        findings.append(Diagnosis("Rig", "It does not open, so it was not rehearsed.", str(error)))
        return Rehearsal()
    findings += (Diagnosis("Rehearsal", margin.text, margin.remedy) for margin in rehearsal.margins)
    return rehearsal


def _monitors(rig: RigSettings | None) -> tuple[list[Diagnosis], bool]:
    """Also gives whether the rig's own monitor is there."""
    if problem := display_problem():
        install = " On Debian and Ubuntu, Qt needs libegl1 and libxcb-cursor0." if sys.platform == "linux" else ""
        return [
            Diagnosis("Monitors", problem, f"A real rig needs a desktop; the virtual rig does not.{install}")
        ], False
    found = monitors()
    listed = "{}: {} × {} pixels; it claims to be {} mm wide."
    facts: list[tuple[str, str | None]] = [
        (listed.format(monitor["name"], *monitor["size"], monitor["width_mm"]), None) for monitor in found
    ]
    if len(found) < 2:
        facts.append(("There is no second monitor.", "Connect one, and extend the desktop; do not mirror it."))
    wanted = rig.screen.name if rig and rig.screen else None
    is_there = not wanted or wanted.casefold() in (monitor["name"].casefold() for monitor in found)
    if not is_there:
        facts.append((f"None is named {wanted!r}.", "Connect it, or put a name from above in the rig file."))
    if os.environ.get("WAYLAND_DISPLAY") and os.environ.get("QT_QPA_PLATFORM") != "xcb":
        facts.append(("Under Wayland, a monitor with a fractional scale is listed larger than it is.", None))
    return [Diagnosis("Monitors", *fact) for fact in facts], is_there


def _cameras(named: CameraSettings | None) -> Iterator[Diagnosis]:
    wanted = [named] if named else [CameraSettings(source=camera.index) for camera in cameras()]
    if not wanted:
        yield Diagnosis("Cameras", "None is found.", f"Connect one, or use a stream's URL. {_CAMERA_ACCESS}")
    for settings in wanted:
        try:
            with open_camera(settings) as camera:
                yield _camera(camera, settings)
        except LabError as error:
            remedy = "Check the stream's address." if settings.is_stream else _CAMERA_ACCESS
            yield Diagnosis("Cameras", str(error), remedy)


def _camera(camera: Camera, settings: CameraSettings) -> Diagnosis:
    index = "" if settings.is_stream else f" (source: {settings.source})"
    text = f"{camera.name}{index}: {camera.size[0]} × {camera.size[1]} pixels at {camera.fps:.1f} frames a second."
    remedy = None
    if camera.read().pixels.max() < _BLACK_BELOW_LEVEL:
        remedy = "Its picture is black. Open its shutter, or light the room."
    elif camera.fps < _SLOW_BELOW_SHARE * (settings.fps or _LEAST_USUAL_FPS):
        remedy = "That is slow. Light the room better, use a USB port with no hub, or ask for a smaller size."
    return Diagnosis("Cameras", text, remedy)


def _gpu() -> Iterator[Diagnosis]:
    try:
        device = choose_device()
    except LabError as error:
        yield Diagnosis("GPU", str(error), "Unset LABAPP_DEVICE, or correct it.")
        return
    if device == "cpu" and shutil.which("nvidia-smi") and not os.environ.get("LABAPP_DEVICE"):
        yield Diagnosis(
            "GPU",
            "NVIDIA's driver is here, but torch cannot use it.",
            "Install a CUDA build of torch that suits the driver.",
        )
    else:
        yield Diagnosis(
            "GPU", "None is used. Everything works on the CPU." if device == "cpu" else f"Detectors run on {device}."
        )


def _weights() -> Iterator[Diagnosis]:
    present = []
    for name in names():
        try:
            if path := local_weights(spec := resolve(name)):
                weights_sha256(spec, path)
                present.append(name)
        except LabError as error:
            yield Diagnosis("Weights", f"{name} cannot be used.", str(error))
    remedy = "They download on first use. For a room with no network, run `labapp demo` first, or set LABAPP_MODELS."
    yield Diagnosis("Weights", f"On this computer: {', '.join(present) or 'none'}.", None if present else remedy)


def _disk(folder: Path) -> Iterator[Diagnosis]:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    free_gb = shutil.disk_usage(existing).free / 1e9
    mounts = [disk for disk in psutil.disk_partitions(all=True) if existing.is_relative_to(disk.mountpoint)]
    disk = max(mounts, key=lambda disk: len(disk.mountpoint), default=None)
    remedy = None
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        remedy = "It cannot be written to. Choose another --lab."
    elif str(folder).startswith("\\\\") or (
        disk and (disk.fstype.startswith(_NETWORK_DISKS) or "remote" in disk.opts.split(","))
    ):
        remedy = "It is on the network, where the database is not safe. Choose a --lab on a local disk."
    elif free_gb < _PUBLISHED_STUDY_GB:
        remedy = f"The published study needs up to {_PUBLISHED_STUDY_GB} GB. Free some space, or choose another --lab."
    yield Diagnosis("Disk", f"{free_gb:,.1f} GB are free for the lab at {folder}.", remedy)


def _lab(folder: Path, rig: RigSettings | None) -> tuple[list[Diagnosis], Calibration | None]:
    """Also gives the rig's calibration."""
    findings = []
    calibration = None
    if holds_a_lab(folder):
        try:
            with Lab(folder, create=False) as lab:
                calibration = find_calibration(lab, rig.name if rig else None)
        except LabError as error:
            findings.append(Diagnosis("Lab", "It does not open.", str(error)))
    if calibration:
        findings.append(Diagnosis("Calibration", f"Made on {calibration.made_at:%Y-%m-%d}."))
    elif rig and not rig.virtual:
        lack = "There is none, so poses will not be measured."
        findings.append(Diagnosis("Calibration", lack, "Run `labapp calibrate`."))
    return findings, calibration
