"""From what a user calls a detector to what it is. This module imports no torch."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from pathlib import Path, PureWindowsPath
from typing import Any

from labapp.base.images import Array
from labapp.detectors.defences import Defence, read_defence
from labapp.detectors.options import HEADS, MAX_DEFENCES, THYS, Options, read_classes, read_options
from labapp.detectors.options import split_suffixes as split_suffixes
from labapp.errors import InputError, suggestion
from labapp.settings.paths import resolve_path

ENTRY_POINT_GROUP = "labapp.detectors"
HUB = "https://huggingface.co/"
EXPORT_SUFFIXES = (".onnx", ".xml", ".tflite")
MODEL_SUFFIXES = (".pt", ".pth", ".weights", *EXPORT_SUFFIXES)
"""Of the files that can be given as a detector. A folder can be given too."""
FUNCTION_SOURCE = "python function "
"""What the source of a detector that is a function begins with."""
HARDENABLE = "Only Ultralytics' detection models can: YOLOv8, v9, v10, 11, 12 and later."
_MAX_SUFFIXES = 20  # `resolve` recurses once for each.
_HUB_ID = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)

_YOLOV5_URL = "https://github.com/ultralytics/yolov5/releases/download/v7.0"
_ULTRALYTICS_URL = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
_ULTRALYTICS_SIZES = {
    "yolov8": "nsmlx",
    "yolov9": "tsmce",
    "yolov10": "nsmblx",
    "yolo11": "nsmlx",
    "yolo12": "nsmlx",
    "yolo26": "nsmlx",
}
_WITH_TWO_HEADS = ("yolov10", "yolo26")
_DARKNET = "labapp.detectors.darknet:load"
_FASTER_RCNN = "labapp.detectors.faster_rcnn:load"
_HUGGING_FACE = "labapp.detectors.hugging_face:load"
_YOLOV5 = "labapp.detectors.yolo:load_yolov5"
_ULTRALYTICS = "labapp.detectors.yolo:load_ultralytics"
_RT_DETR = "labapp.detectors.yolo:load_rt_detr"
_ANY_YOLO = "labapp.detectors.yolo:load_either"
# These two have no network in torch, and so no adapter.
_EXPORT = "export"
_FUNCTION = "function"
_BY_SUFFIX = {".weights": _DARKNET, ".pth": _FASTER_RCNN} | dict.fromkeys(EXPORT_SUFFIXES, _EXPORT)

BoxFunction = Callable[[Array], Any]
"""From a picture, as uint8 RGB [height, width, 3], to rows of left, top, right, bottom and confidence."""


@dataclass(frozen=True)
class DetectorSpec:
    """Where a detector's code and weights are, and what goes in front of it."""

    name: str
    adapter: str
    """`module:function`. The function takes the weights' path and returns a `Detector`."""
    file: str | Path
    """A name to look up and download, or the path of the weights."""
    url: str | None = None
    sha256: str | None = None
    """The published hash, or as much of its start as was published."""
    score_kind: str = "confidence"
    """For listing it without loading it."""
    head: str | None = None
    """One of HEADS, for a model that can be read in several ways."""
    source: str = ""
    """What `resolve` turns back into this."""
    defences: tuple[Defence, ...] = ()
    classes: tuple[str, ...] = ()
    """The subject's classes, if they were chosen with `:class=`."""
    function: BoxFunction | None = None
    score_floor: float = 0
    """The score under which `function` leaves boxes out."""

    @property
    def is_export(self) -> bool:
        """Whether it is an ONNX, OpenVINO or TFLite file."""
        return self.adapter == _EXPORT

    @property
    def has_gradients(self) -> bool:
        """Whether a patch can be trained against it."""
        return self.adapter not in (_EXPORT, _FUNCTION)

    @property
    def may_have_thys_head(self) -> bool:
        """Whether it can take `:thys`, provided that its weights turn out to have an objectness."""
        return self.adapter in (_DARKNET, _YOLOV5, _ANY_YOLO, _EXPORT)

    @property
    def options(self) -> Options:
        return Options(self.head, self.classes, self.defences)

    def with_options(self, options: Options) -> "DetectorSpec":
        """Give the same weights with another head, other classes and other defences, under the name that fits."""
        return replace(
            self,
            name=f"{self.name.removesuffix(str(self.options))}{options}",
            source=f"{self.source.removesuffix(str(self.options))}{options}",
            head=options.head,
            classes=options.classes,
            defences=options.defences,
        )

    @property
    def is_own_yolo(self) -> bool:
        """Whether it is a user's `.pt` file."""
        return self.adapter == _ANY_YOLO

    def require_hardenable(self) -> None:
        """Refuse a detector that cannot be hardened, as far as can be told without its weights."""
        if self.adapter not in (_ULTRALYTICS, _ANY_YOLO):
            raise InputError(f"{self.name} cannot be hardened. {HARDENABLE}")
        if self.defences or self.head:
            raise InputError(f"Harden the plain detector, and add a head or a defence to the result; not {self.name}.")


def _published() -> dict[str, DetectorSpec]:
    specs = [
        DetectorSpec(
            "yolov2",
            _DARKNET,
            "yolov2.weights",
            "https://data.pjreddie.com/files/yolov2.weights",
            "d9945162ed6f54ce1a901e3ec537bdba4d572ecae7873087bd730e5a7942df3f",
            "objectness",
        )
    ]
    for name in (f"yolov5{size}" for size in "nsmlx"):
        sha256 = "4f180cf23ba0717ada0badd6c685026d73d48f184d00fc159c2641284b2ac0a3" if name == "yolov5n" else None
        specs.append(DetectorSpec(name, _YOLOV5, f"{name}.pt", f"{_YOLOV5_URL}/{name}.pt", sha256, "objectness"))
    for name in (family + size for family, sizes in _ULTRALYTICS_SIZES.items() for size in sizes):
        specs.append(DetectorSpec(name, _ULTRALYTICS, f"{name}.pt", f"{_ULTRALYTICS_URL}/{name}.pt"))
    file = "fasterrcnn_resnet50_fpn_coco-258fb6c6.pth"
    specs.append(
        DetectorSpec("faster-rcnn", _FASTER_RCNN, file, f"https://download.pytorch.org/models/{file}", "258fb6c6")
    )
    for name in ("rtdetr-l", "rtdetr-x"):
        specs.append(DetectorSpec(name, _RT_DETR, f"{name}.pt", f"{_ULTRALYTICS_URL}/{name}.pt"))
    specs.append(DetectorSpec("detr", _HUGGING_FACE, "detr", f"{HUB}facebook/detr-resnet-50"))
    return {spec.name: spec for spec in specs}


_PUBLISHED = _published()
AnyDetector = str | Path | DetectorSpec | BoxFunction
"""A detector, in any of the ways in which Python can give one."""


def names() -> list[str]:
    """List the published detectors, then those that other packages add, which cannot take a published name."""
    return list(dict.fromkeys([*_PUBLISHED, *(point.name.lower() for point in entry_points(group=ENTRY_POINT_GROUP))]))


def resolve(detector: str, folder: Path = Path()) -> DetectorSpec:
    """Find the detector that a user means: a name, weights relative to `folder`, or an id on Hugging Face's hub.

    `:one2one`, `:both` or `:thys` after it picks a head, and `:class=NAME` the subject's class. `+jpeg`, `+median` or
    `+lgs` after it puts a defence in front of it, with a strength if `=` follows.
    """
    if detector.count("+") > _MAX_SUFFIXES or detector.count(":") > _MAX_SUFFIXES:
        raise InputError(f"{detector[:60]!r} is no detector's name.")
    if detector.startswith(FUNCTION_SOURCE):
        name = detector.removeprefix(FUNCTION_SOURCE)
        raise InputError(f"The detector {name} is a Python function. Give that function to labapp.api again.")
    written = re.fullmatch(r"(.+?)\s*\+\s*([a-zA-Z]+)\s*(?:=\s*([^+:/\\]*))?", detector)
    if written and not os.path.exists(resolve_path(folder, detector)):  # noqa: PTH110
        return _with_defence(resolve(written[1], folder), read_defence(written[2].lower(), written[3]))
    model, _, option = detector.rpartition(":")
    key, _, value = option.partition("=")
    if model and option.lower() in HEADS:
        return with_head(resolve(model, folder), option.lower())
    if model and key.strip().lower() == "class":
        spec = resolve(model.rstrip(), folder)
        return spec.with_options(replace(spec.options, classes=read_classes(value, spec.classes)))
    if found := _PUBLISHED.get(detector.lower()) or _plugged_in(detector.lower()):
        return replace(found, name=detector.lower(), source=detector.lower())
    path = resolve_path(folder, detector)
    if _is_hub_id(detector, path):
        return DetectorSpec(detector, _HUGGING_FACE, detector, HUB + detector, source=detector)
    return _own_weights(detector, path)


def resolve_any(detector: AnyDetector, folder: Path = Path()) -> DetectorSpec:
    """Resolve a name or a path, or make a detector of a function."""
    if isinstance(detector, DetectorSpec):
        return detector
    return function_detector(detector) if callable(detector) else resolve(str(detector), folder)


def resolve_all(detectors: Iterable[AnyDetector] | AnyDetector, folder: Path = Path()) -> list[DetectorSpec]:
    """Resolve several detectors. One that is given twice counts once, and two may not share a name."""
    given = detectors if isinstance(detectors, Iterable) and not isinstance(detectors, str) else [detectors]
    specs: dict[str, DetectorSpec] = {}
    for spec in (resolve_any(detector, folder) for detector in given):
        if specs.setdefault(spec.name, spec) != spec:
            remedy = "Name them with api.function_detector." if spec.function else "Rename one of their files."
            raise InputError(f"Two detectors would both be named {spec.name!r}. {remedy}")
    return list(specs.values())


def function_detector(function: BoxFunction, name: str | None = None, *, score_floor: float = 0) -> DetectorSpec:
    """Make a detector of a function, to give it a name, or to say under which score it leaves boxes out.

    The function takes a picture as uint8 RGB [height, width, 3]. It gives a row for each person, after any
    suppression: left, top, right and bottom in the picture's pixels, and a confidence from 0 to 1.
    """
    name = name or str(getattr(function, "__name__", type(function).__name__)).strip("<>")
    if not re.fullmatch(r"\w[\w .-]{0,99}", name):
        raise InputError(f"{name!r} cannot name a detector. Use letters, digits, spaces, points and hyphens.")
    if not 0 <= score_floor < 1:
        raise InputError(f"The score_floor of {name} must be at least 0 and under 1, not {score_floor}.")
    name += "()"  # So that it never passes for a published model.
    return DetectorSpec(name, _FUNCTION, "", source=FUNCTION_SOURCE + name, function=function, score_floor=score_floor)


def comparable_name(written: str) -> str:
    """Give a form that is the same for every way of writing one detector's name, without looking for its weights.

    A requirement may give a path, any letter case, or a defence without its strength.
    """
    path, *suffixes = split_suffixes(written.casefold())
    try:
        return f"{PureWindowsPath(path).name.strip()}{read_options(suffixes)}"
    except InputError:  # Then they are no options, and the name matches only itself.
        return PureWindowsPath(written).name.casefold()


def with_head(spec: DetectorSpec, head: str) -> DetectorSpec:
    """Choose one of HEADS. In the name it comes first, in whichever order the options were written."""
    if head == THYS and (spec.head or not spec.may_have_thys_head):
        raise InputError(f"`:{THYS}` is for YOLOv2 and the original YOLOv5, which have an objectness; not {spec.name}.")
    has_two = spec.is_own_yolo or (spec.adapter == _ULTRALYTICS and spec.name.startswith(_WITH_TWO_HEADS))
    if head != THYS and (spec.head or not has_two):
        raise InputError(f"{spec.name} has only one head, so `:{head}` means nothing.")
    return spec.with_options(replace(spec.options, head=head))


def _with_defence(spec: DetectorSpec, defence: Defence) -> DetectorSpec:
    if len(spec.defences) == MAX_DEFENCES:
        raise InputError(f"A detector can have at most {MAX_DEFENCES} defences.")
    return spec.with_options(replace(spec.options, defences=(*spec.defences, defence)))


def _plugged_in(name: str) -> DetectorSpec | None:
    point = next((point for point in entry_points(group=ENTRY_POINT_GROUP) if point.name.lower() == name), None)
    if point is None:
        return None
    try:
        spec = point.load()
    except Exception as error:  # Another package's import can fail in any way.
        raise InputError(f"The package that adds the detector {name!r} fails to load: {error!r}.") from error
    if not isinstance(spec, DetectorSpec):
        raise InputError(f"The entry point of the detector {name!r} is not a DetectorSpec.")
    return spec


def _is_hub_id(written: str, path: Path) -> bool:
    """What begins with a folder that is here, or ends as a model's file does, is a path, even if it is mistyped."""
    is_path = os.path.exists(path.parent) or path.suffix.lower() in MODEL_SUFFIXES  # noqa: PTH110
    return not is_path and _HUB_ID.fullmatch(written) is not None


def _own_weights(written: str, path: Path) -> DetectorSpec:
    """A file keeps its extension in its name, and a folder its slash, so neither passes for a published model."""
    # os.path, because pathlib raises on a name that is too long.
    if os.path.isdir(path):  # noqa: PTH112
        return _from_folder(path.resolve())
    if not os.path.isfile(path):  # noqa: PTH113
        if path.suffix.lower() not in MODEL_SUFFIXES and len(Path(written).parts) <= 1:
            raise InputError(f"Unknown detector {written!r}. {suggestion(written, names())}")
        hint = f" For the published weights, write {path.stem.lower()}." if path.stem.lower() in _PUBLISHED else ""
        raise InputError(f"There is no weights file at {path}.{hint}")
    adapter = _BY_SUFFIX.get(path.suffix.lower(), _ANY_YOLO)
    # An export that is a link keeps its own name and folder, by which its other files are found.
    file = path.parent.resolve() / path.name if adapter == _EXPORT else path.resolve()
    return DetectorSpec(path.name, adapter, file, source=str(file))


def _from_folder(folder: Path) -> DetectorSpec:
    exports = [file for file in folder.glob("*") if file.suffix.lower() in EXPORT_SUFFIXES]
    if (folder / "config.json").is_file() and ((folder / "model.safetensors").exists() or not exports):
        return DetectorSpec(f"{folder.name}/", _HUGGING_FACE, folder, source=str(folder))
    if len(exports) != 1:
        raise InputError(f"{folder} holds neither a transformers model nor exactly one export. Give the model's file.")
    return DetectorSpec(f"{folder.name}/", _EXPORT, exports[0], source=str(folder))
