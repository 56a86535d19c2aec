"""What training lowers: a detector's response, and penalties on the patch."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from labapp.base.folders import ASSETS
from labapp.detectors.adapter import Candidates
from labapp.recipes.training import Loss

_MARGIN = 2  # The loss on a person flattens out below a logit of minus this, which is a confidence of 0.12.
_ELSEWHERE = -1e4  # The logit given to a candidate that is not on the person: as good as minus infinity.
_SHARPNESS = 3  # Of the smooth maximum over a person's candidates.
_PHANTOM_SHARE = 0.5
_VALID = (0.1, 0.9)  # The levels that `validity` does not punish.


def detection_loss(
    found: Candidates, image: Tensor, people: Tensor, loss: Loss, phantoms: Tensor | None = None
) -> Tensor:
    """Measure a detector's response. `people` [p, 4] are the patched boxes, and `image` [p] the picture of each.

    `phantoms` is the result of `on_patches`. Such a box is no part of a person, so it does not make them seen.
    """
    if loss.target == "max_objectness":
        return found.objectness_logit.amax(1).sigmoid().mean()
    if loss.target == "max_logit":
        return found.person_logit.amax(1).mean()
    # Every candidate on a person gets a gradient, until all of them together are well under the threshold.
    on_person = _on_person(found.boxes, image, people, loss, phantoms)
    logits = found.person_logit.index_select(0, image).masked_fill(~on_person, _ELSEWHERE)
    if loss.target == "unseen":
        return _unseen_loss(logits)
    return softplus(_MARGIN + logits.logsumexp(1)).mean()


def _unseen_loss(logits: Tensor) -> Tensor:
    """One box is enough to be seen, so the surest counts most. The logarithm spends less on the hopeless people."""
    surest = (_SHARPNESS * logits).logsumexp(1) / _SHARPNESS
    return softplus(_MARGIN + surest).log1p().mean()


@torch.no_grad()
def on_patches(boxes: Tensor, image: Tensor, patches: Tensor) -> Tensor:
    """Mark the phantoms among the candidates: half of each lies on one of its own picture's `patches` [p, 4]."""
    shared, area = _overlaps(boxes, image, patches)
    return boxes.new_zeros(boxes.shape[:2]).index_add_(0, image, (shared >= _PHANTOM_SHARE * area).float()) > 0


@torch.no_grad()
def _on_person(boxes: Tensor, image: Tensor, people: Tensor, loss: Loss, phantoms: Tensor | None) -> Tensor:
    shared, area = _overlaps(boxes, image, people)
    persons_area = (people[:, 2:] - people[:, :2]).prod(1, keepdim=True)
    is_whole = shared > loss.overlap * (area + persons_area - shared)
    if loss.target != "unseen":
        return is_whole
    is_part = shared > loss.overlap * area
    if phantoms is not None:
        is_part &= ~phantoms.index_select(0, image)
    return is_whole | is_part


def _overlaps(boxes: Tensor, image: Tensor, regions: Tensor) -> tuple[Tensor, Tensor]:
    """For each region and each candidate of its picture: the area that they share, and the candidate's own."""
    left, top, right, bottom = boxes.permute(2, 0, 1).contiguous().index_select(1, image)
    x0, y0, x1, y1 = regions.T[..., None]
    shared = (right.minimum(x1) - left.maximum(x0)).clamp_(min=0) * (bottom.minimum(y1) - top.maximum(y0)).clamp_(min=0)
    return shared, (right - left) * (bottom - top)


def penalty(patch: Tensor, loss: Loss) -> Tensor:
    """Sum the penalties on a patch. Each is divided by the patch's number of values, as in Thys's code."""
    total = patch.new_zeros(())
    if loss.tv:
        across = patch.diff(dim=2)
        down = patch.diff(dim=1)
        if loss.tv_kind == "root":  # Without the ε, a flat region has no gradient but NaN.
            variation = (across[:, :-1] ** 2 + down[:, :, :-1] ** 2 + 1e-8).sqrt().sum()
        else:
            variation = across.abs().sum() + down.abs().sum()
        total = total + (loss.tv * variation / patch.numel()).clamp(min=loss.tv_floor)
    if loss.nps:
        pixels = patch.flatten(1).T
        colours = _printable(patch.device)
        nearest = colours[((colours**2).sum(1) - 2 * pixels.detach() @ colours.T).argmin(1)]
        total = total + loss.nps * (((pixels - nearest) ** 2).sum(1) + 1e-6).sqrt().sum() / patch.numel()
    if loss.validity:
        total = total + loss.validity * ((patch - patch.clamp(*_VALID)) ** 2).mean()
    return total


@cache
def _printable(device: torch.device) -> Tensor:
    return torch.tensor(np.loadtxt(ASSETS / "printable-colours.txt") / 255, dtype=torch.float32, device=device)
