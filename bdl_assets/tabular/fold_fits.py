"""The warehouse as a search's trainer: it keeps each fold's networks as one stored fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import content_id, digest
from bdl_assets.models.fit.search import Ensembles
from bdl_assets.models.fit.training import VERSION, train_recipe
from bdl_assets.pipeline.batches import Advance
from bdl_assets.store.fits import StoredFit, read_arrays, stored_fits, write_fits
from bdl_assets.store.layout import Layout
from bdl_assets.study.cells import Cell
from bdl_assets.tabular.definition import METHOD, ModelStudy, variant_of
from bdl_assets.work.runner import Runner


@dataclass(frozen=True)
class StoringTrainer:
    """It leaves the candidates to the asset `networks`, and trains nothing that is stored."""

    study: ModelStudy
    layout: Layout
    runner: Runner
    advance: Advance

    def train(self, requests: Sequence[Ensembles]) -> list[Array | None]:
        lacking = [
            (request, fold)
            for request in requests
            for fold, fit in enumerate(self._fits(request))
            if fit is None and not request.is_candidate
        ]
        jobs = ((pair, pair[0].job(pair[1])) for pair in lacking)
        for (request, fold), fitted in self.runner.map(train_recipe, jobs) if lacking else ():
            fit_id, key = self._fit_id(request, fold), request.recipe.architecture.key
            write_fits(self.layout, METHOD, key, [fit_id], fitted)
            self.advance(self.study.search_seconds / len(lacking))
        weights: list[Array | None] = []
        for request in requests:
            fits = [fit for fit in self._fits(request) if fit and fit.status != "diverged"]
            weights.append(
                read_arrays(fits)["weights"] if len(fits) == len(request.folds) else None
            )
        return weights

    def describe(self, request: Ensembles) -> Iterator[dict[str, Any]]:
        """The rows of `model_fits`, once they are trained."""
        recipe = request.recipe
        for fold, fit in enumerate(filter(None, self._fits(request))):
            yield {
                "fit_id": self._fit_id(request, fold),
                "fold": -1 - fold if request.blocks else fold,
                "saved": request.is_saved,
                "members": request.members,
                "members_used": request.members,
                "method": METHOD,
                "variant": recipe.name,
                "width": recipe.architecture.width,
                "depth": recipe.architecture.depth,
                "key": request.key(fold),
                "shard": self.layout.relative(fit.shard),
            }

    def _fits(self, request: Ensembles) -> list[StoredFit | None]:
        stored = stored_fits(self.layout, METHOD, request.recipe.architecture.key)
        return [stored.get(self._fit_id(request, fold)) for fold in request.folds]

    def _fit_id(self, request: Ensembles, fold: int) -> str:
        recipe, study = request.recipe, self.study
        cell = Cell(
            variant_of(recipe), recipe.architecture, study.datasets[0 if request.blocks else fold]
        )
        if request.blocks:
            return content_id(
                "block", VERSION, cell.fit_id, fold, digest(request.blocks[fold].tobytes())
            )
        if request.is_candidate:
            return cell.fit_id
        return content_id(
            "fold", VERSION, cell.fit_id, recipe.name, request.members, request.all_rows
        )
