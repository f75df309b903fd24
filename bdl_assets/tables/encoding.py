"""Turning columns into standardised inputs, and finding rows unlike the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.tables.columns import Column, ExposureColumn, NumberColumn
from bdl_assets.tables.disclosure import LEAST_ROWS, smoothed_in_place

MAX_Z_SCORE = 1e4  # a larger input would overflow a network's arithmetic
_DOMINANT = 0.4  # a row that holds this share of an input's variance stands out in its covariances
_RIDGE = 0.01  # added to the covariance's eigenvalues
_RADIUS_FACTOR = 1.25  # times the distance of the farthest training row


@dataclass(frozen=True)
class Encoding:
    """The map from a table to inputs. Models save it, so each field must keep its name."""

    columns: tuple[Column, ...]
    mean: Array  # [input]
    std: Array
    whitening: Array  # [input, input], for the Mahalanobis distance
    radius: float  # a row at a greater distance is an extrapolation

    @classmethod
    def learn(cls, columns: Sequence[Column], raw: Array, *, smooth: bool = False) -> Self:
        """With `smooth`, as for a model, the moments are those of the inputs' smoothed curves."""
        rows, known = len(raw), raw
        if smooth:
            known = np.column_stack([smoothed_in_place(each) for each in raw.T])
        varies = np.nanmax(known, axis=0) > np.nanmin(known, axis=0)
        encoding = cls(
            columns=tuple(columns),
            mean=np.nanmean(known, axis=0),
            std=np.where(varies, np.nanstd(known, axis=0), 1),
            whitening=np.eye(raw.shape[1]),
            radius=0.0,
        )
        x = encoding.standardised(known) * encoding._measured
        encoding = encoding.with_covariance(x.T.astype(float) @ x / rows, rows)
        radius = _RADIUS_FACTOR * float(np.linalg.norm(encoding.whitened(raw), axis=1).max())
        return replace(encoding, radius=radius)

    @property
    def covariance(self) -> Array:
        """Of the standardised inputs."""
        return np.linalg.inv(self.whitening @ self.whitening.T) - _RIDGE * np.eye(len(self.mean))

    def telltale_inputs(self, rows: float) -> Array:
        """Marks the inputs that single out a few of so many rows, as a rare category's does."""
        is_indicator = np.isclose(np.square(self.std), self.mean * (1 - self.mean), atol=0)
        rare = is_indicator & (np.minimum(self.mean, 1 - self.mean) * rows < LEAST_ROWS - 0.5)
        firsts = np.unique(owners(self.columns), return_index=True)[1]
        for at, column in zip(firsts, self.columns, strict=True):
            if isinstance(column, NumberColumn):
                ends = (np.array([column.low, column.high]) - self.mean[at]) / self.std[at]
                # Ends within two deviations of each other are not those of the farthest row.
                rare[at] |= np.square(ends).max() > _DOMINANT * rows or np.ptp(ends) < 1.9
        return rare

    def with_covariance(self, covariance: Array, rows: float) -> Self:
        """Distances are then measured by this covariance of so many rows.

        A telltale input's covariances with other columns would spell out its few rows. So the part
        that such inputs explain is kept only within each column.
        """
        rare, column = self.telltale_inputs(rows), owners(self.columns)
        inverse = np.linalg.pinv(covariance[np.ix_(rare, rare)], rcond=1e-6, hermitian=True)
        explained = covariance[:, rare] @ inverse @ covariance[rare]
        variances, axes = np.linalg.eigh(covariance - explained * (column[:, None] != column))
        return replace(self, whitening=axes / np.sqrt(variances.clip(0) + _RIDGE))

    def extrapolating(self, values: list[Array], raw: Array) -> Array:
        """Marks the rows that have an unseen value, or lie far from the training rows."""
        unseen = [column.unseen(each) for column, each in zip(self.columns, values, strict=True)]
        distances = np.linalg.norm(self.whitened(raw), axis=1)  # Mahalanobis's
        return np.any(unseen, axis=0) | (distances > self.radius)

    def standardised(self, raw: Array) -> Array:
        z_scores = np.nan_to_num((raw - self.mean) / self.std, copy=False)
        return z_scores.clip(-MAX_Z_SCORE, MAX_Z_SCORE).astype(np.float32)

    def whitened(self, raw: Array) -> Array:
        """Inputs that are uncorrelated in the training rows, with a variance of about 1."""
        return (self.standardised(raw) * self._measured) @ self.whitening

    @property
    def _measured(self) -> Array:
        """An exposure may be of any size, and effects only repeat what other inputs say."""
        exposure = np.array([isinstance(each, ExposureColumn) for each in self.columns])
        return ~(exposure[owners(self.columns)] | learnt_inputs(self.columns))


def raw_inputs(
    columns: Sequence[Column], values: list[Array], order: Literal["C", "F"] = "C"
) -> Array:
    """Fortran's order is faster, but it rounds sums in another way, which ids would show."""
    blocks = [column.inputs(each) for column, each in zip(columns, values, strict=True)]
    inputs = np.empty((len(blocks[0]), sum(block.shape[1] for block in blocks)), order=order)
    return np.concatenate(blocks, axis=1, out=inputs)


def owners(columns: Sequence[Column]) -> Array:
    """[input]: the index of the column that it comes from."""
    return np.repeat(np.arange(len(columns)), [column.width for column in columns])


def learnt_inputs(columns: Sequence[Column]) -> Array:
    """Marks the inputs that are effects, or say how well those are known."""
    return np.concatenate([np.arange(c.width)[::-1] < c.learnt_inputs for c in columns])
