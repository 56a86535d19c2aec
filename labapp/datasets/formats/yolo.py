"""YOLO's text: a line for each object, with its class's number and coordinates from 0 to 1."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from labapp.base.classes import chosen_classes, person_classes, person_name
from labapp.datasets.formats.class_lists import ClassList, read_class_list
from labapp.datasets.formats.reading import numbered_lines
from labapp.datasets.formats.shapes import LabelledPicture, Shape
from labapp.datasets.formats.yolo_lines import HIGHEST, LOWEST, Line, box_reader
from labapp.datasets.people import PeopleFinder
from labapp.datasets.sample import Labels
from labapp.errors import InputError


def read_yolo(files: Iterable[Path], classes: ClassList | Path | None, finder: PeopleFinder) -> dict[Path, Labels]:
    """Read label files that share their classes. `classes` is their list, or the folder that holds it."""
    lines = {file: _read_lines(file) for file in files}
    every_line = [line for in_file in lines.values() for line in in_file]
    if isinstance(classes, Path):
        classes = read_class_list(classes, {line.class_number for line in every_line})
    names = _class_names(classes, every_line)
    finder.declare(names.values())
    box_of = box_reader(every_line, has_keypoints=bool(classes and classes.has_keypoints))
    labels = {}
    for file, in_file in lines.items():
        objects = [(line.class_number, box_of(line)) for line in in_file]
        shapes = [Shape(names.get(class_number, "other"), box) for class_number, box in objects]
        people = finder.labels(file, LabelledPicture(shapes))
        table = np.array([(class_number, *box) for class_number, box in dict.fromkeys(objects)], np.float32)
        labels[file] = replace(people, normalised=True, objects=table.reshape(-1, 5))
    return labels


def _class_names(classes: ClassList | None, lines: Sequence[Line]) -> dict[int, str]:
    """With no list of classes, the person is class 0, as in COCO, unless classes are chosen by number."""
    if classes is None:
        if numbers := [name for name in chosen_classes() if name.isdecimal()]:
            return {int(number): number for number in numbers}
        if lines and all(line.class_number for line in lines):
            raise InputError(
                f"No label in {lines[0].file.parent} has class 0, which is the person unless the classes are named. "
                "Name them in a classes.txt, one a line."
            )
        return {0: "person"}
    people = person_classes(classes.names, classes.file)
    for line in lines:
        if line.class_number not in classes.names:
            raise line.error(
                f"it has the class {line.class_number}, but the classes are {min(classes.names)} to "
                f"{max(classes.names)} in {classes.file}."
            )
    return dict(classes.names) | dict.fromkeys(people, person_name())


def _read_lines(file: Path) -> list[Line]:
    lines = []
    for number, text in numbered_lines(file):
        try:
            class_number, *values = map(float, text.split())
        except ValueError:
            values = []
        has_box = len(values) >= 4 and min(values[:4]) >= LOWEST and max(values[:4]) <= HIGHEST
        if not has_box or not class_number.is_integer() or not math.isfinite(sum(values)):
            raise InputError(
                f"{file}, line {number}: expected a class, then x, y, width and height from 0 to 1, "
                f"with spaces between and decimal points; found {text[:60]!r}."
            )
        lines.append(Line(file, number, int(class_number), tuple(values)))
    return lines
