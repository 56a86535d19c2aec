"""An Ultralytics network that can be trained: from its weights file, and back to one."""

import copy
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch import nn

from labapp.base.classes import is_unnamed_coco, model_classes
from labapp.base.coco_classes import COCO_CLASSES
from labapp.base.files import durable, report_write_errors
from labapp.detectors.adapter import Detector
from labapp.detectors.checkpoint import DEFAULT_IMAGE_PX, Checkpoint, read_checkpoint
from labapp.detectors.quiet_ultralytics import tasks
from labapp.detectors.registry import HARDENABLE, DetectorSpec
from labapp.detectors.weights import fetch_weights
from labapp.detectors.yolo import adapted
from labapp.errors import InputError

_COLOURS = 3


def read_network(spec: DetectorSpec) -> Any:
    """Build a network afresh from its file's description and numbers, so that nothing in the file runs."""
    spec.require_hardenable()
    weights = fetch_weights(spec)
    saved = read_checkpoint(weights)
    if saved.head_class.rpartition(".")[2] not in ("Detect", "v10Detect") or saved.head_class.startswith("models."):
        raise InputError(f"{spec.name} cannot be hardened: its head is {saved.head_class}. {HARDENABLE}")
    if saved.channels != _COLOURS:
        raise InputError(f"{spec.name} cannot be hardened: it takes grey pictures, and hardening needs colour.")
    model_classes(saved.names, weights, spec.classes)  # It raises if the subject's class is not there.
    try:
        network = tasks.DetectionModel(saved.architecture | {"nc": len(saved.names)}, verbose=False)
        for name in {"cv3", "one2one_cv3"} & set(dict(saved.head.named_children())):
            # A model that was fine-tuned to fewer classes keeps class branches wider than its description's.
            setattr(network.model[-1], name, getattr(saved.head, name))
        network.model.load_state_dict(nn.Sequential(*saved.body, saved.head).state_dict())
    except Exception as error:  # A description that is something else can fail in many ways.
        raise InputError(
            f"{spec.name} cannot be hardened: its layers are not those that it describes. Was it fused or pruned?"
        ) from error
    names = saved.names if isinstance(saved.names, dict) else dict(enumerate(saved.names))
    network.names = dict(COCO_CLASSES) if is_unnamed_coco(names) else names
    network.args = {"imgsz": saved.image_size, "hardened_on": saved.hardened_on}
    return network.eval()


def as_detector(network: Any, both_heads: bool) -> Detector:
    """Give a frozen copy of the network as it is now, for a patch to be trained against."""
    *body, head = copy.deepcopy(network.model).eval()
    now = Checkpoint(nn.ModuleList(body), head, type(head).__name__, network.names, DEFAULT_IMAGE_PX)
    which = "both" if both_heads and getattr(head, "one2one_cv2", None) else None
    return adapted(now, Path("The detector"), which).eval().requires_grad_(False)


def write_network(network: Any, image_px: int, path: Path, hardened_on: Iterable[str] = ()) -> None:
    """Write a file like Ultralytics' own, but with no word of the user's folders. It will run at `image_px`.

    `hardened_on` has the fingerprints of its pictures, by which an audit avoids them.
    """
    network = copy.deepcopy(network).cpu().half().to(memory_format=torch.contiguous_format).requires_grad_(False)
    network.criterion = None
    network.args = {"task": "detect", "imgsz": image_px}
    saved = {
        "model": network,
        "epoch": -1,
        "hardened_on": sorted(set(hardened_on)),
        "train_args": network.args,
        "date": datetime.now(UTC).isoformat(),
        "version": version("ultralytics-opencv-headless"),
        "license": "AGPL-3.0",
    }
    with report_write_errors(path), durable(path) as file:
        torch.save(saved, file)
