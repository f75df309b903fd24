"""`bdl suggest` runs a sheet's suggestions as a study, which the table sensor can then renew."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bdl_assets.campaigns.kind import campaign_study
from bdl_assets.campaigns.report import batch_of, campaign_of
from bdl_assets.campaigns.stages import PREDICTIONS
from bdl_assets.core.errors import InputError, RunError
from bdl_assets.core.formatting import printable, slug
from bdl_assets.core.identity import content_id
from bdl_assets.defs.outcome import StudyRun, remembered
from bdl_assets.pipeline.results import open_results
from bdl_assets.store.failures import recording_failure
from bdl_assets.store.layout import Layout
from bdl_assets.tables.header import beside
from bdl_assets.tables.options import Goal, Reading, Roles
from bdl_assets.tables.typed import as_written
from bdl_assets.tabular.design import data_block


@dataclass(frozen=True)
class SuggestedBatch:
    run: StudyRun
    campaign: dict[str, Any]  # its row of `campaigns`, with the results and candidates counted
    rows: list[dict[str, Any]]  # of `suggestions`, in the order of choice
    cells: pd.DataFrame  # of the candidates' file, with their types

    def table(self, *, typed: bool) -> pd.DataFrame:
        """The rows, and then their numbers and whatever is predicted of them."""
        ours = pd.DataFrame(self.rows)[["row", *PREDICTIONS]].dropna(axis=1)
        cells = self.cells.loc[ours["row"]].reset_index(drop=True)
        return beside(cells if typed else as_written(cells), ours)


def suggest_batch(
    file: Path,
    reading: Reading,
    roles: Roles,
    layout: Layout,
    *,
    goal: Goal,
    count: int,
    candidates: Path | None,
    seed: int,
) -> SuggestedBatch:
    """A sheet and its target are one study, which the latest request defines."""
    for path in filter(None, (file, candidates)):
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise InputError(
                f"{path} is not a file, and a study must read it again. Save it first."
            )
    digest = content_id(str(file.resolve()), reading.sheet, roles.target)[:6]
    name = "-".join(filter(None, ["suggest", slug(file.stem)[:25], digest]))
    other_file = {"candidates": str(candidates.resolve())} if candidates else {}
    document = {
        "name": name,
        "title": printable(f"Experiments on {roles.target} in {file.name}")[:300],
        "seed": seed,
        "suggest": {"goal": goal, "count": count} | other_file,
        "data": [data_block(file.resolve(), reading, roles)],
    }
    with recording_failure(layout, name):
        study = campaign_study(document)
        if not (run := remembered(study, layout)):
            from bdl_assets.defs.materialise import materialise_study  # Dagster is slow to import
            from bdl_assets.defs.resources import Compute

            compute = Compute(engine="fused", device="cpu")
            run = materialise_study(study, layout, compute, progress=True)
    with open_results(study, layout) as results:
        campaign, rows = campaign_of(results.reader), batch_of(results.reader)
        if not campaign or results.reader.definition["definition_id"] != study.definition_id:
            raise RunError(f"Another run has just replaced {name}. Run this command again.")
    return SuggestedBatch(run, campaign, rows, study.sheets[-1].cells)
