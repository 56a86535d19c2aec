"""The ordered stations of a protocol, and the order of the patches at each."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, product

from labapp.protocol.model import Pose, Protocol


@dataclass(frozen=True)
class Station:
    number: int
    """From 1, in the order of the plan."""
    repeat: int
    subject: str
    pose: Pose | None
    """None if the subject moves freely."""

    def __str__(self) -> str:
        again = f", repeat {self.repeat}" if self.repeat > 1 else ""
        if self.pose is None:
            return f"{self.subject}, moving freely{again}"
        distance, yaw, pitch = self.pose
        return f"{self.subject} at {distance:g} m, yaw {yaw:g}°, pitch {pitch:g}°{again}"

    def headline(self) -> str:
        """The pose in as few letters as possible, to be read from afar."""
        if self.pose is None:
            return "Free-form"
        distance, yaw, pitch = self.pose
        angles = [
            f"{abs(deg):g}°\N{NO-BREAK SPACE}{words[deg > 0]}"
            for deg, words in ((yaw, ("right", "left")), (pitch, ("below", "above")))
            if deg
        ]
        return "  ".join([f"{distance:g}\N{NO-BREAK SPACE}m", *angles])

    def directions(self) -> list[str]:
        """How to stage it, with a tape measure and a protractor."""
        if self.pose is None:
            return [f"{self.subject} holds the screen at the chest", "Stand whole in the picture, facing the camera"]
        distance, yaw, pitch = self.pose
        rise_m, run_m = self.pose.rise_m, distance * math.cos(math.radians(pitch))
        along = f" ({run_m:.2f} m along the floor)" if pitch else ""
        side = f"{abs(yaw):g}° to the subject's {'left' if yaw > 0 else 'right'}" if yaw else "straight in front"
        height = f"{abs(rise_m):.2f} m {'above' if pitch > 0 else 'below'}" if pitch else "level with"
        return [
            f"Screen on {self.subject}",
            f"Lens {distance:g} m from the screen's centre{along}",
            f"Camera {side}",
            f"Lens {height} the screen's centre, aimed at it",
        ]


def stations(protocol: Protocol) -> list[Station]:
    poses: list[Pose | None] = [*_walk(protocol.poses)] or [None]
    order = product(range(1, protocol.repeats + 1), protocol.subjects, poses)
    return [Station(number, *station) for number, station in enumerate(order, 1)]


def patch_order(protocol: Protocol, station: Station) -> list[str]:
    """Shuffled by a hash, so that a seed gives the same order with every version of Python and NumPy."""
    return sorted(
        protocol.patch_names,
        key=lambda name: hashlib.sha256(f"{protocol.seed}/{station.number}/{name}".encode()).digest(),
    )


def _walk(poses: Iterable[Pose]) -> list[Pose]:
    """Each camera height once, each distance once at that height, always starting from the nearer end."""
    heights: dict[float, list[Pose]] = defaultdict(list)
    for pose in sorted(poses):
        heights[pose.pitch_deg].append(pose)
    walk = [Pose(0)]
    for pitch in sorted(heights):
        arcs = [list(arc) for _, arc in groupby(heights[pitch], key=lambda pose: pose.distance_m)]
        here = walk[-1].distance_m
        if abs(arcs[-1][0].distance_m - here) < abs(arcs[0][0].distance_m - here):
            arcs.reverse()
        for arc in arcs:
            turned = walk[-1].yaw_deg
            walk += reversed(arc) if abs(arc[-1].yaw_deg - turned) < abs(arc[0].yaw_deg - turned) else arc
    return walk[1:]
