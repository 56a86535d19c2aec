"""A patch's colour at points, or averaged over the area that a pixel covers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample, pad


def at_points(patch: Tensor, points: Tensor) -> Tensor:
    """Give the colours [n, 3] of `patch` [3, height, width] at `points` [n, 2], which are x and y from 0 to 1."""
    return grid_sample(patch[None], points[None, None] * 2 - 1, padding_mode="border", align_corners=False)[0, :, 0].T


class RunningSums(NamedTuple):
    """A patch as a table from which the mean over any rectangle is read at the same small cost."""

    sums: Tensor
    """[3, height + 1, width + 1], of the patch less its mean, which keeps them small and so precise."""
    mean: Tensor

    @classmethod
    def of(cls, patch: Tensor) -> "RunningSums":
        mean = patch.detach().mean((1, 2))
        if patch.requires_grad or not patch.is_cpu or patch.dtype != torch.float32:
            return cls(pad((patch - mean[:, None, None]).cumsum(2).cumsum(1), (1, 0, 1, 0)), mean)
        # Several times faster, which counts in a crowd: each copy of a patch is lit in its own way.
        sums: Any = np.empty(np.add(patch.shape, (0, 1, 1)), np.float32)
        for channel, level, table in zip(patch.numpy(), mean.numpy(), sums, strict=True):
            cv2.integral(channel - level, table, cv2.CV_32F)
        return cls(torch.from_numpy(sums), mean)

    @property
    def size(self) -> tuple[int, int]:
        """The patch's width and height."""
        return self.sums.shape[2] - 1, self.sums.shape[1] - 1


def over_areas(
    tables: Sequence[tuple[RunningSums, slice]], points: Tensor, footprints: Tensor, sizes: Tensor
) -> Tensor:
    """Give the exact mean over a rectangle around each point, less the patch's own mean.

    Each table is for a slice of the points. The rectangles' sides [n, 2] are from 0 to 1, like the points; `sizes`
    has the width and height of each point's patch.
    """
    # Averaging over one patch pixel is plain interpolation, which is what enlarging needs.
    footprints = footprints.maximum(1 / sizes)
    low, high = ((points.clamp(0, 1) + side * footprints).clamp(0, 1) for side in (-0.5, 0.5))
    (left, top), (right, bottom) = low.T, high.T
    corners = torch.stack([low, torch.stack([right, top], 1), torch.stack([left, bottom], 1), high])[None] * 2 - 1
    sampled = [grid_sample(table.sums[None], corners[:, :, part], align_corners=True)[0] for table, part in tables]
    top_left, top_right, bottom_left, bottom_right = torch.cat(sampled, 2).unbind(1)
    across, down = ((high - low) * sizes).T
    return ((top_left - top_right - bottom_left + bottom_right) / (across * down)).T


def median_filtered(patch: Tensor, side: int) -> Tensor:
    """Apply a differentiable median filter of an odd `side` to `patch` [3, height, width]."""
    if side == 1:
        return patch
    reach = side // 2
    padded = pad(patch, (reach,) * 4, "reflect" if reach < min(patch.shape[1:]) else "replicate")
    # Each window's median is found without a gradient, and then picked out with one. A level's bits order as an
    # integer's do, and the last eight can carry its place in the window.
    windows = (padded.detach().float() + 1).view(torch.int32).bitwise_and(-256).unfold(1, side, 1).unfold(2, side, 1)
    keys = windows.flatten(3).bitwise_or_(torch.arange(side**2, dtype=torch.int32, device=patch.device))
    if keys.is_cpu:
        keys.numpy().sort()  # Several times faster than torch's median.
        medians = keys[..., side**2 // 2]
    else:
        medians = keys.median(-1).values
    place = medians.bitwise_and(255).long()
    rows, columns = (torch.arange(count, device=patch.device) for count in patch.shape[1:])
    source = (rows[:, None] + place // side) * padded.shape[2] + columns + place % side
    return padded.flatten(1).gather(1, source.flatten(1)).view(patch.shape)
