"""Paint the copies of a layout into a batch of pictures."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import hardtanh

from labapp.base.boxes import clipped, intersection
from labapp.base.images import GAMMA, Array
from labapp.patching.layout import NOISE_OFFSETS, Layout
from labapp.patching.sampling import RunningSums, at_points, over_areas
from labapp.recipes.placement import Placement

_SCREEN_BLACK = 0.1  # The level at which a camera sees a dark screen in a lit room.
_TOE = 0.05  # A screen's black gives some light, which also keeps the gradient at black from vanishing.

LitCopies = dict[tuple[float, float, int], Tensor | RunningSums]
"""One patch under each gain, offset and noise that it has had, ready to be sampled."""


def as_tensor(pixels: Array) -> Tensor:
    """Turn uint8 [..., height, width, 3] into [..., 3, height, width] in [0, 1]."""
    return torch.tensor(pixels).movedim(-1, -3) / 255


def as_pixels(images: Tensor) -> Array:
    """Turn [..., 3, height, width] in [0, 1] into uint8 [..., height, width, 3], on the CPU."""
    return (images.detach() * 255).round_().clamp_(0, 255).byte().movedim(-3, -1).contiguous().cpu().numpy()


def apply_patch(
    images: Tensor, patch: Tensor, layout: Layout, settings: Placement, kept: LitCopies | None = None
) -> Tensor:
    """Put `patch` [3, h, w] on `images` [batch, 3, height, width], as the layout says. All are in [0, 1].

    The median filter is the caller's to apply, once for all copies. Calls that differ only in the patch's size can
    share `kept`, and then light each copy only once.
    """
    count = len(layout.image)
    gamma = GAMMA if settings.linear_light else 1
    is_lit_once = settings.lighting == "shared"
    versions = min(count, 1) if is_lit_once else count
    is_averaged = settings.sampling == "area"
    kept = {} if kept is None else kept
    lit = []
    for copy in range(versions):
        lighting = layout.gain[copy], layout.offset[copy], layout.noise_start[copy] if settings.noise else 0
        if lighting not in kept:
            levels = _lit(patch, layout, copy, settings)
            values = (levels + _TOE) ** GAMMA if settings.linear_light else levels
            kept[lighting] = RunningSums.of(values) if is_averaged else values
        lit.append(kept[lighting])
    if layout.screens is not None:
        dark = patch.new_full((3, 1, 1), _SCREEN_BLACK)
        images = paint(images, [dark] * count, layout.image, layout.screens, averaged=False)
    if is_lit_once:
        lit *= count
    return paint(images, lit, layout.image, layout.corners, averaged=is_averaged, gamma=gamma)


def paint(
    images: Tensor,
    patches: Sequence[Tensor | RunningSums],
    image: Array,
    corners: Array,
    *,
    averaged: bool = True,
    gamma: float = 1,
) -> Tensor:
    """Put each patch on its image, between its corners [n, 4, 2]. Only the pixels near a patch are computed.

    With a `gamma`, the patches hold light, which is turned back into levels once it is averaged.
    """
    if not len(image):
        return images
    batch, _, height, width = images.shape
    bounds = np.hstack([np.floor(corners.min(1) - 0.5), np.ceil(corners.max(1) + 0.5)]).astype(np.int64)
    windows = clipped(bounds, width, height)
    layers = _layers(image, windows)
    order = np.argsort(-layers, kind="stable")  # The topmost first.
    owner, x, y, counts = _pixels_of(windows[order], images.device)
    places = (to_device(image[order], images.device).index_select(0, owner) * height + y) * width + x
    points, footprints = _in_patch(corners[order], owner, x, y)

    in_order = [patches[copy] for copy in order]
    colour = _colours(in_order, counts, owner, points, footprints if averaged else None)
    if gamma != 1:
        colour = colour.clamp(min=_TOE**gamma / 2) ** (1 / gamma) - _TOE
    # The share of each pixel that a copy covers, which smooths its edge; less what the copies above it hide.
    share = ((0.5 - (points - 0.5).abs()) / footprints + 0.5).clamp(0, 1).prod(1)
    parts = [part for _, part in _runs(layers[order].tolist(), counts)]
    if len(parts) > 1:
        uncovered = share.new_ones(batch * height * width)
        for part in parts:
            share[part] *= uncovered[places[part]]
            uncovered[places[part]] -= share[part]
    pixels = images.permute(0, 2, 3, 1).reshape(-1, 3)
    change = ((colour - pixels[places]) * share[:, None]).to(pixels.dtype)
    return _Added.apply(pixels, places, change, parts).view(batch, height, width, 3).permute(0, 3, 1, 2)


class _Added(torch.autograd.Function):
    """`index_add`, for places that are distinct within each part. torch's own passes over every pixel several times."""

    @staticmethod
    def forward(context: Any, pixels: Tensor, places: Tensor, change: Tensor, parts: list[slice]) -> Tensor:
        context.places = places
        pixels = pixels.clone()
        for part in parts:
            pixels[places[part]] += change[part]
        return pixels

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor, None]:
        return gradient, None, gradient[context.places], None


def _runs(keys: list[int], counts: list[int]) -> Iterator[tuple[int, slice]]:
    """For each run of copies with one key: the first of them, and where their pixels are."""
    starts = [0, *accumulate(counts)]
    for _, run in groupby(range(len(keys)), key=keys.__getitem__):
        members = list(run)
        yield members[0], slice(starts[members[0]], starts[members[-1] + 1])


def _layers(image: Array, windows: Array) -> Array:
    """A copy goes one layer above the earlier copies that it touches."""
    touches = (image[:, None] == image) & (intersection(windows[:, None], windows) > 0)
    layers = np.zeros(len(image), int)
    for copy in range(1, len(image)):
        layers[copy] = layers[:copy][touches[copy, :copy]].max(initial=-1) + 1
    return layers


def _pixels_of(windows: Array, device: torch.device) -> tuple[Tensor, Tensor, Tensor, list[int]]:
    """Every pixel of every window: which window, its column and its row; and how many each window has."""
    sides = windows[:, 2:] - windows[:, :2]
    counts = sides.prod(1)
    table = to_device(np.column_stack([windows[:, :2], sides[:, 0], counts.cumsum() - counts]), device)
    owner = torch.repeat_interleave(to_device(counts, device), output_size=int(counts.sum()))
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
    rows = to_device(table, owner.device).index_select(0, owner)
    mapped = rows[:, 0:9:3] * (x + 0.5)[:, None] + rows[:, 1:9:3] * (y + 0.5)[:, None] + rows[:, 2:9:3]
    return mapped[:, :2] / mapped[:, 2:].clamp(min=1e-3), rows[:, 9:]


def _colours(
    patches: Sequence[Any], counts: list[int], owner: Tensor, points: Tensor, footprints: Tensor | None
) -> Tensor:
    """Sample each copy at its pixels: over their footprints, or else at their centres."""
    runs = list(_runs(list(map(id, patches)), counts))  # Copies of one tensor are sampled together.
    if footprints is None:
        return torch.cat([at_points(patches[first], points[part]) for first, part in runs])
    distinct = {id(patch): patch for patch in patches}
    tables = {
        key: patch if isinstance(patch, RunningSums) else RunningSums.of(patch) for key, patch in distinct.items()
    }
    of_copies = [tables[id(patch)] for patch in patches]
    sizes = to_device(np.array([table.size for table in of_copies], np.float32), owner.device).index_select(0, owner)
    means = torch.stack([table.mean for table in of_copies]).index_select(0, owner)
    return over_areas([(of_copies[first], part) for first, part in runs], points, footprints, sizes) + means


def _lit(patch: Tensor, layout: Layout, copy: int, settings: Placement) -> Tensor:
    if layout.gain[copy] == 1 and not layout.offset[copy] and not settings.noise:
        return patch
    noise = noise_like(patch, layout.noise_start[copy])
    lit = (noise * settings.noise).add_(float(layout.offset[copy])).add_(patch, alpha=float(layout.gain[copy]))
    return hardtanh(lit, 0, 1, inplace=not lit.requires_grad)  # A clamp, with a quicker backward pass.


def noise_like(tensor: Tensor, start: int) -> Tensor:
    """Give even noise in ±1. It is a slice of one stock, which is many times faster than drawing it afresh."""
    stock = _noise(1 << tensor.numel().bit_length(), tensor.device)
    return stock[start : start + tensor.numel()].view(tensor.shape)


@lru_cache(maxsize=4)
def _noise(length: int, device: torch.device) -> Tensor:
    return to_device(np.random.default_rng(0).uniform(-1, 1, length + NOISE_OFFSETS).astype(np.float32), device)


def to_device(array: Array, device: torch.device) -> Tensor:
    """Copy an array to a device, without waiting for a CUDA device to finish its work."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)
