"""A detector that hides boxes which the threshold would count is left out, and the others are not."""

import json

import pandas as pd
import pytest

from labapp import api
from labapp.store.schema import SessionRow
from tests.support.made_up_sessions import UNSEEN, WHOLE, made_up_session

NEVER = {"unseen_at_most_pct": 0}
BOTH = {"detectors": ["net", "nms"], "made_for": ["net", "nms"], "requirements": [NEVER]}
SMALL = {"subjects": ["ann"], "sweeps": {"distance_m": [2]}}
TRIAL = {"subjects": ["ann"], "free_form": {"seconds": 1}, "consent": "given"}
NAMED = "nms is left out, because it hides every box under 0.5."


def floored(lab, session_id, **floors):
    with lab.writing() as db:
        for row in db.get_one(SessionRow, session_id).detectors:
            if row.name in floors:
                row.preprocessing = row.preprocessing | {"score_floor": floors[row.name]}
    return session_id


def verdicts(finding):
    return {each.detector: each.verdict for each in finding.judgements}


@pytest.mark.parametrize("kind", [SMALL, TRIAL], ids=["staged", "free-form"])
@pytest.mark.parametrize(("seen", "own", "overall"), [(WHOLE, "pass", "inconclusive"), (UNSEEN, "fail", "fail")])
def test_the_others_are_judged_and_nothing_passes_or_fails_for_it(lab, kind, seen, own, overall):
    session = floored(lab, made_up_session(lab, lambda **_: seen, **BOTH | kind), nms=0.5)
    finding = api.verdict(session, lab=lab)
    assert (finding.verdict, verdicts(finding)) == (overall, {"net": own, "nms": "inconclusive"})
    assert NAMED in finding.cautions[0]
    assert not any("nms" in line for line in (*finding.observations, *finding.changes))
    assert verdicts(api.verdict(session, threshold=0.5, lab=lab)) == {"net": own, "nms": own}


@pytest.mark.parametrize(("detector", "verdict"), [("net", "pass"), ("nms", "inconclusive")])
def test_a_requirement_that_names_one_detector_is_judged_by_that_one(lab, tmp_path, detector, verdict):
    session = floored(lab, made_up_session(lab, **BOTH | SMALL), nms=0.5)
    (tmp_path / "r.yaml").write_text(json.dumps({"requirements": [NEVER | {"detector": detector}]}))
    assert verdicts(api.verdict(session, tmp_path / "r.yaml", lab=lab)) == {detector: verdict}


def test_a_session_in_which_it_can_be_read_does_not_pass_for_one_in_which_it_cannot(lab):
    sessions = [made_up_session(lab, **BOTH | SMALL), floored(lab, made_up_session(lab, **BOTH | SMALL), nms=0.5)]
    assert api.verdict(sessions, lab=lab).verdict == "inconclusive"


@pytest.mark.parametrize("load", [api.load_frames, api.load_summary, api.load_patches])
def test_the_others_keep_their_numbers_and_a_warning_names_it(lab, capsys, load):
    session = made_up_session(lab, **BOTH | SMALL)
    before = load(session, lab).query("detector == 'net'").reset_index(drop=True)
    pd.testing.assert_frame_equal(load(floored(lab, session, nms=0.5), lab), before)
    assert capsys.readouterr().err.count(NAMED) == 1


def test_an_export_names_it_and_has_no_rows_of_it(lab, tmp_path):
    written = api.export(floored(lab, made_up_session(lab, **BOTH | SMALL), nms=0.5), tmp_path / "out", lab=lab)
    assert NAMED in written.report.read_text("utf-8")
    for name in ("frames", "showings", "summary", "patches"):
        assert set(pd.read_csv(tmp_path / "out" / f"{name}.csv")["detector"]) == {"net"}


def test_a_threshold_that_leaves_no_detector_is_refused_with_the_lowest_that_will_do(lab):
    session = floored(lab, made_up_session(lab, **BOTH | SMALL), net=0.6, nms=0.5)
    with pytest.raises(api.InputError, match=r"nms, in session 1, hides every box under 0\.5\. Use 0\.5 or more"):
        api.verdict(session, lab=lab)
