"""Keeping users' text as text, in file names and spreadsheets."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def file_names(names: Iterable[str]) -> dict[str, str]:
    """A distinct stem for each name, safe as part of a file name on every system."""
    stems: dict[str, str] = {}
    taken = set()
    for name in names:
        stem = re.sub(r"[^\w-]+", "_", name)[:40].strip("_-") or "unnamed"
        while stem.casefold() in taken:
            stem += f"-{len(stems) + 1}"
        taken.add(stem.casefold())
        stems[name] = stem
    return stems


def as_cell(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    return f"'{text}" if text.startswith(_FORMULA) else text


def write_csv(table: "pd.DataFrame", path: Path, *, append: bool = False) -> None:
    quoted = {}
    for column in table.select_dtypes(exclude=["number", "bool"]):
        if risky := {
            text: cell for text in table[column].dropna().unique() if (cell := as_cell(str(text))) != str(text)
        }:
            quoted[str(column)] = table[column].replace(risky)
    table = table.assign(**quoted).rename(columns=as_cell)
    table.to_csv(path, index=False, mode="a" if append else "w", header=not append)
