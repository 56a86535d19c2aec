"""Reading the images that users bring. Pixels are uint8, rows × columns × RGB."""

import warnings
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from labapp.errors import InputError

Array = NDArray[Any]

MAX_PIXELS = 64_000_000
MAX_BYTES = 256 * 2**20
GAMMA = 2.2
LINEAR_LIGHT = ((np.arange(256) / 255) ** GAMMA).astype(np.float32)
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF", "PPM")


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1) if path.stat().st_size <= limit else None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from error
    if data is None or len(data) > limit:
        raise InputError(f"{path} is over the limit of {limit // 1024:,} KiB for a file of its kind.")
    return data


def decode_rgba(data: bytes, path: Path, max_pixels: int = MAX_PIXELS) -> Array:
    """The picture upright, in 8-bit RGBA. `path` names it in messages."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image: Image.Image = Image.open(BytesIO(data), formats=_FORMATS)
        if image.width * image.height > max_pixels:
            raise Image.DecompressionBombError
        image = ImageOps.exif_transpose(image)
        if image.mode.startswith("I"):  # Pillow would clip 16-bit grey at 255, not scale it.
            image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
        return np.asarray(image.convert("RGBA"))
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} is over the limit of {max_pixels:,} pixels. Shrink it.") from error
    except Exception as error:  # Each of Pillow's decoders has its own ways to fail.
        raise InputError(f"{path} is damaged, or is not an image ({', '.join(_FORMATS)}).") from error


def over_black(rgba: Array) -> Array:
    rgb, alpha = rgba[..., :3], rgba[..., 3:]
    if alpha.min() == 255:
        return np.ascontiguousarray(rgb)
    return ((rgb.astype(np.uint16) * alpha + 127) // 255).astype(np.uint8)


def read_rgb(path: Path) -> Array:
    return over_black(decode_rgba(read_bytes(path, MAX_BYTES), path))
