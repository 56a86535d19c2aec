"""Sessions in rooms that are drawn at random: `python -m benchmarks.rooms [ROOMS] [SEED]`.

Each room gets a sound session, and one in which the subject moves, the screen is covered and the light changes.
They run on the simulator's own clock. With LABAPP_TEST_DATA set, half of the rooms have a photograph behind them.
"""

import os
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.table import at_most
from labapp.errors import RigError
from labapp.rig.virtual import simulator
from tests.support.rooms import FAULTS, draw_room, faulty_session, sound_session

SCREEN_GAINS = (0.2, 6)


def main(rooms=20, seed=2027):
    simulator._SCREEN_WIDTH_PX = 640  # Still over twice as fine as any of these cameras sees it.
    data = os.environ.get("LABAPP_TEST_DATA")
    backgrounds = sorted(map(str, Path(data, "coco128").rglob("*.jpg"))) if data else []
    total = Counter()
    for number, gain in enumerate(np.geomspace(*SCREEN_GAINS, rooms)):
        keys, poses = draw_room(np.random.default_rng([seed, number]), gain, backgrounds)
        counts = Counter()
        with TemporaryDirectory() as folder:
            try:
                counts.update(sound_session(Path(folder), keys, poses))
                counts.update(faulty_session(Path(folder), keys, poses))
            except RigError as error:
                print(error)
                counts["failed rooms"] += 1
        print(f"Room {number}, {gain:.2f} times the room's white: {dict(+counts)}", flush=True)
        total.update(counts)
    print(f"All {rooms} rooms: {dict(+total)}")
    at_most("Rooms in which nothing could be recorded", total["failed rooms"], 0, "rooms")
    at_most("Planned showings not recorded", total["planned"] - total["recorded"], 0, "showings")
    at_most("Frames under the wrong patch", total["wrong"], 0, "frames")
    at_most("Clipped showings", total["clipped"], 0, "showings")
    at_most("Attempts falsely flagged", 100 * total["falsely flagged"] / total["attempts"], 2, "%")
    for fault in FAULTS:
        at_most(f"Real faults not flagged `{fault}`", 100 - 100 * total[f"{fault} flagged"] / total[fault], 5, "%")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
