"""The kinds of experiment: what each varies, and what it needs of a study file."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from bdl_assets.core.errors import InputError
from bdl_assets.data.spec import DataSpec
from bdl_assets.nets.architecture import Architecture
from bdl_assets.study.cells import Product, Variant
from bdl_assets.work.measuring import Probe


@dataclass(frozen=True)
class Kind:
    axes: dict[str, int]  # what it varies, and the fewest values of each
    signal: bool = False  # whether it needs a known one
    curve: bool = False  # whether it draws functions of one input
    attacks: bool = False


KINDS = {
    "decomposition": Kind({"width": 2, "train_size": 3, "steps": 2}, signal=True),
    "capacity": Kind({"width": 3}, signal=True, curve=True),
    "training_time": Kind({"steps": 2}),
    "random_labels": Kind({"random_labels": 2, "steps": 2}),
    "double_descent": Kind({"width": 3}, signal=True),
    "dimension": Kind({"signal": 2, "dimensions": 2, "train_size": 2}, signal=True),
    "batch_size": Kind({"batch_size": 2}, signal=True, curve=True),
    "bands": Kind({"train_size": 2}, signal=True, curve=True),
    "attacks": Kind({}, attacks=True),
    "adversarial_training": Kind({"adversarial_radius": 2, "steps": 2}, attacks=True),
}


def design(spec: DataSpec, architecture: Architecture, variant: Variant) -> dict[str, Any]:
    """Everything that sets one cell apart from another, but for its replicate."""
    data = ("signal", "order", "noise", "snr_db", "centre_noise", "dimensions", "random_labels")
    return (
        {key: getattr(spec, key, None) for key in data}
        | {f"{split}_size": size for split, size in spec.sizes.items()}
        | asdict(architecture)
        | asdict(variant.training)
        | {"method": variant.method, "config": repr(variant.config)}
    )


def probe(experiment: Product, variant: Variant, draws: int) -> Probe:
    curve, every_attack = KINDS[experiment.kind].curve, experiment.kind == "attacks"
    return Probe(1 if variant.plain else draws, curve, experiment.attacks, every_attack)


def check_experiment(experiment: Product, seed: int, where: str) -> None:
    kind, data, variants = KINDS[experiment.kind], experiment.data, experiment.variants
    shapes = experiment.architectures
    others = [design(data[0], shape, variants[0]) for shape in shapes]
    others += [design(data[0], shapes[0], variant) for variant in variants]
    cases: dict[tuple, list[dict[str, Any]]] = {}
    for spec in data:
        own = design(spec, shapes[0], variants[0])
        cases.setdefault(tuple(v for k, v in own.items() if k not in kind.axes), []).append(own)

    def count(axis: str, designs: list[dict[str, Any]]) -> int:
        return len({one[axis] for one in designs})

    each = " for each kind of data" * (len(cases) > 1)
    needs = {
        f"at least {least} values of {axis}{each}": all(
            max(count(axis, own), count(axis, others)) >= least for own in cases.values()
        )
        for axis, least in kind.axes.items()
    } | {
        "the same dimensions and train_size for both signals": all(
            len(own) == math.prod(count(axis, own) for axis in kind.axes) for own in cases.values()
        ),
        "synthetic data or digits, and no table": all(spec.signal != "table" for spec in data),
        "synthetic data": not kind.signal or all(spec.synthetic for spec in data),
        "a signal with one input": not kind.curve or all(s.inputs(seed) == 1 for s in data),
        "[experiment.attacks] with radii": not kind.attacks or bool(experiment.attacks),
        "no [experiment.attacks]": kind.attacks or not experiment.attacks,
        'the signals "waves" and "ridge"': "dimensions" not in kind.axes
        or {spec.signal for spec in data} == {"waves", "ridge"},
        "adversarial_radius = 0 among its values": "adversarial_radius" not in kind.axes
        or any(not variant.training.adversarial_radius for variant in variants),
    }
    for need, met in needs.items():
        if not met:
            raise InputError(f'{where}: kind = "{experiment.kind}" needs {need}.')
