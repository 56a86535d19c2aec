"""Ultralytics' trainer and dataset, extended: patches go on each picture as it loads, before mosaic.

Also replaced is whatever would reach the network, write beside the user's data, or run code from a file.
"""

import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from labapp.detectors.quiet_ultralytics import quietly
from labapp.errors import LabError
from labapp.hardening.anchor import Anchor
from labapp.hardening.pool import Pool
from labapp.images import Array
from labapp.patching.pasting import pasted
from labapp.protocol.hardening_recipe import HardeningRecipe
from labapp.training.attack import choose_precision

with quietly():
    from ultralytics.data.dataset import YOLODataset
    from ultralytics.models.yolo.detect import DetectionTrainer

Labelled = Sequence[tuple[Path, tuple[int, int], Array]]
"""Each picture's file, its height and width, and its objects [n, 5] as a class and a box from 0 to 1."""


class PatchedDataset(YOLODataset):
    def __init__(
        self, labelled: Labelled, people: Sequence[int], pool: Pool, recipe: HardeningRecipe, **settings: Any
    ) -> None:
        self._with_twins, self._is_patching = bool(recipe.anchor), True
        self._labelled, self._people, self._pool, self._placement = labelled, people, pool, recipe.patching.placement
        super().__init__(img_path="", **settings)

    def __getitem__(self, index: int) -> dict[str, Any]:
        """With an anchor, `twin` is the same picture through the same augmentations, but without its patches."""
        if not self._with_twins:
            return super().__getitem__(index)
        states = random.getstate(), np.random.get_state()
        self._is_patching = False
        twin = super().__getitem__(index)["img"]
        self._is_patching = True
        random.setstate(states[0])
        np.random.set_state(states[1])
        return super().__getitem__(index) | {"twin": twin}

    def get_img_files(self, _: object) -> list[str]:
        return [str(file) for file, _, _ in self._labelled]

    def get_labels(self) -> list[dict[str, Any]]:
        return [
            {
                "im_file": str(file),
                "shape": shape,
                "cls": objects[:, :1],
                "bboxes": objects[:, 1:],
                "normalized": True,
                "bbox_format": "xyxy",
            }
            for file, shape, objects in self._labelled
        ]

    def get_image_and_label(self, index: int) -> dict[str, Any]:
        """Mosaic calls this for each of its four pictures."""
        label = super().get_image_and_label(index)
        objects = self._labelled[index][2]
        people = objects[np.isin(objects[:, 0], self._people), 1:] * np.tile(label["img"].shape[1::-1], 2)
        seed = random.getrandbits(63)  # The trainer seeds `random` in each of its workers.
        if self._is_patching and (len(people) or self._placement.stray_probability):
            patches = self._pool.patches()
            label["img"] = pasted(label["img"], people, patches, self._placement, np.random.default_rng(seed))
        return label


class HardeningTrainer(DetectionTrainer):
    def __init__(
        self,
        network: Any,
        recipe: HardeningRecipe,
        labelled: Labelled,
        names: Sequence[str],
        people: Sequence[int],
        pool: Pool,
        *,
        device: str,
        scratch: Path,
        saved: dict[str, Any] | None = None,
        on_batch: Callable[["HardeningTrainer"], None] = lambda trainer: None,
        on_epoch: Callable[["HardeningTrainer"], None] = lambda trainer: None,
    ) -> None:
        self._network, self._recipe, self._labelled, self._names = network, recipe, labelled, names
        self._people, self._pool, self._saved = people, pool, saved
        self._on_batch, self._on_epoch = on_batch, on_epoch
        self.precision = choose_precision(recipe.precision, torch.device(device))
        overrides = {
            "model": "network.yaml",
            "data": "data.yaml",
            "save_dir": str(scratch),
            "device": device.removeprefix("cuda:").replace("cuda", "0"),
            "optimizer": "AdamW",
            "epochs": recipe.epochs,
            "imgsz": recipe.image_px,
            "batch": recipe.batch,
            "nbs": recipe.nominal_batch,
            "lr0": recipe.rate,
            "warmup_epochs": recipe.warmup_epochs,
            "warmup_bias_lr": recipe.warmup_bias_rate,
            "mosaic": recipe.mosaic,
            "close_mosaic": recipe.close_mosaic,
            # After a resume, the pictures must not come in the first epoch's order again.
            "seed": recipe.seed + (10_007 * saved["epoch"] if saved else 0),
            "amp": False,  # Its check downloads a model. `_setup_train` does the same job, on CPUs too.
            "patience": 0,
            "plots": False,
        }
        with quietly():
            super().__init__(overrides=overrides)

    def run_callbacks(self, event: str) -> None:
        """Ultralytics' own report to whichever tracking services are installed."""
        if event == "on_train_batch_end":
            if not self.loss.isfinite():
                raise LabError(f"The loss is not a number in epoch {self.epoch + 1}. Start afresh with a lower `rate`.")
            self._on_batch(self)

    def get_dataset(self) -> dict[str, Any]:
        return {"train": "", "val": "", "nc": len(self._names), "names": dict(enumerate(self._names)), "channels": 3}

    def setup_model(self) -> None:
        weights = None if self._recipe.start_from == "scratch" else self._network
        self.model = self.get_model(dict(self._network.yaml), weights, verbose=False)
        if self._recipe.anchor:
            known = set(self._network.names.values())
            classes = [number for number, name in enumerate(self._names) if name in known or number in self._people]
            self._anchor = Anchor(self.model.to(self.device, memory_format=torch.channels_last), classes)

    def build_dataset(self, _: str, mode: str = "train", batch: int | None = None) -> PatchedDataset:
        return PatchedDataset(
            self._labelled if mode == "train" else self._labelled[:1],
            self._people,
            self._pool,
            self._recipe,
            imgsz=self.args.imgsz,
            batch_size=batch,
            augment=mode == "train",
            hyp=self.args,
            stride=self.stride,
            pad=0,
            data=self.data,
        )

    def validate(self) -> tuple[dict[str, float], float]:
        """The last epoch is the result. Picking the best clean one would undo the hardening, and peek at the test."""
        return {}, 0

    def final_eval(self) -> None:
        """labapp's own evaluation follows."""

    def save_model(self) -> bool:
        self._on_epoch(self)
        return True

    def state(self) -> dict[str, Any]:
        return {
            "epoch": self.epoch + 1,
            "network": self.model.state_dict(),
            "average": self.ema.ema.state_dict(),
            "updates": self.ema.updates,
            # Plain numbers, since a checkpoint is read without running anything.
            "optimiser": tree_map_only(np.floating, float, self.optimizer.state_dict()),
        }

    def resume_training(self, _: object) -> None:
        if saved := self._saved:
            self.start_epoch, self.ema.updates = saved["epoch"], saved["updates"]
            self.model.load_state_dict(saved["network"])
            self.ema.ema.load_state_dict(saved["average"])
            self.optimizer.load_state_dict(saved["optimiser"])
            self.model.criterion = self.model.init_criterion()
            for _ in range(self.start_epoch if hasattr(self.model.criterion, "update") else 0):
                self.model.criterion.update()

    def _setup_train(self) -> None:
        super()._setup_train()
        self.model.to(memory_format=torch.channels_last).loss = self._loss
        if span := self._recipe.average:
            self.ema.decay = lambda updates: 1 - 1 / min(updates, span)

    def _loss(self, batch: dict[str, Any]) -> tuple[Tensor, dict[str, Tensor]]:
        outputs, share = self._outputs(self.model, batch["img"]), self._recipe.anchor
        loss, parts = type(self.model).loss(self.model, batch, outputs)
        if not share:
            return loss, parts
        before = self._outputs(self._anchor.network, torch.stack(batch["twin"]).to(self.device) / 255)
        return (1 - share) * loss.sum() + share * self._anchor.loss(outputs, before), parts

    def _outputs(self, network: Any, images: Tensor) -> Any:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bfloat16"):
            outputs = network.predict(images.contiguous(memory_format=torch.channels_last))
        return tree_map_only(Tensor, Tensor.float, outputs)

    def _model_train(self) -> None:
        super()._model_train()
        for layer in self.model.modules() if self._recipe.freeze_statistics else ():
            if isinstance(layer, nn.BatchNorm2d):
                layer.eval()
