import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

from labapp import api
from labapp.base.lasting_files import LastingFiles
from labapp.detectors.scorer import Scorer
from labapp.experiments.game import Game
from labapp.experiments.graph import Workplace, in_order, timed
from labapp.experiments.jobs import EvaluationJob
from labapp.settings.layers import ready_recipes
from tests.support import needs
from tests.support.small_audit import small_audits
from tests.support.small_data import yolo_data
from tests.support.uncompiled import uncompiled  # noqa: F401

GAME = """
name: <b>tiny</b>
detector: yolov10n
orders: 1
validation: 1
patch_data: images/train
hardening_data: data.yaml
evaluation_data: images/val
training: {steps: 2, patch_px: 32, slic: none, collage.canvas_px: 128, image_px: 256, truth: labels}
hardening: {epochs: 1, image_px: 96}
evaluation: {image_px: 256, grey_levels: 2, other_sizes: [], resamples: 100}
"""


@pytest.fixture
def file(tmp_path):
    needs.model("yolov10n.pt")
    (file := yolo_data(tmp_path / "data").with_name("game.yaml")).write_text(GAME)
    return file


@pytest.mark.parametrize("name", [name for name in ready_recipes("game") if name != "small"])
def test_the_papers_games_have_its_pools_and_keep_validation_patches_out_of_them(file, name):
    data = {"data": str(file.parent), "patch_data": "images/train", "evaluation_data": "images/val"}
    game = Game(name, data | {"hardening_data": {"train": "images/train"}}, download=False)
    k, is_successive = 3 if "k3" in name else 1, "successive" in name
    assert (len(game.models), len(game.others), game.detector.name) == (6, 21, "yolov10b")
    assert [len(model.pool) for model in game.models[1:]] == [k * (n if is_successive else 1) for n in range(1, 6)]
    held_out = {job.key for jobs in game.validation.values() for job in jobs}
    assert len(held_out) == 6 * 4
    assert not held_out & {job.key for model in game.models[1:] for job in model.pool}
    for order, jobs in game.validation.items():
        assert {job.victims for job in (*jobs, *game.pools.get(order, ()))} == {(game.models[order - 1],)}
    assert {model.start for model in game.models[1:]} == {game.models[0]}
    assert {job.head for trials in game.trials for job in trials.jobs} == {"one2one"}
    assert sum(other.spec.head == "one2one" for other in game.others) == 6
    assert (game.training.camera.autocontrast, game.hardening.equal_heads) == (0.5, True)


def test_jobs_share_a_models_clean_pass_and_get_the_figures_of_its_chosen_head(file, tmp_path, monkeypatch):
    baseline = Game(file, {"head": "one2one", "evaluation.grey_levels": 1}).trials[0].baseline
    other = replace(baseline, grey_shapes=("2:1",))
    scored, detect = [], Scorer.detect

    def counting(*arguments, **options):
        for found in detect(*arguments, **options):
            scored[-1] += 1
            yield found

    monkeypatch.setattr(Scorer, "detect", counting)
    for job in (baseline, other):
        scored.append(0)
        timed(job, Workplace(tmp_path, "cpu"))
    assert scored == [6, 3]
    assert other.rows(tmp_path)[0] == baseline.rows(tmp_path)[0]
    settings = {"image_px": 256, "controls": [], "other_sizes": []}
    alone = api.evaluate([], ["yolov10n", "yolov10n:one2one"], file.parent / "images/val", "coco", settings).results
    assert (alone["ap"] == other.rows(tmp_path)[0]["ap"]).tolist() == [False, True]


def test_models_can_build_on_each_other_and_a_longer_game_keeps_the_shorter_ones_jobs(file):
    short, long = (Game(file, {"orders": n, "hardening.start_from": "previous"}) for n in (2, 3))
    assert [model.start for model in long.models[1:]] == long.models[:-1]
    assert {job.key for job in in_order(short.goals)} < {job.key for job in in_order(long.goals)}


def written(game, out):
    (draft := out / "draft").mkdir(parents=True)
    return game.write(out / "jobs", draft, LastingFiles(out, "game")), draft


def test_the_table_and_the_report_say_what_the_evaluations_found(file, tmp_path):
    game, root = Game(file, {"orders": 2, "validation": 2}), tmp_path / "jobs"
    lost = {(0, 1): 20, (1, 1): 5, (1, 2): 12, (2, 2): 9, (2, 3): 7}
    for model, trials in enumerate(game.trials):
        for order, job in enumerate(trials.jobs):
            patched = 40 - model - lost.get((model, order), 1)
            found = {"clean": 50 - model} | ({"0": patched - 1, "1": patched + 1} if order else {"grey": 40 - model})
            rows = [{"patch": name, "ap": ap, "size": None if name == "clean" else 0.5} for name, ap in found.items()]
            for number, row in enumerate(rows):
                unseen = 10 * order + model + 2 * number
                row |= {"whole": 90 - unseen, "part": 10, "unseen": unseen}
            job.write(root, "rows.json", json.dumps(rows).encode())
            job.finish(root, 1)
    result, draft = written(game, tmp_path)
    assert result.table.fillna(-1).to_numpy().tolist() == [
        [0, 50, 40, -1, -1, -1, 20, 77, 10, 13],
        [1, 49, 39, 20, 5, 75, 12, 66, 10, 24],
        [2, 48, 38, 12, 9, 25, 7, 55, 10, 35],
    ]
    report = (draft / "report.html").read_text("utf-8")
    assert "trained against it, cost 12.0" in report
    assert "leave 24.0% of the people unseen" in report
    for name in ("results.csv", "transfer.csv"):
        assert list(pd.read_csv(draft / name))[-4:] == ["whole", "part", "unseen", "people"]
    assert "&lt;b&gt;tiny" in report
    assert "did not finish" not in report
    assert result.cautions == []


def test_a_game_with_no_finished_job_still_has_an_honest_report(file, tmp_path):
    result, draft = written(Game(file), tmp_path)
    assert result.table.drop(columns="model_order").isna().all(axis=None)
    report = (draft / "report.html").read_text("utf-8")
    assert "did not finish" in report
    assert not re.search(r"\bnan\b", report)


def test_copies_of_evaluated_pictures_and_a_namesake_are_named_in_every_table_and_the_report(file, tmp_path):
    for kind in ("images", "labels"):
        copied = min(file.parent.glob(f"{kind}/val/*"))
        shutil.copy(copied, file.parent / kind / "train" / f"copy{copied.suffix}")
    for folder, model in (("ours", "yolov10n.pt"), ("theirs", "yolov5n.pt")):
        (file.parent / folder).mkdir()
        shutil.copy(needs.model(model), file.parent / folder / "best.pt")
    names = {"detector": str(file.parent / "ours/best.pt"), "transfer": str(file.parent / "theirs/best.pt")}
    result, draft = written(Game(file, names), tmp_path)
    model_overlap, patch_overlap, namesake = result.cautions
    assert model_overlap.startswith("1 of 3 evaluated pictures were also trained on")
    assert patch_overlap.startswith("The patches were trained on 1 of the 3")
    assert "best.pt has the name" in namesake
    for name in ("results.csv", "transfer.csv", "orders.csv", "tables/orders.tex", "report.html"):
        text = (draft / name).read_text("utf-8")
        assert model_overlap in text
        assert patch_overlap in text
        assert "best.pt has the name" in text


def test_a_game_with_other_settings_gives_its_models_and_patches_other_names(file, tmp_path):
    for seed in (0, 1):
        game, root = Game(file, {"training.seed": seed}), tmp_path / "jobs"
        for job in (game.models[1], *game.validation[1]):
            for name in job.outputs:
                job.write(root, name, f"seed {seed}".encode())
            job.finish(root, 1)
        results = pd.read_csv(written(game, tmp_path)[1] / "results.csv")
        shutil.rmtree(tmp_path / "draft")
    assert results["detector"].iloc[-1] == "models/model-1-v2.pt"
    assert "order-1-validation-1-v2" in results["patch"].tolist()
    for name in ("models/model-1{}.pt", "patches/order-1-validation-1{}.png"):
        assert [(tmp_path / name.format(version)).read_text() for version in ("", "-v2")] == ["seed 0", "seed 1"]


def test_grey_has_the_shape_of_the_games_patches(file):
    assert Game(file, {"training.patch_px": [48, 16]}).trials[1].baseline.greys == {"grey": "3:1"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"detector": "detr"}, "detr cannot be hardened"),
        ({"evaluation_data": "nowhere"}, "There is no dataset"),
        ({"hardening_data": {"train": "nowhere"}}, "where there is nothing"),
        ({"evaluation": "thys"}, "only against labels"),
        ({"hardening.start_from": "scratch"}, "`anchor` must be 0"),
        ({"transfer": "yolo99"}, "Unknown detector"),
        ({"hardening.epocs": 2}, "Did you mean 'epochs'"),
    ],
)
def test_a_bad_game_is_refused_before_any_training(file, tmp_path, change, message):
    with pytest.raises(api.InputError, match=message):
        api.game(file, tmp_path / "out", change)
    assert not (tmp_path / "out").exists()


@pytest.mark.endurance
def test_a_game_can_be_judged_by_audits(file, tmp_path):
    with small_audits():
        result = api.game(file, tmp_path / "out", {"audit": {"steps": 1}})
    (finding,) = result.finding
    assert finding.startswith("Model 1: Whether hardening helped is inconclusive")
    assert "audit-model-1/report.html" in result.report.read_text("utf-8")
    assert set(pd.read_csv(tmp_path / "out/audit-model-1/results.csv")["detector"]) == {"model-1.pt"}


@pytest.mark.endurance
def test_a_killed_game_goes_on_without_repeating_a_job(file, tmp_path):
    command = [sys.executable, "-m", "labapp", "game", file, "--out", tmp_path / "out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if line.startswith("Starting: Harden"))
        with pytest.raises(api.InputError, match="Another labapp is at work"):
            api.game(file, tmp_path / "out")
        run.kill()
    done, said = {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/jobs/*/job.json")}, []
    outcome = api.game(file, tmp_path / "out", tell=said.append)
    jobs = in_order(Game(file).goals)
    assert (outcome.failures, sum(isinstance(job, EvaluationJob) for job in jobs)) == ([], 6)
    assert 0 < len(done) == len(jobs) - sum(line.startswith("Starting") for line in said)
    assert done == {path: path.stat().st_mtime_ns for path in done}

    results = pd.read_csv(tmp_path / "out/results.csv").set_index(["model_order", "patch"])
    settings = {"image_px": 256, "grey_levels": 2, "other_sizes": []}
    patch, model = (tmp_path / "out" / name for name in ("patches/order-2-validation-1.png", "models/model-1.pt"))
    alone = api.evaluate([patch], [model], file.parent / "images/val", "coco", settings).results.set_index("patch")
    assert results.loc[1].loc[alone.index, "ap"].tolist() == pytest.approx(alone["ap"].tolist())
    assert outcome.table["delta_ap_fresh"][1] == pytest.approx(alone["delta_ap"].iloc[-1])
    assert {path.name for path in tmp_path.glob("out/figures/*.png")} == {"heat-map.png", "transfer.png"}
    assert list(api.read_record(patch).weights_sha256) == ["model-1.pt"]
