"""Compiled models, kept so that each is made once. With one at hand, scoring imports no torch."""

import hashlib
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from labapp.base.folders import cache_folder
from labapp.base.progress import Progress, notify, report
from labapp.detectors.cache_key import cache_key
from labapp.detectors.openvino_runtime import OpenVinoRuntime
from labapp.detectors.registry import DetectorSpec
from labapp.detectors.runtime import Runtime, Traits
from labapp.errors import LabError

_MODEL = "model.xml"
_ENTRY = "entry.json"
_CHECKSUM = "sha256"  # Of all the other files. It is written last, so it also marks the folder as finished.


@dataclass(frozen=True)
class _Entry:
    traits: Traits
    not_compiled_because: str | None


_ENTRY_FORMAT = TypeAdapter(_Entry)


def cpu_runtime(spec: DetectorSpec, weights: Path, weights_sha256: str) -> Runtime:
    """Give the fastest runtime for the CPU, compiling the detector first unless the cache has it whole."""
    folder = _folder(spec, weights, weights_sha256)
    try:
        entry = _read_if_whole(folder) or _compile_once(spec, folder)
    except OSError as error:
        raise LabError(f"Cannot write to the cache at {folder}: {error.strerror}. Set LABAPP_CACHE.") from error
    if not entry.not_compiled_because:
        return OpenVinoRuntime(folder / _MODEL, entry.traits)

    from labapp.detectors.adapter import load_detector
    from labapp.detectors.torch_runtime import TorchRuntime

    notify(f"{spec.name} runs in torch, which is slower: {entry.not_compiled_because}.")
    return TorchRuntime(load_detector(spec), "cpu")


def cached_traits(spec: DetectorSpec, weights: Path, weights_sha256: str) -> Traits | None:
    """Give the traits of a detector that the cache shows to have been loaded before."""
    entry = _read_if_whole(_folder(spec, weights, weights_sha256))
    return entry.traits if entry else None


def _folder(spec: DetectorSpec, weights: Path, weights_sha256: str) -> Path:
    return cache_folder() / "compiled" / cache_key(spec, weights, weights_sha256)


def _read_if_whole(folder: Path) -> _Entry | None:
    with suppress(OSError, ValueError):
        if (folder / _CHECKSUM).read_bytes() == _checksum(folder):
            return _ENTRY_FORMAT.validate_json((folder / _ENTRY).read_bytes())
    return None


def _compile_once(spec: DetectorSpec, folder: Path) -> _Entry:
    """One process compiles, and the others wait and take its result. A process that dies lets go of the lock."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_suffix(".lock"))
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        report(Progress(f"Waiting for another process to compile {spec.name}", 0, None))
        held = lock.acquire()
    with held:
        return _read_if_whole(folder) or _compile(spec, folder)


def _compile(spec: DetectorSpec, folder: Path) -> _Entry:
    stage = f"Compiling {spec.name}"
    report(Progress(stage, 0, None))
    from labapp.detectors.adapter import load_detector
    from labapp.detectors.compiling import compile_detector

    detector = load_detector(spec)
    if (folder / _CHECKSUM).exists():
        notify(f"Compiling {spec.name} for the CPU again, since its copy in the cache is damaged.")
    else:
        notify(f"Compiling {spec.name} for the CPU. This is done once.")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)
    entry = _Entry(detector.traits, compile_detector(detector, folder / _MODEL))
    (folder / _ENTRY).write_bytes(_ENTRY_FORMAT.dump_json(entry))
    (folder / _CHECKSUM).write_bytes(_checksum(folder))
    report(Progress(stage, 1, 1))
    return entry


def _checksum(folder: Path) -> bytes:
    digest = hashlib.sha256()
    for path in [folder / _ENTRY, *sorted(folder.glob("model.*"))]:
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest().encode()
