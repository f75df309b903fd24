"""A candidate's predictions of the rows that its folds held out."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.evaluation.quantiles import Quantiles, Recalibration
from bdl_assets.nets.engine import Engine
from bdl_assets.tabular.definition import Candidate, ModelStudy
from bdl_assets.tabular.model import Component
from bdl_assets.work.recipes import Predictor

_TAIL_INDEX = 4.0  # beyond the errors that were seen; real ones seldom fall off exponentially


@dataclass(frozen=True)
class CrossValidated:
    study: ModelStudy
    candidate: Candidate
    weights: Array  # [fold, member, parameter]
    engine: Engine

    def predict(self, indices: Array) -> Quantiles:
        """The calibrated distribution of these rows, each from the networks that did not see it."""
        predictor, recalibration, _ = self._calibrated
        return predictor.calibrated(predictor.raw(self._outputs(indices)[None]), recalibration)

    @property
    def of_sample(self) -> Quantiles:
        """The same for `ModelRows.sample`."""
        return self._calibrated[2]

    def component(self, share: float, weights: Array) -> Component:
        predictor, recalibration, _ = self._calibrated
        return Component(
            name=self.candidate.variant.name,
            share=share,
            predictor=predictor,
            weights=weights,
            recalibration=recalibration,
        )

    @cached_property
    def _calibrated(self) -> tuple[Predictor, Recalibration, Quantiles]:
        """The recalibration gives the errors' shape to a Gaussian head, and tempers a histogram."""
        rows, predictor = self.study.rows, self.study.predictor(self.candidate)
        outputs, y = self._outputs(rows.sample), rows.y[rows.sample]
        head = predictor.head.tuned(outputs, y, rows.weights[rows.sample])
        predictor = replace(predictor, head=head)
        raw = predictor.raw(outputs[None])
        recalibration = Recalibration.fit(raw.scores(y), rows.masses(rows.sample), _TAIL_INDEX)
        return predictor, recalibration, predictor.calibrated(raw, recalibration)

    def _outputs(self, indices: Array) -> Array:
        """[member, row, output]."""
        rows, predictor = self.study.rows, self.study.predictor(self.candidate)
        outputs = np.empty((self.weights.shape[1], len(indices), predictor.network.outputs))
        for fold in np.unique(folds := rows.folds[indices]):
            x = predictor.features(rows.inputs, indices[folds == fold])
            outputs[:, folds == fold] = predictor.outputs(self.weights[fold], x, self.engine)
        return outputs
