"""Small studies and rigs, and running them without a detector."""

import json
import math
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image
from sqlalchemy import select

from labapp.protocol.rig_file import RigSettings, VirtualSettings
from labapp.session.operator import Operator
from labapp.session.runner import Runner
from labapp.session.snapshot import begin_session, end_session
from labapp.session.study import read_study
from labapp.store.frames import read_frames
from labapp.store.schema import FrameRow, ShowingRow

STOCK_PHOTOS = Path(find_spec("ultralytics").origin).parent / "assets"


def look_alikes(folder, names="abc"):
    """One picture, with a speck of red, green or blue. From 9 m they cannot be told apart."""
    base = np.random.default_rng(0).integers(0, 256, (10, 10, 3), np.uint8).repeat(30, 0).repeat(30, 1)
    for channel, name in enumerate(names):
        patch = base.copy()
        patch[140:160, 140:160] = np.eye(3, dtype=np.uint8)[channel] * 255
        Image.fromarray(patch).save(folder / f"{name}.png")
    return [f"{name}.png" for name in names]


def patches_of_sizes(folder, sizes):
    """Bright noise, named p0.png, p1.png and so on."""
    for index, (width, height) in enumerate(sizes):
        pixels = np.random.default_rng(index).integers(100, 256, (height, width, 3), np.uint8)
        Image.fromarray(pixels).save(folder / f"p{index}.png")
    return [f"p{index}.png" for index in range(len(sizes))]


def write_protocol(folder, **keys):
    protocol = {
        "name": "trial",
        "detectors": ["yolov5n"],
        "patches": look_alikes(folder, "ab"),
        "subjects": ["one"],
        "sweeps": [{"distance_m": [4, 6]}],
        "frames": 3,
    }
    path = folder / "protocol.yaml"
    path.write_text(json.dumps(protocol | keys, ensure_ascii=False), encoding="utf-8")
    return path


def small_rig(size=(320, 240), **keys):
    """The middle of a 720p, 70° camera: the screen is as many pixels wide, at a twelfth of the cost."""
    fov_deg = math.degrees(2 * math.atan(math.tan(math.radians(35)) * size[0] / 1280))
    return RigSettings(name="small", virtual=VirtualSettings(**{"size": size, "fov_deg": fov_deg} | keys))


def record(lab, protocol_file, settings, rig, operator=None):
    """Run a session that nothing scores. Gives its id and status."""
    study = read_study(protocol_file)
    session = begin_session(lab, study, settings, rig, [])
    runner = Runner(lab, session, rig, settings.mounting, operator or Operator(patience_s=0))
    status = runner.run()
    end_session(lab, session.id, status, runner.skipped)
    return session.id, status


def showings(lab, *, retaken=False):
    with lab.reading() as db:
        return db.scalars(select(ShowingRow).filter_by(retaken=retaken).order_by(ShowingRow.id)).all()


class Tampered:
    """A camera whose frames pass through `change`."""

    def __init__(self, camera, change):
        self._camera, self._change = camera, change

    def __getattr__(self, name):
        return getattr(self._camera, name)

    def read(self):
        frame = self._camera.read()
        return replace(frame, pixels=np.ascontiguousarray(self._change(frame.pixels)))


def seen_through(change):
    return lambda rig: replace(rig, camera=Tampered(rig.camera, change))


def stored_frames(lab, showing):
    with lab.reading() as db:
        numbers = db.scalars(select(FrameRow.number).filter_by(showing_id=showing.id)).all()
    return read_frames(lab.folder / showing.file, numbers)
