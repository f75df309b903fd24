"""scikit-learn's handwritten digits (Alpaydin and Kaynak): 8 × 8 pixels from 0 to 1."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import ClassVar

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.data.dataset import Dataset, Split
from bdl_assets.data.spec import DataSpec

IMAGES, SIDE = 1797, 8
SIZES = {"train_size": 1024, "validation_size": 256, "test_size": 512, "ood_size": 256}


@dataclass(frozen=True, kw_only=True)
class DigitsSpec(DataSpec):
    signal: str = "digits"
    random_labels: bool = False  # of the training images
    classes: ClassVar[int] = 10
    box: ClassVar[tuple[float, float]] = (0.0, 1.0)

    def inputs(self, seed: int) -> int:
        return SIDE**2

    @cached_property
    def label(self) -> str:
        sizes = [f"{k}{size}" for k, size in self.sizes.items() if size != SIZES[f"{k}_size"]]
        return "-".join(["digits-random" if self.random_labels else "digits", *sizes])

    def draw(self, number: int, seed: int) -> Dataset:
        """A replicate's shuffle of the images. Its ood rows are test images rotated by 90°."""
        x, y = _images()
        order = generator("digits", number, seed).permutation(IMAGES)
        cuts = np.cumsum([self.test_size, self.validation_size, self.train_size])
        test, validation, train, _ = np.split(order, cuts)
        labels = generator("labels", number, seed).integers(self.classes, size=len(train))
        ood = test[: self.ood_size]
        rotated = np.rot90(x[ood].reshape(-1, SIDE, SIDE), axes=(1, 2)).reshape(len(ood), -1)
        splits = {
            "train": (x[train], labels if self.random_labels else y[train]),
            "validation": (x[validation], y[validation]),
            "test": (x[test], y[test]),
            "ood": (rotated, y[ood]),
        }
        return {name: Split(x, y, np.full(len(y), np.nan)) for name, (x, y) in splits.items()}


@cache
def _images() -> tuple[Array, Array]:
    from sklearn.datasets import load_digits  # slow to import

    x, y = load_digits(return_X_y=True)
    return x / 16, y.astype(np.int64)
