"""How long a 30-frame showing takes, and whether memory grows with the scoring queue.

The rig is 720p at 30 fps in real time, with 120 ms of latency and fixed exposure; DETR scores behind it.
The peer is the script that a lab would write: show, sleep, then read and save each frame.
"""

import time
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import psutil

from benchmarks.table import at_most, ratio
from labapp.protocol.rig_file import RigSettings, VirtualSettings
from labapp.rig.canvas import lay_out
from labapp.rig.virtual.simulator import Simulator
from labapp.session import events
from labapp.session.conduct import run_session
from labapp.session.operator import Command, Operator
from labapp.session.study import read_study
from labapp.store.lab import Lab
from tests.support.studies import look_alikes, write_protocol

RIG = RigSettings(name="benchmark", virtual=VirtualSettings(realtime=True, latency_ms=120, jitter_ms=40))


def labapp(study, folder):
    commits, memory, scored = [], [], []

    def tell(event):
        match event:
            case events.Recorded():
                commits.append((event.station.number, time.perf_counter()))
                (detectors,) = psutil.Process().children()
                queued = event.showings_done * study.protocol.frames - len(scored)
                memory.append((queued, psutil.Process().memory_info().rss, detectors.memory_info().rss))
            case events.Scored():
                scored.extend(event.frames)
            case events.RecordingOver():
                operator.send(Command.STOP)

    operator = Operator(tell)
    with Lab(folder / "lab") as lab:
        run_session(study, RIG, lab, operator)
    return [after - before for (a, before), (b, after) in pairwise(commits) if a == b], memory, len(scored)


def script(study, folder, score):
    """Half a second covers the longest usual latency. It proves nothing about what the frames show."""
    rig, times = Simulator(RIG.virtual, ["one"]).rig(), []
    for patch in list(study.patches.values())[:3]:
        start = time.perf_counter()
        rig.screen.show(lay_out(patch.pixels(), rig.screen.size, min(rig.screen.size)))
        while time.perf_counter() < start + 0.5:
            rig.camera.read()
        for number in range(study.protocol.frames):
            pixels = rig.camera.read().pixels
            cv2.imwrite(folder / f"{number}.png", pixels)
            score(pixels)
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def stock_detr():
    import torch
    from transformers import AutoImageProcessor, DetrForObjectDetection

    name = "facebook/detr-resnet-50"
    processor, model = AutoImageProcessor.from_pretrained(name), DetrForObjectDetection.from_pretrained(name)
    return torch.no_grad()(lambda pixels: model(**processor(images=pixels, return_tensors="pt")))


def main():
    with TemporaryDirectory() as name:
        folder = Path(name)
        sweep = {"distance_m": {"from": 2, "to": 9, "step": 1}}
        keys = {"detectors": ["detr"], "patches": look_alikes(folder), "sweeps": [sweep], "frames": 30, "repeats": 2}
        study = read_study(write_protocol(folder, **keys))
        times, memory, scored = labapp(study, folder)
        median = np.median(times)
        print(f"labapp, commit to commit, {len(times)} showings: median {median:.2f} s, slowest {max(times):.2f} s")
        print(f"  30 frames themselves take 1.00 s; DETR scored {scored} frames meanwhile")
        at_most("A showing of 30 frames", median, 1.5, "s")
        for quarter in np.array_split(np.array(memory), 4):
            queued, runner, detectors = quarter.max(0)
            print(f"  {queued:5} frames queued: runner {runner / 1e6:.0f} MB, detectors {detectors / 1e6:.0f} MB")
        for label, score in (("no scoring", lambda pixels: None), ("DETR in the loop", stock_detr())):
            peer = script(study, folder, score)
            print(f"script with {label}: {peer:.2f} s")
            ratio("A showing of 30 frames", f"a script with {label}", peer / median)


if __name__ == "__main__":
    main()
