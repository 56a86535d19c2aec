"""From a rig's settings to its devices."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.metadata import entry_points

from labapp.protocol.rig_file import CameraSettings, RigSettings
from labapp.rig.camera import OpenCvCamera
from labapp.rig.devices import Camera, Rig
from labapp.rig.monitor import Monitor
from labapp.rig.virtual.simulator import Simulator

ENTRY_POINT_GROUP = "labapp.cameras"


@contextmanager
def open_camera(settings: CameraSettings) -> Iterator[Camera]:
    """A source such as `acme://7` goes to the package that has added the scheme `acme`, if there is one."""
    scheme = str(settings.source).partition("://")[0].lower()
    added = entry_points(group=ENTRY_POINT_GROUP, name=scheme) if settings.is_stream else ()
    with closing(next((point.load() for point in added), OpenCvCamera)(settings)) as camera:
        yield camera


@contextmanager
def open_rig(settings: RigSettings, subjects: Sequence[str]) -> Iterator[Rig]:
    if settings.virtual:
        yield Simulator(settings.virtual, subjects).rig()
        return
    assert settings.screen
    assert settings.camera
    with closing(Monitor(settings.screen)) as screen, open_camera(settings.camera) as camera:
        yield Rig(screen, camera)
