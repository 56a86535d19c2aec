"""Hardening against patches that learn meanwhile. The detector learns to take each for a plain square."""

import copy
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labapp.base.classes import person_classes
from labapp.base.images import Array
from labapp.detectors.gpu import memory_format
from labapp.hardening.anchor import straying_loss
from labapp.hardening.live_patches import LivePatches, dressed, plain_square
from labapp.hardening.live_pictures import LivePictures
from labapp.hardening.raw_network import backbone_outputs, fold_batch_norms, raw_outputs
from labapp.patching.apply import to_device
from labapp.recipes.hardening import HardeningRecipe
from labapp.training.attack import choose_precision
from labapp.training.pictures import Pictures

_WARM_UP_STEPS = 20
_OWN_STEP_SHARE = 1 / 3  # Of the batches. Own steps add grain, by which the detector could tell every patch.
_LAST_RATE = 0.1  # Of the first.
_LARGEST_GRADIENT = 10
_NORM_SCALE = 0.05  # What stands for the size of batch norm's weights, and of biases.


class LiveTrainer:
    """Hardens a network. Call `advance` until the time is up, and then `result`.

    Only the backbone's early layers learn, and the features of the later ones are held near the first ones. So every
    head is hardened, though only one is run.
    """

    def __init__(self, network: Any, given: Sequence[Array], pictures: Pictures, recipe: HardeningRecipe) -> None:
        assert recipe.live
        self._recipe = recipe
        self._live = live = recipe.live
        self._device = pictures.device
        self._is_bfloat16 = choose_precision(recipe.precision, self._device) == "bfloat16"
        self._people = to_device(np.array(person_classes(network.names, Path("The detector"))), self._device)

        self._average = network.to(
            self._device, memory_format=memory_format(self._device, training=True)
        ).requires_grad_(False)
        self._first = copy.deepcopy(network)
        self._network = copy.deepcopy(network)
        fold_batch_norms(self._first)
        fold_batch_norms(self._network)
        self._weights = list(self._network.model[:-1].requires_grad_().parameters())
        self._network.model[backbone_outputs(network)[-1] + 1 :].requires_grad_(False)
        self._optimiser = torch.optim.Adam(_groups(self._weights), betas=(0.9, 0.99), fused=True)
        self._patches = LivePatches(given, live, self._device, recipe.seed)
        self._pictures = LivePictures(pictures, live, recipe.batch)
        self.step = 0

    def advance(self, progress: float) -> Tensor:
        """Take a few steps on one batch, and give the last loss. `progress` goes from 0 to 1 over the hardening."""
        live = self._live
        random = np.random.default_rng([self._recipe.seed, 0, self.step])
        batch, clean = self._pictures.batch(random)
        patches = self._patches.cast(random)
        places_seed = random.integers(2**63)
        with torch.no_grad():
            # What a patch covers cannot be won back, and trying to would only pull the detector from what it knows.
            plain = list(map(plain_square, patches))
            noiseless = live.placement.model_copy(update={"noise": 0})
            covered = dressed(clean, batch, plain, noiseless, np.random.default_rng(places_seed))
            wanted = self._outputs(self._first, covered)
        change = torch.zeros_like(clean)
        own_step = live.own_step * (random.random() < _OWN_STEP_SHARE)
        for _ in range(live.replays):
            patched = dressed(clean, batch, patches, live.placement, np.random.default_rng(places_seed))
            shown = (patched.detach() + change).clamp_(0, 1).requires_grad_()
            loss = self._loss(self._outputs(self._network, shown), wanted)
            self._descend(loss, progress)
            assert shown.grad is not None
            if patched.requires_grad:  # It does not if no live patch was drawn.
                patched.backward(shown.grad)
                self._patches.climb()
            # Each copy also adapts to its own wearer, which no one patch can.
            is_patch = (patched.detach() != clean).any(1, keepdim=True)
            change += shown.grad.sign() * is_patch * own_step
        if self.step // live.replays % live.restart_every == 0:
            self._patches.restart_oldest(clean[0], random)
        return loss.detach()

    def result(self) -> Any:
        """Give the hardened network on the CPU: the average of the last updates, blended with the first weights."""
        for weight, first in zip(self._average.parameters(), self._first.parameters(), strict=True):
            weight.lerp_(first, 1 - self._recipe.blend)
        return self._average.cpu()

    def state(self) -> dict[str, Any]:
        """Give what a checkpoint must hold. Random numbers come from the seed and the step, so they have no state."""
        return {
            "step": self.step,
            "network": self._network.state_dict(),
            "average": self._average.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "patches": self._patches.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Go back to where `state` was taken, perhaps on another device."""
        self.step = state["step"]
        self._network.load_state_dict(state["network"])
        self._average.load_state_dict(state["average"])
        self._optimiser.load_state_dict(state["optimiser"])
        self._patches.restore(state["patches"])

    def _outputs(self, network: Any, images: Tensor) -> dict[str, Any]:
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._is_bfloat16):
            raw = raw_outputs(network, images.contiguous(memory_format=memory_format(self._device, training=True)))
        return {"scores": raw["scores"].float(), "boxes": raw["boxes"].float(), "feats": raw["feats"]}

    def _loss(self, found: dict[str, Any], wanted: dict[str, Any]) -> Tensor:
        """People's scores count again, so that the patches hide people rather than add boxes.

        A rise counts as much as a fall, or the detector would learn to see people everywhere.
        """
        people, wanted_people = (each["scores"].index_select(1, self._people) for each in (found, wanted))
        sureness = wanted_people.sigmoid()
        changed = (sureness * (wanted_people - people).abs()).sum() / sureness.sum().clamp(min=1)
        features = [
            (ours.float() - first.float()).square().mean() / first.float().square().mean()
            for ours, first in zip(found["feats"], wanted["feats"], strict=True)
        ]
        outputs = straying_loss(found, wanted)
        return outputs + self._live.people_weight * changed + self._live.feature_weight * torch.stack(features).mean()

    def _descend(self, loss: Tensor, progress: float) -> None:
        self.step += 1
        decay = _LAST_RATE + (1 - _LAST_RATE) * (1 + math.cos(math.pi * progress)) / 2
        for group in self._optimiser.param_groups:
            group["lr"] = self._recipe.rate * group["scale"] * decay * min(self.step / _WARM_UP_STEPS, 1)
        self._optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._weights, _LARGEST_GRADIENT, foreach=True)
        self._optimiser.step()
        share = 1 / min(self.step, self._recipe.average or 1)
        for average, weight in zip(self._average.model[:-1].parameters(), self._weights, strict=True):
            average.lerp_(weight.detach(), share)


def _groups(weights: list[Tensor]) -> list[dict[str, Any]]:
    """Each kernel's rate is in proportion to its own size. At one rate, the deep layers' small weights are ruined."""
    kernels = [
        {"params": [each], "scale": float(each.detach().square().mean().sqrt())} for each in weights if each.ndim > 1
    ]
    return [*kernels, {"params": [each for each in weights if each.ndim == 1], "scale": _NORM_SCALE}]
