"""What the three formats of export have in common."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from queue import Empty, SimpleQueue
from typing import Any, Protocol

import numpy as np

from labapp.base.images import Array
from labapp.errors import InputError
from labapp.settings.document import Document, read_document

_MISTAKEN_ENDINGS = (".yml", ".yaml.txt")


@dataclass(frozen=True)
class Port:
    """One of a model's inputs or outputs."""

    name: str
    shape: tuple[int | None, ...]
    """None is a side of any length."""
    dtype: np.dtype[Any]
    scale: float = 1
    zero: int = 0
    """A quantised value stands for (value − zero) × scale."""

    def __str__(self) -> str:
        return f"{self.name} [{', '.join(str(side or 'any') for side in self.shape)}] {self.dtype}"


class Engine(Protocol):
    """A model that is loaded in its runtime."""

    description: str
    inputs: list[Port]
    outputs: list[Port]

    def run(self, feeds: Mapping[str, Array]) -> list[Array]:
        """Run it once, on one core, and give its outputs as real numbers. Threads may call this side by side."""


class ExportFile(ABC):
    """An export as its files describe it, before anything in it is run."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.data_files: list[Path] = []
        """The further files that hold its weights."""
        self.metadata: dict[str, Any] = {}
        """What its exporter wrote about it."""
        self.metadata_file: Path | None = None
        self.description_file = file.with_name(f"{file.name}.yaml")

    @abstractmethod
    def start(self) -> Engine:
        """Load the model in its runtime."""

    @abstractmethod
    def thresholds(self) -> set[float]:
        """Give the constants that the graph tests values for exceeding. Built-in suppression has its floor there."""

    def description(self) -> Document | None:
        """Read the user's YAML file, if there is one."""
        if self.description_file.exists():
            return read_document(self.inside(self.description_file.name))
        # Passing over a misnamed one would score the model with another preprocessing than its user stated.
        for ending in _MISTAKEN_ENDINGS:
            if (misnamed := self.file.with_name(self.file.name + ending)).exists():
                raise InputError(f"Rename {misnamed} to {self.description_file.name}, or it cannot be read.")
        return None

    def settings_beside(self) -> list[str]:
        """Give what the YAML files beside the model say, in a form that comments and layout do not change."""
        description = self.description()
        settings = [self.metadata if self.metadata_file else None, description and description.data]
        return [json.dumps(each, sort_keys=True) for each in settings if each]

    def inside(self, name: str) -> Path:
        """Give a file that the model needs, which must be in the model's own folder."""
        path = self.file.parent / name
        written = PureWindowsPath(name)  # Which takes either kind of slash.
        # Where the model is itself a link, as in Hugging Face's cache, its files lie beside what it links to.
        homes = (self.file.parent.resolve(), self.file.resolve().parent)
        if written.anchor or ".." in written.parts or not any(map(path.resolve().is_relative_to, homes)):
            raise InputError(
                f"{self.file} asks for {name[:200]!r}, which is outside its own folder. It was not loaded."
            )
        if not path.is_file():
            raise InputError(
                f"{self.file} keeps its weights in {name[:200]}, which is missing. Copy that file to {path}."
            )
        return path


class Spares[T]:
    """Objects that only one thread may use at a time, made as they are needed and then kept."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._idle: SimpleQueue[T] = SimpleQueue()

    @contextmanager
    def one(self) -> Iterator[T]:
        """Lend one for the block."""
        try:
            spare = self._idle.get_nowait()
        except Empty:
            spare = self._make()
        yield spare
        self._idle.put(spare)
