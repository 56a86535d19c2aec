"""The files in a folder, in the order that a person would put them."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from labapp.errors import InputError

MAX_FILES = 2_000_000


def entries(folder: Path) -> list[Path]:
    """Nothing, for a folder above the user's that they may not list."""
    try:
        return sorted(folder.iterdir())
    except PermissionError:
        return []


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Hidden files, and the litter that macOS leaves in archives, are left out. Links are followed, once each."""

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.")

    found, visited = [], set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX")) and real not in visited]
        if ".labapp-evaluation" in files:  # Its figures are pictures of people too.
            folders[:] = [name for name in folders if name != "figures"]
        if real not in visited:
            found += [Path(parent, name) for name in files if name[0] != "." and name.lower().endswith(tuple(suffixes))]
        visited.add(real)
        if len(found) > MAX_FILES:
            raise InputError(f"{folder} holds more than the limit of {MAX_FILES:,} files.")
    return sorted(found, key=lambda path: re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), path.as_posix()))
