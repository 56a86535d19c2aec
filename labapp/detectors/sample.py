"""A photograph of people, on which a model can be tried."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any


def sample_picture() -> Path:
    """Give the photograph of people at a bus that Ultralytics installs. Ultralytics is not imported."""
    package: Any = find_spec("ultralytics")
    return Path(package.origin).parent / "assets" / "bus.jpg"
