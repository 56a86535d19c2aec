"""A whole session, from loading the detectors to the last score: a new one, or one that is resumed."""

from labapp.base.progress import notify, warn
from labapp.base.text import HIDDEN
from labapp.detectors.registry import resolve
from labapp.errors import InputError, LabError
from labapp.protocol.calibration import Calibration
from labapp.protocol.model import Protocol
from labapp.protocol.rig_file import RigSettings, read_rig, stored_rig
from labapp.rig.devices import Rig
from labapp.rig.opening import open_rig
from labapp.session.conductor import Conductor
from labapp.session.forecast import forecast
from labapp.session.operator import Operator
from labapp.session.scoring.rescoring import require_same
from labapp.session.scoring.session_scorer import SessionScorer
from labapp.session.snapshot import begin_session, difference, end_session, hardware, reopen_session, simulated_light
from labapp.session.study import Study
from labapp.store.calibrations import find_calibration, with_colours
from labapp.store.frames import disk_bytes
from labapp.store.lab import Lab
from labapp.store.queries import Overview, find_session, overview_of
from labapp.store.schema import DetectorRow, SessionRow
from labapp.store.upkeep import clear_strays


def run_session(
    study: Study,
    settings: RigSettings,
    lab: Lab,
    operator: Operator | None = None,
    *,
    device: str | None = None,
    rig: Rig | None = None,
) -> Overview:
    """Record and score a session. Whatever is raised, the showings recorded until then are in the lab.

    `device` is where the detectors run. `rig` is used in place of the devices in `settings`, and is left open.
    """
    operator = operator or Operator()
    protocol = study.protocol
    with operator.listening():
        settings = with_colours(lab, settings)
        stored = find_calibration(lab, settings.name)
        settings = settings.with_camera_size(stored.hardware.get("camera_px") if stored else None)
        for warning in study.warnings(settings, stored):
            warn(warning)
        if settings.virtual or (settings.camera and settings.camera.size):
            lab.require_room(forecast(protocol, settings).disk_bytes)
        with Conductor(lab, operator, device) as conductor:
            detectors = conductor.wait_for(lambda: [conductor.scorer.load(spec) for spec in study.detectors])
            with open_rig(settings, protocol.subjects, rig) as opened:
                _require_room(lab, protocol, opened, protocol.showing_count)
                calibration = _usable(stored, settings, opened)
                session = begin_session(lab, study, settings, opened, detectors, calibration)
                with lab.claim(session.id):
                    conductor.record(session, session.detectors, settings, opened)
            return conductor.finish(session, session.detectors)


def resume_session(
    lab: Lab,
    session_key: int | str,
    operator: Operator | None = None,
    settings: RigSettings | None = None,
    *,
    device: str | None = None,
    rig: Rig | None = None,
) -> Overview:
    """Record and score what a session lacks, from the lab's own copy of its protocol and patches.

    `settings` or an open `rig` stand in for the session's own, and vouch for a camera with a new name or address.
    """
    operator = operator or Operator()
    is_camera_vouched_for = settings is not None or rig is not None
    with lab.reading() as db:
        session = find_session(db, session_key)
    with operator.listening(), lab.claim(session.id), Conductor(lab, operator, device) as conductor:
        counts = overview_of(lab, session.id)
        lacking = counts.planned_showings - counts.showings
        if lacking:
            if session.kind == "imported":
                raise InputError(f"Session {session.id} is an import that was cut short. Delete it, and import again.")
            settings = with_colours(lab, settings or _stored_rig(session, needs_address=rig is None))
            settings = settings.with_camera_size(session.devices.get("camera_px"))
        clear_strays(lab, session.id)
        detectors = conductor.wait_for(lambda: _reload(conductor.scorer, session))
        if lacking and settings:
            protocol = session.read_protocol()
            with open_rig(settings, protocol.subjects, rig) as opened:
                _require_same_rig(session, settings, opened, is_camera_vouched_for)
                _require_room(lab, protocol, opened, lacking)
                conductor.record(reopen_session(lab, session.id, opened.camera.name), detectors, settings, opened)
        elif session.status != "complete":
            end_session(lab, session.id, "complete")
        return conductor.finish(session, detectors)


def _require_room(lab: Lab, protocol: Protocol, rig: Rig, showings: int) -> None:
    lab.require_room(disk_bytes(showings * protocol.frames_a_showing(rig.camera.fps), rig.camera.size))


def _require_same_rig(session: SessionRow, settings: RigSettings, rig: Rig, is_camera_vouched_for: bool) -> None:
    now = hardware(rig, settings) | simulated_light(settings, session.read_protocol().conditions)
    if is_camera_vouched_for:
        del now["camera"]
    if changed := difference(now, session.devices):
        raise InputError(f"This is not the rig of session {session.id}: its {changed}.")


def _usable(calibration: Calibration | None, settings: RigSettings, rig: Rig) -> Calibration | None:
    if calibration and (changed := difference(hardware(rig, settings), calibration.hardware)):
        warn(f"The rig's calibration is not used, since its {changed}. Calibrate it again.")
        return None
    if not calibration and not rig.lens:
        notify("The rig is not calibrated, so poses are not measured.")
    return calibration


def _stored_rig(session: SessionRow, *, needs_address: bool) -> RigSettings:
    settings = stored_rig(session.rig)
    is_address_hidden = settings.camera is not None and HIDDEN in str(settings.camera.source)
    if settings.own_devices or not (needs_address and is_address_hidden):
        return settings
    try:
        return read_rig(session.rig_file or "")
    except InputError as error:
        raise InputError(f"A stream's address is not kept in the lab. Give the rig file with --rig. {error}") from error


def _reload(scorer: SessionScorer, session: SessionRow) -> list[DetectorRow]:
    """A detector that cannot be had does not hold up the recording: its scores can be computed later."""
    loaded = []
    for row in session.detectors:
        try:
            require_same(row, scorer.load(resolve(row.source)))
            loaded.append(row)
        except LabError as error:
            warn(f"{error} Going on without {row.name}; `labapp rescore` can catch up.")
    return loaded
