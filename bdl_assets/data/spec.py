"""What defines a synthetic dataset."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from bdl_assets.core.identity import content_id
from bdl_assets.data.signals import OF_ANY_DIMENSION, Signal, named_signal, polynomial, waves

VERSION = 1  # of the generator


@dataclass(frozen=True)
class DataSpec:
    signal: str
    order: int | None  # of a polynomial
    noise: str
    snr_db: float
    centre_noise: bool = True
    train_size: int = 1024
    validation_size: int = 256
    test_size: int = 1024
    ood_size: int = 256
    # A user's own signal, and a hash of its values, which stands for it in ids.
    custom: Signal | None = field(default=None, compare=False)
    fingerprint: str | None = None

    dimensions: int = 1  # of waves or a ridge
    synthetic: ClassVar[bool] = True
    classes: ClassVar[int] = 0
    box: ClassVar[tuple[float, float]] = (-1.0, 1.0)  # that every input lies in

    def inputs(self, seed: int) -> int:
        return self.truth(seed).inputs

    def truth(self, seed: int) -> Signal:
        if self.order is not None:
            return polynomial(self.order, seed)
        if self.signal in OF_ANY_DIMENSION:
            return waves(self.dimensions, seed, ridge=self.signal == "ridge")
        return self.custom or named_signal(self.signal)

    @property
    def sizes(self) -> dict[str, int]:
        return {
            "train": self.train_size,
            "validation": self.validation_size,
            "test": self.test_size,
            "ood": self.ood_size,
        }

    @cached_property
    def label(self) -> str:
        """Such as poly03-gaussian-20db; what differs from the defaults is appended."""
        signal = self.signal.replace(":", ".") if self.order is None else f"poly{self.order:02d}"
        if self.signal in OF_ANY_DIMENSION:
            signal += f"{self.dimensions}d"
        snr = repr(self.snr_db).removesuffix(".0").replace("-", "minus")
        parts = [signal, self.noise, f"{snr}db"]
        if not self.centre_noise:
            parts.append("uncentred")
        parts += [
            f"{split}{size}"
            for split, size in self.sizes.items()
            if size != getattr(DataSpec, f"{split}_size")
        ]
        return "-".join(parts)


@dataclass(frozen=True)
class Replicate:
    """One drawing of a spec's points."""

    spec: DataSpec
    number: int
    seed: int

    @cached_property
    def dataset_id(self) -> str:
        return content_id("dataset", VERSION, self.spec, self.number, self.seed)
