"""Finding, downloading and checking a detector's weights."""

import hashlib
import json
import os
from pathlib import Path

from labapp.base.folders import cache_folder
from labapp.base.progress import Progress, notify, report
from labapp.detectors.registry import EXPORT_SUFFIXES, HUB, DetectorSpec
from labapp.errors import InputError, LabError

_HUB_WEIGHTS = "model.safetensors"
_HUB_FILES = ("config.json", "preprocessor_config.json", _HUB_WEIGHTS)
_HUB_SETTINGS = ("config.json", "preprocessor_config.json", "processor_config.json")
_DETR_NORMALISATION = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
_SHA256_DIGITS = 64


class WeightsUnavailableError(LabError):
    """The weights are not on this computer, and could not be downloaded."""


def local_weights(spec: DetectorSpec) -> Path | None:
    """Find the weights, if they are on this computer: in LABAPP_MODELS, or else in the cache."""
    if isinstance(spec.file, Path):
        return spec.file
    if spec.function:
        return None
    for folder in filter(None, (os.environ.get("LABAPP_MODELS"), str(cache_folder() / "models"))):
        if (path := Path(folder) / spec.file).exists():
            return path.resolve()
    if spec.url and spec.url.startswith(HUB):
        from huggingface_hub import try_to_load_from_cache

        found = [try_to_load_from_cache(spec.url.removeprefix(HUB), name) for name in _HUB_FILES]
        if all(isinstance(file, str) for file in found):
            return Path(str(found[0])).parent
    return None


def fetch_weights(spec: DetectorSpec) -> Path:
    """Give the weights, downloaded from their publisher if need be."""
    if path := local_weights(spec):
        return path
    if not spec.url:
        raise WeightsUnavailableError(f"The weights of {spec.name} are missing. Put {spec.file} in LABAPP_MODELS.")
    notify(f"Downloading {spec.name} from {spec.url}")
    try:
        return _download(spec, spec.url)
    except Exception as error:  # requests, pooch and the hub's client share no base class.
        if spec.url == f"{HUB}{spec.file}":
            raise WeightsUnavailableError(
                f"There is no folder {spec.file} here, and {spec.url} did not give {', '.join(_HUB_FILES)} "
                f"({type(error).__name__}). Check the name, or download those files elsewhere and give their folder."
            ) from error
        raise WeightsUnavailableError(
            f"The weights of {spec.name} are not on this computer, and "
            f"{spec.url} did not give them ({type(error).__name__}). "
            f"Download them elsewhere, and put them at {cache_folder() / 'models' / spec.file} "
            "or in the folder that LABAPP_MODELS names."
        ) from error


def _download(spec: DetectorSpec, url: str) -> Path:
    from labapp.detectors.downloading import download_file, download_from_hub

    stage = f"Downloading {spec.name}"
    report(Progress(stage, 0, None))
    if url.startswith(HUB):
        return download_from_hub(url.removeprefix(HUB), _HUB_FILES, stage)
    whole_hash = spec.sha256 if len(spec.sha256 or "") == _SHA256_DIGITS else None
    return download_file(url, whole_hash, cache_folder() / "models" / spec.file, stage)


def file_sha256(file: Path) -> str:
    """Hash a file of weights. An export's hash also covers its other files, since they decide its scores too."""
    if file.suffix.lower() not in EXPORT_SUFFIXES:
        return _own_sha256(file)
    from labapp.detectors.exports.formats import open_export

    export = open_export(file)
    return _joined([_own_sha256(each) for each in (file, *export.data_files)] + export.settings_beside())


def _hub_settings(folder: Path) -> list[str]:
    """Give a transformers model's settings, which decide its scores too, in a form that their layout does not change.

    An ordinary DETR has none, since stored sessions and patch records know it by the hash of its weights alone.
    """
    settings = {}
    for file in filter(Path.is_file, (folder / name for name in _HUB_SETTINGS)):
        try:
            settings[file.name] = dict(json.loads(file.read_bytes()))
        except (OSError, ValueError, TypeError, RecursionError) as error:
            raise InputError(f"{file} cannot be read as a model's settings: {error}.") from error
    is_detr = settings.get("config.json", {}).get("model_type") == "detr"
    if is_detr and _DETR_NORMALISATION.items() <= settings.get("preprocessor_config.json", {}).items():
        return []
    return [json.dumps(settings, sort_keys=True)] if settings else []


def _joined(parts: list[str]) -> str:
    return parts[0] if len(parts) == 1 else hashlib.sha256("\n".join(parts).encode()).hexdigest()


def _own_sha256(file: Path) -> str:
    try:
        with file.open("rb") as weights:
            return hashlib.file_digest(weights, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error


def weights_sha256(spec: DetectorSpec, path: Path) -> str:
    """Hash the weights. A file that is not the one published under this name is refused."""
    file = path / _HUB_WEIGHTS if path.is_dir() else path
    if path.is_dir() and not file.exists():
        raise InputError(f"{path} has no {_HUB_WEIGHTS}. Write it with transformers' save_pretrained, in one file.")
    digest = _joined([file_sha256(file), *(_hub_settings(path) if path.is_dir() else [])])
    if not digest.startswith(spec.sha256 or ""):
        raise InputError(
            f"{file} is not the published {spec.name}: its SHA-256 differs. Delete it to download it afresh, "
            "or give its path as the detector to use it under its own name."
        )
    return digest
