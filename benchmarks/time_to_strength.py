"""How strong a patch is after a minute, and after ten in the Adversarial Robustness Toolbox. Needs `benchmarks`.

Both train from a blank start against YOLOv5n on INRIA train, and are judged by `thys` on INRIA test. labapp is timed
as a whole command, once the detector has been compiled. The toolbox is timed from its first step, and is told where
each picture's largest person is, since it puts one patch on a picture. An argument replaces its 600 seconds.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from art.attacks.evasion import AdversarialPatchPyTorch
from art.estimators.object_detection import PyTorchObjectDetector
from PIL import Image

from benchmarks.table import at_most
from benchmarks.training import DATA, DEVICE, StockYoloV5
from labapp import api
from labapp.datasets.dataset import read_dataset
from labapp.detectors.scorer import Scorer
from labapp.patching.apply import as_pixels
from labapp.recipes.training import read_training_recipe
from labapp.training.batches import WholePictures
from labapp.training.pictures import Pictures

SIDE_PX = 416
T_SEA_AP = 26


def by_labapp(out):
    command = [sys.executable, "-m", "labapp", "train", "--detector", "yolov5n", "--data", DATA / "inria/Train"]
    list(Scorer("yolov5n").detect([np.zeros((SIDE_PX, SIDE_PX, 3), np.uint8)]))
    started_s = time.perf_counter()
    subprocess.run([*command, "--recipe", "quick", "--minutes", "0.92", "--out", out], check=True)
    return time.perf_counter() - started_s


class Lowered(StockYoloV5):
    """The toolbox climbs the loss of an untargeted attack."""

    def forward(self, images, targets=None):
        loss = -super().forward(images)
        return loss if targets is None else {"loss_total": loss}


def by_toolbox(out, seconds):
    recipe = read_training_recipe("spap-1")
    pictures = Pictures(read_dataset(DATA / "inria/Train"), Scorer("yolov5n", DEVICE), recipe, DEVICE)
    batches = WholePictures(pictures, pictures.training, recipe, 32, square=True)
    estimator = PyTorchObjectDetector(
        Lowered(),
        (3, SIDE_PX, SIDE_PX),
        clip_values=(0, 1),
        channels_first=True,
        attack_losses=("loss_total",),
        device_type="cpu" if DEVICE == "cpu" else "gpu",
    )
    settings = {"learning_rate": 0.03, "max_iter": 1, "batch_size": recipe.batch, "patch_type": "square"}
    attack = AdversarialPatchPyTorch(
        estimator, 20, patch_shape=(3, 300, 300), targeted=False, verbose=False, **settings
    )
    label = {"boxes": np.zeros((1, 4), np.float32), "labels": np.zeros(1, np.int64), "scores": np.ones(1, np.float32)}
    deadline_s = time.perf_counter() + seconds
    step = 0
    while time.perf_counter() < deadline_s:
        batch = batches.batch(step, None)
        boxes = np.array([max(people, key=lambda box: np.hypot(*(box[2:] - box[:2]))) for people in batch.people])
        attack.scale_min, attack.scale_max = np.array([0.9, 1.1]) * relative_side(boxes)
        images = (batch.pixels.permute(0, 3, 1, 2).contiguous() / 255).cpu().numpy()
        patch, _ = attack.generate(images, [dict(label) for _ in images], mask=centres_of(boxes))
        step += 1
    Image.fromarray(as_pixels(torch.from_numpy(patch))).save(out)
    return step


def relative_side(boxes):
    return 0.2 * np.hypot(*(boxes[:, 2:] - boxes[:, :2]).T).mean() / SIDE_PX


def centres_of(boxes):
    """Mark where the patch's centre may lie on each picture. The toolbox wants all of the patch inside it."""
    margin = int(0.6 * relative_side(boxes) * SIDE_PX) + 2
    masks = np.zeros((len(boxes), SIDE_PX, SIDE_PX), bool)
    columns, rows = ((boxes[:, :2] + boxes[:, 2:]) / 2).clip(margin, SIDE_PX - margin).astype(int).T
    masks[np.arange(len(boxes)), rows, columns] = True
    return masks


def main(toolbox_s=600):
    with TemporaryDirectory() as scratch:
        ours, theirs = Path(scratch, "labapp.png"), Path(scratch, "toolbox.png")
        seconds = by_labapp(ours)
        steps = by_toolbox(theirs, float(toolbox_s))
        patches = [ours, theirs, DATA / "patches/tsea2023_yolov5.png"]
        results = api.evaluate(patches, ["yolov5n"], DATA / "inria/Test", "thys", {"other_sizes": []}).results
    print(f"The toolbox took {steps} steps in {toolbox_s} s.")
    print(results[["patch", "ap", "recall", "whole", "part", "unseen"]].round(1).to_string(index=False))
    at_most("A short training, whole command", seconds, 60, "s")
    at_most("Its patch on INRIA test", results.set_index("patch").loc["labapp", "ap"], T_SEA_AP, "AP")


if __name__ == "__main__":
    main(*sys.argv[1:])
