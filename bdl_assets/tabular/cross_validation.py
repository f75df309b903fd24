"""A candidate's predictions of the rows that its folds held out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.nets.engine import Engine
from bdl_assets.tabular.components import ClassComponent, Component, NumberComponent
from bdl_assets.tabular.definition import ModelCandidate, ModelStudy


@dataclass(frozen=True)
class CrossValidated:
    study: ModelStudy
    candidate: ModelCandidate
    weights: Array  # [fold, member, parameter]
    engine: Engine

    @property
    def component(self) -> Component:
        """These networks, calibrated on `ModelRows.sample`."""
        return self._calibrated[0]

    def predict(self, indices: Array) -> Any:
        """The calibrated prediction of these rows, each by the networks that did not see it."""
        return self.component.of_outputs(self._outputs(indices)[None])

    @property
    def of_sample(self) -> Any:
        """The same for `ModelRows.sample`."""
        return self._calibrated[1]

    @cached_property
    def _calibrated(self) -> tuple[Component, Any]:
        rows, outputs = self.study.rows, self._outputs(self.study.rows.sample)
        kind: type[Component] = ClassComponent if rows.table.classes else NumberComponent
        component = kind.calibrated(
            self.candidate.variant.name,
            self.study.predictor(self.candidate),
            self.weights,
            outputs,
            rows.y[rows.sample],
            rows.masses(rows.sample),
        )
        return component, component.of_outputs(outputs[None])

    def _outputs(self, indices: Array) -> Array:
        """[member, row, output]."""
        rows, predictor = self.study.rows, self.study.predictor(self.candidate)
        outputs = np.empty((self.weights.shape[1], len(indices), predictor.network.outputs))
        for fold in np.unique(folds := rows.folds[indices]):
            x = predictor.features(rows.inputs, indices[folds == fold])
            outputs[:, folds == fold] = predictor.outputs(self.weights[fold], x, self.engine)
        return outputs
