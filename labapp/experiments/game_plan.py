"""The jobs of a game: patches of order n + 1 attack model n, and model n + 1 is hardened against them."""

from functools import partial
from pathlib import Path

from pydantic import ValidationError

from labapp.datasets.dataset import Dataset, read_dataset
from labapp.datasets.splits import Splits, read_splits, splits_in
from labapp.detectors.identity import weights_name
from labapp.detectors.registry import resolve, resolve_all, with_head
from labapp.evaluation.cautions import SHARED_NAME, Caution, hardening_overlap, patch_overlap, shared_pictures
from labapp.experiments.audit.judging import JudgingJob
from labapp.experiments.audit.plan import AuditPlan
from labapp.experiments.graph import Job
from labapp.experiments.jobs import HardeningJob, Model, PatchJob
from labapp.experiments.nested_recipes import blamed_on, nested_recipe
from labapp.experiments.scores import ModelTrials
from labapp.experiments.stock import Stock
from labapp.recipes.data_file import DataFile
from labapp.recipes.evaluation import EvaluationRecipe
from labapp.recipes.experiments import GameFile
from labapp.recipes.hardening import HardeningRecipe
from labapp.recipes.training import TrainingRecipe, default_training_recipe
from labapp.settings.document import first_fault
from labapp.settings.layers import Layers, Overrides, read_layers
from labapp.settings.paths import resolve_path
from labapp.training.subject_labels import labelled_for

# A patch's seed is made of the recipe's seed, its order, its role and its number, each with room for its limit.
_ORDERS_A_SEED = 100
_SEEDS_AN_ORDER = 1000
_FIRST_SEED_OF_ROLE = {"pool": 0, "validation": 500}
_SEED_LIMIT = 2**62  # Those above are the seeds of a hardening's refreshed patches.


class GamePlan:
    """A game's settings, data and jobs. Making one checks all that it names, and fetches the weights if `download`."""

    def __init__(self, file: str | Path, overrides: Overrides = (), *, download: bool = True) -> None:
        layers = read_layers("game", file, overrides)
        self.settings = settings = layers.validate(GameFile)
        with blamed_on(layers, "detector"):
            self.detector = resolve(settings.detector, layers.folder("detector"))
            self.detector.require_hardenable()
        with blamed_on(layers, "head"):
            judged_as = with_head(self.detector, settings.head) if settings.head else self.detector
        with blamed_on(layers, "transfer"):
            others = resolve_all(settings.transfer, layers.folder("transfer"))

        default = default_training_recipe(is_defended=bool(self.detector.defences), is_for_rig=False)
        self.training = nested_recipe(layers, "training", TrainingRecipe, default)
        self.hardening = nested_recipe(layers, "hardening", HardeningRecipe, "fine-tune")
        self.evaluation = nested_recipe(layers, "evaluation", EvaluationRecipe, "coco")
        with blamed_on(layers, "evaluation"):
            self.evaluation.require_labels()

        self.attacked = labelled_for(self.detector, partial(_dataset, layers, settings, "patch_data"))
        self.judged = labelled_for(self.detector, partial(_dataset, layers, settings, "evaluation_data"))
        if self.judged.layout == "unlabelled":
            cause = f"{self.judged.folder} has no labels, which comparing models needs."
            raise layers.error(("evaluation_data",), cause)
        self.splits = labelled_for(self.detector, partial(_hardening_data, layers, settings))
        with blamed_on(layers, "detector"):
            stock = Stock.to_harden(self.detector, self.splits, download)
        with blamed_on(layers, "transfer"):
            self.others = [Stock.of(spec, download) for spec in others or [judged_as]]
        self.cautions = self._cautions(stock)

        self.models: list[Model] = [stock]
        self.pools: dict[int, tuple[PatchJob, ...]] = {}
        self.validation: dict[int, tuple[PatchJob, ...]] = {}
        self._plan_orders()
        self.trials = [
            self._trials(f"model {n}", model, self.evaluation, settings.head) for n, model in enumerate(self.models)
        ]
        at_one_size = self.evaluation.model_copy(update={"other_sizes": ()})
        self.transfers = [self._trials(other.spec.name, other, at_one_size) for other in self.others]
        self.goals: list[Job] = [job for trials in (*self.trials, *self.transfers) for job in trials.jobs]
        self.audits: list[JudgingJob] = []
        if settings.audit:
            self.audit_plan = AuditPlan.of_hardening(
                settings.audit,
                self.hardening,
                stock,
                self.splits.train,
                self.judged,
                Path(settings.evaluation_data).name,
            )
            self.audits = self.audit_plan.equal_audits({f"model {n}": model for n, model in enumerate(self.models)})
            self.goals += self.audits

    def _plan_orders(self) -> None:
        settings = self.settings
        for order in range(1, settings.orders + 1):
            self.validation[order] = self._patches(order, "validation", settings.validation)
            self.pools[order] = self._patches(order, "pool", settings.k)
            pooled_orders = list(self.pools) if settings.successive else [order]
            pool = tuple(job for each in pooled_orders for job in self.pools[each])
            start = self.models[-1] if self.hardening.start_from == "previous" else self.models[0]
            self.models.append(HardeningJob(f"Harden model {order}", start, pool, self.splits, self.hardening))
        last = settings.orders + 1
        self.validation[last] = self._patches(last, "validation", settings.validation)

    def _patches(self, order: int, role: str, count: int) -> tuple[PatchJob, ...]:
        """A seed depends on nothing else, so games that differ in k or in their pools share what jobs they can."""
        first_seed = (self.training.seed * _ORDERS_A_SEED + order) * _SEEDS_AN_ORDER + _FIRST_SEED_OF_ROLE[role]
        return tuple(
            PatchJob(
                f"Train {role} patch {number} of order {order}",
                (self.models[order - 1],),
                self.attacked,
                self.training.model_copy(update={"seed": (first_seed + number) % _SEED_LIMIT}),
                Path(self.settings.patch_data).name,
            )
            for number in range(1, count + 1)
        )

    def _trials(self, name: str, model: Model, recipe: EvaluationRecipe, head: str | None = None) -> ModelTrials:
        groups = {f"order {order}": patches for order, patches in self.validation.items()}
        return ModelTrials.of(name, model, groups, self.judged, recipe, head)

    def _cautions(self, stock: Stock) -> list[Caution]:
        cautions = hardening_overlap(self.judged, self.splits.train)
        if count := shared_pictures(self.judged, self.attacked):
            cautions.append(patch_overlap("The patches were", count, self.judged))
        for other in self.others:
            if _are_namesakes(stock, other):
                text = f"The transfer detector {other.spec.name} has the name of the game's own, but other weights."
                cautions.append(Caution(text, SHARED_NAME, detector=other.spec.name))
        return cautions


def _are_namesakes(one: Stock, other: Stock) -> bool:
    if not one.identity or not other.identity or one.identity.weights_sha256 == other.identity.weights_sha256:
        return False
    return weights_name(one.spec.name).casefold() == weights_name(other.spec.name).casefold()


def _data_folder(layers: Layers, settings: GameFile, key: str) -> Path:
    """The folder that the path under `key` starts from."""
    return resolve_path(layers.folder("data" if "data" in layers.data else key), settings.data)


def _dataset(layers: Layers, settings: GameFile, key: str) -> Dataset:
    with blamed_on(layers, key):
        return read_dataset(resolve_path(_data_folder(layers, settings, key), getattr(settings, key)))


def _hardening_data(layers: Layers, settings: GameFile) -> Splits:
    given = settings.hardening_data
    try:
        with blamed_on(layers, "hardening_data"):
            folder = _data_folder(layers, settings, "hardening_data")
            if isinstance(given, str):
                return read_splits(resolve_path(folder, given))
            return splits_in(DataFile.model_validate(given), folder, Path("It"))
    except ValidationError as error:
        location, cause = first_fault(error)
        raise layers.error(("hardening_data", *location), cause) from error
