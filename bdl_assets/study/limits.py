"""What a method cannot do on any machine is refused with the study file."""

from itertools import combinations

from bdl_assets.core.errors import InputError
from bdl_assets.data.spec import Replicate
from bdl_assets.study.cells import Cell, Product
from bdl_assets.study.definition import Study

_TRAINED_ONLY = ("mc_dropout", "deep_ensemble")


def check_study(study: Study) -> None:
    for product in study.products:
        _check_training(study, product)
        _check_methods(study, product)
    _check_model(study)
    _check_cap(study)
    for one, other in combinations(study.experiments, 2):
        _check_apart(study, one, other)


def _check_training(study: Study, product: Product) -> None:
    classes = bool(product.data[0].classes)
    if classes and not product.kind:
        raise InputError(f'{study.source}: signal = "digits" is allowed only in an [[experiment]].')
    for variant in product.variants:
        if (variant.training.loss == "categorical") != classes:
            raise InputError(
                f'{study.source}: training.noise_model = "categorical" is for digits, which take no'
                " other."
            )
        if variant.training.adversarial_radius and variant.method not in _TRAINED_ONLY:
            raise InputError(
                f"{study.source}: training.adversarial_radius is for {' and '.join(_TRAINED_ONLY)}."
                f" The posterior of {variant.method} is that of the rows as they are."
            )


def _check_apart(study: Study, one: Product, other: Product) -> None:
    """A fit has one row in `fits`, and so one variant."""
    both = f"{study.source}: the experiments {one.name} and {other.name}"
    if one.name == other.name:
        raise InputError(f"{both} have one name. Give each its own.")
    if (
        {*one.data} & {*other.data}
        and {*one.architectures} & {*other.architectures}
        and {v.settings_id for v in one.variants} & {v.settings_id for v in other.variants}
    ):
        raise InputError(
            f"{both} ask for the same fit. Put them in two studies, which will share it."
        )


def _check_methods(study: Study, product: Product) -> None:
    largest, size = product.architectures[-1], study.ensemble_sizes[-1]
    replicate = Replicate(max(product.data, key=study.inputs.__getitem__), 0, study.seed)
    for variant in product.variants:
        cost = study.cost(Cell(variant, largest, replicate))
        if cost.refusal:
            raise InputError(
                f"{study.source}: methods.{variant.method} at grid.widths = {largest.width} and"
                f" grid.depths = {largest.depth}: {cost.refusal}"
            )
        if (key := cost.draws_setting) and size > (draws := getattr(variant.config, key)):
            raise InputError(
                f"{study.source}: {'ensemble_size' if product.kind else 'grid.ensemble_sizes'} ="
                f" {size} needs more draws than"
                f" methods.{variant.method}.{key} = {draws} gives. Raise {key} to {size}, or"
                f" keep the sizes to {draws}."
            )


def _check_cap(study: Study) -> None:
    if study.max_replicates is None:
        return
    cap = f"{study.source}: max_replicates = {study.max_replicates}"
    if study.max_replicates < study.replicates:
        raise InputError(f"{cap} is below replicates = {study.replicates}.")
    if study.kind in ("table", "model"):
        raise InputError(f"{cap} is not for a table, whose replicates all use the same rows.")


def _check_model(study: Study) -> None:
    noises = {variant.training.noise_model for variant in study.variants}
    for met, need in (
        (len(study.data) == 1 and not study.data[0].synthetic, "exactly one table"),
        (study.methods == ("deep_ensemble",), "deep_ensemble as the only method"),
        (noises == {"input_dependent"}, 'training.noise_model = "input_dependent"'),
    ):
        if study.model and not met:
            raise InputError(f"{study.source}: model = true needs {need}.")
