import sys

from labapp.protocol.rig_file import CameraSettings
from labapp.rig.opening import open_camera

MODULE = """
class Camera:
    def __init__(self, settings):
        self.name, self.is_closed = settings.source, False
    def close(self):
        self.is_closed = True
"""


def test_another_package_can_add_a_camera(tmp_path, monkeypatch):
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[labapp.cameras]\nacme = acme_camera:Camera\n")
    (tmp_path / "acme_camera.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    with open_camera(CameraSettings(source="ACME://7")) as camera:
        assert (type(camera), camera.name) == (sys.modules["acme_camera"].Camera, "ACME://7")
    assert camera.is_closed
