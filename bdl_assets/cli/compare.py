"""`bdl compare`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bdl_assets.cli.options import reading, warehouse_option
from bdl_assets.cli.output import echo_csv, echo_object, echo_text_table
from bdl_assets.core.errors import InputError
from bdl_assets.core.typesetting import latex_text, markdown_text

if TYPE_CHECKING:
    from bdl_assets.sweeps.compare.comparison import Comparison


@click.command()
@click.argument("study")
@click.argument("other", required=False, metavar="[STUDY]")
@click.option(
    "--metric",
    help="A coverage, or one in which lower is better. Default: the study's leading one.",
)
@click.option(
    "--split",
    type=click.Choice(["test", "ood"], case_sensitive=False),
    help="Default: the study's leading one.",
)
@click.option(
    "--format",
    "style",
    type=click.Choice(["table", "markdown", "latex", "csv", "json"], case_sensitive=False),
    default="table",
    help="latex needs the package booktabs; csv and json are not rounded.",
)
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="A .png or .pdf file for the plot. Default: compare.png beside the study's report.",
)
@warehouse_option
def compare(
    study: str,
    other: str | None,
    metric: str | None,
    split: str | None,
    style: str,
    plot: Path | None,
    warehouse: str | None,
) -> None:
    """Rank the methods and variants of one or two studies, paired by replicate."""
    from bdl_assets.core.files import write_output
    from bdl_assets.core.ownership import Ledger
    from bdl_assets.library import stored_name
    from bdl_assets.reporting.reader import Reader
    from bdl_assets.reporting.render import images
    from bdl_assets.store.layout import Layout
    from bdl_assets.store.migrations import upgrade_tables
    from bdl_assets.sweeps.compare import figure
    from bdl_assets.sweeps.compare.comparison import Comparison
    from bdl_assets.sweeps.compare.scores import read_paired

    if plot and plot.suffix.lower() not in (".png", ".pdf"):
        raise InputError(f"--plot {plot} must end in .png or .pdf.")
    layout = Layout.at(warehouse)
    studies = [stored_name(each, layout) for each in (study, other) if each]
    with reading(warehouse) as connection:
        scores = read_paired(upgrade_tables(connection), layout, studies, metric, split)
        alpha = min(Reader(connection, name).definition["alpha"] for name in studies)
    comparison = Comparison(scores, alpha)
    _echo(comparison, style)
    png, pdf = images(lambda: figure.draw(comparison))
    if plot:
        write_output(plot, pdf if plot.suffix.lower() == ".pdf" else png)
    else:
        plot = layout.report(studies[0]).with_name("-".join(["compare", *studies[1:]]) + ".png")
        Ledger(plot.parent).write({plot.name: png})
    click.echo(f"Plot: {plot}", err=True)


def _echo(comparison: "Comparison", style: str) -> None:
    scores, tables = comparison.scores, (comparison.models_table(), comparison.pairs_table())
    rows = {"models": list(comparison.model_rows()), "pairs": list(comparison.pair_rows())}
    if style == "json":
        about = {"metric": scores.metric, "split": scores.split, "ratios": scores.is_ratio}
        more = {"critical_difference": comparison.critical_difference, "notes": scores.notes}
        echo_object(
            about | rows | {"architectures": scores.architectures.to_dict("records")} | more
        )
    elif style == "csv":
        for index, records in enumerate(rows.values()):
            sys.stdout.write("\n" * index)
            echo_csv(list(records[0]), [list(record.values()) for record in records])
        click.echo("".join(f"{note}\n" for note in scores.notes), err=True, nl=False)
    elif style == "latex":
        captions = (
            comparison.caption("In bold"),
            "Each pair, with bounds and p-values that hold for all pairs at once.",
        )
        for table, caption in zip(tables, captions, strict=True):
            compact = r"\centering\footnotesize\setlength{\tabcolsep}{2.5pt}"
            lines = [r"\begin{table}", compact, rf"\caption{{{latex_text(caption)}}}"]
            click.echo("\n".join([*lines, table.latex(), r"\end{table}"]))
    elif style == "markdown":
        caption = markdown_text(comparison.caption("In bold"))
        click.echo("\n\n".join([tables[0].markdown(), caption, tables[1].markdown()]))
    else:
        echo_text_table(tables[0])
        click.echo(f"\n{click.wrap_text(comparison.caption('Starred'), 100)}\n")
        echo_text_table(tables[1])
