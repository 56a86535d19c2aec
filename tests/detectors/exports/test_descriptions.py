"""Exports that a YAML file describes, and those that labapp must refuse."""

import json

import numpy as np
import onnx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from labapp.detectors.exports.export_file import Port
from labapp.detectors.exports.feeding import Feeder
from labapp.detectors.exports.formats import open_export
from labapp.detectors.exports.metadata import output_keys, read_metadata
from labapp.detectors.loadable import require_loadable
from labapp.detectors.quiet_openvino import openvino
from labapp.detectors.registry import resolve
from labapp.detectors.scorer import Scorer
from labapp.errors import InputError
from labapp.recipes.model_description import InputDescription
from tests.support.toy_exports import write_onnx, write_tflite

PICTURE = np.zeros((128, 192, 3), np.uint8)  # Twice the toy models' input.
INPUT = {"resize": "stretch", "colours": "rgb", "divide_by": 255}
# In each layout, a person at 0.8 from (24, 16) to (48, 48) of the input, and a cat at 0.9 elsewhere.
PERSON = [48, 32, 96, 96, 0.8]
YOLOV8 = {
    "layout": "yolov8",
    "box_format": "cxcywh",
    "box_units": "pixels",
    "nms_iou": 0.7,
    "classes": ["cat", "person"],
}
ROWS = np.array([[36, 32, 24, 32, 0.1, 0.8], [37, 32, 24, 32, 0, 0.7], [70, 20, 10, 10, 0.9, 0]])
FRACTIONS = np.array([[0.25, 0.25, 0.5, 0.75], [0.6, 0.1, 0.8, 0.3]])
LISTED = {"score_floor": 0.1, "classes": "coco91", "box_format": "xyxy", "box_units": "fractions"}
QUERIES = {"layout": "detr", "outputs": {"boxes": "b", "scores": "s"}, "box_format": "xyxy", "box_units": "fractions"}


def yolox_rows():
    rows = np.zeros((8 * 12 + 4 * 6 + 2 * 3, 7))
    rows[8 * 12 + 1 * 6 + 2] = [0.25, 1, np.log(1.5), np.log(2), 1, 0, 0.8]  # Row 1, column 2, of the stride 16.
    return rows


LAYOUTS = {
    "yolov8": ({"out": ROWS.T[None]}, YOLOV8),
    "yolov8 in rows, among other outputs": ({"x": [1], "out": ROWS[None]}, YOLOV8 | {"outputs": {"table": "out"}}),
    "yolov5": ({"out": np.insert(ROWS, 4, 1, axis=1)[None]}, YOLOV8 | {"layout": "yolov5"}),
    "yolox": ({"out": yolox_rows()[None]}, YOLOV8 | {"layout": "yolox"}),
    "detr with softmax": (
        {"s": np.log([[[0.1, 0.8, 0.1], [0.9, 0.01, 0.09]]]) + 3, "b": FRACTIONS[None]},
        YOLOV8 | QUERIES | {"activation": "softmax", "nms_iou": "none"},
    ),
    "detr with sigmoid": (
        {"s": [[[-9, np.log(4)], [3, -9]]], "b": FRACTIONS[None]},
        YOLOV8 | QUERIES | {"activation": "sigmoid"},
    ),
    "rows": (
        {"out": [[24, 16, 24, 32, 0.8, 1], [60, 5, 9, 9, 0.9, 17], [0, 0, 0, 0, -1, -1]]},
        LISTED | {"layout": "rows", "box_format": "xywh", "box_units": "pixels"},
    ),
    "ssd": (
        {"b": FRACTIONS[None, [0, 1, 1]][..., [1, 0, 3, 2]], "c": [[1, 17, 1]], "s": [[0.8, 0.9, 0.7]], "n": [2]},
        LISTED
        | {"layout": "ssd", "box_format": "yxyx", "outputs": {"boxes": 0, "classes": 1, "scores": 2, "count": 3}},
    ),
    "detection-output": (
        {"out": [[[[0, 1, 0.8, *FRACTIONS[0]], [-1, 0, 0, 0, 0, 0, 0], [0, 1, 0.9, *FRACTIONS[1]]]]]},
        LISTED | {"layout": "detection-output", "classes": {1: "person"}},
    ),
}


def describe(file, keys):
    lines = [f"{key}: {json.dumps(value)}\n" for key, value in (INPUT | keys).items() if value is not None]
    file.with_name(f"{file.name}.yaml").write_text("".join(lines))
    return file


def people(file, picture=PICTURE):
    return next(Scorer(file).detect([picture])).people()


@pytest.fixture
def model(tmp_path):
    return write_onnx(tmp_path / "m.onnx", {"out": ROWS.T[None]})


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_read(tmp_path, layout):
    outputs, keys = LAYOUTS[layout]
    assert people(describe(write_onnx(tmp_path / "m.onnx", outputs), keys)) == pytest.approx(
        np.array([PERSON]), abs=1e-4
    )


@pytest.mark.parametrize(
    ("resize", "box"),
    [("letterbox", [12, 16, 36, 48]), ("letterbox-corner", [24, 16, 48, 48]), ("stretch", [18, 16, 36, 48])],
)
def test_boxes_come_back_through_each_kind_of_resizing(model, resize, box):
    found = people(describe(model, YOLOV8 | {"resize": resize, "pad_level": 0}), np.zeros((64, 72, 3), np.uint8))
    assert found[0, :4] == pytest.approx(box)


def test_a_model_of_any_size_with_further_inputs_gets_them(tmp_path):
    others = {"Pixel_Mask": ((None, None, None), np.int64), "sizes": ((1, 2), np.int64)}
    outputs = {"out": ROWS[None], "mask": "Pixel_Mask", "given": "sizes"}
    file = write_onnx(tmp_path / "m.onnx", outputs, (None, 3, None, None), other_inputs=others)
    keys = {"other_inputs": {"Pixel_Mask": "ones", "sizes": "width-height"}, "outputs": {"table": 0}}
    runtime = Scorer(describe(file, YOLOV8 | keys | {"resize": "shortest-side", "size": [64, 200]})).runtime
    _, mask, sizes = runtime.engine.run(runtime.feeder(runtime.traits.preprocessing(PICTURE).pixels))
    assert (mask.shape, mask.all(), sizes.tolist()) == ((1, 64, 96), True, [[96, 64]])


@settings(suppress_health_check=[HealthCheck.too_slow])
@given(
    st.sampled_from(["rgb", "bgr"]),
    st.booleans(),
    st.sampled_from([1, 127.5, 255]),
    st.tuples(*[st.floats(0, 1)] * 3),
    st.tuples(*[st.floats(0.1, 2)] * 3),
)
def test_the_input_is_what_the_description_says(colours, is_last, divide_by, mean, std):
    description = InputDescription(resize="stretch", colours=colours, divide_by=divide_by, mean=mean, std=std)
    pixels = np.random.default_rng(0).integers(0, 256, (4, 5, 3), np.uint8)
    port = Port("x", (1, 4, 5, 3) if is_last else (1, 3, 4, 5), np.dtype(np.float32))
    expected = ((pixels if colours == "rgb" else pixels[..., ::-1]) / divide_by - mean) / std
    found = Feeder(description, [port])(pixels)["x"][0]
    assert np.allclose(found if is_last else found.transpose(1, 2, 0), expected, 1e-4, 1e-4)


@pytest.mark.parametrize(("dtype", "shape"), [("float32", (1, 3, 64, 96)), ("uint8", (1, 64, 96, 3))])
@pytest.mark.parametrize("exporter", ["ultralytics", "yolov5"])
def test_a_tflite_export_is_read_by_its_metadata_in_float_or_quantised(tmp_path, exporter, dtype, shape):
    row = np.array([0.375, 0.5, 0.25, 0.5, 0.2, 0.7]) - 0.2  # The model adds the picture's level of 0.2.
    metadata = {"stride": 32, "names": {0: "cat", 1: "person"}}
    if exporter == "yolov5":
        table, files = np.insert(row, 4, 0.5)[None, None], {"meta.txt": str(metadata)}
    else:
        table, files = row[None, :, None], {"metadata.json": json.dumps(metadata | {"author": "Ultralytics"})}
    file = write_tflite(tmp_path / "m.tflite", table, shape, dtype, files)
    pictures = [np.full((128, 192, 3), 51, np.uint8)] * 5
    for found in Scorer(file).detect(pictures):
        assert found.people()[0, :4] == pytest.approx(PERSON[:4], abs=1)
        assert found.people()[0, 4] == pytest.approx(0.49 if exporter == "yolov5" else 0.7, abs=0.005)
    with pytest.raises(InputError, match=r"yaml.*(stand for 0 to 1\. Make divide_by|has a score of)"):
        Scorer(describe(file, {"divide_by": 1}))


def test_a_model_that_is_not_known_gets_the_file_to_write(model):
    with pytest.raises(
        InputError, match=r"does not guess.*images \[1, 3, 64, 96\].*out \[1, 6, 3\].*m\.onnx\.yaml"
    ) as e:
        require_loadable(resolve(str(model)))
    template = [line.strip() for line in str(e.value).splitlines()[1:-1]]
    model.with_name("m.onnx.yaml").write_text("\n".join(template).replace("[person]", "[cat, person]"))
    assert people(model) == pytest.approx(np.array([PERSON]))


def test_built_in_suppression_with_no_floor_to_be_found_asks_for_it(tmp_path):
    metadata = {"stride": "32", "names": "{0: 'person'}", "author": "Ultralytics", "args": "{'nms': True}"}
    file = write_onnx(tmp_path / "m.onnx", {"out": [[[24, 16, 48, 48, 0.8, 0]]]}, metadata=metadata)
    with pytest.raises(InputError, match=r"Write score_floor in a file m\.onnx\.yaml"):
        Scorer(file)
    (tmp_path / "m.onnx.yaml").write_text("score_floor: 0.4")
    assert Scorer(file).runtime.traits.score_floor == 0.4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layout": "yolov5"}, r"line 4.*rows of 7 numbers.*shape is \[1, 6, 3\]"),
        ({"classes": "coco"}, "the scores of the 80 classes"),
        ({"box_units": "fractions"}, "write box_units: pixels"),
        ({"box_format": "xyxy"}, "end before they begin"),
        ({"size": [640, 640]}, "only 96 × 64 pixels"),
        ({"colours": "grey"}, "no place for the 1 of grey"),
        ({"colours": None}, "colours"),
        ({"nms_iou": None}, "Add nms_iou"),
        ({"resize": "letterbox"}, "Add pad_level"),
        ({"layout": "rows"}, "Add score_floor"),
        ({"layout": "detr", "activation": "none"}, "Under outputs, add boxes"),
        ({"outputs": {"table": "output0"}}, "no output 'output0'"),
        ({"other_inputs": {"mask": "ones"}}, "no input 'mask'"),
        ({"mean": [0.5, 0.5]}, "one for each colour"),
        ({"outputs": {"table": "out", "count": 0}}, "one output is given twice"),
        ({"activation": "sigmoid"}, "from 0 to 1 already, so write activation: none"),
        ({"classes": "labels.txt"}, "neither coco nor coco91"),
        ({"classes": 80}, "neither coco nor coco91"),
        ({"outputs": {"table": "9" * 5000}}, "no output '999"),
        ({"colors": "rgb"}, "Did you mean 'colours'"),
    ],
)
def test_a_description_that_does_not_fit_says_what_to_write(model, change, message):
    with pytest.raises(InputError, match=rf"m\.onnx\.yaml.*{message}"):
        Scorer(describe(model, YOLOV8 | change))


def test_logits_are_not_taken_for_probabilities(tmp_path):
    file = write_onnx(tmp_path / "m.onnx", {"out": [[[36, 32, 24, 32, -3, 2]]]})
    with pytest.raises(InputError, match="write activation: sigmoid"):
        Scorer(describe(file, YOLOV8))


@pytest.mark.parametrize("name", ["m.onnx", "m.xml", "m.tflite"])
@pytest.mark.parametrize("content", [b"", b"<html></html>", b"\x1c\0\0\0TFL3" + bytes(range(200))])
def test_a_file_that_is_no_model_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=rf"{name} (is damaged, or is not a model|cannot be loaded)"):
        Scorer(tmp_path / name)


def test_external_data_is_part_of_the_model_and_must_be_in_its_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    saving = {"save_as_external_data": True, "location": "m.data", "size_threshold": 0}
    file = describe(write_onnx(folder / "m.onnx", {"out": ROWS.T[None]}, **saving), YOLOV8)
    before = Scorer(file).identity
    (folder / "m.data").write_bytes(np.float32(ROWS.T * 0.9).tobytes())
    assert Scorer(file).identity != before

    outside = (folder / "m.data").rename(tmp_path / "m.data")
    with pytest.raises(InputError, match=r"m\.data, which is missing\. Copy that file to"):
        Scorer(file)
    (folder / "link").symlink_to(outside)
    model = onnx.load(file, load_external_data=False)
    for location in ("../m.data", r"..\m.data", str(outside), "link"):
        model.graph.initializer[0].external_data[0].value = location
        file.write_bytes(model.SerializeToString())
        with pytest.raises(InputError, match="outside its own folder"):
            Scorer(file)


def test_an_ir_needs_its_weights_and_cannot_be_another_format(model, tmp_path):
    openvino.save_model(openvino.convert_model(model), tmp_path / "m.xml", compress_to_fp16=False)
    assert people(describe(tmp_path / "m.xml", YOLOV8)) == pytest.approx(np.array([PERSON]))
    (tmp_path / "m.bin").rename(tmp_path / "other.bin")
    with pytest.raises(InputError, match=r"m\.bin, which is missing"):
        Scorer(tmp_path / "m.xml")
    with pytest.raises(InputError, match="not a model in the OpenVINO IR format"):
        Scorer(model.rename(tmp_path / "other.xml"))


def test_what_a_description_says_is_part_of_the_identity_but_its_comments_are_not(model):
    before = Scorer(describe(model, YOLOV8)).identity
    with model.with_name("m.onnx.yaml").open("a") as file:
        file.write("# A note.\n")
    assert Scorer(model).identity == before
    assert Scorer(describe(model, YOLOV8 | {"colours": "bgr"})).identity != before


def test_metadata_is_only_read(tmp_path):
    proof = tmp_path / "ran"
    metadata = {"stride": "32", "names": f"open({str(proof)!r}, 'w')"}
    with pytest.raises(InputError, match="does not guess"):
        Scorer(write_onnx(tmp_path / "m.onnx", {"out": ROWS[None]}, metadata=metadata))
    assert not proof.exists()


@pytest.mark.parametrize(("other", "extra"), [((1, 3, 2, 2, 7), 0), ((1, 32, 2, 2), 32)], ids=["raw grids", "masks"])
def test_the_further_outputs_of_a_yolov5_are_passed_over(tmp_path, other, extra):
    table = np.pad(np.insert(ROWS, 4, 1, axis=1), [(0, 0), (0, extra)])
    metadata = {"stride": "32", "names": "['cat', 'person']"}
    file = write_onnx(tmp_path / "m.onnx", {"other": np.zeros(other), "out": table[None]}, metadata=metadata)
    assert people(file) == pytest.approx(np.array([PERSON]))


def test_the_floor_of_a_tflite_export_is_read_from_its_graph(tmp_path):
    metadata = {"stride": 32, "names": {0: "person"}, "author": "Ultralytics", "args": {"nms": True}}
    files = {"metadata.json": json.dumps(metadata)}
    export = open_export(
        write_tflite(tmp_path / "m.tflite", np.zeros((1, 1, 6)), (1, 64, 96, 3), metadata=files, floor=0.35)
    )
    keys = output_keys(read_metadata(export), export, [np.zeros((1, 300, 6))], {"channels": "last"})
    assert (keys["layout"], keys["box_units"], keys["score_floor"]) == ("rows", "fractions", 0.35)


def test_a_description_can_raise_the_floor_of_a_graph_but_not_lower_it(tmp_path):
    metadata = {"stride": 32, "names": {0: "person"}, "author": "Ultralytics", "args": {"nms": True}}
    files = {"metadata.json": json.dumps(metadata)}
    file = write_tflite(tmp_path / "m.tflite", [[[*FRACTIONS[0], 0.8, 1]]], (1, 64, 96, 3), metadata=files, floor=0.35)
    rows = LISTED | {"layout": "rows", "divide_by": 1e30}  # The model adds its input's mean.
    with pytest.raises(InputError, match=r"m\.tflite\.yaml.*write score_floor: 0\.35"):
        Scorer(describe(file, rows))
    assert people(describe(file, rows | {"score_floor": 0.35})) == pytest.approx(np.array([PERSON]))
    assert next(Scorer(describe(file, rows | {"score_floor": 0.9})).maxima([PICTURE])) == (0, 0)


@pytest.mark.parametrize(
    ("scores", "message"), [([[[0.1, 0.8], [0.9, 0.1]]], "write activation: none"), ([[[-5], [3]]], "is always 1")]
)
def test_a_softmax_that_would_make_a_person_of_every_box_is_refused(tmp_path, scores, message):
    file = write_onnx(tmp_path / "m.onnx", {"s": scores, "b": FRACTIONS[None]})
    with pytest.raises(InputError, match=message):
        Scorer(describe(file, YOLOV8 | QUERIES | {"activation": "softmax", "classes": ["person"]}))


@pytest.mark.parametrize("box_format", ["xywh", "cxcywh"])
def test_corners_are_not_taken_for_sizes(tmp_path, box_format):
    file = write_onnx(tmp_path / "m.onnx", {"out": [[[x, 16, x + 24, 48, 0, 0.8] for x in range(40)]]})
    with pytest.raises(InputError, match="write box_format: xyxy"):
        Scorer(describe(file, YOLOV8 | {"box_format": box_format}))


def test_a_box_that_is_listed_for_two_of_the_subjects_classes_counts_once(tmp_path):
    file = write_onnx(tmp_path / "m.onnx", {"out": [[[*FRACTIONS[0], 0.4, 0], [*FRACTIONS[0], 0.8, 1]]]})
    found = people(describe(file, LISTED | {"layout": "rows", "classes": ["pedestrian", "people"]}))
    assert found == pytest.approx(np.array([PERSON]))


def test_rows_of_a_whole_batch_are_not_cut_to_their_first(tmp_path):
    file = write_onnx(tmp_path / "m.onnx", {"out": [[*FRACTIONS[0], 0.8, 1]] * 4}, (2, 3, 64, 96))
    with pytest.raises(InputError, match="Export it with a batch of 1"):
        Scorer(describe(file, LISTED | {"layout": "rows"}))


def test_a_misnamed_description_is_not_passed_over(model):
    model.with_name("m.onnx.yml").write_text("colours: bgr")
    with pytest.raises(InputError, match=r"Rename .*m\.onnx\.yml to m\.onnx\.yaml"):
        Scorer(model)


def test_a_blank_pad_level_is_not_taken_for_black(model):
    with describe(model, YOLOV8 | {"resize": "letterbox"}).with_name("m.onnx.yaml").open("a") as file:
        file.write("pad_level:\n")
    with pytest.raises(InputError, match="Add pad_level"):
        Scorer(model)
