"""A patch's loss on a batch: transform it, paint it on the people, and ask the detectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labapp.base.allocator import keep_freed_memory
from labapp.base.images import Array
from labapp.detectors.adapter import Candidates, Detector
from labapp.detectors.gpu import memory_format
from labapp.errors import LabError
from labapp.patching.apply import apply_patch, to_device
from labapp.patching.layout import Layout, draw_layout
from labapp.recipes.training import TrainingRecipe
from labapp.training.batches import Batch
from labapp.training.losses import detection_loss, on_patches
from labapp.training.transforms import jittered, through_camera
from labapp.training.tuning import tuned

_CPU_ACTIVATION_BYTES = 2**30  # What one backward pass may keep; a larger batch is taken in parts.
_GPU_ACTIVATION_SHARE = 1 / 3  # The same, of a GPU's free memory.
_PROBE_PX = 256  # The side of the picture on which a detector's need for memory is measured.


class NoGradientError(LabError):
    """A detector gives nothing that a patch could learn from."""


def choose_precision(asked: str, device: torch.device) -> str:
    """Turn a recipe's `precision` into a dtype's name: `auto` is bfloat16 where the processor has it."""
    if asked != "auto":
        return asked
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float32"
    return "bfloat16" if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16") else "float32"


class Attack:
    """The detectors that a patch is trained against. It takes them for its own, and changes them for speed."""

    def __init__(self, detectors: Sequence[Detector], recipe: TrainingRecipe, device: torch.device) -> None:
        keep_freed_memory()
        self._recipe = recipe
        self._device = device
        self.precision = choose_precision(recipe.precision, device)
        self._dtype: torch.dtype = getattr(torch, self.precision)
        self._detectors = [tuned(detector, device, self._dtype) for detector in detectors]
        room = _CPU_ACTIVATION_BYTES
        if device.type == "cuda":
            room = int(torch.cuda.mem_get_info(device)[0] * _GPU_ACTIVATION_SHARE)
        self._pixels_at_once = [room / self._bytes_a_pixel(detector) for detector in self._detectors]

    def loss(self, patch: Tensor, batch: Batch, random: np.random.Generator) -> Tensor:
        """Give the mean loss over the detectors, differentiable with respect to `patch` [3, height, width]."""
        recipe = self._recipe
        layout = draw_layout(
            batch.people, batch.extents, patch.shape[1:], recipe.placement, random, batch.foreshortening
        )
        if recipe.response:
            patch = recipe.response(patch.movedim(0, -1), lambda array: to_device(array, self._device)).movedim(-1, 0)
        images = batch.pixels.to(self._dtype).div_(255).permute(0, 3, 1, 2)
        images = apply_patch(images, jittered(patch, recipe.colour_jitter, random), layout, recipe.placement)
        images = through_camera(images, recipe.camera, random)
        images = images.contiguous(memory_format=memory_format(self._device, training=True))
        return self._detection_loss(images, batch.people, layout)

    def _detection_loss(self, images: Tensor, people: list[Array], layout: Layout) -> Tensor:
        """Each detector, and each part of a batch that is too large for memory, is taken forward and back in turn."""
        counts = np.array([len(boxes) for boxes in people])
        weights = counts if self._recipe.loss.target == "each_person" else np.ones(len(counts))
        weights = weights / weights.sum() / len(self._detectors)
        losses: list[Tensor] = []
        gradients: list[Tensor] = []
        for detector, pixels_at_once in zip(self._detectors, self._pixels_at_once, strict=True):
            size = max(int(pixels_at_once / images[0, 0].numel()), 1)
            part_gradients: list[Tensor] = []
            for start in range(0, len(images), size):
                part = slice(start, start + size)
                given = images.detach()[part].requires_grad_(images.requires_grad)
                image = to_device(np.repeat(np.arange(len(given)), counts[part]), self._device)
                boxes = to_device(np.concatenate(people[part]).astype(np.float32), self._device)
                found = self._run(detector, given)
                phantoms = self._phantoms(found, layout, start)
                loss = detection_loss(found, image, boxes, self._recipe.loss, phantoms) * weights[part].sum()
                losses.append(loss.detach())
                if images.requires_grad:
                    if not loss.requires_grad:
                        raise NoGradientError("The detector's scores have no gradient, so no patch can be trained.")
                    part_gradients += torch.autograd.grad(loss, given)
            if part_gradients:  # Joining only one would copy it for nothing.
                gradients.append(torch.cat(part_gradients) if len(part_gradients) > 1 else part_gradients[0])
        return _Differentiated.apply(images, torch.stack(losses).sum(), gradients)

    def _phantoms(self, found: Candidates, layout: Layout, first_picture: int) -> Tensor | None:
        """Only the loss for unseen people needs to know them."""
        if self._recipe.loss.target != "unseen":
            return None
        image = layout.image - first_picture
        is_here = (image >= 0) & (image < len(found.boxes))
        bounds = np.hstack([layout.corners.min(1), layout.corners.max(1)]).astype(np.float32)
        return on_patches(
            found.boxes, to_device(image[is_here], self._device), to_device(bounds[is_here], self._device)
        )

    def _run(self, detector: Detector, images: Tensor) -> Candidates:
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._dtype == torch.bfloat16):
            return detector(images)

    def _bytes_a_pixel(self, detector: Detector) -> float:
        """Measure what a detector keeps for its backward pass."""
        kept: dict[int, int] = {}

        def note(tensor: Tensor) -> Tensor:
            if tensor.requires_grad:
                kept[tensor.data_ptr()] = tensor.nbytes
            return tensor.detach()

        probe = torch.zeros(1, 3, _PROBE_PX, _PROBE_PX, dtype=self._dtype, device=self._device, requires_grad=True)
        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            self._run(detector, probe)
        return max(sum(kept.values()), 1) / _PROBE_PX**2


class _Differentiated(torch.autograd.Function):
    """A loss whose gradient with respect to the images is already known, as a list of terms."""

    @staticmethod
    def forward(context: Any, images: Tensor, loss: Tensor, gradients: list[Tensor]) -> Tensor:
        context.gradients = gradients
        return loss.clone()

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor, None, None]:
        return sum(context.gradients[1:], context.gradients[0]) * scale, None, None
