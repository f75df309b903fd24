"""Suggestions as a kind of study: a file with [suggest], or the one of `bdl suggest`."""

from collections.abc import Mapping
from typing import Any, ClassVar

import tomlkit

from bdl_assets.campaigns import report
from bdl_assets.campaigns.stages import SUGGESTIONS_STAGE, TABLES
from bdl_assets.campaigns.study import SCHEMA, STORED_KIND, CampaignStudy, build_study
from bdl_assets.pipeline.stage import Stage
from bdl_assets.pipeline.stages import metrics_stage
from bdl_assets.reporting.figure import FigureSpec
from bdl_assets.study.loader import StudyFile, check_document

_SHEETS = """
SELECT file, candidates_file, target, goal, seed, definition_id
FROM campaigns JOIN studies USING (study) JOIN figures USING (study)
WHERE study = $study AND figure = $figure
"""


class CampaignKind:
    stored_names = (STORED_KIND,)
    schema = SCHEMA
    tables = TABLES
    sections = report.SECTIONS
    lineage: ClassVar[Mapping[str, str]] = {"Sheets": _SHEETS}
    open_datasets = None

    build = staticmethod(build_study)
    answer = staticmethod(report.answer)
    findings = staticmethod(report.paragraphs)
    overview = staticmethod(report.overview)

    def recognises(self, document: Mapping[str, Any]) -> bool:
        return "suggest" in document

    def stages(self, study: CampaignStudy) -> list[Stage]:
        return [metrics_stage(study), SUGGESTIONS_STAGE]

    def figures(self, study: CampaignStudy) -> list[FigureSpec]:
        return [report.PROGRESS, report.CANDIDATES]


CAMPAIGNS = CampaignKind()


def campaign_study(document: dict[str, Any]) -> CampaignStudy:
    """The warehouse keeps the document as text, to run the study again by name."""
    name = document["name"]
    checked = check_document(document, CAMPAIGNS, name)
    return build_study(StudyFile(CAMPAIGNS, document, checked, tomlkit.dumps(document), name))
