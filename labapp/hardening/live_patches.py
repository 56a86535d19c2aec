"""Patches that learn while the detector does, from its own backward pass."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from labapp.base.images import Array
from labapp.patching.apply import apply_patch, as_tensor, to_device
from labapp.patching.layout import draw_layout
from labapp.recipes.hardening import Live
from labapp.recipes.placement import Placement
from labapp.training.batches import Batch

_KEPT = 200  # Retired patches; the oldest are forgotten.
# Of `patch_rate`. Quick learners get grainy, and a detector that meets only those learns to notice nothing but grain.
_RATE_SHARES = (1, 0.25, 0.25)
_COARSE_PX = 6  # The side of the noise that a smooth start is enlarged from.
_PIECE_SHARES = (0.1, 0.4)  # Of a photograph's side.
_CONTRASTS = (1, 3)


class LivePatches:
    """A few patches that climb the detector's loss, and the given and retired ones, which stay as they are."""

    def __init__(self, given: Sequence[Array], settings: Live, device: torch.device, seed: int) -> None:
        self._settings = settings
        self._device = device
        self._given = [_resized(as_tensor(pixels), max(settings.sides_px)).to(device) for pixels in given]
        self._retired: list[Tensor] = []
        self._learners = [
            self._learner(place, self._given[0], np.random.default_rng([seed, 1, place]))
            for place in range(settings.patches)
        ]
        self._restarts = 0

    def cast(self, random: np.random.Generator) -> list[Tensor]:
        """Choose the patches of a step: every live one, and an old one."""
        old = [*self._given, *self._retired]
        return [*(_patch_of(learner) for learner in self._learners), old[random.integers(len(old))]]

    def climb(self) -> None:
        """Take a step up the loss, whose gradient the detector's backward pass has left in each live patch."""
        for learner in self._learners:
            learner.step()
            learner.zero_grad()
            _patch_of(learner).detach().clamp_(0, 1)

    def restart_oldest(self, photograph: Tensor, random: np.random.Generator) -> None:
        """Retire a live patch and begin another, since the detector soon learns all that one patch can become.

        It may begin as a piece of `photograph` [3, height, width], since the strongest patches look like real things.
        """
        place = self._restarts % len(self._learners)
        self._retired = [*self._retired, _patch_of(self._learners[place]).detach()][-_KEPT:]
        self._learners[place] = self._learner(place, photograph, random)
        self._restarts += 1

    def _learner(self, place: int, photograph: Tensor, random: np.random.Generator) -> torch.optim.Adam:
        side = int(random.choice(self._settings.sides_px))
        old = [*self._given, *self._retired]
        starts = [
            torch.full((3, side, side), 0.5, device=self._device),
            _resized(to_device(random.random((3, _COARSE_PX, _COARSE_PX), np.float32), self._device), side),
            _resized(_vivid_piece(photograph, random), side),
            _resized(old[random.integers(len(old))], side),
            _resized(old[random.integers(len(old))], side).rot90(int(random.integers(4)), (1, 2)).roll(1, 0),
        ]
        return self._optimiser(place, starts[random.integers(len(starts))])

    def _optimiser(self, place: int, patch: Tensor) -> torch.optim.Adam:
        patch = patch.to(self._device).contiguous().clone().requires_grad_()
        rate = self._settings.patch_rate * _RATE_SHARES[place % len(_RATE_SHARES)]
        return torch.optim.Adam([patch], rate, betas=(0.9, 0.99), maximize=True, fused=True)

    def state(self) -> dict[str, Any]:
        """Give what a checkpoint must hold."""
        learners = [(_patch_of(learner).detach(), learner.state_dict()) for learner in self._learners]
        return {"learners": learners, "retired": self._retired, "restarts": self._restarts}

    def restore(self, state: dict[str, Any]) -> None:
        """Take back what `state` gave."""
        self._retired = [patch.to(self._device) for patch in state["retired"]]
        self._restarts = state["restarts"]
        self._learners = [self._optimiser(place, patch) for place, (patch, _) in enumerate(state["learners"])]
        for learner, (_, saved) in zip(self._learners, state["learners"], strict=True):
            learner.load_state_dict(saved)


def dressed(
    images: Tensor, batch: Batch, patches: Sequence[Tensor], placement: Placement, random: np.random.Generator
) -> Tensor:
    """Deal the batch's people out among the patches, and paint each patch on its own."""
    counts = [len(people) for people in batch.people]
    dealt = np.split(random.permutation(sum(counts)) % len(patches), np.cumsum(counts)[:-1])
    for number, patch in enumerate(patches):
        wearers = [people[own == number] for people, own in zip(batch.people, dealt, strict=True)]
        layout = draw_layout(wearers, batch.extents, patch.shape[1:], placement, random)
        images = apply_patch(images, patch, layout, placement)
    return images


def plain_square(patch: Tensor) -> Tensor:
    """Give a patch of the same shape, all in this one's mean colour."""
    return patch.mean((1, 2), keepdim=True).expand_as(patch)


def _vivid_piece(photograph: Tensor, random: np.random.Generator) -> Tensor:
    height, width = photograph.shape[1:]
    side = max(round(min(height, width) * random.uniform(*_PIECE_SHARES)), 1)
    top, left = random.integers([height - side + 1, width - side + 1]).tolist()
    piece = photograph[:, top : top + side, left : left + side]
    return torch.lerp(piece.mean(), piece, random.uniform(*_CONTRASTS)).clamp(0, 1)


def _patch_of(learner: torch.optim.Adam) -> Tensor:
    return learner.param_groups[0]["params"][0]


def _resized(patch: Tensor, longer_side: int) -> Tensor:
    size = [max(round(side * longer_side / max(patch.shape[1:])), 1) for side in patch.shape[1:]]
    return interpolate(patch[None], size, mode="bilinear", antialias=True)[0]
