"""From a rig's settings to its devices."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from labapp.protocol.rig_file import RigSettings
from labapp.rig.camera import OpenCvCamera
from labapp.rig.devices import Rig
from labapp.rig.monitor import Monitor
from labapp.rig.virtual.simulator import Simulator


@contextmanager
def open_rig(settings: RigSettings, subjects: Sequence[str]) -> Iterator[Rig]:
    if settings.virtual:
        yield Simulator(settings.virtual, subjects).rig()
        return
    assert settings.screen
    assert settings.camera
    with closing(Monitor(settings.screen)) as screen, closing(OpenCvCamera(settings.camera)) as camera:
        yield Rig(screen, camera)
