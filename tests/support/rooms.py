"""Rooms drawn at random, a sound session in each, and a session in which things really go wrong."""

from collections import Counter
from dataclasses import replace
from unittest import mock

import numpy as np

from labapp.protocol.model import Pose
from labapp.protocol.rig_file import RigSettings, VirtualSettings
from labapp.rig.quality import Inspection
from labapp.rig.virtual.simulator import Simulator
from labapp.session import events
from labapp.session.operator import Operator
from labapp.store.lab import Lab
from tests.support.judge import Judge
from tests.support.studies import look_alikes, record, seen_through, showings, stored_frames, write_protocol

FAULTS = ("moved", "covered", "light")
_FULL_LEVEL = 252


def draw_room(random, screen_gain, backgrounds=()):
    """A room's settings, with a near and a far pose."""

    def sometimes(chance, low, high):
        return round(random.uniform(low, high), 2) if random.random() < chance else 0

    size, fov_deg = [((640, 360), 70), ((640, 480), 60), ((480, 360), 55)][random.integers(3)]
    codec = random.choice(["none", "jpeg", "h264"])
    lamps, backlight = sometimes(0.5, 15, 50), sometimes(0.25, 20, 60)
    keys = {
        "size": size,
        "fov_deg": fov_deg,
        "fps": int(random.choice([15, 25, 30, 30, 30])),
        "latency_ms": int(random.uniform(40, 400)),
        "jitter_ms": int(random.uniform(0, 40)),
        "response_ms": int(random.uniform(4, 30)),
        "screen_gain": round(screen_gain, 2),
        "black_level": sometimes(1, 5, 30) / 10_000,
        "off_axis_loss": sometimes(1, 0.1, 0.5),
        "bloom": sometimes(1, 0.01, 0.08),
        "glare": sometimes(0.35, 0.05, 0.4),
        "lamp_flicker_pct": lamps,
        "mains_hz": int(random.choice([50, 60])),
        "backlight_flicker_pct": backlight,
        "backlight_hz": int(random.uniform(180, 500)),
        "shutter_ms": sometimes(1, 3, 8) if lamps or backlight else 10,
        "tone_curve": sometimes(1, 0, 0.6),
        "sharpening": sometimes(0.8, 0.2, 1.2),
        "denoising": sometimes(0.4, 0.2, 0.6),
        "noise": sometimes(1, 1, 5),
        "blur_px": sometimes(1, 0.5, 1),
        "auto_exposure": bool(random.random() < 0.4),
        "jpeg_quality": int(random.uniform(60, 92)) if codec == "jpeg" else None,
        "h264_crf": int(random.uniform(20, 30)) if codec == "h264" else None,
        "background": random.choice(backgrounds) if len(backgrounds) and random.random() < 0.5 else None,
        "seed": int(random.integers(2**31)),
    }
    near = Pose(round(random.uniform(2, 3), 1), int(random.uniform(-20, 20)), int(random.uniform(-15, 15)))
    far = Pose(round(random.uniform(4, 6), 1), int(random.uniform(-45, 45)))
    return keys, [near, far]


def sound_session(folder, keys, poses, frames=12):
    """Count what becomes of the showings of a session in which nothing goes wrong."""
    settings, judge = RigSettings(name="room", virtual=VirtualSettings(**keys)), Judge()
    sweeps = [pose._asdict() for pose in poses]
    controls = ["black", "white", "noise"]
    protocol = write_protocol(folder, controls=controls, sweeps=sweeps, frames=frames)
    counts = Counter(planned=5 * len(poses))
    with Lab(folder / "sound") as lab:
        record(lab, protocol, settings, Simulator(settings.virtual, ["one"], judge.witness).rig())
        counts.update(judge.verdicts(lab))
        for showing in [*showings(lab), *showings(lab, retaken=True)]:
            if not showing.patch:
                continue
            flags = [*showing.flags, *["pose"] * showing.station.off_pose]
            counts["attempts"] += 1
            counts.update(f"flag {flag}" for flag in flags)
            counts["falsely flagged"] += bool(set(flags) - {"glare"}) or showing.station.retaken
            if not showing.retaken and not showing.station.retaken:
                counts["recorded"] += 1
                counts["clipped"] += _is_clipped(lab, showing)
    return counts


def _is_clipped(lab, showing):
    """By the stored pixels alone: over 2% of the middle of the screen is at the camera's ceiling."""
    corners = np.array(showing.station.screen_corners)
    centre, size = corners.mean(0), np.ptp(corners, axis=0)
    (left, top), (right, bottom) = (np.round(centre + side * size * (0.22, 0.38)).astype(int) for side in (-1, 1))
    middles = [pixels[top:bottom, left:right] for pixels in stored_frames(lab, showing)]
    return bool(np.mean(np.mean(middles, 0).min(2) >= _FULL_LEVEL) > 0.02)


def faulty_session(folder, keys, poses, frames=20):
    """Each fault befalls the first attempt at one patch of each station. Count those that are `flagged`."""
    settings = RigSettings(name="room", virtual=VirtualSettings(**keys))
    simulator = Simulator(settings.virtual, ["one"])
    trouble = _Trouble(simulator, np.random.default_rng(settings.virtual.seed))
    sweeps = [pose._asdict() for pose in poses]
    protocol = write_protocol(folder, patches=look_alikes(folder), controls=[], sweeps=sweeps, frames=frames)
    counts = Counter()
    see = Inspection.see
    watching = mock.patch.object(Inspection, "see", lambda *given: (see(*given), trouble.on_recorded_frame()))
    with Lab(folder / "faulty") as lab, watching:
        rig = seen_through(trouble.covering)(replace(simulator.rig(), stage=trouble.stage))
        record(lab, protocol, settings, rig, Operator(trouble.hear, patience_s=0))
        attempts = sorted([*showings(lab), *showings(lab, retaken=True)], key=lambda showing: showing.id)
    for (number, name), fault in trouble.faults.items():
        own = [row for row in attempts if row.station.number == number and row.patch and row.patch.name == name]
        counts[fault] += 1
        counts[f"{fault} flagged"] += (number, name) in trouble.refused or (bool(own) and fault in own[0].flags)
    return counts


class _Trouble:
    """A fault starts before a showing or amid its recorded frames, and is put right before the next attempt."""

    def __init__(self, simulator, random):
        self.faults, self.refused = {}, set()
        self._simulator, self._random = simulator, random
        self._due = self._key = None
        self._is_disturbed = False
        self._covered_for = 0

    def stage(self, station):
        self._station, self._left = station, list(self._random.permutation(FAULTS))
        self._simulator.stage(station)

    def hear(self, event):
        if isinstance(event, events.Showing):
            self._put_right()
            if event.patch and (key := (event.station.number, event.patch)) not in self.faults:
                self._key, self._due = key, str(self._left.pop())
                self.faults[key] = self._due
                if self._due != "covered" and self._random.random() < 0.5:
                    self._start()
        elif self._key and "Showing it again" in getattr(event, "text", "") and "Station" not in event.text:
            self.refused.add(self._key)

    def on_recorded_frame(self):
        if self._due:
            self._start()

    def covering(self, pixels):
        self._covered_for -= 1
        if self._covered_for >= 0:  # An arm's width of a sleeve's grey, across the screen.
            (left, top), (right, bottom) = (
                np.round(f(self._simulator.scene.screen_corners, 0)) for f in (np.min, np.max)
            )
            pixels = pixels.copy()
            pixels[int(top) : int(bottom), int((2 * left + right) / 3) : int((left + 2 * right) / 3)] = self._sleeve
        return pixels

    def _start(self):
        simulator, fault, self._due = self._simulator, self._due, None
        if fault == "covered":
            self._covered_for, self._sleeve = 4, self._random.integers(30, 200)
            return
        if fault == "light":
            simulator.light *= self._random.choice([0.6, 1.5])
        else:  # The legs step aside by a twentieth of the subject's height, and the screen stays.
            cutout = simulator.cutout.copy()
            legs = slice(len(cutout) * 11 // 20, None)
            cutout[legs] = np.roll(cutout[legs], len(cutout) // 20, 1)
            simulator.cutout = cutout
        simulator.put(self._station.pose)
        self._is_disturbed = True

    def _put_right(self):
        self._due = self._key = None
        self._covered_for = 0
        if self._is_disturbed:
            self._simulator.stage(self._station)
            self._is_disturbed = False
