"""What a model's report is made of: its findings, figures and sections."""

from collections.abc import Iterator

from bdl_assets.core.formatting import count, listed
from bdl_assets.models.tasks import Task
from bdl_assets.reporting import sections
from bdl_assets.reporting.caveats import caveats
from bdl_assets.reporting.figure import FigureSpec
from bdl_assets.reporting.finding import Paragraph, read_findings, topic_of
from bdl_assets.reporting.methods_text import data_sentences, methods_section
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.sections import Overview, Section
from bdl_assets.tabular.answer import SHARED_TABLE, TABLE, WARNING, what_was_built
from bdl_assets.tabular.class_check import ClassCheck
from bdl_assets.tabular.comparison import read_comparison
from bdl_assets.tabular.targets import report_of
from bdl_assets.tabular.wording import size_in_words

_RECIPES = (
    "SELECT count(DISTINCT (variant, width, depth)) AS recipes FROM fits WHERE study = $study"
)
_CANDIDATES = """
SELECT variant, width, depth, steps, share, members
FROM candidates LEFT JOIN (
    SELECT study, variant, width, depth, sum(members_used)::BIGINT AS members
    FROM model_fits WHERE saved GROUP BY ALL
) USING (study, variant, width, depth)
WHERE study = $study ORDER BY chosen DESC, share DESC, excess, variant, width, depth
"""

_FIGURES = (
    FigureSpec(
        name="baselines",
        title="The model against the baselines",
        description="The error on held-out rows, each predicted by a model that"
        " it did not help to choose. All have the same folds and columns. A shorter bar is better,"
        " but the findings say whether a gap is more than noise.",
        module="bdl_assets.tabular.figures.baselines",
        version=3,
    ),
    FigureSpec(
        name="coverage",
        title="Does the coverage hold?",
        description="Left: observed against nominal coverage over all held-out rows. Each row's"
        " interval or set is calibrated on the other folds (in time, the earlier ones), so the two"
        " agree unless the folds differ. A set is never empty, so it holds more at low levels."
        " Right: the harder test, the level 90% in regions of the data."
        " The grey binomial band holds 95% of results if the model is calibrated, so among"
        " many regions a few lie outside it by chance. Orange marks those that fall short even"
        " allowing for their number.",
        module="bdl_assets.tabular.figures.coverage",
        version=5,
    ),
)
_EXPLANATIONS = (
    FigureSpec(
        name="importance",
        title="Which inputs matter?",
        description="A: how much the mean absolute error, or the log loss, rises on held-out rows"
        " when a column is shuffled, with 95% bounds. Grey columns are not shown to matter. B: how"
        " much that changes the predicted deviation, or the entropy. Both describe the model, not"
        " causes.",
        module="bdl_assets.tabular.figures.importance",
        version=2,
    ),
    FigureSpec(
        name="effects",
        title="The effects of the main inputs",
        description="The mean prediction for a sample of rows, when one column is set to each"
        " value and the others stay. The band spans the folds' networks. Those share most of their"
        " rows, so the real uncertainty is larger.",
        module="bdl_assets.tabular.figures.effects",
        version=2,
    ),
)
_SEARCH = FigureSpec(
    name="search",
    title="The search over recipes",
    description="A recipe is an encoding, a head, a size (width × depth) and a training length."
    " Its loss scores the whole predicted distribution on held-out rows. A recipe that is worse"
    " alone can still earn a share, if it errs on other rows than the best does.",
    module="bdl_assets.tabular.figures.search",
    version=5,
)


def figures(task: Task) -> list[FigureSpec]:
    return [*_EXPLANATIONS, *_FIGURES, report_of(task).figure, _SEARCH]


def _method_sentences(reader: Reader) -> Iterator[str]:
    candidates = reader.rows(_CANDIDATES)
    kept = [
        f"{row['variant']} ({size_in_words(row['width'], row['depth'])},"
        f" {count(row['steps'], 'step')}, weight {row['share']:.0%})"
        for row in candidates
        if row["share"]
    ]
    if kept:
        yield (
            f"We compared {count(len(candidates), 'candidate')} on held-out rows, in"
            f" {count(reader.definition['replicates'], 'fold')}. The model is made of these"
            f" ensembles, with sizes as width × depth: {listed(kept)}."
            " It was calibrated on out-of-fold predictions."
            " Baselines were compared with it by t tests paired by fold, corrected for the overlap"
            " of the folds (Nadeau and Bengio 2003)."
        )


def _design(reader: Reader) -> sections.Values:
    recipes = [
        row | {"size": size_in_words(row["width"], row["depth"])}
        for row in reader.rows(_CANDIDATES)
    ]
    return {"recipes": recipes, "built": what_was_built(reader)} if recipes else None


SECTIONS = (
    Section(
        name="findings",
        title="Findings",
        template="tabular/templates/findings.html",
        read=lambda report: {"findings": paragraphs(report, shared=True)},
    ),
    sections.MISSING,
    sections.FIGURES,
    sections.FAILURES,
    Section("design", "The study", "tabular/templates/design.html", _design),
    methods_section(data_sentences, _method_sentences),
)


def paragraphs(reader: Reader, *, shared: bool = False) -> list[Paragraph]:
    """Those that are `shared` travel with the model, and so quote no cell of its table."""
    if comparison := read_comparison(reader):
        # The comparison is computed anew, so that it cannot contradict the answer.
        hidden = ("baselines", WARNING, TABLE if shared else SHARED_TABLE)
        stored = [each for each in read_findings(reader) if each.name not in hidden]
        classes = ClassCheck.read(reader)
        findings = [comparison.finding, *(classes.findings if classes else []), *stored]
        return [
            Paragraph(
                topic_of(TABLE if each.name == SHARED_TABLE else each.name),
                *each.statement.split("\n", 1),
            )
            for each in findings
        ]
    return [Paragraph("No model", "The model has not been made yet."), *caveats(reader)]


def overview(reader: Reader) -> Overview:
    results = {"Model": built} if (built := what_was_built(reader)) else {}
    [size] = reader.rows(_RECIPES)
    folds = reader.definition["replicates"]
    return Overview(f"{count(size['recipes'], 'recipe')} × {folds} folds", results)
