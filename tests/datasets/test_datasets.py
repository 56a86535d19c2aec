import json

import numpy as np
import pytest
from PIL import Image

from labapp.datasets.dataset import read_dataset
from labapp.datasets.splits import read_splits
from labapp.errors import InputError
from tests.support import needs

VOC = """<annotation><size><width>200</width><height>100</height></size>
<object><name>dog</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></object>
<object><name>Person</name><part><name>head</name><bndbox><xmin>30</xmin></bndbox></part>
<bndbox><xmin>21</xmin><ymin>11.0</ymin><xmax>60</xmax><ymax>90</ymax></bndbox></object></annotation>"""
YOLO = "1 0.5 0.5 0.1 0.1\n0 0.2 0.5 0.2 0.8\n"
COCO = json.dumps(
    {
        "images": [{"id": 7, "file_name": "a.JPG", "width": 200, "height": 100}],
        "annotations": [{"image_id": 7, "category_id": 3, "bbox": [20, 10, 40, 80]}],
        "categories": [{"id": 1, "name": "dog"}, {"id": 3, "name": "person"}],
    }
)

TWO_CAMERAS = COCO.replace('"a.JPG"', '"left/a.JPG"').replace("}],", '}, {"id": 8, "file_name": "right/a.JPG"}],', 1)


def build(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            Image.new("RGB", (200, 100)).save(folder / name, "JPEG")
        else:
            (folder / name).write_bytes(text.encode())


@pytest.mark.parametrize(
    ("given", "layout", "files"),
    [
        (".", "VOC", {"JPEGImages/a.JPG": None, "Annotations/a.xml": VOC, "SegmentationClass/a.png": None}),
        ("JPEGImages", "VOC", {"JPEGImages/a.JPG": None, "Annotations/a.XML": "\ufeff" + VOC}),
        (".", "VOC", {"Zoë's a.JPG": None, "Zoë's a.xml": VOC, "._a.JPG": "litter", "__MACOSX/b.jpg": "litter"}),
        (".", "YOLO", {"images/val/a.JPG": None, "labels/val/a.txt": YOLO}),
        ("images/val", "YOLO", {"images/val/a.JPG": None, "images/train/b.jpg": None, "labels/val/a.txt": YOLO}),
        (".", "YOLO", {"a.JPG": None, "a.txt": "\ufeff\r\n" + YOLO.replace("\n", " \r\n").replace(" ", "\t")}),
        (".", "YOLO", {"a.JPG": None, "a.txt": "0 .5 .5 .1 .1\n1 .2 .5 .2 .8", "classes.txt": "dog\r\nperson\r\n"}),
        (
            "valid",
            "YOLO",
            {
                "valid/images/a.JPG": None,
                "valid/labels/a.txt": "1 .2 .5 .2 .8",
                "data.yaml": "names: {0: a, 1: person}",
            },
        ),
        (".", "YOLO", {"a.JPG": None, "a.txt": "1 .2 .5 .2 .8", "data.yaml": '  "Names": [car, person]'}),
        (".", "YOLO", {"images/Night/e\u0301.JPG": None, "labels/night/\xc9.txt": YOLO}),
        (".", "VOC", {"a.JPG": None, "a.xml": "\n" + VOC.upper()}),
        ("val", "COCO", {"val/e\u0301.jpg": None, "annotations/val.json": COCO.upper().replace("A.JPG", "\xe9.JPG")}),
        (".", "COCO", {"a.JPG": None, "all.json": COCO.replace('"image_id": 7', '"image_id": 7.0')}),
        (".", "YOLO", {"a.JPG": None, "a.txt": "0 .1 .1 .3 .2 .2 .9"}),
        (".", "YOLO", {"a.JPG": None, "a.txt": "0 .2 .5 .2 .8" + " .2 .5 2" * 17}),
        (".", "COCO", {"a.JPG": None, "_annotations.coco.json": "\ufeff" + COCO}),
        (".", "COCO", {"images/a.JPG": None, "annotations/mine.json": COCO}),
        (".", "COCO", {"images/a.JPG": None, "result.json": COCO, "notes.json": "{}"}),
        ("left", "COCO", {"left/a.JPG": None, "right/a.JPG": None, "annotations/all.json": TWO_CAMERAS}),
        (".", "YOLO", {"images/val/clip/a.JPG": None, "labels/val/clip/a.txt": YOLO}),
        ("set", "YOLO", {"set/a.JPG": None, "set/a.txt": YOLO, "other.yaml": "names: [car, person]"}),
        (".", "YOLO", {"a.JPG": None, "a.txt": "2 .2 .5 .2 .8", "_darknet.labels": "pedestrian\ncar\npeople"}),
        ("val.json", "COCO", {"pictures/a.JPG": None, "pictures/b.jpg": None, "val.json": COCO}),
        (
            "val2017",
            "COCO",
            {"val2017/a.JPG": None, "train2017/b.jpg": None}
            | {f"annotations/{name}2017.json": COCO for name in ("instances_val", "instances_train", "captions_val")},
        ),
    ],
)
def test_every_layout_gives_the_same_person(tmp_path, given, layout, files):
    build(tmp_path, files)
    dataset = read_dataset(tmp_path / given)
    (sample,) = dataset.samples
    assert dataset.layout == layout
    assert sample.read()[1].boxes == pytest.approx(np.array([[20, 10, 60, 90]]))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.txt": ""}, "There are no images in"),
        ({"Train/pos/a.jpg": None, "Test/pos/b.jpg": None}, r"several splits \(Test, Train\)"),
        ({"a.jpg": "not a picture"}, r"a\.jpg is damaged"),
        ({"a.jpg": None, "a.xml": VOC[:90]}, r"a\.xml is not valid VOC XML"),
        ({"a.jpg": None, "a.xml": VOC.replace("200", "400")}, r"a\.xml labels a picture of 400 × 100"),
        ({"a.jpg": None, "a.xml": VOC.replace(">60<", ">5<")}, r"a\.xml has a box with a negative"),
        ({"a.jpg": None, "a.xml": VOC, "b.jpg": None}, r"b\.jpg has no label file"),
        ({"a.jpg": None, "a.txt": "\n0 0,2 0,5 0,2 0,8"}, r"a\.txt, line 2: .*decimal points"),
        ({"a.jpg": None, "a.txt": "0 40 50 40 80"}, r"a\.txt, line 1: .*from 0 to 1"),
        ({"a.jpg": None, "a.txt": YOLO, "classes.txt": "cat\ndog"}, r"classes\.txt has no class named 'person'"),
        ({"a.jpg": None, "a.txt": YOLO, "classes.txt": "cat\n\nperson"}, "has a blank line"),
        ({"a.jpg": None, "a.xml": VOC.replace("11.0", "11,0")}, "<ymin> needs a number with a decimal point"),
        ({"a.jpg": None, "a.txt": "\0".join(YOLO)}, "Save it as UTF-8"),
        ({"a.jpg": None, "instances.json": COCO[:-5]}, r"instances\.json is not valid JSON"),
        ({"a.jpg": None, "instances.json": COCO.replace("bbox", "box")}, r"annotations\.0\.bbox, field required"),
        ({"a.jpg": None, "b.jpg": None, "instances.json": COCO}, r"does not name .*b\.jpg"),
        ({"a.jpg": None, "labels-1.json": COCO, "labels-2.json": COCO}, "Several files could label"),
    ],
)
def test_a_bad_dataset_names_the_file(tmp_path, files, message):
    build(tmp_path, files)
    with pytest.raises(InputError, match=message):
        [sample.read() for sample in read_dataset(tmp_path).samples]


def test_hardening_does_not_take_class_0_for_the_person_against_a_list_of_classes(tmp_path):
    build(
        tmp_path,
        {"Set/a.jpg": None, "Set/a.txt": YOLO, "Set/classes.txt": "car\nperson", "d.yaml": "train: set"},
    )
    with pytest.raises(InputError, match="The person is not class 0"):
        read_splits(tmp_path / "d.yaml")


def test_a_plain_folder_is_unlabelled_and_in_natural_order(tmp_path):
    build(tmp_path, {"10.jpg": None, "images/logo.jpg": None, "9.jpg": None, "record.json": "{}", "notes.txt": "hello"})
    build(tmp_path, {"out/.labapp-evaluation": "", "out/figures/contact-sheet.png": None})
    dataset = read_dataset(tmp_path)
    assert (dataset.layout, [sample.image.name for sample in dataset.samples]) == (
        "unlabelled",
        ["9.jpg", "10.jpg", "logo.jpg"],
    )


@pytest.mark.parametrize(
    ("folder", "layout", "images", "boxes"),
    [
        ("inria/Test", "VOC", 288, 589),
        ("coco", "COCO", 120, 456),
        ("coco128", "YOLO", 128, 254),
        ("formats/inria-original", "INRIA", 1, 4),
    ],
)
def test_public_datasets_read_whole(folder, layout, images, boxes):
    dataset = read_dataset(needs.data(folder))
    assert (dataset.layout, len(dataset.samples)) == (layout, images)
    assert sum(len(sample.read()[1].boxes) for sample in dataset.samples) == boxes
