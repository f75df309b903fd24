"""The stages that every study has: its metrics, its figures and its report."""

import logging
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from bdl_assets.core.ownership import InTheWayError, Ledger
from bdl_assets.pipeline.checks import check_scores, score_checks_of
from bdl_assets.pipeline.kind import Kinds
from bdl_assets.pipeline.results import Results
from bdl_assets.pipeline.stage import Link, Markdown, Stage, StageContext, StageResult
from bdl_assets.pipeline.traces import store_traces
from bdl_assets.reporting.figure import FigureSpec
from bdl_assets.store.failures import clear_failure
from bdl_assets.store.layout import Layout
from bdl_assets.store.publish import publish
from bdl_assets.store.reader import attach
from bdl_assets.study.definition import Study

METRICS, REPORT = "metrics", "report"

_COUNTS = """
SELECT (SELECT count(*) FROM fits WHERE study = $study) AS fits,
       (SELECT count(*) FROM scores WHERE study = $study) AS scores,
       (SELECT count(*) FROM missing WHERE study = $study) AS missing_cells
"""


def all_stages(study: Study, kinds: Kinds) -> list[Stage]:
    """The stages of the study's kind, then its figures, then its report.

    The report renews the index of all studies, for which it needs all the kinds.
    """
    *earlier, last = study.kind.stages(study)
    stages = [*earlier, replace(last, run=partial(_with_answer, last.run))]
    figures = [
        Stage(
            name=f"figures/{spec.name}",
            description=spec.description,
            tool="matplotlib",
            run=partial(_figure, spec),
            after=[METRICS, stages[-1].name],
        )
        for spec in study.kind.figures(study)
    ]
    report = Stage(
        name=REPORT,
        description="One HTML file with the findings, the figures and what is missing.",
        tool="html",
        run=partial(_report, kinds),
        after=[figure.name for figure in figures],
    )
    return [*stages, *figures, report]


def stages_before(stage: Stage, stages: Sequence[Stage]) -> list[Stage]:
    """Those that it depends on, directly or not, in the order in which they run."""
    names = set(stage.after)
    for each in reversed(stages):
        if each.name in names:
            names.update(each.after)
    return [each for each in stages if each.name in names]


def metrics_stage(
    study: Study, derive: Sequence[Callable[[StageContext[Any], Results], None]] = ()
) -> Stage:
    """The first stage of every kind. Each of `derive` adds rows of its own to the scores."""
    return Stage(
        name=METRICS,
        description="The DuckDB tables, with whatever part of the grid is scored.",
        tool="duckdb",
        run=partial(_metrics, derive),
        after=[f"{method}/ensembles" for method in study.methods],
        checks=score_checks_of(study),
    )


def _metrics(
    derive: Sequence[Callable[[StageContext[Any], Results], None]], context: StageContext[Study]
) -> StageResult:
    with context.results() as results:
        store_traces(results)
        for add_rows in derive:
            add_rows(context, results)
        [counts] = results.reader.rows(_COUNTS)
        tables = ", ".join(["fits", "scores", "landscape", "findings", *context.study.kind.tables])
        metadata: dict[str, Any] = {"path": context.layout.database, "tables": tables} | counts
        outcome = StageResult(results.results_id, metadata, list(check_scores(results)))
    publish(context.layout)
    return outcome


def _with_answer(
    run: Callable[[StageContext[Any]], StageResult], context: StageContext[Study]
) -> StageResult:
    outcome = run(context)
    with context.results() as results:
        context.drawings.start(results)
        return replace(outcome, metadata={**_answer(results), **outcome.metadata})


def _answer(results: Results) -> dict[str, str | Markdown]:
    """The headline stands apart, since Dagster shows Markdown only after a click."""
    answer, findings = results.summary
    return {
        "headline": answer.headline,
        "answer": Markdown(answer.as_markdown(findings)),
    }


def _figure(spec: FigureSpec, context: StageContext[Study]) -> StageResult:
    files = context.drawings.figure(context.study, context.layout, spec)
    image = f"data:image/png;base64,{b64encode(files.preview.read_bytes()).decode()}"
    return StageResult(
        files.results_id,
        {
            "preview": Markdown(f"![{spec.title}]({image})"),
            "path": files.png,
            "lineage": f"bdl lineage {context.study.name} {spec.name}",
        },
    )


def _report(kinds: Kinds, context: StageContext[Study]) -> StageResult:
    from bdl_assets.reporting.page import study_page

    study, layout = context.study, context.layout
    with context.results() as results:
        figures, folder = study.kind.figures(study), layout.figures(study.name)
        ledger = Ledger(folder.parent)
        foreign = set(folder.glob("*")) - set(ledger.paths())
        page = study_page(results.reader, study.kind, figures, folder, results.summary, foreign)
        ledger.write({layout.report(study.name).name: page.encode()})
        clear_failure(layout, study.name)
        write_index(layout, kinds, {study.name: results.summary[0].headline})
        _remove_other_figures(ledger, figures)
        return StageResult(
            results.results_id,
            {
                # `bdl ui` serves it there. Without a host, it also works through a tunnel.
                "report": Link(f"/{layout.relative(layout.report(study.name))}"),
                **_answer(results),
                "path": layout.report(study.name),
            },
        )


def _remove_other_figures(ledger: Ledger, figures: Sequence[FigureSpec]) -> None:
    """Removes those that no longer apply."""
    current = tuple(f"figures/{spec.name}." for spec in figures)
    ledger.remove(name for name in ledger.names("figures/") if not name.startswith(current))


def write_index(layout: Layout, kinds: Kinds, headlines: Mapping[str, str] | None = None) -> None:
    """`headlines` are those that the caller has at hand, by study."""
    from bdl_assets.reporting.page import index_page

    # Under the lock, or a slower run could put back an index without another's study.
    with layout.lock(), attach(layout.snapshot) as connection:
        page = index_page(connection, kinds, layout.reports, headlines)
        try:
            Ledger(layout.reports).write({"index.html": page.encode()})
        except InTheWayError:  # every report can be read without it
            logging.getLogger(__name__).warning(
                f"bdl-assets did not write {layout.reports / 'index.html'}, and left it as it is."
                " Move it to get an index of the reports."
            )
