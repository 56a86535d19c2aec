"""Every object in the pictures that a detector is hardened on.

Whatever is left unlabelled is learnt as background. So where the labels have only people, or there are none, the
detector's own confident boxes stand in.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchvision.ops import batched_nms

from labapp.base.classes import person_classes
from labapp.base.images import Array
from labapp.base.parallel import ahead
from labapp.datasets.sample import Labels, Sample
from labapp.detectors.adapter import corners
from labapp.detectors.gpu import memory_format
from labapp.detectors.preprocessing import Preprocessing
from labapp.errors import InputError

_CONFIDENCE = 0.3  # A little above the 0.25 at which Ultralytics shows a box.
_NMS_IOU = 0.6  # A little below Ultralytics' 0.7, so that one object is seldom labelled twice.


def every_object(
    samples: Sequence[Sample], network: Any, names: Sequence[str], people: Sequence[int], device: str
) -> Iterator[tuple[tuple[int, int], Array]]:
    """Give for each picture its height and width, and its objects [n, 5] as a class and a box from 0 to 1.

    `names` are the classes of the hardened detector, and `people` those of them that are people.
    """
    network = network.to(device, memory_format=memory_format(device)).fuse(verbose=False)
    renumbered = _renumbered(network.names, names, people)
    for sample, (pixels, labels) in zip(samples, ahead(Sample.read, samples), strict=True):
        if sample.labels and sample.labels.normalised:
            objects = np.zeros((0, 5)) if sample.labels.objects is None else sample.labels.objects.copy()
        else:
            objects = _detected(network, pixels, renumbered, device)
            if labels:
                objects = _with_labelled_people(objects, labels, people)
            objects[:, 1:] /= np.tile(pixels.shape[1::-1], 2)
        objects[:, 1:] = objects[:, 1:].clip(0, 1)
        yield pixels.shape[:2], objects[(objects[:, 3:] > objects[:, 1:3]).all(1)].astype(np.float32)


def require_known_classes(samples: Sequence[Sample], count: int) -> None:
    """Refuse labels with a class that a detector of `count` classes does not have."""
    known = set(range(count))
    for labels in (sample.labels for sample in samples):
        if labels and labels.objects is not None and (stray := set(labels.objects[:, 0].tolist()) - known):
            raise InputError(f"{labels.file} has the class {stray.pop():g}, but the classes are 0 to {count - 1}.")


def _renumbered(detectors_names: dict[int, str], names: Sequence[str], people: Sequence[int]) -> Array:
    """For each of the detector's classes, its number among `names`, or -1. A person stays one under any name."""
    numbers = {name.casefold(): number for number, name in enumerate(names)}
    renumbered = np.array([numbers.get(str(name).casefold(), -1) for name in detectors_names.values()])
    for person in person_classes(detectors_names, Path("The detector")):
        if renumbered[person] not in people:
            renumbered[person] = people[0]
    return renumbered


def _with_labelled_people(objects: Array, labels: Labels, people: Sequence[int]) -> Array:
    others = objects[~np.isin(objects[:, 0], people)]
    return np.vstack([others, np.insert(labels.boxes[~labels.is_crowd], 0, people[0], 1)])


@torch.inference_mode()
def _detected(network: Any, pixels: Array, renumbered: Array, device: str) -> Array:
    fitted = Preprocessing(network.args["imgsz"], pad_to_multiple=int(network.stride.max()))(pixels)
    found = network(torch.from_numpy(fitted.pixels).to(device)[None].permute(0, 3, 1, 2) / 255)[0][0]
    if network.end2end:
        boxes, scores, classes = found[:, :4], found[:, 4], found[:, 5].long()
    else:
        boxes = corners(found[:2].T, found[2:4].T)
        scores, classes = found[4:].max(0)
    sure = scores >= _CONFIDENCE
    kept = sure.nonzero()[batched_nms(boxes[sure], scores[sure], classes[sure], _NMS_IOU), 0]
    objects = np.column_stack([renumbered[classes[kept].cpu().numpy()], fitted.to_source(boxes[kept].cpu().numpy())])
    return objects[objects[:, 0] >= 0]
