"""The stage `suggestions`: it asks the library for the next batch, and stores the answer."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa

from bdl_assets.campaigns.study import CampaignStudy, blaming
from bdl_assets.core.formatting import printable
from bdl_assets.nets.cores import usable_cores
from bdl_assets.pipeline.stage import Stage, StageContext, StageResult
from bdl_assets.pipeline.stages import METRICS
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import readable_manifests
from bdl_assets.store.schema import tables_in
from bdl_assets.tables.typed import as_written

if TYPE_CHECKING:
    from bdl_assets.models.suggestions.campaign import Campaign

VERSION = 1  # raise it when the library would suggest otherwise
TABLES = tables_in(Path(__file__).with_name("tables.sql"))
PREDICTIONS = ["mean", "lower", "upper", "chance"]


def _campaign(study: CampaignStudy) -> "Campaign":
    from bdl_assets.models.suggestions.campaign import Campaign  # SciPy is slow to import

    sheet, *others = study.sheets
    with blaming(study.file, *study.paths):
        campaign = Campaign.of(sheet, study.roles, *others)
        campaign.check(study.count)
    return campaign


def _check_request(study: CampaignStudy, layout: Layout) -> None:
    """A new request that cannot be met replaces nothing.

    One that was met before is left to fail in the stage. The study then follows its changed sheet,
    so that the tables lose the suggestions that no longer hold.
    """
    if not any(stored.text == study.text for stored in readable_manifests(layout)):
        _campaign(study)


def _run(context: StageContext[CampaignStudy]) -> StageResult:
    with context.results() as results:
        derived = results.derived("suggestions", VERSION, *TABLES)
    if not derived.is_stored():
        derived.write(*_tables(context.study))
    return StageResult(derived.results_id)


def _tables(study: CampaignStudy) -> list[pd.DataFrame]:
    """In the order of tables.sql."""
    campaign = _campaign(study)
    with blaming(study.file, *study.paths):
        suggested = campaign.suggest(study.goal, study.count, study.seed, usable_cores())
    notes = {
        note.text.keys if study.file else note.text.flags: note.matters
        for note in suggested.notes
        if note.shown
    }
    summary = {
        "goal": study.goal,
        "target": campaign.roles.target,
        "file": printable(str(study.paths[0])),
        "candidates_file": printable(str(study.paths[-1])),
        "best": suggested.best,
        "outlook": suggested.outlook,
        "notes": list(notes),
        "cautions": [text for text, matters in notes.items() if matters],
    }
    candidates = suggested.predictions.reindex(columns=PREDICTIONS).reset_index(names="row")
    cells = as_written(campaign.candidates.iloc[suggested.chosen]).to_dict("records")
    batch = candidates.iloc[suggested.chosen].assign(
        choice=range(1, len(cells) + 1),
        cells=pd.arrays.ArrowExtensionArray(pa.array(cells, pa.map_(pa.string(), pa.string()))),
    )
    results = pd.DataFrame({"row": campaign.y.index, "y": campaign.y.to_numpy()})
    return [pd.DataFrame([summary]), results, candidates, batch]


SUGGESTIONS_STAGE = Stage(
    name="suggestions",
    description="The candidates to run next, given the results in the sheet.",
    tool="scipy",
    run=_run,
    after=[METRICS],
    preflight=_check_request,
)
