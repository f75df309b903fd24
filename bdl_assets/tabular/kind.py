"""Models of tables as a kind of study: a file with `model = true`, or the one of `bdl fit`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bdl_assets.pipeline.stage import Stage
from bdl_assets.pipeline.stages import metrics_stage
from bdl_assets.reporting.answer import Answer
from bdl_assets.reporting.figure import FigureSpec
from bdl_assets.reporting.finding import Paragraph
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.sections import Overview
from bdl_assets.store.schema import tables_in
from bdl_assets.study.expansion import single_grid
from bdl_assets.study.limits import check_study
from bdl_assets.study.loader import StudyFile
from bdl_assets.study.schema import SINGLE_GRID_KEYS, section
from bdl_assets.tabular import report
from bdl_assets.tabular.answer import model_answer
from bdl_assets.tabular.definition import STORED_KIND, ModelStudy, check_model_study
from bdl_assets.tabular.stages import MODEL_STAGE

_MODEL_FITS = """
SELECT fold, saved, method, variant, width, depth, members, members_used, fit_id, key, shard
FROM figure_fits JOIN model_fits USING (study, fit_id)
WHERE study = $study AND figure = $figure ORDER BY saved, fold
"""


class ModelKind:
    stored_names = (STORED_KIND,)
    schema = section("ModelFile", **SINGLE_GRID_KEYS)
    tables = tables_in(Path(__file__).with_name("tables.sql"))
    sections = report.SECTIONS
    lineage: Mapping[str, str] = {"Fits of the model": _MODEL_FITS}
    open_datasets = None  # a table's replicates share their rows, so more would settle nothing

    def recognises(self, document: Mapping[str, Any]) -> bool:
        return document.get("model") is True

    def build(self, file: StudyFile) -> ModelStudy:
        study = ModelStudy(**file.study_fields, **single_grid(file))
        check_study(study)
        check_model_study(study)
        return study

    def stages(self, study: ModelStudy) -> Sequence[Stage]:
        return [metrics_stage(study), MODEL_STAGE]

    def figures(self, study: ModelStudy) -> Sequence[FigureSpec]:
        return report.FIGURES

    def answer(self, reader: Reader) -> Answer:
        return model_answer(reader)

    def findings(self, reader: Reader) -> list[Paragraph]:
        return report.paragraphs(reader)

    def overview(self, reader: Reader) -> Overview:
        return report.overview(reader)


MODELS = ModelKind()
