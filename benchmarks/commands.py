"""Whole commands, and the Python interface, on an input and on ten times as much: time, and peak memory.

The inputs are unlike those that labapp was tuned on: 1080p and 4K, odd sizes, crowds, and several detectors at once.
Arguments, such as `crowds` or `games`, choose among the groups of commands.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import chdir, contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np
import psutil

from benchmarks.table import at_most
from labapp.base.folders import PATCHES

DATA = Path(os.environ["LABAPP_TEST_DATA"]).resolve()
PATCH = PATCHES / "strong.png"
TWO = ("--detector", "yolov5n", "--detector", "yolov10n")


def measured(*arguments, program=("-m", "labapp")):
    """Seconds, and the peak of all its processes' memory in MB."""
    start, peak = time.perf_counter(), 0
    command = [sys.executable, *program, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        own = psutil.Process(process.pid)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (own, *own.children())))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
    assert process.returncode == 0, command
    return time.perf_counter() - start, peak / 1e6


def write_clip(size, count):
    with av.open("clip.mkv", "w") as clip, av.open(DATA / "video/intel_asl_walk.mkv") as source:
        frames = [frame.to_ndarray(format="rgb24") for frame in source.decode(video=0)]
        stream = clip.add_stream("libx264", rate=30, width=size[0], height=size[1], options={"preset": "ultrafast"})
        for pixels in islice(cycle(frames), count):
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        clip.mux(stream.encode())


def write_crowds(count):
    """Nine of INRIA's photographs to a picture, with some twenty people; 1,500 px wide, or a little more."""
    photos = cycle(sorted((DATA / "inria/Test/pos").iterdir()))
    Path("crowds").mkdir()
    for number in range(count):
        tiles = [cv2.resize(cv2.imread(photo), (500 + number % 7 * 9, 410)) for photo in islice(photos, 9)]
        cv2.imwrite(f"crowds/{number}.jpg", np.vstack([np.hstack(tiles[row::3]) for row in range(3)]))


def sessions(times):
    keys = {
        "name": "a",
        "detectors": ["yolov5n", "yolov10n"],
        "patches": [str(PATCH)],
        "subjects": ["a"],
        "controls": ["black"],
    }
    Path("p.yaml").write_text(json.dumps(keys | {"sweeps": [{"distance_m": 4}], "frames": 3, "repeats": times}))
    for name, size in (("4K", [3840, 2160]), ("1080p", [1920, 1080])):
        Path("r.yaml").write_text(f"virtual: {{size: {size}}}")
        yield f"run, {name}", measured("run", "p.yaml", "--rig", "r.yaml", "--headless", "--yes")
    yield "rescore, 4K, with a defence", measured("rescore", "1", "--detector", "yolov5n+lgs")
    yield "export", measured("export", "1", "--out", "out")
    yield "export --frames, 4K", measured("export", "1", "--out", "out", "--frames")
    yield "verify", measured("verify")
    yield "Python: load_frames", measured(program=("-c", "from labapp import api; api.load_frames(1)"))
    yield "delete", measured("delete", "1", "--yes")


def footage(times):
    write_clip((3840, 2160), 15 * times)
    yield "score, 4K video", measured("score", "clip.mkv", *TWO, "--out", "scores.csv")
    write_clip((1920, 1080), 15 * times)
    rows = [f"clip.mkv,{n / 2},{n / 2 + 0.5},a,black,3,{n + 1}" for n in range(times)]
    Path("t.csv").write_text("\n".join(["file,start_s,end_s,subject,patch,distance_m,repeat", *rows]))
    yield "import, 1080p", measured("import", "t.csv")


def crowds(times):
    write_crowds(12 * times)
    yield "score, crowds", measured("score", "crowds", *TWO, "--out", "scores.csv")
    yield "evaluate, crowds", measured("evaluate", "--patch", PATCH, *TWO, "--data", "crowds", "--out", "out")
    steps = f"steps={10 * times}"
    yield "train, crowds", measured("train", *TWO, "--data", "crowds", "--out", "p.png", "--set", steps)


def experiments(times):
    write_crowds(8 * times)
    grid = {"detectors": "yolov5n", "data": "crowds", "training": {"steps": 5}, "grid": {"seed": list(range(times))}}
    Path("few").mkdir()
    for number in range(4):
        shutil.copyfile(f"crowds/{number}.jpg", f"few/{number}.jpg")
    Path("s.yaml").write_text(json.dumps(grid | {"data": "few"}))
    yield "sweep", measured("sweep", "s.yaml", "--out", "sweep")
    Path("val.txt").write_text("\n".join(map(str, sorted((DATA / "inria/Test/pos").iterdir())[: 2 * times])))
    Path("data.yaml").write_text("{unlabelled: crowds, val: val.txt}")
    settings = (
        "--recipe",
        "fine-tune",
        "--set",
        "epochs=1",
        "--set",
        "fresh=none",
        "--set",
        f"seed={time.time_ns() % 10**9}",
    )
    yield (
        "harden, crowds",
        measured("harden", *TWO[2:], "--patch", PATCH, "--data", "data.yaml", "--out", "out", *settings),
    )


def games(times):
    """One order of a game, and an audit, each with ten times the pictures and ten times the steps."""
    write_crowds(3 * times)
    Path("val.txt").write_text("\n".join(map(str, sorted((DATA / "inria/Test/pos").iterdir())[: 2 * times])))
    Path("data.yaml").write_text("{unlabelled: crowds, val: val.txt}")
    Path("val/Annotations").mkdir(parents=True)
    Path("val/JPEGImages").mkdir()
    for picture in map(Path, Path("val.txt").read_text().splitlines()):
        shutil.copy(picture, "val/JPEGImages")
        shutil.copy(DATA / f"inria/Test/annotations/{picture.stem}.xml", "val/Annotations")
    game = {
        "name": "a",
        "detector": "yolov10n",
        "orders": 1,
        "validation": 1,
        "patch_data": "crowds",
        "hardening_data": "data.yaml",
        "evaluation_data": "val",
        "training": {"steps": 3 * times},
        "hardening": {"epochs": 1, "seed": time.time_ns() % 10**9},
        "evaluation": {"grey_levels": 1, "other_sizes": []},
    }
    Path("g.yaml").write_text(json.dumps(game))
    yield "game, crowds", measured("game", "g.yaml", "--out", "game")
    settings = ("--set", f"steps={10 * times}", "--set", "evaluation.other_sizes=[]")
    yield "audit, crowds", measured("audit", *TWO[:2], "--data", "crowds", "--out", "audit", *settings)


GROUPS = {group.__name__: group for group in (sessions, footage, crowds, experiments, games)}


@contextmanager
def scratch():
    with TemporaryDirectory() as folder, chdir(folder):
        os.environ["LABAPP_LAB"] = str(Path(folder) / "lab")
        yield


def main(names):
    os.environ["LABAPP_MODELS"] = str(Path(os.environ["LABAPP_MODELS"]).resolve())
    with scratch():
        measured("score", PATCH, *TWO, "--out", "scores.csv")  # This fills the cache of compiled models.
        if not names:
            measured("demo", "--headless")
            for arguments in (["--help"], ["check", "cutout-study"], ["sessions"]):
                at_most(f"labapp {arguments[0]}", median(measured(*arguments)[0] for _ in range(5)), 1, "s")
    for group in (GROUPS[name] for name in names or GROUPS):
        results = []
        for times in (1, 10):
            with scratch():
                results.append(dict(group(times)))
        for name, (small_s, small_mb) in results[0].items():
            large_s, large_mb = results[1][name]
            print(f"{name:30}{small_s:5.1f} → {large_s:5.1f} s; {small_mb:5.0f} → {large_mb:5.0f} MB")
            at_most(f"Ten times the input: {name}", large_s / small_s, 11, "×")


if __name__ == "__main__":
    main(sys.argv[1:])
