"""The canvases of a live hardening: crowds of people, and people in their surroundings, in varied colours."""

import numpy as np
import torch
from torch import Tensor

from labapp.patching.apply import to_device
from labapp.recipes.hardening import Live
from labapp.training.batches import Batch, Collages
from labapp.training.pictures import Pictures

_SCENE = {"margin": 1.5, "zoom": (0.4, 1.4)}  # The margin takes in most of a person's picture.
_COLOUR_GAINS = (0.9, 1.1)
_EXPOSURES = (0.8, 1.2)
_SATURATIONS = (0.5, 1.7)
_GAMMAS = (0.7, 1.4)
_SHUFFLED_SHARE = 0.3  # Of the canvases, whose red, green and blue change places.


class LivePictures:
    """Crowds give many people a step. Scenes keep the detector's hold on everything else."""

    def __init__(self, pictures: Pictures, settings: Live, count: int) -> None:
        """A batch has `count` canvases."""
        everyone = [*pictures.training, *pictures.held_out]
        self._crowds = Collages(pictures, everyone, 1, settings.collage)
        self._scenes = Collages(pictures, everyone, 1, settings.collage.model_copy(update=_SCENE))
        self._scene_share = settings.scenes
        self._count = count

    def batch(self, random: np.random.Generator) -> tuple[Batch, Tensor]:
        """Give a batch, and its images [count, 3, side, side] in [0, 1]."""
        sources = [self._scenes if draw < self._scene_share else self._crowds for draw in random.random(self._count)]
        parts = [source.batch(0, random) for source in sources]
        batch = Batch(
            torch.cat([part.pixels for part in parts]),
            [part.people[0] for part in parts],
            [part.extents[0] for part in parts],
        )
        return batch, torch.stack([_recoloured(pixels, random) for pixels in batch.pixels]).permute(0, 3, 1, 2)


def _recoloured(pixels: Tensor, random: np.random.Generator) -> Tensor:
    """A detector that is held to its first outputs only in a small dataset's own colours forgets the others."""
    gains = random.uniform(*_EXPOSURES) * random.uniform(*_COLOUR_GAINS, 3) / 255
    image = (pixels * to_device(gains.astype(np.float32), pixels.device)).clamp_(0, 1)
    if random.random() < _SHUFFLED_SHARE:
        image = image.index_select(2, to_device(random.permutation(3), pixels.device))
    image = torch.lerp(image.mean(2, keepdim=True), image, random.uniform(*_SATURATIONS))
    return image.clamp_(0, 1) ** random.uniform(*_GAMMAS)
