"""COCO's JSON: labels, and lists of detections."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from labapp.base.classes import person_classes, person_name
from labapp.datasets.formats.reading import read_json
from labapp.datasets.formats.shapes import LabelledPicture, LabelSet, Shape, from_corner, is_marked_ignored, stated_size
from labapp.datasets.notices import some_of
from labapp.errors import InputError


def _id_as_text(given: Any) -> str:
    """Files that belong together write one id as 7, as 7.0 and as "7"."""
    if isinstance(given, float) and given.is_integer():
        return str(int(given))
    return str(given)


Id = Annotated[str, BeforeValidator(_id_as_text)]


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Annotation(_Record):
    """A labelled object or, with a score, a detection."""

    image_id: Id
    category_id: int = 1
    bbox: tuple[float, float, float, float]
    iscrowd: bool | None = False
    ignore: bool | None = False
    attributes: Any = None
    """Where CVAT keeps the marks that its user defined."""
    score: float | None = None

    def shape(self, class_name: str) -> Shape:
        is_marked = isinstance(self.attributes, dict) and is_marked_ignored(self.attributes)
        return Shape(class_name, from_corner(*self.bbox), bool(self.iscrowd or self.ignore or is_marked))


class _Image(_Record):
    id: Id
    file_name: str = Field("", validation_alias=AliasChoices("file_name", "im_name"))
    width: int | None = None
    height: int | None = None


class _Category(_Record):
    id: int
    name: str


class Instances(_Record):
    """A whole file of labels."""

    images: list[_Image]
    annotations: list[Annotation]
    categories: list[_Category]

    @property
    def class_names(self) -> dict[int, str]:
        return {category.id: category.name for category in self.categories}

    def label_set(self, file: Path) -> LabelSet:
        """Give the shapes on each picture, in the order of `images`."""
        names = self.class_names
        people = person_classes(names, file)
        shapes = defaultdict[str, list[Shape]](list)
        for annotation in self.annotations:
            category = annotation.category_id
            if category in names:
                shapes[annotation.image_id].append(
                    annotation.shape(person_name() if category in people else names[category])
                )
        if shapes and not any(image.id in shapes for image in self.images):
            raise InputError(f"In {file}, no person's image_id is the id of one of its images.")
        pictures = [
            LabelledPicture(shapes.get(image.id, []), stated_size(image.width, image.height), image.file_name)
            for image in self.images
        ]
        return LabelSet(pictures, [*names.values(), person_name()], self._notices_of_strays(file, names))

    def _notices_of_strays(self, file: Path, names: Mapping[int, str]) -> list[str]:
        strays: dict[str, set[int] | set[str]] = {
            "category_id": {annotation.category_id for annotation in self.annotations} - names.keys(),
            "image_id": {annotation.image_id for annotation in self.annotations} - {each.id for each in self.images},
        }
        return [
            f"Left out, as {file.name} does not define their {key}: the boxes with {some_of(sorted(map(str, ids)))}."
            for key, ids in strays.items()
            if ids
        ]


def read_coco(file: Path, pictures: Sequence[Path]) -> LabelSet:
    """Read a file of COCO's labels."""
    return validated(Instances, read_json(file), file).label_set(file)


def validated[T](kind: type[T], data: Any, file: Path) -> T:
    """Check that JSON from `file` has the form of `kind`."""
    try:
        return TypeAdapter(kind).validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the top"
        raise InputError(f"{file} is not in COCO's format: at {where}, {first['msg'].lower()}.") from error
