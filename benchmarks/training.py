"""Images a second in training, and the time of a SLIC step. Needs the extra `benchmarks`.

All train a 300 px patch against YOLOv5n on INRIA train at 416 px, in batches of 8, by the largest objectness
of each image, on the GPU if there is one and otherwise on all cores. The peers get their batches ready in memory.
"""

import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from art.attacks.evasion import AdversarialPatchPyTorch
from art.estimators.object_detection import PyTorchObjectDetector
from skimage.segmentation import slic
from torch.nn.functional import affine_grid, grid_sample

from benchmarks.table import ratio
from labapp.base.allocator import keep_freed_memory
from labapp.base.images import read_rgb
from labapp.datasets.dataset import read_dataset
from labapp.detectors.adapter import load_detector
from labapp.detectors.checkpoint import read_checkpoint
from labapp.detectors.registry import resolve
from labapp.detectors.runtime import choose_device
from labapp.detectors.scorer import Scorer
from labapp.detectors.weights import fetch_weights
from labapp.patching.apply import as_tensor
from labapp.recipes.training import read_training_recipe
from labapp.training.attack import choose_precision
from labapp.training.batches import WholePictures
from labapp.training.pictures import Pictures
from labapp.training.slic import Superpixels, cluster_means
from labapp.training.trainer import Trainer

DATA = Path(os.environ["LABAPP_TEST_DATA"])
DEVICE = choose_device()
PEER_BATCHES = 12


class StockYoloV5(torch.nn.Module):
    """The checkpoint as it loads: batch norm apart, all 80 classes, and, as in its file, no weight gradients."""

    def __init__(self):
        super().__init__()
        checkpoint = read_checkpoint(fetch_weights(resolve("yolov5n")))
        self.body, self.head = checkpoint.body.eval(), checkpoint.head

    def forward(self, images, targets=None):
        outputs = []
        for layer in self.body:
            source = layer.f
            given = (
                images if not outputs else outputs[source] if isinstance(source, int) else [outputs[i] for i in source]
            )
            outputs.append(layer(given))
        levels = [
            conv(outputs[i]).unflatten(1, (3, 85)).flatten(3) for conv, i in zip(self.head.m, self.head.f, strict=True)
        ]
        loss = torch.cat(levels, 3).sigmoid()[:, :, 4].flatten(1).amax(1).mean()
        return loss if targets is None else {"loss_total": loss}

    def train(self, mode=True):
        return self


def plain_loop(batches):
    """As research code does it: a lit copy of the patch for each person, warped to the size of the whole image."""
    model, patch = StockYoloV5().to(DEVICE), torch.full((3, 300, 300), 0.5, device=DEVICE, requires_grad=True)
    optimiser = torch.optim.Adam([patch], 0.03, amsgrad=True)

    def run():
        for batch in batches:
            painted = []
            for image, people in zip(batch.pixels.permute(0, 3, 1, 2).contiguous() / 255, batch.people, strict=True):
                for left, top, right, bottom in people:
                    lit = patch * np.random.uniform(0.8, 1.2) + np.random.uniform(-0.1, 0.1)
                    lit = (lit + torch.empty_like(patch).uniform_(-0.1, 0.1)).clamp(0, 1)
                    scale, turn = 416 / (0.2 * np.hypot(right - left, bottom - top)), np.random.uniform(-0.35, 0.35)
                    linear = scale * np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
                    theta = np.column_stack([linear, -linear @ [(left + right) / 416 - 1, (top + bottom) / 416 - 1]])
                    grid = affine_grid(patch.new_tensor(theta[None]), [1, 4, 416, 416], False)
                    warped = grid_sample(torch.cat([lit, lit.new_ones(1, 300, 300)])[None], grid, align_corners=False)[
                        0
                    ]
                    image = image * (1 - warped[3].detach()) + warped[:3]
                painted.append(image)
            variation = (patch.diff(dim=1).abs().sum() + patch.diff(dim=2).abs().sum()) / patch.numel()
            optimiser.zero_grad()
            (model(torch.stack(painted)) + 2.5 * variation).backward()
            optimiser.step()
            patch.data.clamp_(0, 1)
        return sum(len(batch.pixels) for batch in batches)

    return run


def toolbox(batches):
    """It puts one patch on each image, where the others put one on each person."""
    estimator = PyTorchObjectDetector(
        StockYoloV5(),
        (3, 416, 416),
        clip_values=(0, 1),
        channels_first=True,
        attack_losses=("loss_total",),
        device_type="cpu" if DEVICE == "cpu" else "gpu",
    )
    attack = AdversarialPatchPyTorch(
        estimator,
        20,
        0.1,
        0.3,
        learning_rate=0.03,
        max_iter=1,
        batch_size=8,
        patch_shape=(3, 300, 300),
        patch_type="square",
        verbose=False,
    )
    images = (torch.cat([batch.pixels for batch in batches]).permute(0, 3, 1, 2).contiguous() / 255).cpu().numpy()
    label = {"boxes": np.zeros((1, 4), np.float32), "labels": np.zeros(1, np.int64), "scores": np.ones(1, np.float32)}
    return lambda: (attack.generate(images, [dict(label) for _ in images]), len(images))[1]


PEERS = {"plain PyTorch loop": plain_loop, "Adversarial Robustness Toolbox": toolbox}


def labapp(pictures, precision):
    recipe = read_training_recipe("spap-1", {"slic": None, "precision": precision})
    trainer = Trainer(recipe, [load_detector(resolve("yolov5n"))], pictures)
    return lambda: ([trainer.advance() for _ in range(trainer.steps_per_epoch)], len(pictures.training))[1]


def time_one(name):
    dataset, recipe = read_dataset(DATA / "inria/Train"), read_training_recipe("spap-1")
    third = replace(dataset, samples=dataset.samples[::3])
    pictures = Pictures(third, Scorer("yolov5n", DEVICE), recipe, DEVICE)
    if name in PEERS:
        squares = WholePictures(pictures, pictures.training, recipe, 32, square=True)
        run = PEERS[name]([squares.batch(step, None) for step in range(PEER_BATCHES)])
    else:
        run = labapp(pictures, name.split()[-1])
    rates = []
    for _ in range(4):
        start = time.perf_counter()
        images = run()
        torch.zeros((), device=DEVICE).item()  # This waits for the device.
        rates.append(images / (time.perf_counter() - start))
    print(np.median(rates[1:]))


def race():
    """Each has a process of its own, since labapp changes how its process keeps memory."""
    precisions = dict.fromkeys(["float32", choose_precision("auto", torch.device(DEVICE))])
    rates = {}
    for name in (*PEERS, *(f"labapp, {precision}" for precision in precisions)):
        done = subprocess.run([sys.executable, "-m", __spec__.name, name], capture_output=True, check=True)
        rates[name] = float(done.stdout.split()[-1])
    for name, rate in rates.items():
        print(f"{name:32}{rate:6.1f} images a second")
    peer = max(PEERS, key=rates.get)
    for precision in precisions:
        times = rates[f"labapp, {precision}"] / rates[peer]
        ratio(f"Training, {precision}", peer, times, 3 if precision == "float32" else 4.5)


def slic_step():
    """A step is one iteration from the last step's centres, forward and back, as the picture drifts by 0.01 a step."""

    keep_freed_memory()  # As in any training. scikit-image has it too.

    def objective(image, labels):
        pixels = torch.cat([0.1 * torch.from_numpy(np.indices((300, 300))), image]).double()
        return ((pixels - cluster_means(pixels, labels.flatten(), int(labels.max()) + 1)) ** 2).sum(0).mean()

    for file in ("patches/tsea2023_yolov5.png", "coco/val2017/000000000139.jpg"):
        image = as_tensor(cv2.resize(read_rgb(DATA / file), (300, 300), interpolation=cv2.INTER_AREA))
        # It rounds its grid's step to 5 pixels. At that step, this compactness is a spatial weight of 0.1.
        options, times = {"compactness": 0.5, "convert2lab": False, "enforce_connectivity": False}, []
        for _ in range(5):
            start = time.perf_counter()
            labels = torch.from_numpy(slic(image.permute(1, 2, 0).numpy(), 4000, **options))
            times.append(time.perf_counter() - start)
        their_count, their_s = len(labels.unique()), np.median(times)
        for count in (4000, their_count):
            superpixels, times = Superpixels((300, 300), count, 0.1), []
            drift = torch.randn(3, 300, 300, generator=torch.Generator().manual_seed(0)).sign() * 0.01
            for left in reversed(range(30)):
                moved = (image + left * drift).clamp(0, 1).requires_grad_()
                start = time.perf_counter()
                superpixels(moved).sum().backward()
                times.append(time.perf_counter() - start)
            ours = np.median(times)
            print(
                f"{file}, K = {count}: {ours * 1000:.1f} ms, {their_s / ours:.1f} ×; "
                f"objective {objective(image, superpixels.labels):.4f}"
            )
            if count == 4000:
                ratio(f"A SLIC step, {Path(file).parts[0]}", "scikit-image", their_s / ours, 10)
        print(
            f"  scikit-image, asked for 4000, makes {their_count}: {their_s * 1000:.1f} ms; "
            f"objective {objective(image, labels):.4f}"
        )


if __name__ == "__main__":
    if sys.argv[1:]:
        time_one(sys.argv[1])
    else:
        slic_step()
        race()
