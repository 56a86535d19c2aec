"""The virtual rig's subjects and its background, cut out of photographs."""

from collections.abc import Sequence
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from labapp.base.images import MAX_BYTES, Array, decode, read_bytes, read_rgb
from labapp.errors import InputError, LabError
from labapp.protocol.rig_file import Photo
from labapp.rig.virtual.people import photos_for

_MAX_HEIGHT_PX = 1200
_STOCK_SHAPE = (1080, 810, 3)
# Model-labelled outlines of the two people who stand whole in Ultralytics' bus.jpg, as x,y.
_STOCK_OUTLINES = (
    "124,399 142,401 157,408 157,437 150,468 161,477 175,494 185,527 200,554 200,584 178,601 185,619 193,688 "
    "178,692 185,746 193,811 202,852 224,868 245,878 242,885 216,894 177,899 176,860 161,807 149,754 134,717 "
    "122,701 115,729 108,766 98,780 86,848 87,862 106,888 104,899 81,899 53,884 53,866 59,848 62,815 72,754 "
    "74,701 63,697 59,672 64,582 60,562 62,501 71,486 96,468 102,448 103,415 112,405",
    "277,408 298,409 304,423 308,446 302,474 328,489 336,509 343,550 336,565 321,566 329,619 338,688 340,719 "
    "330,735 306,758 285,780 291,801 300,815 294,820 281,815 285,837 293,852 285,858 265,856 256,846 258,822 "
    "249,782 244,750 244,703 225,698 229,656 240,594 236,580 236,525 239,501 265,482 273,470 264,448 264,419",
)


def cutouts(photos: Sequence[Photo], subjects: Sequence[str]) -> dict[str, Array]:
    """Give an RGBA picture of each subject, from head to feet."""
    if not photos:
        stock = _stock()
        return dict(zip(subjects, cycle([*stock, *(person[:, ::-1] for person in stock)])))
    return {subject: _read(photo) for subject, photo in photos_for(photos, subjects).items()}


def backdrop(file: Path, size: tuple[int, int]) -> Array:
    """Read a photograph, and crop it about its centre to fill a picture of this `size`."""
    return np.asarray(ImageOps.fit(Image.fromarray(read_rgb(file)), size))


def _read(photo: Photo) -> Array:
    rgba = decode(read_bytes(photo.file, MAX_BYTES), photo.file)
    if rgba.shape[2] == 3:
        rgba = cv2.cvtColor(rgba, cv2.COLOR_RGB2RGBA)
    if photo.box:
        left, top, right, bottom = photo.box
        if not (0 <= left < right <= rgba.shape[1] and 0 <= top < bottom <= rgba.shape[0]):
            raise InputError(
                f"The box {list(photo.box)} is not left, top, right, bottom within {photo.file}, "
                f"which is {rgba.shape[1]} × {rgba.shape[0]} pixels."
            )
        rgba = rgba[top:bottom, left:right]
    if not rgba[..., 3].any():
        raise InputError(f"{photo.file} is wholly transparent.")
    rgba = _trimmed(rgba)
    scale = min(_MAX_HEIGHT_PX / max(rgba.shape), 1)
    size = max(round(rgba.shape[1] * scale), 1), max(round(rgba.shape[0] * scale), 1)
    return cv2.resize(rgba, size, interpolation=cv2.INTER_AREA)


def _stock() -> list[Array]:
    package = find_spec("ultralytics")  # Found, not imported: that would load torch.
    assert package
    assert package.origin
    path = Path(package.origin).parent / "assets" / "bus.jpg"
    rgb = read_rgb(path)
    if rgb.shape != _STOCK_SHAPE:
        raise LabError(f"{path} is not the photograph that labapp knows. Give the virtual rig your own `photos`.")
    people = []
    for outline in _STOCK_OUTLINES:
        points = np.array([point.split(",") for point in outline.split()], np.int32)
        alpha = cv2.fillPoly(np.zeros(rgb.shape[:2], np.uint8), [points], (255,), cv2.LINE_AA)
        people.append(_trimmed(np.dstack([rgb, alpha])))
    return people


def _trimmed(rgba: Array) -> Array:
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(rgba[..., 3]))
    return rgba[y : y + height, x : x + width]
