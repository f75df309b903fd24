"""The parts of a study: a product of data, architectures and variants, and each fit in it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bdl_assets.core.identity import content_id, digest, random_key
from bdl_assets.data.spec import DataSpec, Replicate
from bdl_assets.inference import METHODS
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Architecture
from bdl_assets.work.measuring import Attacks


@dataclass(frozen=True)
class Variant:
    """A method with one combination of the swept settings."""

    method: str
    name: str
    training: Training
    config: Any

    @cached_property
    def settings_id(self) -> str:
        return content_id(self.method, METHODS[self.method].VERSION, self.training, self.config)

    @property
    def plain(self) -> bool:
        """Whether it is one ordinary network, whose draws are all alike."""
        return self.method == "mc_dropout" and not self.config.rate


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
        """Variants share a key, which pairs the comparisons between them."""
        return random_key(self.replicate.dataset_id, self.variant.method, self.architecture.key)


@dataclass(frozen=True)
class Product:
    """The whole of an ordinary study, or one experiment."""

    data: tuple[DataSpec, ...]
    widths: tuple[int, ...]
    depths: tuple[int, ...]
    variants: tuple[Variant, ...]
    name: str = ""
    kind: str = ""  # of experiment
    attacks: Attacks | None = None

    @property
    def architectures(self) -> list[Architecture]:
        return [Architecture(width, depth) for width in self.widths for depth in self.depths]

    @property
    def models(self) -> int:
        """The fits to one replicate of one dataset."""
        return len(self.variants) * len(self.widths) * len(self.depths)
