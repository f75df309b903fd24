"""A study of experiments: what each experiment varies, and how its fits are measured."""

from dataclasses import asdict, dataclass
from typing import Any

from bdl_assets.data.spec import DataSpec
from bdl_assets.nets.architecture import Architecture
from bdl_assets.study.cells import Design, Variant
from bdl_assets.study.definition import Study
from bdl_assets.work.measuring import Attacks, Probe

_DATA_SETTINGS = (
    "signal",
    "order",
    "noise",
    "snr_db",
    "centre_noise",
    "dimensions",
    "random_labels",
)


@dataclass(frozen=True)
class ExperimentKind:
    """What one kind of experiment varies and measures."""

    axes: dict[str, int]  # the settings that it varies, with the fewest values that each needs
    needs_signal: bool = False  # it measures errors against the true signal
    draws_curves: bool = False  # it plots predictions along a single input
    needs_attacks: bool = False
    compares_attacks: bool = False  # it runs every attack, and not only PGD


EXPERIMENT_KINDS = {
    "decomposition": ExperimentKind({"width": 2, "train_size": 3, "steps": 2}, needs_signal=True),
    "capacity": ExperimentKind({"width": 3}, needs_signal=True, draws_curves=True),
    "training_time": ExperimentKind({"steps": 2}),
    "random_labels": ExperimentKind({"random_labels": 2, "steps": 2}),
    "double_descent": ExperimentKind({"width": 3}, needs_signal=True),
    "dimension": ExperimentKind({"signal": 2, "dimensions": 2, "train_size": 2}, needs_signal=True),
    "batch_size": ExperimentKind({"batch_size": 2}, needs_signal=True, draws_curves=True),
    "bands": ExperimentKind({"train_size": 2}, needs_signal=True, draws_curves=True),
    "attacks": ExperimentKind({}, needs_attacks=True, compares_attacks=True),
    "adversarial_training": ExperimentKind(
        {"adversarial_radius": 2, "steps": 2}, needs_attacks=True
    ),
}


@dataclass(frozen=True, kw_only=True)
class Experiment(Design):
    """One [[experiment]] block of a study file."""

    name: str
    kind: str  # a key of EXPERIMENT_KINDS
    attacks: Attacks | None = None

    def probe(self, variant: Variant, ensemble_size: int) -> Probe:
        """What to measure of the variant's fits."""
        kind = EXPERIMENT_KINDS[self.kind]
        return Probe(
            draws=1 if variant.deterministic else ensemble_size,
            curve=kind.draws_curves,
            attacks=self.attacks,
            every_attack=kind.compares_attacks,
        )


@dataclass(frozen=True, kw_only=True)
class ExperimentStudy(Study):
    designs: tuple[Experiment, ...]

    @property
    def stored_kind(self) -> str:
        return "experiments"

    @property
    def identity(self) -> list[object]:
        return [
            (
                experiment.name,
                experiment.kind,
                experiment.attacks,
                [spec.identity for spec in experiment.data],
                experiment.widths,
                experiment.depths,
            )
            for experiment in self.designs
        ]

    @property
    def ensemble_size(self) -> int:
        """The number of draws behind every measurement."""
        return self.ensemble_sizes[0]


def cell_settings(spec: DataSpec, architecture: Architecture, variant: Variant) -> dict[str, Any]:
    """Everything that distinguishes one cell from another, apart from its replicate."""
    return (
        {key: getattr(spec, key, None) for key in _DATA_SETTINGS}
        | {f"{split}_size": size for split, size in spec.sizes.items()}
        | asdict(architecture)
        | asdict(variant.training)
        | {"method": variant.method, "config": repr(variant.config)}
    )
