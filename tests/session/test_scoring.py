"""Whole sessions with real detectors."""

import hashlib
import shutil

import numpy as np
import psutil
import pytest
from PIL import Image

from labapp.analysis.tables import METRICS, load_results
from labapp.detectors.registry import resolve
from labapp.detectors.scorer import Scorer
from labapp.errors import InputError, LabError
from labapp.protocol.rig_file import read_rig
from labapp.rig.virtual.simulator import Simulator
from labapp.session import events
from labapp.session.conduct import rescore, run_session
from labapp.session.operator import Command, Operator
from labapp.session.study import read_study
from labapp.store.frames import decode
from tests.support import needs
from tests.support.studies import record, showings, small_rig, stored_frames, write_protocol


def test_a_session_stores_what_was_shown_scored_and_used(tmp_path, lab):
    weights = needs.model("yolov5n.pt"), needs.model("yolov10n.pt")
    study = read_study(write_protocol(tmp_path, detectors=["yolov5n", "yolov10n"], frames=2))
    original = (tmp_path / "a.png").read_bytes()
    Image.new("RGB", (300, 300), "white").save(tmp_path / "a.png")

    done = run_session(study, read_rig("virtual"), lab)

    assert (done.status, done.frames, done.unscored, done.simulated) == ("complete", 16, 0, True)
    results = load_results(lab, "latest")
    session = results.session
    assert [row.weights_sha256 for row in session.detectors] == [
        hashlib.sha256(path.read_bytes()).hexdigest() for path in weights
    ]
    assert [row.score_kind for row in session.detectors] == ["objectness", "confidence"]
    assert session.protocol_source == study.document.source
    assert session.rig["virtual"]["latency_ms"] == 120
    assert session.versions["numpy"] == np.__version__
    patch = session.patches[0]
    assert (lab.folder / patch.file).read_bytes() == original
    assert patch.sha256 == hashlib.sha256(original).hexdigest()
    assert decode((lab.folder / patch.shown_file).read_bytes()).mean() < 100

    assert {station.subject_box_source for station in results.stations} == {"detected"}
    assert results.frames.query("patch == 'black'")["subject_score"].min() > 0.3
    scorer = Scorer(resolve("yolov5n"))
    for showing in filter(lambda row: row.patch, showings(lab)):
        again = [found.scores(showing.station.subject_box) for found in scorer.detect(stored_frames(lab, showing))]
        logged = results.frames.query(f"showing == {showing.id} and detector == 'yolov5n'")[METRICS].to_numpy()
        assert logged == pytest.approx(np.array([[getattr(s, metric) for metric in METRICS] for s in again]), abs=1e-6)


def test_recording_outlives_the_detectors_and_rescoring_catches_up(tmp_path, lab):
    weights = needs.model("yolov5n.pt")

    def crash_detectors(event):
        if isinstance(event, events.Started):
            for child in psutil.Process().children(recursive=True):
                if "labapp.session.detector_process" in child.cmdline():
                    child.kill()

    study = read_study(write_protocol(tmp_path, sweeps=[{"distance_m": 4}]))
    with pytest.raises(LabError, match=r"Scoring failed.*labapp rescore 1"):
        run_session(study, read_rig("virtual"), lab, Operator(crash_detectors))
    unscored = load_results(lab, 1)
    assert (unscored.overview.status, unscored.overview.unscored) == ("complete", 12)
    assert unscored.frames[METRICS].isna().all(axis=None)

    assert rescore(lab, 1).unscored == 0
    copy = shutil.copy(weights, tmp_path / "Zoë's copy.pt")
    assert rescore(lab, 1, [str(copy)]).detectors == ["yolov5n", "Zoë's copy.pt"]
    own, copied = (rows[METRICS].to_numpy() for _, rows in load_results(lab, 1).frames.groupby("detector"))
    assert np.array_equal(own, copied)

    shutil.copy(needs.model("yolov10n.pt"), copy)
    with pytest.raises(InputError, match="other weights"):
        rescore(lab, 1, [str(copy)])


def test_a_stop_while_the_detectors_load_makes_no_session(tmp_path, lab):
    needs.model("yolov5n.pt")
    operator = Operator()
    operator.send(Command.STOP)
    with pytest.raises(LabError, match="before anything was recorded"):
        run_session(read_study(write_protocol(tmp_path)), read_rig("virtual"), lab, operator)
    with pytest.raises(InputError, match="no sessions"):
        load_results(lab, "latest")


def test_a_damaged_file_costs_only_its_own_scores(tmp_path, lab):
    needs.model("yolov5n.pt")
    settings = small_rig()
    record(lab, write_protocol(tmp_path), settings, Simulator(settings.virtual, ["one"]).rig())
    (lab.folder / showings(lab)[1].file).write_bytes(b"")
    said = []
    assert rescore(lab, 1, ["yolov5n"], said.append).unscored == 3
    assert any("1-1-1.zip" in event.text for event in said if isinstance(event, events.Notice))
