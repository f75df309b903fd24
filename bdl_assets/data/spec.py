"""What every source of data says of itself, and one replicate drawn from it."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar

from bdl_assets.core.identity import changed_fields, content_id
from bdl_assets.data.dataset import Dataset

VERSION = 1  # of the generators
# Every dataset id of format 1 hashes these keys, whether or not its source has them.
_ALWAYS_HASHED = {"order": None, "noise": "", "snr_db": 0.0}


@dataclass(frozen=True)
class DataSpec(ABC):
    """A source of datasets: a synthetic signal, the digits, or a user's table."""

    signal: str  # as a study file names the source
    _: KW_ONLY
    train_size: int = 1024
    validation_size: int = 256
    test_size: int = 1024
    ood_size: int = 256

    classes: ClassVar[int] = 0  # 0 if the target is a number
    box: ClassVar[tuple[float, float]]  # the range of every input

    @property
    @abstractmethod
    def label(self) -> str:
        """Its name in tables and in partition keys."""

    @abstractmethod
    def inputs(self, seed: int) -> int: ...

    @abstractmethod
    def draw(self, number: int, seed: int) -> Dataset:
        """The rows of the replicate with this number."""

    @property
    def sizes(self) -> dict[str, int]:
        return {
            "train": self.train_size,
            "validation": self.validation_size,
            "test": self.test_size,
            "ood": self.ood_size,
        }

    @property
    def overlap(self) -> float:
        """How far its replicates share their rows, as `stats.bounds.Differences` takes it."""
        return 0.0

    def sizes_of(self, number: int, seed: int) -> dict[str, int]:
        """The sizes of one replicate's splits, for a source whose replicates differ in them."""
        return self.sizes

    @property
    def identity(self) -> dict[str, Any]:
        """What stands for it in ids."""
        return {"signal": self.signal} | _ALWAYS_HASHED | changed_fields(self)

    @property
    def columns(self) -> dict[str, Any]:
        """What the warehouse's table `datasets` says of it."""
        return {"dataset": self.label, "signal": self.signal, "poly_order": None}


@dataclass(frozen=True)
class Replicate:
    """One drawing of a spec's rows."""

    spec: DataSpec
    number: int
    seed: int

    @cached_property
    def dataset_id(self) -> str:
        return content_id("dataset", VERSION, self.spec.identity, self.number, self.seed)

    @cached_property
    def sizes(self) -> dict[str, int]:
        return self.spec.sizes_of(self.number, self.seed)

    def draw(self) -> Dataset:
        return self.spec.draw(self.number, self.seed)
