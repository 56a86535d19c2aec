"""From a detector's name to its weights. This module imports no torch."""

import hashlib
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from labapp.errors import InputError, LabError, suggestion
from labapp.folders import cache_folder
from labapp.protocol.fields import beside

_YOLOV5 = "https://github.com/ultralytics/yolov5/releases/download/v7.0"
_ULTRALYTICS = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
_YOLOV5N_SHA256 = "4f180cf23ba0717ada0badd6c685026d73d48f184d00fc159c2641284b2ac0a3"
_HUB = "https://huggingface.co/"
_HUB_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")


class WeightsUnavailableError(LabError):
    """The weights are not on this computer, and could not be downloaded."""


@dataclass(frozen=True)
class DetectorSpec:
    name: str
    adapter: str
    """`module:function`. The function takes the weights' path and returns a `Detector`."""
    file: str | Path
    """A name to look up and download, or the path of the user's own weights."""
    url: str | None = None
    sha256: str | None = None

    @property
    def source(self) -> str:
        """What `resolve` turns back into this."""
        return str(self.file) if isinstance(self.file, Path) else self.name


def _published() -> dict[str, DetectorSpec]:
    specs = [
        DetectorSpec(
            f"yolov5{size}",
            "labapp.detectors.yolo:load_yolov5",
            f"yolov5{size}.pt",
            f"{_YOLOV5}/yolov5{size}.pt",
            _YOLOV5N_SHA256 if size == "n" else None,
        )
        for size in "nsmlx"
    ]
    families = {
        "yolov8": "nsmlx",
        "yolov9": "tsmce",
        "yolov10": "nsmblx",
        "yolo11": "nsmlx",
        "yolo12": "nsmlx",
    }
    for name in (family + size for family, sizes in families.items() for size in sizes):
        adapter = "labapp.detectors.yolo:load_ultralytics"
        specs.append(DetectorSpec(name, adapter, f"{name}.pt", f"{_ULTRALYTICS}/{name}.pt"))
    specs.append(DetectorSpec("detr", "labapp.detectors.detr:load", "detr", _HUB + "facebook/detr-resnet-50"))
    return {spec.name: spec for spec in specs}


PUBLISHED = _published()


def resolve(detector: str, folder: Path = Path()) -> DetectorSpec:
    """`detector` is a published name, or a weights file relative to `folder`."""
    if spec := PUBLISHED.get(detector.lower()):
        return spec
    path = beside(folder, detector)
    if not path.suffix and len(Path(detector).parts) <= 1:
        raise InputError(f"Unknown detector {detector!r}. {suggestion(detector, PUBLISHED)}")
    if not os.path.isfile(path):  # noqa: PTH113 (pathlib raises on a name that is too long)
        hint = f" For the published weights, write {path.stem.lower()}." if path.stem.lower() in PUBLISHED else ""
        raise InputError(f"There is no weights file at {path}.{hint}")
    # A file keeps its extension in its name, so that it never passes for the published model.
    return DetectorSpec(path.name, "labapp.detectors.yolo:load_either", path.resolve())


def local_weights(spec: DetectorSpec) -> Path | None:
    """The weights, if they are on this computer: in LABAPP_MODELS, or else in the cache."""
    if isinstance(spec.file, Path):
        return spec.file
    for folder in filter(None, (os.environ.get("LABAPP_MODELS"), str(cache_folder() / "models"))):
        if (path := Path(folder) / spec.file).exists():
            return path.resolve()
    if spec.url and spec.url.startswith(_HUB):
        from huggingface_hub import try_to_load_from_cache

        found = [try_to_load_from_cache(spec.url.removeprefix(_HUB), name) for name in _HUB_FILES]
        if all(isinstance(file, str) for file in found):
            return Path(str(found[0])).parent
    return None


def fetch_weights(spec: DetectorSpec) -> Path:
    """The weights, downloaded from their publisher if need be."""
    if path := local_weights(spec):
        return path
    print(f"Downloading {spec.name} from {spec.url}", file=sys.stderr)
    try:
        return _download(spec)
    except Exception as error:  # requests, pooch and the hub's client share no base class.
        raise WeightsUnavailableError(
            f"The weights of {spec.name} are not on this computer, and "
            f"{spec.url} did not give them ({type(error).__name__}). "
            f"Download them elsewhere, and put them at {cache_folder() / 'models' / spec.file} "
            "or in the folder that LABAPP_MODELS names."
        ) from error


def _download(spec: DetectorSpec) -> Path:
    assert spec.url
    if spec.url.startswith(_HUB):
        from huggingface_hub import snapshot_download

        return Path(snapshot_download(spec.url.removeprefix(_HUB), allow_patterns=list(_HUB_FILES)))
    import pooch

    pooch.get_logger().setLevel("WARNING")
    folder = cache_folder() / "models"
    return Path(pooch.retrieve(spec.url, spec.sha256, spec.file, folder, progressbar=sys.stderr.isatty()))


def weights_sha256(spec: DetectorSpec, path: Path) -> str:
    """The hash of the weights. A file that is not the one published under this name is refused."""
    file = path / _HUB_FILES[-1] if path.is_dir() else path
    try:
        with file.open("rb") as weights:
            digest = hashlib.file_digest(weights, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    if spec.sha256 not in (None, digest):
        raise InputError(
            f"{file} is not the published {spec.name}: its SHA-256 differs. Delete it to download it afresh, "
            "or give its path as the detector to use it under its own name."
        )
    return digest
