"""A loss that holds a detector to what it saw, before hardening, in the same picture without its patches.

Labels alone pull a detector towards a small dataset, and cost it clean AP.
"""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

_BOX_WEIGHT = 0.5


class Anchor:
    def __init__(self, network: Any, classes: Sequence[int]) -> None:
        """`classes` are those that the network knows already."""
        self.network, self._classes = copy.deepcopy(network).eval().requires_grad_(False), list(classes)
        self.network.model[-1].training = True  # So that it gives its raw outputs. Its layers stay frozen.

    def loss(self, outputs: dict[str, Any], before: dict[str, Any]) -> Tensor:
        """Summed over the batch, as Ultralytics' losses are."""
        if "one2many" in outputs:
            return sum((self.loss(outputs[head], before[head]) for head in outputs), torch.zeros(())) / len(outputs)
        logits, wanted = outputs["scores"][:, self._classes], before["scores"][:, self._classes].sigmoid()
        objects = wanted.amax(1)
        boxes = ((outputs["boxes"] - before["boxes"]).square().mean(1) * objects).sum()
        classes = binary_cross_entropy_with_logits(logits, wanted, reduction="sum")
        return (classes + _BOX_WEIGHT * boxes) / objects.sum().clamp(min=1) * len(logits)
