"""The parts of a study: factorial designs, and the cells that they are made of."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from bdl_assets.core.identity import content_id, digest, random_key
from bdl_assets.core.plugins import Plugin
from bdl_assets.data.spec import DataSpec, Replicate
from bdl_assets.inference import method_named
from bdl_assets.inference.black_box import BlackBoxConfig
from bdl_assets.inference.method import Capabilities
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Architecture
from bdl_assets.nets.likelihood import Likelihood

OUR_NETWORK = "mlp"
NO_SHAPE = "width:depth"  # the key in `settings` that marks a method without an architecture
TUNED = "tuned"  # the first part of a tuned variant's name
UNTUNED = "untuned"  # and of its twin's, which keeps the defaults


def is_tuned(variant: str) -> bool:
    return variant.partition(",")[0] == TUNED


@dataclass(frozen=True)
class Variant:
    """A method with one combination of the swept settings."""

    method: str
    name: str
    training: Training
    config: Any
    module: Plugin | None = None  # a user's network, in place of our perceptron
    # A tuned variant is never trained itself. Its cells get these, which have its name.
    candidates: tuple["Variant", ...] = field(default=(), compare=False, repr=False)
    tuned: tuple[str, ...] = ()  # the settings in which they differ

    @property
    def model(self) -> tuple[str, str]:
        return self.method, self.name

    @property
    def recipes(self) -> tuple["Variant", ...]:
        """The variants that its cells may have."""
        return self.candidates or (self,)

    @cached_property
    def settings_id(self) -> str:
        if self.candidates:
            return content_id([candidate.settings_id for candidate in self.candidates])
        version = method_named(self.method, self.config).VERSION
        module = [self.module] if self.module else []
        return content_id(self.method, version, self.training, self.config, *module)

    @property
    def is_black_box(self) -> bool:
        return isinstance(self.config, BlackBoxConfig)

    @property
    def has_architecture(self) -> bool:
        return self.capabilities.has_architecture(self.config)

    @property
    def settings(self) -> dict[str, Any]:
        """Its rows of the table `settings`."""
        # The first two keys have a colon, which no argument's name has.
        shape = {} if self.has_architecture else {NO_SHAPE: "none"}
        if self.is_black_box:
            function = {"module:function": self.config.function.reference}
            return shape | function | dict(self.config.settings)
        if shape:
            return shape | asdict(self.config)
        network = {}
        if self.module or f"network={OUR_NETWORK}" in self.name.split(","):
            network["network"] = self.module.reference if self.module else OUR_NETWORK
        return asdict(self.training) | asdict(self.config) | network

    @property
    def capabilities(self) -> Capabilities:
        return method_named(self.method, self.config).CAPABILITIES

    @property
    def temperature(self) -> float | None:
        """That of its Markov chains, if it has any."""
        return self.capabilities.temperature(self.config)

    @property
    def is_reference(self) -> bool:
        """Whether it samples the posterior itself, exactly."""
        return self.capabilities.reference and all(each.temperature == 1 for each in self.recipes)

    @property
    def deterministic(self) -> bool:
        """Whether it is one ordinary network, whose draws are all alike."""
        return all(self.capabilities.deterministic(each.config) for each in self.recipes)


@dataclass(frozen=True)
class Cell:
    """One fit that a study asks for."""

    variant: Variant
    architecture: Architecture
    replicate: Replicate

    @cached_property
    def fit_id(self) -> str:
        parts = (self.replicate.dataset_id, self.variant.settings_id, self.architecture.key)
        return digest(" ".join(parts).encode())

    @property
    def key(self) -> int:
        """Variants share a random key, which pairs the comparisons between them."""
        return random_key(self.replicate.dataset_id, self.variant.method, self.architecture.key)

    @property
    def is_trial(self) -> bool:
        """Whether it is on a tuning replicate, and serves only to choose settings."""
        return self.replicate.number < 0

    @property
    def likelihood(self) -> Likelihood:
        return self.variant.training.likelihood(self.replicate.spec.classes)


@dataclass(frozen=True)
class Design:
    """A full factorial design: every dataset with every width, depth and variant."""

    data: tuple[DataSpec, ...]
    widths: tuple[int, ...]
    depths: tuple[int, ...]
    variants: tuple[Variant, ...]

    @property
    def architectures(self) -> list[Architecture]:
        return [Architecture(width, depth) for width in self.widths for depth in self.depths]

    @property
    def fits_per_replicate(self) -> int:
        """The number of fits to one replicate of one dataset."""
        return len(self.variants) * len(self.widths) * len(self.depths)
