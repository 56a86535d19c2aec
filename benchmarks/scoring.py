"""Frames a second on 720p frames of real footage, from pixels in memory to boxes and scores.

Each contender runs in a process of its own, since importing Ultralytics changes a process's threads.
The rounds are interleaved, and each contender's median is given.
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2

from benchmarks.table import ratio
from labapp.datasets.video import read_video
from labapp.detectors.registry import resolve
from labapp.detectors.weights import fetch_weights

ROUNDS = 3
EXPORTED_PX = (384, 640)
PRECISION = "It runs in"


def labapp(name, frames):
    from labapp.detectors.scorer import Scorer

    scorer = Scorer(name, "cpu")
    return lambda: [found.scores((300, 100, 700, 700)) for found in scorer.detect(frames)]


def labapp_maxima(name, frames):
    from labapp.detectors.scorer import Scorer

    scorer = Scorer(name, "cpu")
    return lambda: list(scorer.maxima(frames))


def bare_network(name, frames):
    """The same compiled network on all cores, given ready inputs, with its outputs unread."""
    from labapp.detectors.quiet_openvino import openvino
    from labapp.detectors.scorer import Scorer

    runtime = Scorer(name, "cpu").runtime
    pixels = runtime.traits.preprocessing(frames[0]).pixels
    queue = openvino.AsyncInferQueue(runtime.compiled(pixels.shape, with_boxes=True))
    return lambda: ([queue.start_async([pixels[None]]) for _ in frames], queue.wait_all())


def onnx_export(name):
    """Ultralytics' own ONNX export, at the size at which it would run these frames from the weights."""
    from tests.support.exports import ultralytics_onnx

    file = Path(f"{name}.onnx")
    return file if file.exists() else ultralytics_onnx(fetch_weights(resolve(name)), file, imgsz=EXPORTED_PX)


def openvino_export(name):
    """Converted from the ONNX export, since Ultralytics' direct way needs the tracer that torch no longer has."""
    from tests.support.exports import openvino_folder

    folder = Path(f"{name}_openvino_model")
    return folder if folder.exists() else openvino_folder(onnx_export(name), folder)


def labapp_onnx(name, frames):
    return labapp(str(onnx_export(name)), frames)


def bare_onnx(name, frames):
    """ONNX Runtime alone, given a ready input, with a frame in flight on every core."""
    from labapp.detectors.scorer import Scorer

    runtime = Scorer(onnx_export(name)).runtime
    feeds = runtime.feeder(runtime.traits.preprocessing(frames[0]).pixels)
    pool = ThreadPoolExecutor(os.cpu_count())
    return lambda: [None for _ in pool.map(runtime.engine.run, [feeds] * len(frames))]


def predict(name, frames, threads=None, export=None, precision=None):
    """With an OpenVINO export, it prints the precision that OpenVINO chose, unless `precision` sets one."""
    sys.modules["openvino_telemetry"] = None
    from ultralytics import YOLO

    options = {"device": "cpu", "verbose": False} | ({"imgsz": EXPORTED_PX} if export else {})
    weights = export(name) if export else shutil.copy(fetch_weights(resolve(name)), ".")
    model, pictures = YOLO(weights, task="detect"), [cv2.cvtColor(frame, cv2.COLOR_RGB2BGR) for frame in frames]
    model.predict(pictures[0], **options)
    if threads:
        import torch

        torch.set_num_threads(threads)
    if export is openvino_export:
        backend = model.predictor.model.backend
        if precision:
            settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision}
            backend.ov_compiled_model = backend.compile_model(str(weights / "model.xml"), config=settings)
        print(PRECISION, backend.ov_compiled_model.get_property("INFERENCE_PRECISION_HINT").get_type_name())
    return lambda: [model.predict(picture, **options) for picture in pictures]


def plain_torch(name, frames):
    """Ultralytics cannot load an original YOLOv5, so its peer is the same fused network in torch."""
    from labapp.detectors.adapter import load_detector
    from labapp.detectors.torch_runtime import TorchRuntime

    runtime = TorchRuntime(load_detector(resolve(name)), "cpu")
    return lambda: list(runtime.run((runtime.traits.preprocessing(frame).pixels for frame in frames), with_boxes=True))


def transformers(name, frames):
    from PIL import Image
    from transformers import pipeline

    detect = pipeline("object-detection", str(fetch_weights(resolve(name))), device="cpu")
    return lambda: [detect(Image.fromarray(frame)) for frame in frames]


CONTENDERS = {
    "labapp": labapp,
    "labapp, maxima only": labapp_maxima,
    "bare network": bare_network,
    "predict as shipped": predict,
    "predict on all cores": lambda *given: predict(*given, threads=os.cpu_count()),
    "predict, OpenVINO export": lambda *given: predict(*given, export=openvino_export),
    "predict, OpenVINO export, f32": lambda *given: predict(*given, export=openvino_export, precision="f32"),
    "plain torch on all cores": plain_torch,
    "transformers pipeline": transformers,
    "labapp, ONNX export": labapp_onnx,
    "bare ONNX Runtime": bare_onnx,
    "predict, ONNX export": lambda *given: predict(*given, export=onnx_export),
}
# labapp always scores in float32, so only the export at that precision has a target. An ONNX export is held to the
# bare network, since `predict` runs the very same one.
TARGETS = {
    "predict as shipped": 2.5,
    "predict, OpenVINO export": None,
    "predict, OpenVINO export, f32": 1,
    "bare network": 0.9,
    "bare ONNX Runtime": 0.9,
    "predict, ONNX export": None,
}
OURS = ["labapp", "labapp, maxima only", "bare network"]
PREDICTS = ["predict as shipped", "predict on all cores", "predict, OpenVINO export", "predict, OpenVINO export, f32"]
# The detector, the number of frames, and the contenders, of which the first is compared with the others.
RACES = {
    "yolov10n": ("yolov10n", 150, [*OURS, *PREDICTS]),
    "onnx": ("yolov10n", 100, ["labapp, ONNX export", "bare ONNX Runtime", "predict, ONNX export"]),
    "yolov5n": ("yolov5n", 150, [*OURS, "plain torch on all cores"]),
    "detr": ("detr", 8, ["labapp", "bare network", "transformers pipeline"]),
}


def time_one(race, contender):
    name, count, _ = RACES[race]
    video = read_video(Path(os.environ["LABAPP_TEST_DATA"]) / "video/intel_one-by-one-person-detection.mp4")
    frames = [cv2.resize(pixels, (1280, 720)) for _, pixels in islice(video, 50, 50 + count)]
    work = CONTENDERS[contender](name, frames)
    work()
    start = time.perf_counter()
    work()
    print((time.perf_counter() - start) / count * 1000)


def main(names):
    with TemporaryDirectory() as folder:
        env = {key: str(Path(os.environ[key]).resolve()) for key in ("LABAPP_MODELS", "LABAPP_TEST_DATA")}
        env = os.environ | env | {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": folder}
        env["ORT_DISABLE_TELEMETRY"] = "1"
        env["PYTHONPATH"] = str(Path(__file__).parents[1])
        for name in names:
            times = {contender: [] for contender in RACES[name][2]}
            notes = {}
            for _ in range(ROUNDS):
                for contender, each in list(times.items()):
                    command = [sys.executable, "-P", "-m", __spec__.name, "--one", name, contender]
                    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
                    if done.returncode and not contender.startswith(("labapp", "bare")):
                        print(f"{contender} cannot run here: {done.stderr.strip().splitlines()[-1]}")
                        del times[contender]
                        continue
                    done.check_returncode()
                    each.append(float(done.stdout.split()[-1]))
                    if precision := re.search(rf"{PRECISION} (\w+)", done.stdout):
                        notes[contender] = f" (runs in {precision[1]})"
            print(name)
            ours = statistics.median(next(iter(times.values())))
            for contender, each in times.items():
                median = statistics.median(each)
                print(f"  {contender:32}{median:7.1f} ms a frame")
                if not contender.startswith("labapp"):
                    ratio(
                        f"Scoring, {name}",
                        contender + notes.get(contender, ""),
                        median / ours,
                        TARGETS.get(contender, 2),
                    )


if __name__ == "__main__":
    time_one(*sys.argv[2:]) if sys.argv[1:2] == ["--one"] else main(sys.argv[1:] or RACES)
