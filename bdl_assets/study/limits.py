"""What a method cannot do on any machine is refused with the study file."""

from bdl_assets.errors import InputError
from bdl_assets.study.model import Cell, Study


def check_methods(study: Study) -> None:
    largest, size = study.architectures[-1], study.ensemble_sizes[-1]
    replicate = max(study.datasets[:: study.replicates], key=lambda one: study.inputs[one.spec])
    for variant in study.variants:
        cost = study.cost(Cell(variant, largest, replicate))
        if cost.refusal:
            raise InputError(
                f"{study.source}: methods.{variant.method} at grid.widths = {largest.width} and"
                f" grid.depths = {largest.depth}: {cost.refusal}"
            )
        if (key := cost.draws_setting) and size > (draws := getattr(variant.config, key)):
            raise InputError(
                f"{study.source}: grid.ensemble_sizes = {size} needs more draws than"
                f" methods.{variant.method}.{key} = {draws} gives. Raise {key} to {size}, or"
                f" keep the sizes to {draws}."
            )


def check_model(study: Study) -> None:
    noises = {variant.training.noise_model for variant in study.variants}
    for met, need in (
        (len(study.data) == 1 and not study.data[0].synthetic, "exactly one table"),
        (study.methods == ("deep_ensemble",), "deep_ensemble as the only method"),
        (noises == {"input_dependent"}, 'training.noise_model = "input_dependent"'),
    ):
        if study.model and not met:
            raise InputError(f"{study.source}: model = true needs {need}.")
