"""A session of a million scores: opening it, and exporting it.

It is ten times the published study, scored by six detectors. The peer is the script that a lab would write for the
same tables: read the joined rows into pandas, average each showing, and write frames.csv.
"""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sqlalchemy import insert

from benchmarks.table import at_most, ratio
from labapp.analysis.comparison import compare_all
from labapp.analysis.finding import analyse
from labapp.analysis.frame_export import write_frames
from labapp.base.metrics import METRICS, Metric
from labapp.protocol.plan import stations
from labapp.protocol.requirements import Requirement
from labapp.protocol.rig_file import read_rig
from labapp.rig.virtual.simulator import Simulator
from labapp.session.snapshot import begin_session, end_session
from labapp.session.study import Study, read_study
from labapp.store.database import DATABASE
from labapp.store.lab import Lab
from labapp.store.schema import MEASURED, FrameRow, ShowingRow, StationRow

NEVER_UNSEEN = Requirement(unseen_at_most_pct=0)
JOINED = f"""
select st.session_id, st.number, subject, repeat, distance_m, yaw_deg, pitch_deg, p.name patch, f.number frame,
    d.name detector, score_kind, {", ".join(METRICS)}, {", ".join(f"st.{name}" for name in MEASURED)}, captured_at,
    subject_box_source, flags
from scores join frames f on f.id = frame_id join showings s on s.id = f.showing_id
    join stations st on st.id = station_id join patches p on p.id = patch_id join detectors d on d.id = detector_id
"""


def fill(lab, repeats=10):
    """The scores are random, and there are no frames behind them."""
    study, rig, random = read_study("cutout-study"), read_rig("virtual"), np.random.default_rng(0)
    protocol = study.protocol.model_copy(update={"repeats": repeats, "frames": 31, "requirements": (NEVER_UNSEEN,)})
    about = {"source": "", "weights_sha256": "", "score_kind": "objectness", "preprocessing": {}, "runtime": ""}
    detectors = [{"name": f"detector-{number}", **about, "weights_sha256": str(number)} for number in range(6)]
    study = Study(protocol, study.document, study.patches, [])
    session = begin_session(lab, study, rig, Simulator(rig.virtual, ["one"]).rig(), detectors)
    plan, boxes = stations(protocol), str([[512.3, 201.7, 688.1, 640.9, 0.8123]] * 3)
    shown = [(station.number, place, patch.id) for station in plan for place, patch in enumerate(session.patches, 1)]
    columns = ", ".join(["frame_id", "detector_id", "showing_id", "boxes", *METRICS, "whole_score"])
    with lab.writing() as db:
        fixed = {"session_id": 1, "attempt": 1, "subject_box_source": "detected", **dict.fromkeys(MEASURED, 0.25)}
        db.execute(
            insert(StationRow),
            [{"number": s.number, "subject": s.subject, "repeat": s.repeat, **s.pose._asdict(), **fixed} for s in plan],
        )
        db.execute(
            insert(ShowingRow),
            [
                {"station_id": n, "position": place, "patch_id": patch, "file": "", "frame_count": 31}
                for n, place, patch in shown
            ],
        )
        frames = [(showing + 1, number) for showing in range(len(shown)) for number in range(31)]
        db.execute(
            insert(FrameRow),
            [{"showing_id": s, "number": n, "crc32": 0, "captured_at": datetime.now(UTC)} for s, n in frames],
        )
        scores = iter(random.random((len(frames) * 6, 5), np.float32).tolist())
        db.connection().exec_driver_sql(
            f"insert into scores ({columns}) values (?,?,?,?,?,?,?,?,?,?)",
            [
                (frame, detector, showing, boxes, *(row := next(scores)), row[-1] ** 2)
                for frame, (showing, _) in enumerate(frames, 1)
                for detector in range(1, 7)
            ],
        )
    end_session(lab, 1, "complete")
    return len(frames) * 6


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def main(folder):
    with Lab(folder / "lab") as lab:
        print(f"{fill(lab):,} scores")
        with lab.reading() as db:
            open_s, analysis = timed(lambda: analyse(db, [1]))
            compare_s, _ = timed(lambda: compare_all(analysis.pool, Metric.PRESENCE_SCORE))
            (results,) = analysis.pool.sessions
            csv_s, _ = timed(lambda: write_frames(lab, db, results, folder, with_files=False))
    with closing(sqlite3.connect(folder / "lab" / DATABASE)) as connection:
        read_s, rows = timed(lambda: pd.read_sql(JOINED, connection))
    mean_s, _ = timed(lambda: rows.groupby(["number", "patch", "detector"])[METRICS].mean())
    write_s, _ = timed(lambda: rows.to_csv(folder / "peer.csv", index=False))
    open_s, peer_s = open_s + compare_s, read_s + mean_s
    at_most("A million scores: opening", open_s, 2, "s")
    ratio("A million scores: opening", "pandas", peer_s / open_s, 2)
    ratio("A million scores: frames.csv", "pandas", (read_s + write_s) / csv_s, 2)
    command = [sys.executable, "-m", "labapp", "export", "1", "--out", folder / "out", "--lab", folder / "lab"]
    export_s, _ = timed(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))
    at_most(f"A million scores: export, with {len(list(folder.glob('out/figures/*.pdf')))} figures", export_s, 30, "s")


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        main(Path(name))
