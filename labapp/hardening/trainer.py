"""Ultralytics' trainer, extended. Whatever would reach the network or run code from a file is replaced."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from labapp.base.classes import person_classes
from labapp.detectors.gpu import memory_format
from labapp.detectors.quiet_ultralytics import quietly
from labapp.errors import LabError
from labapp.hardening.anchor import Anchor
from labapp.hardening.dataset import Labelled, PatchedDataset
from labapp.hardening.pool import PatchPool
from labapp.recipes.hardening import HardeningRecipe
from labapp.training.attack import choose_precision

with quietly():
    from ultralytics.models.yolo.detect import DetectionTrainer
    from ultralytics.utils.loss import E2EDetectLoss
    from ultralytics.utils.torch_utils import init_seeds

_SEED_STEP = 10_007  # For each finished epoch, so that a resumed run does not repeat the first epoch's order.


class HardeningTrainer(DetectionTrainer):
    """Hardens a network: call `train`, and then `result`. `saved` is an earlier `state` to go on from."""

    def __init__(
        self,
        network: Any,
        recipe: HardeningRecipe,
        labelled: Labelled,
        names: Sequence[str],
        people: Sequence[int],
        pool: PatchPool,
        *,
        device: str,
        scratch: Path,
        saved: dict[str, Any] | None = None,
        after_batch: Callable[["HardeningTrainer"], None] = lambda trainer: None,
        after_epoch: Callable[["HardeningTrainer"], None] = lambda trainer: None,
    ) -> None:
        self._network = network
        self._recipe = recipe
        self._labelled = labelled
        self._names = names
        self._people = people
        self._pool = pool
        self._saved = saved
        self._after_batch = after_batch
        self._after_epoch = after_epoch
        self._layout = memory_format(device, training=True)
        self.precision = choose_precision(recipe.precision, torch.device(device))
        with quietly():
            super().__init__(overrides=_ultralytics_settings(recipe, device, scratch, saved["epoch"] if saved else 0))

    def run_callbacks(self, event: str) -> None:
        """Check each batch. Ultralytics' own callbacks would report to whichever tracking services are installed."""
        if event == "on_train_batch_end":
            if self.batch_size != self._recipe.batch:  # Ultralytics has halved it, without a word.
                raise LabError(f"A batch of {self._recipe.batch} does not fit in memory. Choose a smaller `batch`.")
            if not self.loss.isfinite():
                raise LabError(f"The loss is not a number in epoch {self.epoch + 1}. Start afresh with a lower `rate`.")
            self._after_batch(self)

    def get_dataset(self) -> dict[str, Any]:
        return {"train": "", "val": "", "nc": len(self._names), "names": dict(enumerate(self._names)), "channels": 3}

    def setup_model(self) -> None:
        # Ultralytics carries a class's weights over by its name, and does not know that a pedestrian is a person.
        known_people = person_classes(self._network.names, Path("The detector"))
        person = self._names[self._people[0]]
        if person.lower() not in (str(self._network.names[number]).lower() for number in known_people):
            self._network.names[known_people[0]] = person
        weights = None if self._recipe.start_from == "scratch" else self._network
        self.model = self.get_model(dict(self._network.yaml), weights, verbose=False)
        self._first_weights = {name: values.to("cpu", copy=True) for name, values in self.model.state_dict().items()}
        if self._recipe.anchor:
            known = {str(name).lower() for name in self._network.names.values()}
            classes = [number for number, name in enumerate(self._names) if name.lower() in known]
            self._anchor = Anchor(self.model.to(self.device, memory_format=self._layout), classes)

    def train(self) -> None:
        threads = cv2.getNumThreads()
        cv2.setNumThreads(0 if self.args.workers else threads)  # As Ultralytics wants, for its loader's processes.
        try:
            super().train()
        finally:
            cv2.setNumThreads(threads)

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
        """Do nothing. Picking the best clean epoch would undo the hardening, and peek at the test."""
        return {}, 0

    def final_eval(self) -> None:
        """Do nothing: labapp's own evaluation follows."""

    def save_model(self) -> bool:
        self._after_epoch(self)
        return True

    def result(self) -> Any:
        """Give the hardened network on the CPU: the average of the last updates, blended with the first weights."""
        network = self.ema.ema.cpu()
        for name, values in network.state_dict().items():
            if values.is_floating_point():
                values.lerp_(self._first_weights[name], 1 - self._recipe.blend)
        return network

    def state(self) -> dict[str, Any]:
        """Give what a checkpoint must hold, at the end of an epoch."""
        return {
            "epoch": self.epoch + 1,
            "network": self.model.state_dict(),
            "average": self.ema.ema.state_dict(),
            "updates": self.ema.updates,
            # Plain numbers, since a checkpoint is read without running anything.
            "optimiser": _converted(self.optimizer.state_dict(), np.floating, float),
        }

    def resume_training(self, _: object) -> None:
        if not self._saved:
            return
        self.start_epoch = self._saved["epoch"]
        self.ema.updates = self._saved["updates"]
        self.model.load_state_dict(self._saved["network"])
        self.ema.ema.load_state_dict(self._saved["average"])
        self.optimizer.load_state_dict(self._saved["optimiser"])
        self.model.criterion = self._criterion()
        if hasattr(self.model.criterion, "update"):  # The weights of a two-headed loss follow the epoch.
            for _ in range(self.start_epoch):
                self.model.criterion.update()

    def _setup_train(self) -> None:
        super()._setup_train()
        self.model.to(memory_format=self._layout)
        self.model.loss = self._loss
        if not self._saved:
            self.model.criterion = self._criterion()
        if span := self._recipe.average:
            self.ema.decay = lambda updates: 1 - 1 / min(updates, span)
        # The first set-up in a process imports modules that draw random numbers.
        init_seeds(self.args.seed, deterministic=self.args.deterministic)

    def _criterion(self) -> Any:
        if self._recipe.equal_heads and getattr(self.model.model[-1], "one2one_cv2", None):
            return E2EDetectLoss(self.model)
        return self.model.init_criterion()

    def _loss(self, batch: dict[str, Any]) -> tuple[Tensor, dict[str, Tensor]]:
        outputs = self._outputs(self.model, batch["img"])
        loss, parts = type(self.model).loss(self.model, batch, outputs)
        share = self._recipe.anchor
        if not share:
            return loss, parts
        before = self._outputs(self._anchor.network, torch.stack(batch["twin"]).to(self.device) / 255)
        return (1 - share) * loss.sum() + share * self._anchor.loss(outputs, before), parts

    def _outputs(self, network: Any, images: Tensor) -> Any:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bfloat16"):
            outputs = network.predict(images.contiguous(memory_format=self._layout))
        return _converted(outputs, Tensor, Tensor.float)

    def _model_train(self) -> None:
        super()._model_train()
        if self._recipe.freeze_statistics:
            for layer in self.model.modules():
                if isinstance(layer, nn.BatchNorm2d):
                    layer.eval()


def _ultralytics_settings(recipe: HardeningRecipe, device: str, scratch: Path, epochs_done: int) -> dict[str, Any]:
    return {
        "model": "network.yaml",  # Neither this nor the next is read, but both must be named.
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
        "seed": recipe.seed + _SEED_STEP * epochs_done,
        "amp": False,  # Its check downloads a model. `_outputs` does the same job, on CPUs too.
        "workers": 1 if recipe.refresh else 8,  # Each works four batches ahead, with the pool as it was then.
        "patience": 0,
        "plots": False,
    }


def _converted(nested: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    """Copy nested dictionaries, lists and tuples, with each value of one kind converted."""
    if isinstance(nested, dict):
        return {key: _converted(value, kind, convert) for key, value in nested.items()}
    if isinstance(nested, list | tuple):
        return type(nested)(_converted(value, kind, convert) for value in nested)
    return convert(nested) if isinstance(nested, kind) else nested
