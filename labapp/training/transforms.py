"""Random changes to a patch's colours and to whole pictures, so that a patch survives a real camera."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor
from torch.nn.functional import conv2d, pad

from labapp.patching.apply import noise_like, to_device
from labapp.patching.layout import NOISE_OFFSETS
from labapp.recipes.training import CameraEffects

_LEAST_BLUR_PX = 0.01  # As good as none, but it can be divided by.
_LEAST_SPAN = 1 / 256  # A flat channel stays as it is.


def jittered(patch: Tensor, jitter: Sequence[float], random: np.random.Generator) -> Tensor:
    """Change a patch's brightness, contrast, saturation and hue, each by up to its share in `jitter`."""
    if not any(jitter):
        return patch
    from torchvision.transforms import functional

    brightness, contrast, saturation, hue = (random.uniform(-1, 1, 4) * jitter).tolist()
    patch = functional.adjust_contrast(functional.adjust_brightness(patch, 1 + brightness), 1 + contrast)
    return functional.adjust_hue(functional.adjust_saturation(patch, 1 + saturation), hue)


def through_camera(images: Tensor, camera: CameraEffects, random: np.random.Generator) -> Tensor:
    """Blur `images` [batch, 3, height, width], add noise, and change their exposure and contrast."""
    if camera.blur_px:
        sigma = max(random.uniform(0, camera.blur_px), _LEAST_BLUR_PX)
        reach = max(round(2 * camera.blur_px), 1)
        taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
        kernel = to_device((np.outer(taps, taps) / taps.sum() ** 2).astype(np.float32), images.device)
        images = conv2d(pad(images, (reach,) * 4, "replicate"), kernel.to(images.dtype).expand(3, 1, -1, -1), groups=3)
    if camera.noise or camera.exposure:
        noise = noise_like(images.permute(0, 2, 3, 1), int(random.integers(NOISE_OFFSETS))).permute(0, 3, 1, 2)
        gain = 1 + random.uniform(-1, 1) * camera.exposure
        images = (noise * random.uniform(0, camera.noise)).to(images.dtype).add(images, alpha=gain).clamp(0, 1)
    if camera.autocontrast:
        is_chosen = to_device(random.random((len(images), 1, 1, 1)) < camera.autocontrast, images.device)
        images = _stretched(images).where(is_chosen, images)
    return images


def _stretched(images: Tensor) -> Tensor:
    """torchvision's autocontrast works in place, and so has no gradient."""
    least = images.amin((2, 3), keepdim=True)
    span = images.amax((2, 3), keepdim=True) - least
    return ((images - least) / span.clamp(min=_LEAST_SPAN)).where(span >= _LEAST_SPAN, images)
