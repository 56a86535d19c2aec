import copy

import pytest
import torch

from labapp.base.folders import PATCHES
from labapp.base.images import read_rgb
from labapp.datasets.dataset import read_dataset
from labapp.datasets.splits import Splits
from labapp.detectors.registry import resolve
from labapp.detectors.scorer import Scorer
from labapp.errors import InputError
from labapp.experiments.graph import Workplace
from labapp.experiments.jobs import HardeningJob
from labapp.experiments.stock import Stock
from labapp.hardening import live_fitting
from labapp.hardening.fitting import fit
from labapp.hardening.live_trainer import LiveTrainer
from labapp.hardening.network import read_network, write_network
from labapp.hardening.raw_network import fold_batch_norms, raw_outputs
from labapp.protocol.patches import control
from labapp.recipes.hardening import read_hardening_recipe
from labapp.recipes.training import read_training_recipe
from labapp.training.pictures import Pictures
from tests.support import needs
from tests.support.small_data import photos
from tests.support.uncompiled import uncompiled  # noqa: F401

SMALL = {"image_px": 192, "batch": 1, "live": {"collage": {"canvas_px": 128}, "replays": 2, "restart_every": 2}}
GIVEN = [read_rgb(PATCHES / "strong-yolov10n.png")]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    needs.model("yolov10n.pt")
    return read_dataset(photos(tmp_path_factory.mktemp("live")))


@pytest.mark.usefixtures("dataset")
def test_folding_leaves_the_network_as_it_was():
    network = read_network(resolve("yolov10n"))
    fold_batch_norms(folded := copy.deepcopy(network))
    images = torch.rand(1, 3, 96, 128)
    expected = network(images)[1]["one2many"]
    for key in ("scores", "boxes"):
        assert torch.allclose(raw_outputs(folded, images)[key], expected[key], atol=2e-3)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_patches_climb_the_loss_while_the_detector_stands_still(dataset, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs CUDA")
    settings = SMALL | {"rate": 1e-12, "live.replays": 1, "live.restart_every": 1000, "live.scenes": 0}
    pictures = Pictures(dataset, Scorer("yolov10n", device), read_training_recipe("strong", {"image_px": 192}), device)
    trainer = LiveTrainer(read_network(resolve("yolov10n")), GIVEN, pictures, read_hardening_recipe("live", settings))
    losses = []
    for _ in range(8):
        trainer.step = 0  # The same batch each time.
        losses.append(float(trainer.advance(0)))
    assert losses[-1] > 1.1 * losses[0]


def test_a_stopped_hardening_ends_as_an_unbroken_one_and_names_its_pictures(dataset, tmp_path, monkeypatch):
    recipe = read_hardening_recipe("live", SMALL | {"epochs": 1})

    def harden(name):
        fit(resolve("yolov10n"), GIVEN, Splits(dataset, None, None), recipe, tmp_path / name, {}, "cpu")
        return read_network(resolve(str(tmp_path / name))).state_dict()

    def stop_halfway(progress):
        if progress.done > 50:
            raise KeyboardInterrupt

    unbroken = harden("a.pt")
    with monkeypatch.context() as patch:
        patch.setattr(live_fitting, "_CHECKPOINT_EVERY_S", 0)
        patch.setattr(live_fitting, "report", stop_halfway)
        with pytest.raises(KeyboardInterrupt):
            harden("b.pt")
    assert torch.load(tmp_path / "b.checkpoint")["state"]["step"] > 0
    resumed = harden("b.pt")
    assert all(torch.equal(unbroken[name], resumed[name]) for name in unbroken)

    stock = read_network(resolve("yolov10n")).state_dict()
    changed = {int(name.split(".")[1]) for name in stock if not torch.equal(stock[name], resumed[name])}
    assert (min(changed), max(changed)) == (0, 6), "the backbone, as far as its middle output"
    assert Stock.of(resolve(str(tmp_path / "b.pt"))).hardened_on() == {each.fingerprint for each in dataset.samples}


@pytest.mark.parametrize(
    ("recipe", "settings", "words"),
    [
        ("fine-tune", {"minutes": 5}, "is in `epochs`"),
        ("live", {"anchor": 0.5}, "choose the recipe fine-tune"),
        ("live", {"start_from": "scratch"}, "needs trained weights"),
        ("live", {"minutes": None}, "Give `minutes` or `epochs`"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(recipe, settings, words):
    with pytest.raises(InputError, match=words):
        read_hardening_recipe(recipe, settings)


@pytest.mark.parametrize(("names", "suffix"), [(["worker"], ""), (["forklift", "worker"], ":class=worker")])
def test_a_model_of_workers_is_hardened_and_keeps_its_classes(dataset, tmp_path, names, suffix):
    network = read_network(resolve("yolov10n"))
    head = network.model[-1]
    for branch in (*head.cv3, *head.one2one_cv3):
        last, rows = branch[-1], [7, 0][-len(names) :]  # COCO's truck and person.
        last.weight.data, last.bias.data, last.out_channels = last.weight.data[rows], last.bias.data[rows], len(rows)
    network.names = dict(enumerate(names))
    write_network(network, 192, tmp_path / "own.pt")
    stock = Stock.of(resolve(f"{tmp_path}/own.pt{suffix}"))
    recipe = read_hardening_recipe("live", SMALL | {"epochs": 1, "batch": 2})
    job = HardeningJob("Harden", stock, (control("noise", 0),), Splits(dataset, None, None), recipe)
    job.run(Workplace(tmp_path, "cpu"))
    assert job.detector(tmp_path).name == f"hardened.pt{suffix}"
    assert list(read_network(job.detector(tmp_path)).names.values()) == names
