"""Scoring with an export: work out what it takes and gives, try that on a real picture, and run it on every core."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from labapp.base.classes import model_classes
from labapp.base.images import Array, read_rgb
from labapp.base.parallel import ahead
from labapp.detectors.exports.decoding import Decoder
from labapp.detectors.exports.feeding import Feeder
from labapp.detectors.exports.formats import explaining_failure, open_export
from labapp.detectors.exports.metadata import graph_floor, input_keys, output_keys, read_metadata
from labapp.detectors.exports.misfit import MisfitError, misfit_error, unknown_model_error
from labapp.detectors.options import THYS
from labapp.detectors.runtime import Traits
from labapp.detectors.sample import sample_picture
from labapp.errors import InputError
from labapp.recipes.model_description import InputDescription, ModelDescription
from labapp.settings.document import first_fault


class ExportRuntime:
    """The `Runtime` of an ONNX, OpenVINO or TFLite file."""

    def __init__(self, file: Path, head: str | None = None, classes: Sequence[str] = ()) -> None:
        self._export = open_export(file)
        self._document = self._export.description()
        with explaining_failure(f"{file} cannot be loaded"):
            self.engine = self._export.start()
        self.description = f"{self.engine.description}, as exported"
        with self._explaining_misfit():
            self.settings = self._settle()
            self.feeder = Feeder(self.settings, self.engine.inputs)
            self._decoder = Decoder(self.settings, self.engine.outputs, self.feeder.batch, as_thys=head == THYS)
            self._decoder.check(*self._trial(self.feeder))
            self._check_floor()
        if head == THYS and not self.settings.has_objectness:
            raise InputError(f"{file} has no objectness, so `:{THYS}` means nothing.")
        self._classes = model_classes(self.settings.classes, file, classes)
        self.traits = Traits(
            self.feeder.preprocessing,
            self.settings.has_objectness,
            self.settings.nms_iou,
            self._classes,
            self.settings.score_floor,
        )

    def run(self, inputs: Iterable[Array], *, with_boxes: bool) -> Iterator[list[Array]]:
        def candidates(pixels: Array) -> list[Array]:
            height, width = pixels.shape[:2]
            with self._explaining_misfit():
                decoded = self._decoder(self._outputs(self.feeder, pixels), self._classes.subjects, width, height)
            return list(decoded[: 3 if with_boxes else 2])

        return ahead(candidates, inputs)

    def _settle(self) -> ModelDescription:
        """A YAML file that names a layout stands alone. Any other amends what the metadata says."""
        written = (self._document and self._document.data) or {}
        if self._document and not isinstance(written, dict):
            return self._document.validate(ModelDescription)
        metadata = None if "layout" in written else read_metadata(self._export)
        if metadata is None or len(self.engine.inputs) != 1:
            if not written:
                raise unknown_model_error(self._export, self.engine)
            return self._validated(ModelDescription, written)
        keys = input_keys(metadata, self.engine.inputs[0])
        keys |= {key: value for key, value in written.items() if key in InputDescription.model_fields}
        outputs, _, _ = self._trial(Feeder(self._validated(InputDescription, keys), self.engine.inputs))
        layout = output_keys(metadata, self._export, outputs, keys)
        if layout is None:
            raise unknown_model_error(self._export, self.engine)
        return self._validated(ModelDescription, keys | layout | written)

    def _check_floor(self) -> None:
        """A description cannot bring back the boxes that the graph drops."""
        if self._document and (floor := graph_floor(self._export)) and self.settings.score_floor < floor:
            raise MisfitError("score_floor", f"The model drops boxes under {floor:g}, so write score_floor: {floor:g}.")

    def _validated[M: BaseModel](self, model: type[M], keys: dict[str, Any]) -> M:
        if self._document:
            return replace(self._document, data=keys).validate(model)
        try:
            return model.model_validate(keys)
        except ValidationError as error:
            location, cause = first_fault(error)
            raise MisfitError(str(location[0]), cause) from error

    def _trial(self, feeder: Feeder) -> tuple[list[Array], int, int]:
        """Give the outputs for the sample picture, and the width and height that it had as an input."""
        pixels = feeder.preprocessing(read_rgb(sample_picture())).pixels
        return self._outputs(feeder, pixels), pixels.shape[1], pixels.shape[0]

    def _outputs(self, feeder: Feeder, pixels: Array) -> list[Array]:
        with explaining_failure(f"{self._export.file} fails on a picture of {pixels.shape[1]} × {pixels.shape[0]}"):
            return self.engine.run(feeder(pixels))

    @contextmanager
    def _explaining_misfit(self) -> Iterator[None]:
        try:
            yield
        except MisfitError as misfit:
            raise misfit_error(misfit, self._export, self.engine, self._document) from None
