"""What a compiled model depends on: its weights, and only that code which can change it."""

import hashlib
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from labapp.detectors.registry import DetectorSpec

_HERE = Path(__file__).parent
_KEY_DIGITS = 32


class Code(NamedTuple):
    """Source files, relative to this folder, and libraries, by the names that they are installed under."""

    files: tuple[str, ...]
    libraries: tuple[str, ...] = ()


SHARED_CODE = Code(
    ("adapter.py", "agreement.py", "compiling.py", "defences.py", "options.py", "preprocessing.py", "torch_runtime.py"),
    ("openvino", "torch"),
)
_CLASSES = ("../base/classes.py", "../base/coco_classes.py")
ADAPTERS_CODE = {
    "labapp.detectors.darknet": Code(("darknet.py", *_CLASSES)),
    "labapp.detectors.faster_rcnn": Code(("faster_rcnn.py", *_CLASSES), ("torchvision",)),
    "labapp.detectors.hugging_face": Code(("hugging_face.py", "hub_folder.py", *_CLASSES), ("timm", "transformers")),
    "labapp.detectors.yolo": Code(("yolo.py", "checkpoint.py", *_CLASSES), ("ultralytics-opencv-headless",)),
}


def cache_key(spec: DetectorSpec, weights: Path, weights_sha256: str) -> str:
    """Give the name under which the cache keeps this detector's compiled model."""
    module = spec.adapter.partition(":")[0]
    own = ADAPTERS_CODE.get(module) or _added_code(module)
    digest = hashlib.sha256(f"{weights_sha256} {spec.adapter} {spec.head} {spec.classes}".encode())
    for library in SHARED_CODE.libraries + own.libraries:
        with suppress(PackageNotFoundError):
            digest.update(version(library).encode())
    for file in SHARED_CODE.files + own.files:
        digest.update((_HERE / file).read_bytes())
    for settings in sorted(weights.glob("*.json")):  # Where the weights are a folder.
        digest.update(settings.read_bytes())
    return digest.hexdigest()[:_KEY_DIGITS]


def _added_code(module: str) -> Code:
    """Another package's adapter may use any of that package's code, and any of labapp's own adapters."""
    package = find_spec(module.partition(".")[0])
    sources: list[Path] = []
    if package and package.submodule_search_locations:
        sources = [file for folder in package.submodule_search_locations for file in Path(folder).rglob("*.py")]
    elif package and package.origin:
        sources = list(Path(package.origin).parent.glob("*.py"))
    files = [file for code in ADAPTERS_CODE.values() for file in code.files]
    libraries = [library for code in ADAPTERS_CODE.values() for library in code.libraries]
    return Code((*files, *sorted(str(source.resolve()) for source in sources)), tuple(libraries))
