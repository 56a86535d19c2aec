"""Read a YOLOv5 or Ultralytics checkpoint, which is a pickle, without letting it run anything.

While the file is read, every class or function that it names is replaced by an inert stand-in. Only
afterwards do the stand-ins of known layers become the real classes, so the file calls no constructor.
"""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from labapp.detectors.quiet_ultralytics import modules
from labapp.errors import InputError

DEFAULT_IMAGE_PX = 640  # Ultralytics' own, for a file that does not say.
# What training leaves in a checkpoint beside the layers. Anything else marks a file as foreign.
_EXPECTED = (
    "torch.",
    "ultralytics.",
    "models.",
    "utils.",
    "numpy.",
    "pathlib.",
    "argparse.",
    "builtins.getattr",
)
_DILL_TYPE = "dill._dill._load_type"
_ALLOW_LIST = threading.Lock()  # torch keeps one for the whole process.


class _StandIn:
    pickled_as = ""

    def __init__(self, *arguments: object) -> None:
        self.arguments = arguments

    def __setstate__(self, state: object) -> None:
        if isinstance(state, dict):
            self.__dict__.update(state)


@dataclass(frozen=True)
class Checkpoint:
    """The parts of a YOLO's weights file that labapp uses."""

    body: nn.ModuleList
    """The layers before the head. Each has `f`, the layers that feed it."""
    head: nn.Module
    """The head's attributes and sublayers. Only RT-DETR's has its behaviour too."""
    head_class: str
    names: Any
    image_size: int
    architecture: Any = None
    """What Ultralytics builds the network from."""
    hardened_on: tuple[str, ...] = ()
    """The fingerprints of the pictures that labapp hardened it on."""

    @property
    def channels(self) -> int:
        """How many channels its pictures have: 3 for colour, or 1 for grey."""
        first = next(layer for layer in self.body.modules() if isinstance(layer, nn.Conv2d))
        return first.in_channels // (4 if isinstance(self.body[0], modules.Focus) else 1)


def read_checkpoint(path: Path) -> Checkpoint:
    """Read a `.pt` file, or say in one message that it is something else."""
    try:
        saved = _unpickle(path)
        model = saved.get("ema") or saved["model"]
        _become(model, nn.Module)
        _become(model.model, nn.Module)
        *body, head = model.model.children()
        head_class = type(head).pickled_as
        _revive(head, path, None if head_class.endswith(".RTDETRDecoder") else nn.Module)
        for layer in body:
            _revive(layer, path)
        size = (saved.get("train_args") or {}).get("imgsz", DEFAULT_IMAGE_PX)
        if isinstance(size, list | tuple):
            size = max(size)
        architecture = getattr(model, "yaml", None)
        layers = nn.ModuleList(body).float()
        _fold_biases(layers)
        hardened_on = tuple(saved.get("hardened_on", ()))
        return Checkpoint(layers, head.float(), head_class, model.names, int(size), architecture, hardened_on)
    except InputError:
        raise
    except Exception as error:  # A file that is something else can fail at any of these steps.
        raise InputError(
            f"{path} is damaged, or is not a YOLOv5 or Ultralytics checkpoint. "
            "Other models can be given as an export (.onnx, .xml or .tflite), or as a transformers folder."
        ) from error


def _fold_biases(layers: nn.Module) -> None:
    """Move a convolution's bias into the mean of the batch norm after it, which changes no output.

    The published YOLO12 files have such biases, and a network that is built afresh has no place for them.
    """
    for layer in layers.modules():
        if isinstance(layer, modules.Conv) and hasattr(layer, "bn") and layer.conv.bias is not None:
            layer.bn.running_mean -= layer.conv.bias.detach()
            layer.conv.bias = None


def _unpickle(path: Path) -> Any:
    with _ALLOW_LIST:
        allowed = torch.serialization.get_safe_globals()
        torch.serialization.clear_safe_globals()
        try:
            named = set(torch.serialization.get_unsafe_globals_in_checkpoint(path)) - {_DILL_TYPE}
            if foreign := sorted(name for name in named if not name.startswith(_EXPECTED)):
                raise InputError(f"{path} asks to run {foreign[0]}, which no detector needs. It was not loaded.")
            stand_ins: Any = [(type("StandIn", (_StandIn,), {"pickled_as": name}), name) for name in named]
            with torch.serialization.safe_globals([*stand_ins, _StandIn, (_dill_type, _DILL_TYPE)]):
                return torch.load(path, map_location="cpu", weights_only=True)
        finally:
            torch.serialization.add_safe_globals(allowed)


def _dill_type(name: object) -> type:
    """Ultralytics 8.1 and 8.2 save through dill, which asks for Python's own types by name, and then calls them."""
    return set if name == "set" else _StandIn


def _revive(layer: Any, path: Path, real: type[nn.Module] | None = None) -> None:
    if not isinstance(layer, _StandIn):  # It is shared with a layer already revived.
        return
    real = real or _layer_class(type(layer).pickled_as, path)
    # A layer that was saved after fusing carries its `forward_fuse` as its `forward`.
    is_fused = vars(layer).pop("forward", None) is not None
    if real is nn.Upsample:
        vars(layer).setdefault("recompute_scale_factor", None)
    revived = _become(layer, real)
    if is_fused:
        revived.forward = revived.forward_fuse
    for child in revived.children():
        _revive(child, path)


def _become(stand_in: Any, real: type[nn.Module]) -> Any:
    """Give a stand-in its real class, as unpickling would have."""
    stand_in.__class__ = real
    stand_in.__setstate__(dict(vars(stand_in)))
    return stand_in


def _layer_class(pickled_as: str, path: Path) -> type[nn.Module]:
    home, _, name = pickled_as.rpartition(".")
    found = None
    if name == "Silence":  # YOLOv9e's first layer, since dropped from Ultralytics.
        found = nn.Identity
    elif home.startswith("torch.nn.modules."):
        found = getattr(nn, name, None) or getattr(nn.modules.linear, name, None)
    elif home == "models.common" or home.startswith("ultralytics.nn.modules"):
        homes = (modules, modules.block, modules.conv, modules.transformer)
        found = next((getattr(module, name) for module in homes if hasattr(module, name)), None)
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise InputError(f"{path} has a layer that labapp does not know: {pickled_as}.")
    return found
