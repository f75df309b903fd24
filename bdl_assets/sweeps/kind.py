"""What sweeps supply to the shared pipeline."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Annotated, Any, Literal

from pydantic import Field

from bdl_assets.pipeline.stage import Stage
from bdl_assets.reporting.answer import Answer
from bdl_assets.reporting.explorer import explorer_section
from bdl_assets.reporting.figure import CHAINS, FigureSpec, agree
from bdl_assets.reporting.finding import Paragraph
from bdl_assets.reporting.methods_text import data_sentences, methods_section, model_sentences
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.sections import (
    FAILURES,
    FIGURES,
    GRID_DESIGN,
    MISSING,
    Overview,
    grid_size,
)
from bdl_assets.stats.bounds import MARGIN
from bdl_assets.store.schema import tables_in
from bdl_assets.study.expansion import single_grid
from bdl_assets.study.limits import check_study
from bdl_assets.study.loader import StudyFile
from bdl_assets.study.plugins import own_metrics
from bdl_assets.study.schema import OPEN_KEYS, SINGLE_GRID_KEYS, one_or_more, section
from bdl_assets.study.tuning import TUNING_SECTION, with_tuning
from bdl_assets.sweeps.choice import choice_sql
from bdl_assets.sweeps.criteria import JUDGED, JUDGED_SPLITS, Criteria
from bdl_assets.sweeps.figures.catalogue import figures_for
from bdl_assets.sweeps.report import (
    answer,
    claims,
    findings,
    pooled,
    race,
    recommendations,
    tuning,
    uncertainty,
)
from bdl_assets.sweeps.stages import sweep_stages
from bdl_assets.sweeps.study import Sweep
from bdl_assets.sweeps.tuning import tune

VERDICTS_SECTION = section(
    "VerdictsSection",
    metrics=(one_or_more(Literal[tuple(JUDGED)]), None),
    splits=(one_or_more(Literal[tuple(JUDGED_SPLITS)]), None),
    margin=(Annotated[float, Field(gt=0, lt=1)], MARGIN),
)
_RANKS = f"""
SELECT *, tied::INT + (excess = 0)::INT AS rank FROM architectures
UNION ALL BY NAME SELECT *, 3 AS rank FROM ({choice_sql()})
"""
_TUNED_IN_FIGURE = f"""
SELECT DISTINCT tuned.* EXCLUDE (study, edge, tried)
FROM figure_fits JOIN fits USING (study, fit_id) JOIN tuned_settings AS tuned
ON {agree("fits", "tuned", "study, dataset, method, variant, width, depth")}
WHERE fits.study = $study AND figure = $figure ORDER BY ALL
"""
# An inconclusive verdict with a reason has a cause that more replicates would not remove.
_OPEN_DATASETS = """
SELECT DISTINCT dataset FROM verdicts WHERE study = $study
  AND (verdict = 'exploratory' OR verdict = 'inconclusive' AND reason IS NULL)
"""


class SweepKind:
    """The `StudyKind` of a grid that is judged on the claims of Harilal et al. (2021)."""

    stored_names = ("synthetic", "table")
    schema = section(
        "SweepFile",
        **SINGLE_GRID_KEYS | OPEN_KEYS,
        verdicts=(VERDICTS_SECTION, VERDICTS_SECTION()),
        tuning=(TUNING_SECTION, None),
    )
    tables = tables_in(Path(__file__).with_name("tables.sql"))
    sections = (
        pooled.SECTION,
        findings.SECTION,
        claims.SECTION,
        race.SECTION,
        MISSING,
        recommendations.SECTION,
        tuning.SECTION,
        uncertainty.SECTION,
        explorer_section(_RANKS),
        FIGURES,
        FAILURES,
        GRID_DESIGN,
        methods_section(
            data_sentences, model_sentences, tuning.method_sentences, claims.method_sentences
        ),
    )
    lineage: Mapping[str, str] = MappingProxyType({"Tuned settings": _TUNED_IN_FIGURE})
    open_datasets = _OPEN_DATASETS

    def recognises(self, document: Mapping[str, Any]) -> bool:
        """A file that no other kind has recognised is a sweep."""
        return True

    def build(self, file: StudyFile) -> Sweep:
        criteria = Criteria.of_file(file)
        study = Sweep(
            **file.study_fields,
            **single_grid(file),
            criteria=criteria,
            metrics=tuple(own_metrics(file)),
        )
        check_study(study)
        if not (table := file.checked.tuning):
            return study
        designs = with_tuning(study.designs, table.settings, file.source, untuned=table.untuned)
        return replace(study, designs=designs, rules=(tune,))

    def stages(self, study: Sweep) -> list[Stage]:
        return sweep_stages(study)

    def figures(self, study: Sweep) -> list[FigureSpec]:
        return figures_for(study) + [CHAINS] * study.has_chains

    def answer(self, reader: Reader) -> Answer:
        return answer.answer(reader)

    def findings(self, reader: Reader) -> list[Paragraph]:
        return list(findings.paragraphs(reader))

    def overview(self, reader: Reader) -> Overview:
        return Overview(grid_size(reader), claims.tallies(reader))


SWEEPS = SweepKind()
