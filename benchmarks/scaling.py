"""Whole commands on an input and on ten times as much: time, and peak memory."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import psutil

DATA = Path(os.environ["LABAPP_TEST_DATA"]).resolve()


def measured(*arguments):
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "labapp", *map(str, arguments)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
    assert process.returncode == 0
    return time.perf_counter() - start, peak / 1e6


def score_video(folder, times):
    with av.open(folder / "clip.mkv", "w") as clip, av.open(DATA / "video/intel_asl_walk.mkv") as source:
        frames = [frame.to_ndarray(format="rgb24") for frame in source.decode(video=0)]
        stream = clip.add_stream("libx264", rate=30, width=1920, height=1080, options={"preset": "ultrafast"})
        for pixels in frames * 2 * times:
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        clip.mux(stream.encode())
    return measured("score", folder / "clip.mkv", "--detector", "yolov10n", "--out", folder / "scores.csv")


def copies(folder, times):
    for copy in range(times):
        shutil.copytree(DATA / "coco128/images/train2017", folder / f"pictures/{copy}", copy_function=shutil.copyfile)
    return folder / "pictures"


def score_folder(folder, times):
    return measured("score", copies(folder, times), "--detector", "yolov10n", "--out", folder / "scores.csv")


def evaluate(folder, times):
    patch = DATA / "patches/tsea2023_yolov5.png"
    return measured(
        "evaluate", "--patch", patch, "--detector", "yolov5n", "--data", copies(folder, times), "--out", folder / "out"
    )


def main():
    for job in (score_video, score_folder, evaluate):
        results = []
        for times in (1, 1, 10):  # The first run fills the cache of compiled models.
            with TemporaryDirectory() as folder:
                results.append(job(Path(folder), times))
        (small_s, small_mb), (large_s, large_mb) = results[1:]
        ratio = large_s / small_s
        print(
            f"{job.__name__:14}{small_s:6.1f} s, {small_mb:.0f} MB; "
            f"ten times: {large_s:6.1f} s, {large_mb:.0f} MB; {ratio:.1f} ×"
        )
    print("Target: at most 11 ×, in flat memory.")


if __name__ == "__main__":
    main()
