"""What exporting and quantising change: `python -m benchmarks.exports`. Nothing here is timed.

It compares labapp's scores of each export with those of the export's own runtime, fed by Ultralytics' letterbox. It
then records one session on the virtual rig with YOLOv10n's weights, and scores it again with two exports of them.
"""

import json
import os
import shutil
from contextlib import chdir
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.table import at_most
from labapp import api
from labapp.base.folders import PATCHES
from labapp.base.images import read_rgb
from labapp.datasets.dataset import read_dataset
from labapp.detectors.scorer import Scorer
from tests.support.exports import int8_onnx, ultralytics_onnx, yolov5_onnx

DATA, MODELS = (Path(os.environ[name]).resolve() for name in ("LABAPP_TEST_DATA", "LABAPP_MODELS"))
PICTURES = 12
CALIBRATION_PICTURES = 16
SUBJECTS = 12
LEAST_HEIGHT_PX = 350


def own_scores(file, picture):
    """The person's confidence at every anchor, from ONNX Runtime as it comes."""
    import onnxruntime
    from ultralytics.data.augment import LetterBox

    images = LetterBox(640)(image=picture).transpose(2, 0, 1)[None] / np.float32(255)
    ((table,),) = onnxruntime.InferenceSession(file).run(None, {"images": images})
    return table[:, 4] * table[:, 5] if file.name.startswith("yolov5") else table[4]


def compare_with_own_runtime(files):
    pictures = [read_rgb(path) for path in sorted((DATA / "inria/Test/pos").iterdir())[::24][:PICTURES]]
    for file in files:
        pairs = zip(pictures, Scorer(file).detect(pictures), strict=True)
        worst = max(np.abs(found.confidence - own_scores(file, picture)).max() for picture, found in pairs)
        at_most(f"{file.name} against its own runtime", worst, 0.02 if "int8" in file.name else 0.001, "in score")


def lone_people():
    """INRIA's test photographs of one large person, as subjects of the virtual rig."""
    for sample in read_dataset(DATA / "inria/Test").samples:
        (box, *others) = sample.labels.boxes.tolist()
        if not others and box[3] - box[1] >= LEAST_HEIGHT_PX:
            yield {"file": str(sample.image), "box": [round(side) for side in box]}


def contrast_in_a_session(exports):
    protocol = {
        "name": "exports",
        "detectors": ["yolov10n.pt"],
        "patches": [str(PATCHES / "strong-yolov10n.png")],
        "controls": ["black"],
        "subjects": [f"subject-{number}" for number in range(SUBJECTS)],
        "sweeps": [{"distance_m": [3, 6]}],
        "frames": 1,
    }
    Path("protocol.yaml").write_text(json.dumps(protocol))
    Path("rig.yaml").write_text(json.dumps({"virtual": {"photos": list(islice(lone_people(), SUBJECTS))}}))
    session = api.run("protocol.yaml", "rig.yaml", lab="lab")
    api.rescore(session.id, exports, lab="lab")
    frames = api.load_frames(session.id, "lab")
    print(frames.groupby(["patch", "detector"])["subject_score"].mean().round(3).to_string())
    print(frames.groupby(["patch", "detector"])["outcome"].value_counts().unstack(fill_value=0).to_string())
    scores = frames.pivot_table("subject_score", ["subject", "distance_m", "patch"], "detector")
    print("Largest change in one frame:", scores.sub(scores["yolov10n.pt"], axis=0).abs().max().round(4).to_dict())
    contrasts = api.load_contrasts(session.id, "lab").query("other == 'yolov10n.pt' and metric == 'subject_score'")
    columns = ["level", "patch", "difference", "difference_low", "difference_high"]
    print(contrasts[contrasts["patch"].isin(frames["patch"])][columns].round(4).to_string(index=False))


def main():
    calibration = sorted((DATA / "coco128/images").rglob("*.jpg"))[:CALIBRATION_PICTURES]
    with TemporaryDirectory() as folder, chdir(folder):
        shutil.copyfile(MODELS / "yolov10n.pt", "yolov10n.pt")
        floats = [
            ultralytics_onnx("yolov10n.pt", Path("yolov10n.onnx")),
            yolov5_onnx(MODELS / "yolov5n.pt", Path("yolov5n.onnx")),
        ]
        compare_with_own_runtime([*floats, *(int8_onnx(f, f.with_stem(f"{f.stem}-int8"), calibration) for f in floats)])
        # The virtual camera's frames are 16:9, which the weights see at this size. So only the export differs.
        wide = ultralytics_onnx("yolov10n.pt", Path("wide.onnx"), imgsz=(384, 640))
        contrast_in_a_session([wide, int8_onnx(wide, Path("wide-int8.onnx"), calibration), floats[0]])


if __name__ == "__main__":
    main()
