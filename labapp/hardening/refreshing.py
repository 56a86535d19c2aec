"""New patches, trained against the detector while it is being hardened."""

from typing import Any

import torch

from labapp.hardening.network import as_detector
from labapp.hardening.pool import Pool
from labapp.patching.apply import as_pixels
from labapp.protocol.hardening_recipe import Refresh
from labapp.protocol.training_recipe import TrainingRecipe
from labapp.training.pictures import Pictures
from labapp.training.trainer import Trainer


class Refresher:
    def __init__(self, settings: Refresh, recipe: TrainingRecipe, pictures: Pictures, pool: Pool, seed: int) -> None:
        self._settings, self._recipe, self._pictures, self._pool, self._seed = settings, recipe, pictures, pool, seed

    def add_patch(self, network: Any) -> None:
        number, pool = int(self._pool.count), self._pool
        # Far from the seeds of any patch that the result is judged by.
        recipe = self._recipe.model_copy(update={"seed": 2**62 + (self._seed << 24) + number})
        start = None
        if number % self._settings.restart:
            start = pool.added[(number - 1) % len(pool.added)].flip(2).numpy()
        with torch.autocast(self._pictures.device.type, enabled=False):
            trainer = Trainer(recipe, [as_detector(network, recipe.both_heads)], self._pictures, start)
            while trainer.step < trainer.steps:
                trainer.advance()
        trainer.losses()
        pool.add(as_pixels(trainer.picture()))
