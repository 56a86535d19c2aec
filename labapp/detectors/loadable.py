"""Finding out, before any work, whether a detector can be loaded."""

from dataclasses import replace

from labapp.detectors.registry import DetectorSpec
from labapp.detectors.runtime import Traits
from labapp.detectors.weights import local_weights, weights_sha256


def require_loadable(spec: DetectorSpec) -> Traits | None:
    """Raise the error that loading the detector would, or give its traits. Nothing is downloaded or compiled.

    None means that there was nothing to try: the weights are yet to be downloaded, or have their published hash.
    """
    weights = local_weights(spec)
    if weights is None:
        return None
    sha256 = weights_sha256(spec, weights)
    if spec.sha256 and not spec.classes:
        return None
    if spec.is_export:
        from labapp.detectors.exports.export_runtime import ExportRuntime

        return ExportRuntime(weights, spec.head, spec.classes).traits
    from labapp.detectors.model_cache import cached_traits

    if traits := cached_traits(spec, weights, sha256):  # Which saves the seconds that importing torch takes.
        return traits
    from labapp.detectors.adapter import load_detector

    return load_detector(replace(spec, defences=())).traits
