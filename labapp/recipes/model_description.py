"""What an exported model takes and gives, as the YAML file beside it states it."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from labapp.base.classes import Role, role_of
from labapp.base.coco_classes import COCO_CATEGORIES, COCO_CLASSES
from labapp.recipes.placement import Pair, Share
from labapp.settings.fields import AnyCase, NoneOr, OneOrMore, Settings, refusal

MAX_SIDE_PX = 8192
MAX_CLASS_NUMBER = 100_000
LISTED_LAYOUTS = ("rows", "ssd", "detection-output")
"""These give a class for each box, and so only the boxes that the model has chosen to keep."""
_READY_CLASSES = {"coco": COCO_CLASSES, "coco91": COCO_CATEGORIES}
_ROLES = {"detr": ("boxes", "scores"), "ssd": ("boxes", "scores", "classes")}


def _by_number(classes: Any) -> Any:
    if isinstance(classes, str):
        if "," in classes:
            raise refusal(f"{classes!r} could be one class or several. Put a list in [square brackets].")
        if classes.lower() not in _READY_CLASSES and role_of(classes) is not Role.PERSON:
            # A count, a file's name or a misspelt set would make a subject of the class 0, whatever that is.
            raise refusal(f"{classes!r} is neither coco nor coco91. Write the classes' names, as in [person, car].")
        return _READY_CLASSES.get(classes.lower(), {0: classes})
    return dict(enumerate(classes)) if isinstance(classes, list) else classes


Side = Annotated[int, Field(ge=1, le=MAX_SIDE_PX)]
NameOrPlace = Annotated[str, WithJsonSchema({"type": ["string", "integer"]})]
ClassNames = Annotated[dict[Annotated[int, Field(ge=0, le=MAX_CLASS_NUMBER)], str], Field(min_length=1)]
_WRITTEN_CLASSES = BeforeValidator(_by_number, json_schema_input_type=dict[str, str] | list[str] | str)


class Outputs(Settings):
    """Which of the model's outputs holds what: each by its name, or by its place from 0."""

    table: NameOrPlace | None = None
    """For a layout that has everything in one output, if the model has others too."""
    boxes: NameOrPlace | None = None
    scores: NameOrPlace | None = None
    classes: NameOrPlace | None = None
    count: NameOrPlace | None = None
    """How many of the rows are in use."""


class InputDescription(Settings):
    """How a picture becomes an exported model's input."""

    resize: Annotated[Literal["letterbox", "letterbox-corner", "stretch", "shortest-side"], AnyCase]
    size: Annotated[tuple[Side, Side], Pair] | None = None
    """Width and height, if the model takes any. With shortest-side: that side, and the most for the other."""
    pad_level: Annotated[int, Field(ge=0, le=255)] | None = None
    """The grey of a letterbox's padding."""
    pad_to_multiple: Annotated[int, Field(ge=1, le=256)] = 1
    """For a model that takes any size: pad only to a multiple of this, and not to the whole size."""
    interpolation: Annotated[Literal["linear", "antialiased"], AnyCase] = "linear"
    """As OpenCV scales, or as Pillow and torchvision do."""
    colours: Annotated[Literal["rgb", "bgr", "grey"], AnyCase]
    divide_by: Annotated[float, Field(gt=0)]
    """The model gets (level / divide_by − mean) / std, of levels from 0 to 255."""
    mean: Annotated[tuple[float, ...], OneOrMore] = (0,)
    std: Annotated[tuple[Annotated[float, Field(gt=0)], ...], OneOrMore] = (1,)
    channels: Annotated[Literal["first", "last"], AnyCase] | None = None
    """Where the input has its colours, if its shape does not say."""
    other_inputs: dict[str, Annotated[Literal["ones", "width-height", "height-width"], AnyCase]] = Field({})

    @property
    def channel_count(self) -> int:
        return 1 if self.colours == "grey" else 3

    @model_validator(mode="after")
    def _has_numbers_for_its_colours(self) -> Self:
        for key, values in (("mean", self.mean), ("std", self.std)):
            if len(values) not in (1, self.channel_count):
                raise refusal(f"{key} takes one number, or one for each colour.", key)
        return self


class ModelDescription(InputDescription):
    """The preprocessing and the output layout of an exported model."""

    layout: Annotated[Literal["yolov5", "yolov8", "yolox", "detr", "rows", "ssd", "detection-output"], AnyCase]
    outputs: Outputs = Outputs()
    box_format: Annotated[Literal["xyxy", "yxyx", "xywh", "cxcywh"], AnyCase]
    box_units: Annotated[Literal["pixels", "fractions"], AnyCase]
    """Of the model's input."""
    activation: Annotated[Literal["none", "sigmoid", "softmax"], AnyCase] = "none"
    """What turns the scores into probabilities."""
    extra_columns: Annotated[int, Field(ge=0)] = 0
    """Those after the scores, such as a mask's or a pose's."""
    nms_iou: Annotated[Share | None, NoneOr] = None
    """The overlap at which a weaker box is suppressed afterwards, or none."""
    score_floor: Annotated[float, Field(ge=0, lt=1)] = 0
    """The score under which the model itself leaves boxes out."""
    classes: Annotated[ClassNames, _WRITTEN_CLASSES]
    """Names in order, names by number, coco (80 from 0) or coco91 (COCO's ids, with the person at 1)."""

    @model_validator(mode="after")
    def _leaves_nothing_to_guess(self) -> Self:
        needed = {
            "pad_level": (self.resize.startswith("letterbox"), "the grey of the padding, from 0 to 255"),
            "activation": (self.layout == "detr", "softmax, sigmoid, or none if the scores are probabilities"),
            "nms_iou": (self.layout not in LISTED_LAYOUTS, "the overlap at which boxes are suppressed, or none"),
            "score_floor": (self.layout in LISTED_LAYOUTS, "the score under which the model leaves boxes out, or 0"),
        }
        for key, (is_needed, meaning) in needed.items():
            is_blank = key == "pad_level" and self.pad_level is None
            if is_needed and (is_blank or key not in self.model_fields_set):
                raise refusal(f"Add {key}: {meaning}.", key)
        for role in _ROLES.get(self.layout, ()):
            if getattr(self.outputs, role) is None:
                raise refusal(f"Under outputs, add {role}: the name of the output that has them.", "outputs")
        if self.activation == "softmax" and self.layout != "detr":
            raise refusal("Only the layout detr takes softmax.", "activation")
        if self.layout == "yolox" and (self.box_format, self.box_units) != ("cxcywh", "pixels"):
            raise refusal("The layout yolox has box_format: cxcywh and box_units: pixels.", "layout")
        return self

    @property
    def has_objectness(self) -> bool:
        return self.layout in ("yolov5", "yolox")
