"""What every figure has in common."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from io import BytesIO
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.font_manager import (
    FontEntry,
    FontProperties,
    findfont,
    findSystemFonts,
    fontManager,
    get_font,
    get_font_names,
)
from matplotlib.text import Text

from labapp.base.progress import warn

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A name such as $x$ is text.
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "font.size": 9,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
}
THRESHOLD_LINE: dict[str, Any] = {"color": "#A3200F", "linestyle": ":", "linewidth": 1.1}
_LETTERS_NAMED = 8
_BOX_FONT = re.compile("last ?resort", re.IGNORECASE)  # It has a box for every letter.
_WIDER_FONTS = (
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Arial Unicode MS",
    "Hiragino Sans GB",
    "WenQuanYi Micro Hei",
    "Droid Sans Fallback",
)


@contextmanager
def house_style() -> Iterator[None]:
    style: Any = _STYLE | {"font.family": _fonts()}
    with rc_context(style), warnings.catch_warnings(action="ignore", category=UserWarning):
        yield


def rendered(figure: Figure, kind: str = "png") -> bytes:
    """Give a figure as a file of this kind. Letters that the usual fonts lack come from any installed font."""
    file = BytesIO()
    with house_style():
        if missing := _add_fonts(figure):
            warn(
                f"No font on this computer has {' '.join(sorted(missing)[:_LETTERS_NAMED])}, so PNG and PDF figures "
                "show boxes in their place. Install one that does, such as Noto Sans CJK, and write them again."
            )
        options: dict[str, Any] = {"pil_kwargs": {"compress_level": 2}} if kind == "png" else {}
        figure.savefig(file, format=kind, dpi=150, **options)
    figure.set_layout_engine("none")  # Laying it out takes longer than drawing it, and once is enough.
    return file.getvalue()


def _add_fonts(figure: Figure) -> set[str]:
    """Give each text the further fonts that its letters need. The result has the letters that no font has."""
    missing = set()
    for text in figure.findobj(Text):
        letters = {letter for letter in text.get_text() if not letter.isascii() and letter.isprintable()}
        families = {letter: _family_with(letter) for letter in sorted(letters)}
        missing |= {letter for letter, family in families.items() if family is None}
        if further := [family for family in families.values() if family and family not in _fonts()]:
            text.set_fontfamily(list(dict.fromkeys([*_fonts(), *further])))
    return missing


@cache
def _family_with(letter: str) -> str | None:
    """Name a font that has a letter. One that was installed after Matplotlib made its list of fonts counts too."""
    for family in _fonts():
        if get_font(findfont(FontProperties(family=[family]))).get_char_index(ord(letter)):
            return family
    for font in _installed_fonts():
        with suppress(OSError, RuntimeError):  # It has been removed or damaged since.
            if get_font(font.fname).get_char_index(ord(letter)):
                return font.name
    return None


@cache
def _installed_fonts() -> list[FontEntry]:
    listed = {font.fname for font in fontManager.ttflist}
    for file in set(findSystemFonts()) - listed:
        with suppress(OSError, RuntimeError, NotImplementedError):  # Such as a font of colour bitmaps.
            fontManager.addfont(file)
    upright = [font for font in fontManager.ttflist if font.style == "normal" and not _BOX_FONT.search(font.name)]
    return sorted(upright, key=lambda font: font.name)


@cache
def _fonts() -> list[str]:
    """DejaVu has no Chinese, Japanese or Korean."""
    installed = set(get_font_names())
    return ["DejaVu Sans", *(name for name in _WIDER_FONTS if name in installed), "sans-serif"]
