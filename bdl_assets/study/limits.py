"""What a method cannot do on any machine is refused with the study file."""

from itertools import pairwise, product, starmap

from bdl_assets.core.errors import InputError
from bdl_assets.core.formatting import listed
from bdl_assets.data.spec import Replicate
from bdl_assets.inference import methods_with
from bdl_assets.study.cells import Cell, Design
from bdl_assets.study.definition import Study
from bdl_assets.study.plugins import naming
from bdl_assets.study.table import TableSpec


def check_study(study: Study, sizes_key: str = "grid.ensemble_sizes") -> None:
    """`sizes_key` is the key by which its file sets the ensemble sizes."""
    for design in study.designs:
        _check_capabilities(study, design)
        _check_modules(study, design)
        _check_costs(study, design, sizes_key)
    _check_max_replicates(study)
    _check_labels(study)


def _check_labels(study: Study) -> None:
    for spec, following in pairwise(study.data):
        if spec.label == following.label:
            raise InputError(
                f"{study.source}: two experiments have the data {spec.label}, one of them with"
                " fresh_signal and one without. Set it alike in both."
            )


def _check_capabilities(study: Study, design: Design) -> None:
    classes = design.data[0].classes
    for variant in design.variants:
        if variant.training.likelihood(classes).classifies != bool(classes):
            raise InputError(
                f'{study.source}: training.noise_model = "categorical" is for digits, which take no'
                " other."
            )
        if classes and not variant.capabilities.classifies:
            raise InputError(
                f"{study.source}: methods.{variant.method} cannot classify. Those that can are"
                f" {listed(methods_with(lambda method: method.classifies))}."
            )
        if variant.module and not variant.capabilities.any_network:
            raise InputError(
                f"{study.source}: methods.{variant.method} works only on our own network, and not"
                f' on training.network = "{variant.module.reference}". Those that work on any are'
                f" {listed(methods_with(lambda method: method.any_network))}."
            )
        if variant.module and variant.training.residual:
            raise InputError(
                f"{study.source}: training.residual = true is for our own network, and not for"
                f' training.network = "{variant.module.reference}". Write the skip connections'
                " into that module."
            )
        if variant.training.adversarial_radius and not variant.capabilities.adversarial_training:
            able = methods_with(lambda method: method.adversarial_training)
            raise InputError(
                f"{study.source}: training.adversarial_radius is for {listed(able)}."
                f" The posterior of {variant.method} is that of the rows as they are."
            )


def _check_modules(study: Study, design: Design) -> None:
    """Builds a user's network in every shape, so that one that fails does so before any work."""
    by_inputs = {study.inputs[spec]: Replicate(spec, 0, study.seed) for spec in design.data}
    variants = [variant for variant in design.variants if variant.module]
    for cell in starmap(Cell, product(variants, design.architectures, by_inputs.values())):
        shape = f"width {cell.architecture.width} and depth {cell.architecture.depth}"
        with naming(f"{study.source}: training.network, at {shape}"):
            _ = study.network(cell).parameters


def _check_costs(study: Study, design: Design, sizes_key: str) -> None:
    largest, size = design.architectures[-1], study.ensemble_sizes[-1]
    widest = max(design.data, key=study.inputs.__getitem__)
    longest = max(design.data, key=lambda spec: spec.train_size)
    for variant, spec in product(design.variants, (widest, longest)):
        cost = study.cost(Cell(variant, largest, Replicate(spec, 0, study.seed)))
        if cost.refusal:
            shape = f" at grid.widths = {largest.width} and grid.depths = {largest.depth}"
            where = f"methods.{variant.method}{shape if variant.has_architecture else ''}"
            raise InputError(f"{study.source}: {where}: {cost.refusal}")
        if (key := cost.draws_setting) and size > (draws := getattr(variant.config, key)):
            raise InputError(
                f"{study.source}: {sizes_key} = {size} needs more draws than"
                f" methods.{variant.method}.{key} = {draws} gives. Raise {key} to {size}, or"
                f" keep the sizes to {draws}."
            )


def _check_max_replicates(study: Study) -> None:
    if study.max_replicates is None:
        return
    setting = f"{study.source}: max_replicates = {study.max_replicates}"
    if study.max_replicates < study.replicates:
        raise InputError(f"{setting} is below replicates = {study.replicates}.")
    if any(isinstance(spec, TableSpec) for spec in study.data):
        raise InputError(f"{setting} is not for a table, whose replicates all use the same rows.")
