"""Results that several jobs need, such as a detector's clean pass. The first job saves one, and the others read it."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

from labapp.base.files import durable, report_write_errors
from labapp.base.images import Array

_folder: ContextVar[Path | None] = ContextVar("shared_work", default=None)


@contextmanager
def sharing_work_in(folder: Path) -> Iterator[None]:
    """Save shared results in this folder during the block. Outside such a block, nothing is saved or read."""
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


class SharedResult:
    """A list of arrays that depends only on what `inputs` gives, which must be fit for JSON."""

    def __init__(self, inputs: Callable[[], Any]) -> None:
        """`inputs` is called only if work is being shared, since it may hash a whole dataset."""
        self._file = None
        if folder := _folder.get():
            digest = hashlib.sha256(json.dumps(inputs(), sort_keys=True).encode()).hexdigest()
            self._file = folder / f"{digest}.npz"

    @property
    def is_wanted(self) -> bool:
        """Whether `save` would write anything."""
        return self._file is not None and not self._file.exists()

    def read(self) -> list[Array] | None:
        """Give what an earlier job saved, if any did."""
        if not self._file or not self._file.exists():
            return None
        with np.load(self._file) as saved:
            return list(saved.values())

    def save(self, arrays: Iterable[Array]) -> None:
        """Leave the result for later jobs."""
        if self._file and self.is_wanted:
            with report_write_errors(self._file), durable(self._file) as file:
                np.savez(file, *arrays)
