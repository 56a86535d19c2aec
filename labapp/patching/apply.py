"""Paint the copies of a layout into a batch of pictures."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from labapp.boxes import clipped, intersection
from labapp.images import Array
from labapp.patching.layout import NOISE_OFFSETS, Layout
from labapp.patching.sampling import at_points, over_areas
from labapp.protocol.placement import Placement


def as_tensor(pixels: Array) -> Tensor:
    """uint8 [..., height, width, 3] as [..., 3, height, width] in [0, 1]."""
    return torch.tensor(pixels).movedim(-1, -3) / 255


def as_pixels(images: Tensor) -> Array:
    return (images.detach() * 255).round_().clamp_(0, 255).byte().movedim(-3, -1).contiguous().cpu().numpy()


def apply_patch(images: Tensor, patch: Tensor, layout: Layout, settings: Placement) -> Tensor:
    """`images` [batch, 3, height, width] with `patch` [3, h, w] on them; all in [0, 1].

    The median filter is the caller's to apply, once for all copies.
    """
    lit = [_lit(patch, layout, copy, settings) for copy in range(len(layout.image))]
    return paint(images, lit, layout.image, layout.corners, averaged=settings.sampling == "area")


def paint(images: Tensor, patches: Sequence[Tensor], image: Array, corners: Array, *, averaged: bool = True) -> Tensor:
    """Put each patch on its image, between its corners [n, 4, 2]. Only the pixels near a patch are computed."""
    batch, _, height, width = images.shape
    bounds = np.hstack([np.floor(corners.min(1) - 0.5), np.ceil(corners.max(1) + 0.5)]).astype(np.int64)
    windows = clipped(bounds, width, height)
    layers = _layers(image, windows)
    pixels = images.permute(0, 2, 3, 1).reshape(-1, 3)
    for layer in np.unique(layers):
        copies = np.flatnonzero(layers == layer)
        owner, x, y, counts = _pixels_of(windows[copies], images.device)
        points, footprints = _in_patch(corners[copies], owner, x, y)
        colours, start = [], 0
        # Copies of one tensor are sampled together.
        for _, run in groupby(zip(copies.tolist(), counts, strict=True), key=lambda item: id(patches[item[0]])):
            members, lengths = zip(*run, strict=True)
            part = slice(start, start := start + sum(lengths))
            colours.append(_sampled(patches[members[0]], points[part], footprints[part], averaged))
        # The share of each pixel that the patch covers, which smooths its edge.
        cover = ((0.5 - (points - 0.5).abs()) / footprints + 0.5).clamp(0, 1).prod(1, keepdim=True)
        places = (_sent(image[copies], images.device)[owner] * height + y) * width + x
        pixels = pixels.index_copy(0, places, torch.lerp(pixels.index_select(0, places), torch.cat(colours), cover))
    return pixels.view(batch, height, width, 3).permute(0, 3, 1, 2)


def _layers(image: Array, windows: Array) -> Array:
    """A copy goes one layer above the earlier copies that it touches, so that no pixel is written twice at once."""
    touches = (image[:, None] == image) & (intersection(windows[:, None], windows) > 0)
    layers = np.zeros(len(image), int)
    for copy in range(1, len(image)):
        layers[copy] = layers[:copy][touches[copy, :copy]].max(initial=-1) + 1
    return layers


def _pixels_of(windows: Array, device: torch.device) -> tuple[Tensor, Tensor, Tensor, list[int]]:
    """Every pixel of every window: which window, its column and its row; and how many each window has."""
    sides = windows[:, 2:] - windows[:, :2]
    counts = sides.prod(1)
    table = _sent(np.column_stack([windows[:, :2], sides[:, 0], counts.cumsum() - counts]), device)
    owner = torch.repeat_interleave(_sent(counts, device), output_size=int(counts.sum()))
    left, top, width, first = table.index_select(0, owner).T
    nth = torch.arange(len(owner), device=device) - first
    row = nth // width
    return owner, left + nth - row * width, top + row, counts.tolist()


def _in_patch(corners: Array, owner: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel's centre, and its size, with the patch's sides as 1."""
    # The perspective map from the unit square to the corners, by the diagonals' crossing; then its inverse.
    points = np.concatenate([corners, np.ones((len(corners), 4, 1))], -1)
    weights = np.linalg.solve(points[:, [1, 3, 0]].transpose(0, 2, 1), points[:, 2, :, None])
    across, down, origin = (points[:, [1, 3, 0]] * weights).transpose(1, 0, 2)
    inverse = np.linalg.inv(np.stack([across + origin, down + origin, -origin], -1))
    edges = np.linalg.norm(np.roll(corners, -1, 1) - corners, axis=2)
    table = np.hstack([inverse.reshape(-1, 9), 2 / (edges[:, :2] + edges[:, 2:])]).astype(np.float32)
    rows = _sent(table, owner.device).index_select(0, owner)
    mapped = rows[:, 0:9:3] * (x + 0.5)[:, None] + rows[:, 1:9:3] * (y + 0.5)[:, None] + rows[:, 2:9:3]
    return mapped[:, :2] / mapped[:, 2:].clamp(min=1e-3), rows[:, 9:]


def _sampled(patch: Tensor, points: Tensor, footprints: Tensor, averaged: bool) -> Tensor:
    if not averaged:
        return at_points(patch, points)
    # Averaging over one patch pixel is plain interpolation, which is what enlarging needs.
    least = _sent(1 / np.array(patch.shape[:0:-1], np.float32), patch.device)
    return over_areas(patch, points, footprints.maximum(least))


def _lit(patch: Tensor, layout: Layout, copy: int, settings: Placement) -> Tensor:
    if layout.gain[copy] == 1 and not layout.offset[copy] and not settings.noise:
        return patch
    start = layout.noise_start[copy]
    noise = _noise(patch.numel(), patch.device)[start : start + patch.numel()].view(patch.shape)
    lit = (noise * settings.noise).add_(float(layout.offset[copy])).add(patch, alpha=float(layout.gain[copy]))
    return lit.clamp(0, 1)


@lru_cache(maxsize=8)
def _noise(length: int, device: torch.device) -> Tensor:
    """Even noise in ±1. Each copy takes a random slice, which is many times faster than drawing its own."""
    return _sent(np.random.default_rng(0).uniform(-1, 1, length + NOISE_OFFSETS).astype(np.float32), device)


def _sent(array: Array, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)
