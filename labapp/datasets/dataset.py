"""Recognise a dataset's layout, and pair its pictures with their labels."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from labapp.datasets import coco
from labapp.datasets.label_files import INRIA_HEADER, MAX_BYTES, read_inria, read_voc, read_yolo, read_yolo_classes
from labapp.datasets.listing import files_under
from labapp.datasets.sample import Labels, Sample
from labapp.errors import InputError
from labapp.images import SUFFIXES, read_bytes

_PICTURE_FOLDERS = ("pos", "jpegimages", "images")
_LABEL_FOLDERS = ("annotations", "labels")
_COCO_NAME = re.compile("annot|instances|coco|label|train|val|test", re.I)
_SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Dataset:
    folder: Path
    layout: str
    """`COCO`, `VOC`, `INRIA`, `YOLO`, or `unlabelled`."""
    samples: list[Sample]


def read_dataset(data: str | Path) -> Dataset:
    """`data` is a dataset's folder, the folder of its pictures, or a COCO JSON file."""
    path = Path(data).expanduser().resolve()
    if path.is_file() and path.suffix.lower() == ".json":
        root = path.parent.parent if path.parent.name.lower() in _LABEL_FOLDERS else path.parent
        return _coco(path, root, files_under(root, SUFFIXES), whole=True)
    if not path.is_dir():
        raise InputError(f"There is no dataset folder or COCO JSON file at {path}.")
    inner = _child(path, _PICTURE_FOLDERS) or path
    images = files_under(inner, SUFFIXES)
    if not images:
        raise InputError(f"There are no images in {inner}.")
    splits = {
        part for image in images for part in image.relative_to(inner).parts[:-1][:1] if part.lower().startswith(_SPLITS)
    }
    if len(splits) > 1:
        raise InputError(f"{inner} holds several splits ({', '.join(sorted(splits))}). Give the folder of one.")
    if file := _coco_file(path, images):
        return _coco(file, path, images, whole=False)
    return _with_label_files(path, images)


def _child(folder: Path, names: tuple[str, ...]) -> Path | None:
    children = {child.name.lower(): child for child in folder.iterdir() if child.is_dir()}
    return next((children[name] for name in names if name in children), None)


def _coco_file(folder: Path, images: list[Path]) -> Path | None:
    homes = [folder, images[0].parent, *(_child(up, _LABEL_FOLDERS) for up in (folder, *folder.parents[:2]))]
    files = {file for home in homes if home for file in home.iterdir() if file.suffix.lower() == ".json"}
    # COCO ships captions and keypoints beside its instances, and one of each for every split.
    files = {file for file in files if file.parent.name.lower() in _LABEL_FOLDERS or _COCO_NAME.search(file.name)}
    files = {file for file in files if "instances" in file.name.lower()} or files
    split = images[0].parent.name.lower()
    files = {file for file in files if split in file.stem.lower()} or files
    # A file further up may belong to another dataset: it must name these pictures.
    name = images[0].name.encode()
    files = {file for file in files if file.is_relative_to(folder) or name in read_bytes(file, coco.MAX_BYTES)}
    if len(files) > 1:
        listed = ", ".join(sorted(file.name for file in files)[:5])
        raise InputError(f"Several files could label {folder} ({listed}). Give the right one as the dataset.")
    return next(iter(files), None)


def _coco(file: Path, folder: Path, images: list[Path], *, whole: bool) -> Dataset:
    """`whole` wants every picture that the file names; otherwise, the file must name every picture."""
    instances = coco.validated(coco.Instances, coco.read_json(file), file)
    labels = instances.labels(file)
    by_name = defaultdict(list)
    for image in images:
        by_name[image.name.casefold()].append(image)
    samples: dict[Path, Sample] = {}
    for picture in instances.images:
        parts = tuple(part.casefold() for part in PureWindowsPath(picture.file_name).parts) or ("",)
        found = by_name[parts[-1]]
        if len(found) > 1:
            found = [path for path in found if tuple(map(str.casefold, path.parts[-len(parts) :])) == parts] or found
        if len(found) > 1 or (whole and not found):
            raise InputError(
                f"{file} names {picture.file_name!r}, and {folder} has {len(found)} pictures of that name."
            )
        samples |= {path: Sample(path, labels[picture.id]) for path in found}
    if not whole and (stray := next((image for image in images if image not in samples), None)):
        raise InputError(
            f"{file} does not name {stray}. To use only the pictures that it names, give it as the dataset."
        )
    if not samples:
        raise InputError(f"{file} names no pictures.")
    return Dataset(folder, "COCO", [samples[image] for image in images if image in samples])


def _with_label_files(folder: Path, images: list[Path]) -> Dataset:
    homes = {parent: _label_files(parent) for parent in {image.parent for image in images}}
    files = [homes[image.parent].get(image.stem.casefold()) for image in images]
    first = next(filter(None, files), None)
    if first is None:
        return Dataset(folder, "unlabelled", [Sample(image) for image in images])
    if first.suffix.lower() == ".txt" and INRIA_HEADER not in read_bytes(first, MAX_BYTES):
        classes = read_yolo_classes([first.parent, *first.parents[1:3]])
        # In this format, a picture with no file has no objects.
        labels = [
            read_yolo(file, classes) if file else Labels.of(image, [])
            for image, file in zip(images, files, strict=True)
        ]
        return Dataset(folder, "YOLO", list(map(Sample, images, labels)))
    layout, read = ("VOC", read_voc) if first.suffix.lower() == ".xml" else ("INRIA", read_inria)
    if None in files:
        raise InputError(f"{images[files.index(None)]} has no label file, though other pictures have ({first}).")
    return Dataset(
        folder, layout, [Sample(image, read(file)) for image, file in zip(images, files, strict=True) if file]
    )


def _label_files(pictures: Path) -> dict[str, Path]:
    """By stem: those beside the pictures, and those in the twin of a folder such as `images` above them."""
    homes = [pictures]
    for folder in (pictures, *pictures.parents[:1]):
        if folder.name.lower() in _PICTURE_FOLDERS and (twin := _child(folder.parent, _LABEL_FOLDERS)):
            homes.append(twin / pictures.relative_to(folder))
    homes += filter(None, [_child(pictures, _LABEL_FOLDERS)])
    files = [file for home in homes if home.is_dir() for file in home.iterdir()]
    return {
        file.stem.casefold(): file for suffix in (".txt", ".xml") for file in files if file.suffix.lower() == suffix
    }
