"""Reading [[experiment]] blocks, and refusing those that could not be analysed."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from bdl_assets.core.errors import InputError
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.experiments.study import (
    EXPERIMENT_KINDS,
    Experiment,
    ExperimentStudy,
    cell_settings,
)
from bdl_assets.inference.settings import MAX_DRAWS
from bdl_assets.study.expansion import DesignBlock, check_size, expand
from bdl_assets.study.limits import check_study
from bdl_assets.study.loader import StudyFile
from bdl_assets.study.schema import (
    ARCHITECTURE_KEYS,
    DESIGN_KEYS,
    GROWTH_KEYS,
    TOP_KEYS,
    Name,
    as_list,
    lower_case,
    one_or_more,
    section,
)
from bdl_assets.study.table import TableSpec
from bdl_assets.work.measuring import Attacks

_ATTACKS_SECTION = section(
    "AttacksSection",
    radii=(one_or_more(float, gt=0, le=1e6), ...),
    steps=(Annotated[int, Field(ge=1, le=1000)], Attacks.steps),
    restarts=(Annotated[int, Field(ge=1, le=100)], Attacks.restarts),
    points=(Annotated[int, Field(ge=2, le=4096)], Attacks.points),
)
_KindName: Any = Annotated[Literal[tuple(EXPERIMENT_KINDS)], BeforeValidator(lower_case)]
_EXPERIMENT_BLOCK = section(
    "ExperimentBlock",
    kind=(_KindName, ...),
    name=(Name | None, None),
    grid=(section("ArchitecturesSection", **ARCHITECTURE_KEYS), ...),
    attacks=(_ATTACKS_SECTION, None),
    **DESIGN_KEYS,
)
SCHEMA = section(
    "ExperimentsFile",
    **TOP_KEYS,
    **GROWTH_KEYS,
    ensemble_size=(Annotated[int, Field(ge=1, le=MAX_DRAWS)], 40),
    experiment=(one_or_more(_EXPERIMENT_BLOCK), ...),
)


def build_study(file: StudyFile) -> ExperimentStudy:
    pairs = zip(file.checked.experiment, as_list(file.document["experiment"]), strict=True)
    blocks = [
        DesignBlock(
            checked,
            written,
            where=f"{file.source}: experiment[{number}]",
            prefix=checked.name or checked.kind,
        )
        for number, (checked, written) in enumerate(pairs, start=1)
    ]
    check_size(file, blocks, ensemble_sizes=1)
    study = ExperimentStudy(
        **file.study_fields,
        designs=tuple(_experiment(file, block) for block in blocks),
        ensemble_sizes=(file.checked.ensemble_size,),
    )
    check_study(study, "ensemble_size")
    for first, second in combinations(study.designs, 2):
        _check_distinct(first, second, file.source)
    return study


def _experiment(file: StudyFile, block: DesignBlock) -> Experiment:
    design, attacks = expand(file, block), None
    if settings := block.checked.attacks:
        radii = tuple(sorted(set(settings.radii)))
        attacks = Attacks(radii, **settings.model_dump(exclude={"radii"}))
    experiment = Experiment(
        data=design.data,
        widths=design.widths,
        depths=design.depths,
        variants=design.variants,
        name=block.prefix,
        kind=block.checked.kind,
        attacks=attacks,
    )
    if need := next(_unmet_needs(experiment, file.checked.seed), None):
        raise InputError(f'{block.where}: kind = "{experiment.kind}" needs {need}.')
    return experiment


def _unmet_needs(experiment: Experiment, seed: int) -> Iterator[str]:
    kind, data = EXPERIMENT_KINDS[experiment.kind], experiment.data
    yield from _unmet_axes(experiment)
    if any(isinstance(spec, TableSpec) for spec in data):
        yield "synthetic data or digits, and no table"
    if kind.needs_signal and not all(isinstance(spec, SyntheticSpec) for spec in data):
        yield "synthetic data"
    if kind.draws_curves and any(spec.inputs(seed) != 1 for spec in data):
        yield "a signal with one input"
    if kind.needs_attacks and not experiment.attacks:
        yield "[experiment.attacks] with radii"
    if experiment.attacks and not kind.needs_attacks:
        yield "no [experiment.attacks]"
    if "dimensions" in kind.axes and {spec.signal for spec in data} != {"waves", "ridge"}:
        yield 'the signals "waves" and "ridge"'
    radii = {variant.training.adversarial_radius for variant in experiment.variants}
    if "adversarial_radius" in kind.axes and 0 not in radii:
        yield "adversarial_radius = 0 among its values"


def _unmet_axes(experiment: Experiment) -> Iterator[str]:
    """Datasets that differ off the axes are analysed apart, so each group must span the axes."""
    axes = EXPERIMENT_KINDS[experiment.kind].axes
    data, architectures, variants = experiment.data, experiment.architectures, experiment.variants
    models = [cell_settings(data[0], each, variants[0]) for each in architectures]
    models += [cell_settings(data[0], architectures[0], each) for each in variants]
    groups: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for spec in data:
        settings = cell_settings(spec, architectures[0], variants[0])
        off_axes = tuple(value for key, value in settings.items() if key not in axes)
        groups.setdefault(off_axes, []).append(settings)

    def count_values(axis: str, cells: list[dict[str, Any]]) -> int:
        return len({settings[axis] for settings in cells})

    scope = " for each kind of data" if len(groups) > 1 else ""
    for axis, fewest in axes.items():
        in_data = min(count_values(axis, group) for group in groups.values())
        if max(in_data, count_values(axis, models)) < fewest:
            yield f"at least {fewest} values of {axis}{scope}"
    for group in groups.values():
        if len(group) != math.prod(count_values(axis, group) for axis in axes):
            yield "the same dimensions and train_size for both signals"


def _check_distinct(first: Experiment, second: Experiment, source: str) -> None:
    """A fit has one row in `fits`, so it can belong to only one experiment."""
    both = f"{source}: the experiments {first.name} and {second.name}"
    if first.name == second.name:
        raise InputError(f"{both} have the same name. Give each a different name.")
    first_settings = {variant.settings_id for variant in first.variants}
    if (
        set(first.data) & set(second.data)
        and set(first.architectures) & set(second.architectures)
        and any(variant.settings_id in first_settings for variant in second.variants)
    ):
        raise InputError(
            f"{both} ask for the same fit. Put them in two studies, which will share it."
        )
