"""Any object detector of transformers: DETR, RT-DETR, D-FINE, YOLOS, RF-DETR and their kin."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Resampling
from torch import Tensor
from transformers.utils import logging

from labapp.base.classes import ModelClasses, model_classes
from labapp.detectors.adapter import Candidates, Detector, from_fractions, softmax_logit, stretched, strongest
from labapp.detectors.hub_folder import read_network, read_processor
from labapp.detectors.preprocessing import Preprocessing
from labapp.errors import InputError

_YOLOS_MULTIPLE_PX = 16
_WITH_FIXED_QUERIES = ("conditional_detr", "dab-detr", "detr", "table-transformer", "yolos")
_TRIAL_PX = 256


class TransformersDetector(Detector):
    """The candidates are the model's queries, which need no suppression."""

    classes: ModelClasses
    mean: Tensor
    std: Tensor

    def __init__(self, folder: Path, classes: Sequence[str]) -> None:
        super().__init__()
        self.network = read_network(folder)
        self.classes = model_classes(self.network.config.id2label, folder, classes)
        if sorted(self.classes.names) != list(range(len(self.classes.names))):
            raise InputError(f"In {folder / 'config.json'}, id2label must number the classes from 0, without gaps.")
        self.picks_proposals = self.network.config.model_type not in _WITH_FIXED_QUERIES
        processor = read_processor(folder)
        self.preprocessing = _preprocessing(processor, folder)
        self.gain = 255 * processor.rescale_factor if processor.do_rescale else 255
        self.register_buffer(
            "mean", torch.tensor(processor.image_mean if processor.do_normalize else 0.0).view(-1, 1, 1)
        )
        self.register_buffer("std", torch.tensor(processor.image_std if processor.do_normalize else 1.0).view(-1, 1, 1))

    def forward(self, images: Tensor) -> Candidates:
        pixels = (stretched(images, self.preprocessing) * self.gain - self.mean) / self.std
        output = self.network(pixel_values=pixels)
        logits = output.logits.float()
        if logits.shape[-1] > len(self.classes.names):  # The last is "no object", and they share one softmax.
            person = strongest([softmax_logit(logits, number) for number in self.classes.subjects])
        else:
            person = strongest([logits[..., number] for number in self.classes.subjects])
        return Candidates(from_fractions(output.pred_boxes, images), person, person)


def _preprocessing(processor: Any, folder: Path) -> Preprocessing:
    family = type(processor).__name__.partition("ImageProcessor")[0]
    size = dict(processor.size)
    if processor.do_resize and processor.resample == Resampling.BILINEAR and not getattr(processor, "pad_size", None):
        if size.get("width") and size.get("height"):
            # RF-DETR scales without rounding to 8 bits, and without averaging.
            interpolation = "in the network" if family == "RfDetr" else "antialiased"
            return Preprocessing.into(size["width"], size["height"], placing="stretch", interpolation=interpolation)
        if size.get("shortest_edge") and size.get("longest_edge") and family != "RfDetr":
            return Preprocessing(
                size["longest_edge"],
                size["shortest_edge"],
                rounding="long side down",
                interpolation="antialiased",
                shrink_to_multiple=_YOLOS_MULTIPLE_PX if family == "Yolos" else 1,
            )
    raise InputError(
        f"labapp cannot prepare pictures as {folder} asks. It scales them bilinearly, with no pad_size, to a height "
        "and width, or to a shortest and longest edge. Export the model to ONNX, or score it as a Python function."
    )


def load(folder: Path, classes: Sequence[str] = ()) -> Detector:
    """Load a model from a folder as Hugging Face lays it out."""
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        detector = TransformersDetector(folder, classes).eval()
        with torch.no_grad():  # Some that transformers lists as object detectors give no boxes, or take other inputs.
            detector(torch.zeros(1, 3, _TRIAL_PX, _TRIAL_PX))
    except InputError:
        raise
    except Exception as error:  # safetensors, json and transformers each raise their own.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{folder} does not hold an object detector's weights and settings: {cause}") from error
    return detector
