"""A plain Python function as a detector."""

import numpy as np
import pandas as pd
import pytest
import torch

from labapp import api
from labapp.detectors.scorer import Scorer
from tests.support.studies import STOCK_PHOTOS

PICTURE = np.zeros((40, 60, 3), np.uint8)


def brightness(picture):
    height, width = picture.shape[:2]
    return [(width / 4, height / 4, width / 2, height * 0.75, 0.5 + picture.mean() / 512)]


def test_a_function_is_scored_and_evaluated(tmp_path):
    api.score_files([STOCK_PHOTOS], [brightness, lambda picture: []], tmp_path / "s.csv")
    rows = pd.read_csv(tmp_path / "s.csv").groupby("detector")["max_score"]
    assert rows.min()["brightness()"] > 0.5
    assert rows.max()["lambda()"] == 0
    results = api.evaluate([], brightness, STOCK_PHOTOS, "thys", {"other_sizes": []}).results
    assert (results["people"][0], results["ap"][0]) == (2, 100)


@pytest.mark.parametrize("kind", [list, iter, np.array, torch.tensor])
def test_rows_may_come_in_any_container(kind):
    (found,) = Scorer(lambda picture: kind([[1, 2, 30, 90, 0.5]])).detect([PICTURE])
    assert found.people().tolist() == [[1, 2, 30, 40, 0.5]]


@pytest.mark.parametrize(
    "given",
    [None, [{"score": 1}], [1, 2, 3, 4, 0.5], [[1, 2, 3, 4]], [[1, 2, 3, 4, 87]], [[9, 9, 3, 4, 1]], [[np.nan] * 5]],
)
def test_anything_else_is_refused_with_what_to_give(given):
    with pytest.raises(api.InputError, match=r"lambda\(\) gave .* left, top, right, bottom"):
        Scorer(lambda picture: given)


def test_a_function_can_be_named_and_state_its_floor_and_is_known_by_what_it_finds():
    named = [
        api.function_detector(lambda _, s=score: [[1, 2, 3, 4, s]], "mine", score_floor=0.5) for score in (0.6, 0.7)
    ]
    assert Scorer(named[0]).identity == Scorer(named[0]).identity != Scorer(named[1]).identity
    with pytest.raises(api.InputError, match=r"mine\(\) hides every box under 0\.5"):
        api.evaluate([], named[0], STOCK_PHOTOS)
