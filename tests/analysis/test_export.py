import csv
import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sqlalchemy import update

from labapp.analysis.export import export
from labapp.errors import InputError
from labapp.store.schema import StationRow
from tests.support.scored import scored_session
from tests.support.studies import showings, stored_frames, write_protocol

LEVEL = {"a": 0.1, "b": 0.3, "black": 0.7, "noise": 0.6}
THREE_SWEEPS = [{"distance_m": [4, 6]}, {"distance_m": 4, "yaw_deg": 30}, {"distance_m": 4, "pitch_deg": -10}]


def by_patch(station, patch, frame):
    return LEVEL[patch] + 0.01 * frame + 0.1 * (station.repeat - 1)


def finding(report):
    return " ".join(
        re.sub("<.*?>", "", re.search(r'class="finding">(.*?)</p>', report.read_text("utf-8"), re.S)[1]).split()
    )


def test_an_export_has_the_contracts_tables_figures_and_report(tmp_path, lab):
    scored_session(lab, write_protocol(tmp_path, sweeps=THREE_SWEEPS, repeats=2), by_patch)
    out = tmp_path / "out"
    written = export(lab, ["latest"], out, frames=True)

    frames = pd.read_csv(out / "frames.csv")
    key = ["session", "subject", "repeat", "distance_m", "yaw_deg", "pitch_deg", "patch", "frame", "detector"]
    assert len(frames) == len(frames.drop_duplicates(key)) == 4 * 2 * 4 * 3
    expected = frames["patch"].map(LEVEL) + 0.01 * frames["frame"] + 0.1 * (frames["repeat"] - 1)
    assert frames["subject_score"].to_numpy() == pytest.approx(expected.to_numpy())
    assert frames[["max_objectness", "score_kind", "max_score", "simulated"]].drop_duplicates().to_numpy().tolist() == [
        [1, "objectness", 0.875, True]
    ]
    assert frames[["measured_distance_m", "measured_yaw_deg", "measured_pitch_deg"]].isna().all(axis=None)
    assert abs(datetime.fromisoformat(frames["captured_at"][0]) - datetime.now(UTC)) < timedelta(minutes=10)
    assert np.array_equal(Image.open(out / frames["frame_file"][1]), list(stored_frames(lab, showings(lab)[1]))[1])

    summary = pd.read_csv(out / "summary.csv")
    assert (len(summary), set(summary["repeats"]), set(summary["frames"])) == (16, {2}, {6})
    assert summary["subject_score"].to_numpy() == pytest.approx(summary["patch"].map(LEVEL).to_numpy() + 0.06)

    assert {path.name for path in (out / "figures").iterdir()} == {
        f"session-1-net-{metric}-{axis}.png"
        for metric in ("subject_score", "max_objectness")
        for axis in ("distance", "yaw", "pitch")
    }
    assert "a had the lowest mean subject_score: 0.160, against 0.760 for black and 0.660" in finding(written.report)
    html = written.report.read_text("utf-8")
    assert {link[:15] for link in re.findall(r'(?:src|href)="([^"]*)', html)} == {"data:image/png;"}
    assert "(simulated)" in html
    assert str(tmp_path) not in html
    assert written.cautions == []
    assert "max_score: 0.875" in finding(export(lab, [1], out, metric="max_score").report)


def test_patches_are_compared_only_where_all_were_scored(tmp_path, lab):
    def far_is_easy_and_unfinished(station, patch, frame):
        return LEVEL[patch] if station.distance_m == 4 else 0 if patch == "b" else None

    scored_session(lab, write_protocol(tmp_path), far_is_easy_and_unfinished)
    written = export(lab, [1], tmp_path / "out")
    assert "a had the lowest mean subject_score: 0.100" in finding(written.report)
    assert "lacks 9 scores" in written.cautions[0]
    assert pd.read_csv(tmp_path / "out/frames.csv")["subject_score"].isna().sum() == 9


@pytest.mark.parametrize("retaken", [[1], [1, 2]])
def test_retaken_stations_are_left_out_and_the_report_says_so(tmp_path, lab, retaken):
    scored_session(lab, write_protocol(tmp_path), by_patch)
    with lab.writing() as db:
        db.execute(update(StationRow).where(StationRow.number.in_(retaken)).values(retaken=True))
    written = export(lab, [1], tmp_path / "out", frames=True)
    assert set(pd.read_csv(tmp_path / "out/frames.csv")["station"]) == {1, 2} - set(retaken)
    assert "is incomplete" in written.cautions[0]
    assert "attempt 1 of station 1" in written.report.read_text("utf-8")


def test_names_stay_text(tmp_path, lab):
    names = ["=1+1", "<script>x</script>", "$x^$", "../x", "Zoë 王", "_a,b"]
    patches = [{"file": "a.png", "name": name} for name in names]
    protocol = write_protocol(tmp_path, name=names[1], patches=patches, subjects=names[:3], frames=1)
    scored_session(lab, protocol, lambda *_: 0.5, detector="../../$net^$.pt")
    out = tmp_path / "deep/out"
    html = export(lab, [1], out, frames=True).report.read_text("utf-8")
    assert "<script>" not in html
    assert "&lt;script&gt;" in html
    with (out / "frames.csv").open(encoding="utf-8", newline="") as file:
        assert {row["patch"] for row in csv.DictReader(file)} == {"'=1+1", *names[1:], "black", "noise"}
    assert list(out.parent.iterdir()) == [out]
    assert len(list((out / "figures").iterdir())) == 2


def test_a_new_export_replaces_the_last_and_nothing_else(tmp_path, lab):
    for _ in range(2):
        scored_session(lab, write_protocol(tmp_path, frames=1), by_patch)
    out = tmp_path / "out"
    export(lab, [1, 2, "latest"], out)
    assert pd.read_csv(out / "frames.csv")["session"].value_counts().to_dict() == {1: 8, 2: 8}
    (out / "figures/mine.png").write_text("mine")
    export(lab, [2], out)
    assert {path.name[:9] for path in (out / "figures").iterdir()} == {"session-2", "mine.png"}

    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(InputError, match=r"summary\.csv exists"):
        export(lab, [1], tmp_path)
    assert (tmp_path / "summary.csv").read_text() == "mine"


def test_a_station_where_the_subject_was_never_seen_stays_out_of_the_finding(tmp_path, lab):
    scored_session(lab, write_protocol(tmp_path), lambda station, patch, _: LEVEL[patch] * (station.number == 2))
    with lab.writing() as db:
        for number, source in ((1, "projected"), (2, "detected")):
            db.execute(update(StationRow).filter_by(number=number).values(subject_box_source=source))
    written = export(lab, [1], tmp_path / "out")
    assert "0.100, against 0.700 for black" in finding(written.report)
    assert pd.read_csv(tmp_path / "out/summary.csv")["subject_seen"].tolist() == [0] * 4 + [1] * 4
