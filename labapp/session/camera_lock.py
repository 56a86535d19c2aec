"""When a session's camera is locked, at which values, and the record of it.

One exposure cannot serve a bright room and a dim one. So each condition has a lock of its own, which is used
again whenever the plan comes back to it. Patches are compared within a station, and so always share a lock.
"""

from contextlib import suppress
from dataclasses import asdict

from labapp.errors import RigError
from labapp.protocol.calibration import Calibration
from labapp.rig.devices import Rig
from labapp.rig.locking import CameraLock, lock_camera, release_camera
from labapp.rig.presenter import Presenter
from labapp.rig.view import ScreenView
from labapp.store.lab import Lab
from labapp.store.schema import SessionRow


class LockKeeper:
    """Locks a session's camera. A resumed session locks it as it was locked before."""

    def __init__(
        self, lab: Lab, session: SessionRow, rig: Rig, presenter: Presenter, calibration: Calibration | None
    ) -> None:
        self.is_due = True
        """Whether the camera must be locked before anything more is recorded."""
        self._lab = lab
        self._session_id = session.id
        self._rig = rig
        self._presenter = presenter
        stored = session.camera_lock or {}
        self._last_values: dict[str, float] = stored.get("values") or (calibration.controls if calibration else {})
        self._values_by_condition: dict[str, dict[str, float]] = {
            condition: lock["values"] for condition, lock in stored.get("conditions", {}).items()
        }

    def release(self) -> None:
        """Let the camera follow the light while a condition is set up, or the screen might not be found in it."""
        self.is_due = True
        with suppress(RigError):  # A camera that is away is reported when it is next read.
            release_camera(self._rig.camera)

    def forget(self, condition: str) -> None:
        """Have a condition's light metered afresh."""
        if self._values_by_condition.pop(condition, None):
            self.release()

    def lock(self, view: ScreenView, condition: str | None) -> CameraLock:
        """Lock the camera for a condition, and store how that went."""
        preset = self._preset(condition)
        lock = lock_camera(self._rig, self._presenter, view, preset)
        self._last_values = self._last_values | lock.values
        if condition is not None:
            self._values_by_condition[condition] = preset | lock.values
        self._store(lock, condition)
        self.is_due = False
        return lock

    def _preset(self, condition: str | None) -> dict[str, float]:
        if condition is None:
            return self._last_values
        if condition in self._values_by_condition:
            return self._values_by_condition[condition]
        # A calibration, or another condition, was in other light. Only its focus still holds.
        return {name: value for name, value in self._last_values.items() if name == "focus"}

    def _store(self, lock: CameraLock, condition: str | None) -> None:
        with self._lab.writing() as db:
            session = db.get_one(SessionRow, self._session_id)
            earlier = session.camera_lock or {}
            record = asdict(lock) | {"fixed": lock.fixed and earlier.get("fixed", True)}
            if condition is not None:
                record["conditions"] = earlier.get("conditions", {}) | {condition: asdict(lock)}
            session.camera_lock = record
