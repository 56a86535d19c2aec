"""Read a transformers model from its folder, without running its code or following it out of that folder."""

import json
import re
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from transformers import CONFIG_MAPPING, MODEL_FOR_OBJECT_DETECTION_MAPPING, AutoImageProcessor

from labapp.errors import InputError

# Settings by which a file picks code to run, such as an attention kernel from the hub, or further files to read.
_IGNORED_KEY = re.compile(r"_.*|.*_implementation|auto_map|custom_pipelines|transformers_weights|.*_kernels?")
_TIMM_NAME = re.compile(r"[\w.]+")
_KNOWN_TO_USE_TIMM = ("conditional_detr", "dab-detr", "deformable_detr", "detr", "table-transformer", "timm_backbone")


def read_network(folder: Path) -> Any:
    """Build the network that `config.json` describes, from transformers' own classes, and give it its weights."""
    settings = _harmless(json.loads((folder / "config.json").read_bytes()), folder)
    kind = settings.get("model_type")
    if kind not in CONFIG_MAPPING or CONFIG_MAPPING[kind] not in MODEL_FOR_OBJECT_DETECTION_MAPPING:
        raise InputError(
            f"{folder} holds a model of the type {kind!r}, which is not one of transformers' own object detectors. "
            "labapp runs no code that comes with a model: export it to ONNX."
        )
    config = CONFIG_MAPPING[kind].from_dict(settings)
    network, loading = MODEL_FOR_OBJECT_DETECTION_MAPPING[type(config)].from_pretrained(
        None,
        config=config,
        state_dict=load_file(folder / "model.safetensors"),
        dtype=torch.float32,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
    )
    lacking = [*loading["missing_keys"], *(name for name, *_ in loading["mismatched_keys"])]
    if lacking:  # transformers would leave these layers random.
        raise InputError(f"{folder} lacks some of the model's weights, such as {min(lacking)}.")
    return network


def read_processor(folder: Path) -> Any:
    """Read the image processor, whose settings say how pictures are prepared."""
    return AutoImageProcessor.from_pretrained(folder, trust_remote_code=False, local_files_only=True)


def _harmless(settings: Any, folder: Path) -> Any:
    if not isinstance(settings, dict):
        return settings
    if settings.get("quantization_config"):
        raise InputError(f"{folder} holds quantised weights, which labapp reads only as an export, such as ONNX.")
    kept = {key: _harmless(value, folder) for key, value in settings.items() if not _IGNORED_KEY.fullmatch(key)}
    backbone = None if kept.get("backbone_config") else kept.get("backbone") or kept.get("architecture")
    if not backbone:
        return kept
    if not _TIMM_NAME.fullmatch(str(backbone)):
        raise InputError(
            f"{folder} takes its backbone from {backbone!r}, outside its own folder. "
            "If you trust it, load it in transformers and write it whole with save_pretrained."
        )
    arguments = kept.pop("backbone_kwargs", None) or {}
    is_known = kept.get("model_type") in _KNOWN_TO_USE_TIMM and kept.get("use_timm_backbone", True) and not arguments
    if not is_known and kept.pop("backbone", None):
        # Left to itself, transformers would ask the hub whether timm's name is also a repository's.
        kept["backbone_config"] = {**arguments, "model_type": "timm_backbone", "backbone": backbone}
    return kept
