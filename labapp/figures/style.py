"""What every figure has in common."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A name such as $x$ is text.
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "font.size": 9,
}


@contextmanager
def house_style() -> Iterator[None]:
    with rc_context(_STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        yield


def png_of(figure: Figure) -> bytes:
    png = BytesIO()
    figure.savefig(png, format="png", dpi=150, pil_kwargs={"compress_level": 3})
    return png.getvalue()
