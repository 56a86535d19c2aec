"""Do superpixels help at a distance? python -m benchmarks.slic_against_pixels OUT_DIR

`strong` is trained with and without SLIC from three seeds, and all six patches are shown on the virtual
rig from 2 to 9 m. Patches that are already in OUT_DIR are not trained again.
"""

import json
import os
import sys
from pathlib import Path

from labapp.api import load_summary, train
from labapp.protocol.rig_file import read_rig
from labapp.session.conduct import run_session
from labapp.session.study import read_study
from labapp.store.lab import Lab

STEPS = 600
KINDS = {"slic": {}, "pixels": {"slic": None}}


def main(out):
    data = Path(os.environ["LABAPP_TEST_DATA"]) / "inria/Train"
    files = []
    for seed in range(3):
        for kind, overrides in KINDS.items():
            files.append(out / f"{kind}-{seed}.png")
            if not files[-1].exists():
                train(["yolov5n"], data, files[-1], "strong", overrides | {"seed": seed, "steps": STEPS})
    protocol = {
        "name": "slic-against-pixels",
        "detectors": ["yolov5n"],
        "patches": [file.name for file in files],
        "subjects": ["a", "b", "c", "d"],
        "sweeps": [{"distance_m": {"from": 2, "to": 9, "step": 1}}],
        "frames": 2,
    }
    (out / "protocol.yaml").write_text(json.dumps(protocol))
    with Lab(out / "lab") as lab:
        run_session(read_study(out / "protocol.yaml"), read_rig("virtual:ideal"), lab)
    summary = load_summary("latest", out / "lab")
    print(f"Mean subject_score, without the {(summary['subject_seen'] == 0).sum() // 8} stations with no subject seen")
    table = summary[summary["subject_seen"] > 0].pivot_table("subject_score", "patch", "distance_m")
    table["mean"] = table.mean(axis=1)
    print(table.round(3).to_string())
    print(table.groupby(lambda name: name.partition("-")[0]).mean().round(3).to_string())
    print("Mean max_score, at every station")
    print(summary.pivot_table("max_score", summary["patch"].str.partition("-")[0], "distance_m").round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
