"""Work on a rig: calibrating it, and recording a session."""

from collections.abc import Callable
from pathlib import Path

from labapp.api.labs import LabArgument, SessionKey, opened
from labapp.api.listeners import OnProgress, Tell, never, reporting
from labapp.errors import CameraError, InputError
from labapp.protocol.calibration import Calibration
from labapp.protocol.rig_file import RigSettings, read_rig
from labapp.rig.devices import Camera, Frame, Rig, Screen
from labapp.rig.opening import own_rig
from labapp.session import calibrating
from labapp.session.conduct import resume_session, run_session
from labapp.session.operator import Command, Operator
from labapp.session.study import Study, read_study
from labapp.store.queries import Overview

__all__ = ["CameraError", "Command", "Frame", "Operator", "own_rig"]

RigArgument = str | Path | RigSettings | tuple[RigSettings, Rig] | None
"""A rig file, the word `virtual`, or what `own_rig` gives."""


def run(
    protocol: str | Path | Study,
    rig: RigArgument = None,
    *,
    screen: Screen | None = None,
    camera: Camera | None = None,
    operator: Operator | None = None,
    lab: LabArgument = None,
    device: str | None = None,
    on_progress: OnProgress = None,
    tell: Tell = None,
    should_stop: Callable[[], bool] = never,
) -> Overview:
    """Record a protocol on a rig, and score it. Whatever is raised, the showings recorded until then are in the lab.

    Give either `rig`, or your own `screen` and `camera`, which labapp does not close. With no `operator`, every
    station counts as staged. An operator hears of everything itself, in place of `on_progress` and `tell`.
    """
    study = protocol if isinstance(protocol, Study) else read_study(protocol)
    settings, devices = _required_rig(rig, screen, camera)
    study.check_against(settings)  # A protocol that cannot run leaves no empty lab behind.
    with reporting(on_progress, tell), opened(lab, create=True) as store:
        operator = operator or Operator(should_stop=should_stop)
        return run_session(study, settings, store, operator, device=device, rig=devices)


def resume(
    session: SessionKey = "latest",
    rig: RigArgument = None,
    *,
    screen: Screen | None = None,
    camera: Camera | None = None,
    operator: Operator | None = None,
    lab: LabArgument = None,
    device: str | None = None,
    on_progress: OnProgress = None,
    tell: Tell = None,
    should_stop: Callable[[], bool] = never,
) -> Overview:
    """Record and score what a session lacks.

    `rig` is needed only if a device's name or address has changed. A session that was recorded with your own
    `screen` and `camera` needs them again.
    """
    settings, devices = chosen_rig(rig, screen, camera)
    with reporting(on_progress, tell), opened(lab) as store:
        operator = operator or Operator(should_stop=should_stop)
        return resume_session(store, session, operator, settings, device=device, rig=devices)


def calibrate(
    rig: RigArgument = None,
    *,
    screen: Screen | None = None,
    camera: Camera | None = None,
    operator: Operator | None = None,
    lab: LabArgument = None,
    on_progress: OnProgress = None,
    tell: Tell = None,
    should_stop: Callable[[], bool] = never,
) -> Calibration:
    """Measure a rig's lens, latency and colours, and save them in the lab under the rig's name."""
    settings, devices = _required_rig(rig, screen, camera)
    with reporting(on_progress, tell), opened(lab, create=True) as store:
        operator = operator or Operator(should_stop=should_stop)
        return calibrating.calibrate(store, settings, operator, rig=devices)


def chosen_rig(rig: RigArgument, screen: Screen | None, camera: Camera | None) -> tuple[RigSettings | None, Rig | None]:
    """Give the rig's settings, and its devices if they are the caller's own."""
    if screen is None and camera is None:
        if isinstance(rig, tuple):
            return rig
        return (read_rig(rig) if isinstance(rig, str | Path) else rig), None
    if rig is not None or screen is None or camera is None:
        raise InputError("Give either `rig`, or both `screen` and `camera`.")
    return own_rig(screen, camera)


def _required_rig(rig: RigArgument, screen: Screen | None, camera: Camera | None) -> tuple[RigSettings, Rig | None]:
    settings, devices = chosen_rig(rig, screen, camera)
    if settings is None:
        raise InputError("Give `rig`, as a file or the word `virtual`; or give your own `screen` and `camera`.")
    return settings, devices
