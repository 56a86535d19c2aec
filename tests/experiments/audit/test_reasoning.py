"""An audit's pictures, intervals, checks and comparison, on made-up figures."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labapp.datasets.dataset import Dataset
from labapp.errors import InputError
from labapp.experiments.audit import checks
from labapp.experiments.audit.attacks import Attempt
from labapp.experiments.audit.comparison import Comparison
from labapp.experiments.audit.pictures import divide
from labapp.experiments.audit.shares import change_of, share_of


def dataset(fingerprints):
    return Dataset("photos", "unlabelled", [SimpleNamespace(fingerprint=each, labels=None) for each in fingerprints])


def fingerprints(pictures):
    return [[sample.fingerprint for sample in each.samples] for each in (pictures.attacked, pictures.judged)]


NAMES = st.lists(st.text("abc", min_size=1, max_size=3), min_size=3, max_size=30).filter(lambda it: len(set(it)) > 2)


@given(NAMES, st.none() | NAMES)
def test_no_picture_or_copy_of_one_is_both_attacked_and_judged(train, val):
    attacked, judged = fingerprints(divide(dataset(train), val and dataset(val), "", []))
    assert judged
    assert len(attacked) >= 2
    assert len({*attacked, *judged}) == len(attacked) + len(judged)
    assert set(judged) <= set(val or train)


def test_pictures_that_the_detector_or_a_patch_knows_are_judged_last():
    pictures = divide(dataset("abcdefghi"), None, "", [set("abcdef"), set("ag")])
    assert fingerprints(pictures)[1] == ["h", "i", "g"]
    with pytest.raises(InputError, match="at least 3 different pictures"):
        divide(dataset("aab"), None, "", [])


@pytest.mark.parametrize("rate", [0.02, 0.3])
def test_intervals_cover_though_people_in_a_picture_are_alike(rate):
    random = np.random.default_rng(0)
    covered = differed = 0
    for _ in range(1500):
        picture = np.repeat(np.arange(60), random.integers(1, 8, 60))
        before, after = (random.random(len(picture)) < random.beta(rate, 1 - rate, 60)[picture] for _ in range(2))
        share = share_of(before, picture)
        covered += share.low <= 100 * rate <= share.high
        change = change_of(before, after, picture)
        differed += change.low > 0 or change.high < 0
    assert covered >= 0.92 * 1500
    assert differed <= 0.065 * 1500


def test_nobody_lost_among_a_few_people_is_no_certainty():
    assert share_of(np.zeros(20, bool), np.arange(20)) == pytest.approx((0, 0, 16.84), abs=0.01)
    assert change_of(np.ones(3, bool), np.zeros(3, bool), np.arange(3)).high > 0


def results(**damages):
    rows = {
        name: {"ap": 100 - each, "whole": 100 - each, "unseen": each, "size": 0.2} for name, each in damages.items()
    }
    return pd.DataFrame(rows).T.assign(
        kind=["given" if name in ("ready", "noise", "mine") else "trained" for name in damages],
        made_for_it=[name not in ("ready", "noise") for name in damages],
    )


@pytest.mark.parametrize(
    ("steps", "damages", "problem"),
    [
        (1000, {"a": 40, "b": 30, "a2": 41}, None),
        (1000, {"a": 40, "b": 30, "a2": 43}, "still improving when time ran out"),
        (1000, {"a": 40, "b": 45, "a2": 41}, "'b', which leads in damage, had only 100 steps"),
        (300, {"a": 40, "b": 30, "a2": 40}, "only 300 steps"),
    ],
)
def test_an_attack_that_may_still_improve_is_named(steps, damages, problem):
    attempts = [Attempt("a", "a", None, 100), Attempt("b", "b", None, 100), Attempt("a2", "a", "a", steps)]
    check = checks.check_convergence(results(**damages), attempts)
    assert check.passed == (not problem)
    assert (problem or "Doubling") in check.text


def test_the_attack_that_hides_most_people_must_have_had_its_time_too():
    attempts = [Attempt("a", "a", None, 100), Attempt("b", "b", None, 100), Attempt("a2", "a", "a", 1000)]
    figures = results(a=40, b=10, a2=40).assign(unseen=[1, 7, 1])
    assert "'b', which leads in people unseen" in checks.check_convergence(figures, attempts).text


def test_the_other_checks_fail_on_their_own_signs():
    assert checks.check_transfer(results(own=30, ready=27, noise=5, mine=31)).passed
    assert "'ready'" in checks.check_transfer(results(own=30, ready=29, noise=5)).text
    assert "'mine'" in checks.check_transfer(results(own=30, mine=50, noise=5)).text
    assert "'noise'" in checks.check_transfer(results(own=3, ready=2, noise=5)).text
    whole_with_grey = np.arange(100) < 20
    assert not checks.check_large_patch(whole_with_grey, np.arange(100) < 15, 0.5).passed, "grey hid the most"
    assert checks.check_large_patch(whole_with_grey, np.arange(100) < 2, 0.5).passed
    assert [checks.check_pictures(*each).passed for each in ((99, 0), (300, 1), (300, 0))] == [False, False, True]


def audit_of(part, unseen, reasons=(), ap=90, false=0.3):
    outcomes = np.repeat([2, 1, 0], [unseen, part, 200 - part - unseen])
    table = pd.DataFrame({"outcomes": [outcomes, None], "ap": ap, "false_per_image": false}, ["worst", "clean"])
    return SimpleNamespace(detector="net", results=table, picture_numbers=np.arange(200), reasons=reasons)


@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        (audit_of(40, 10), "helped"),
        (audit_of(40, 10, ["It was still improving."]), "inconclusive"),
        (audit_of(40, 10, ap=80), "inconclusive"),
        (audit_of(40, 10, false=2), "inconclusive"),
        (audit_of(79, 40), "inconclusive"),
        (audit_of(10, 42), "inconclusive"),
        (audit_of(0, 60), "worse"),
        (audit_of(120, 40, ["It was still improving."]), "worse"),
    ],
)
def test_a_gain_needs_a_sound_audit_and_a_harm_does_not(after, verdict):
    assert Comparison(audit_of(80, 40), after).verdict == verdict


@pytest.mark.parametrize(
    ("on_export", "has_gradients", "passed"), [(58, False, True), (40, False, False), (58, True, False)]
)
def test_a_source_stands_in_only_for_an_export_that_behaves_as_it_does(on_export, has_gradients, passed):
    check = checks.check_source("m.pt", results(ready=70, a=on_export), results(ready=70, a=60), has_gradients)
    assert check.passed == passed
