"""Models of tables as a kind of study: a file with `model = true`, or the one of `bdl fit`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from bdl_assets.core.errors import InputError
from bdl_assets.models.fit.candidates import Search
from bdl_assets.models.fit.recipes import MAX_BUDGET, ModelRecipe, RecipeConfig
from bdl_assets.models.fit.training import VERSION
from bdl_assets.models.rows import ModelRows
from bdl_assets.pipeline.stage import Stage
from bdl_assets.pipeline.stages import metrics_stage
from bdl_assets.reporting.answer import Answer
from bdl_assets.reporting.figure import FigureSpec
from bdl_assets.reporting.finding import Paragraph
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.sections import Overview
from bdl_assets.store.schema import tables_in
from bdl_assets.study.blocks import check_keys
from bdl_assets.study.expansion import single_grid
from bdl_assets.study.limits import check_study
from bdl_assets.study.loader import StudyFile
from bdl_assets.study.schema import SINGLE_GRID_KEYS, section
from bdl_assets.study.table import reading_of, table_of_block
from bdl_assets.tabular import report
from bdl_assets.tabular.answer import model_answer
from bdl_assets.tabular.definition import METHOD, STORED_KIND, FoldsSpec, ModelStudy, designs_of
from bdl_assets.tabular.stages import MODEL_STAGE
from bdl_assets.tabular.watching import EVALUATION_STAGE

_OWN_KEYS: dict[str, Any] = {
    "grid": (SINGLE_GRID_KEYS["grid"][0], None),  # without one, our recipes are searched
    "budget": (Annotated[float, Field(gt=0, le=MAX_BUDGET)], 1.0),
    "watch": (str | None, None),
}
_ONLY_WITH_GRID = ("training", "methods", "replicates", "max_replicates")
_MODEL_FITS = """
SELECT fold, saved, method, variant, width, depth, members, members_used, fit_id, key, shard
FROM figure_fits JOIN model_fits USING (study, fit_id)
WHERE study = $study AND figure = $figure ORDER BY saved, variant, fold
"""


class ModelKind:
    stored_names = (STORED_KIND,)
    schema = section("ModelFile", **SINGLE_GRID_KEYS | _OWN_KEYS)
    tables = tables_in(Path(__file__).with_name("tables.sql"))
    sections = report.SECTIONS
    lineage: Mapping[str, str] = {"Fits of the model": _MODEL_FITS}
    open_datasets = None  # a table's replicates share their rows, so more would settle nothing

    def recognises(self, document: Mapping[str, Any]) -> bool:
        return document.get("model") is True

    def build(self, file: StudyFile) -> ModelStudy:
        [block, *others], where = file.checked.data, f"{file.source}: data"
        if others or block.signal != "table":
            raise InputError(f"{file.source}: model = true needs exactly one table.")
        check_keys(block, where)
        fields, watch = file.study_fields, file.checked.watch
        if "grid" in file.document:
            search = _search_of_grid(file)
        elif written := [key for key in _ONLY_WITH_GRID if key in file.document]:
            raise InputError(f"{file.source}: {written[0]} needs a [grid] with widths and depths.")
        else:
            table = file.table or table_of_block(block, where, file.folder, for_sweep=False)
            rows = ModelRows.of(table, file.checked.seed)
            search = Search.of_default_recipes(rows, file.checked.seed, file.checked.budget)
        fields["replicates"] = search.rows.folding.count
        study = ModelStudy(
            **fields,
            search=search,
            designs=designs_of(search, FoldsSpec.of_rows(search.rows, block.file)),
            ensemble_sizes=(1,),
            watched=(file.folder / Path(watch).expanduser(), reading_of(block)) if watch else None,
        )
        if "grid" in file.document:
            check_study(study)
        return study

    def stages(self, study: ModelStudy) -> Sequence[Stage]:
        return [metrics_stage(study), MODEL_STAGE, *([EVALUATION_STAGE] if study.watched else [])]

    def figures(self, study: ModelStudy) -> Sequence[FigureSpec]:
        return report.figures(study.rows.task)

    def answer(self, reader: Reader) -> Answer:
        return model_answer(reader)

    def findings(self, reader: Reader) -> list[Paragraph]:
        return report.paragraphs(reader)

    def overview(self, reader: Reader) -> Overview:
        return report.overview(reader)


def _search_of_grid(file: StudyFile) -> Search:
    """Each architecture and variant is a recipe, with a Gaussian head and no bins."""
    if "budget" in file.document:
        raise InputError(f"{file.source}: budget is for a model without a [grid].")
    [design] = single_grid(file)["designs"]
    for variant in design.variants:
        if variant.method != METHOD or variant.module:
            raise InputError(
                f"{file.source}: model = true needs {METHOD} as the only method, on our network."
            )
        if variant.training.noise_model != "input_dependent":
            raise InputError(
                f'{file.source}: model = true needs training.noise_model = "input_dependent".'
            )
    config = RecipeConfig(head="gaussian", version=VERSION, long=True)
    # Variants that differ only in their members are one recipe, since its share decides those.
    names = {variant.training: variant.name for variant in reversed(design.variants)}
    recipes = tuple(
        ModelRecipe(name, architecture, training, config)
        for training, name in reversed(names.items())
        for architecture in design.architectures
    )
    [block], seed = file.checked.data, file.checked.seed
    table = table_of_block(block, f"{file.source}: data", file.folder, for_sweep=False)
    return Search(ModelRows.of(table, seed), recipes, seed)


MODELS = ModelKind()
