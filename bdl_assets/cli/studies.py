"""`bdl run`, `bdl plan`, `bdl studies` and `bdl init`."""

from typing import Any

import click

from bdl_assets.cli.options import (
    answer_format_option,
    resumable,
    scheduler_option,
    study_argument,
    warehouse_option,
)
from bdl_assets.cli.output import echo_object, echo_table
from bdl_assets.core.errors import RunError


@click.command()
@study_argument
@click.option(
    "--engine",
    type=click.Choice(["auto", "fused", "torch"], case_sensitive=False),
    default="auto",
    help="auto is fused on a CPU and torch on a GPU.",
)
@click.option(
    "--device",
    type=str.lower,
    metavar="[auto|cpu|cuda|cuda:N]",
    default="auto",
    help="auto takes a GPU for the training that a short trial shows to be faster there.",
)
@click.option(
    "--dataset",
    "datasets",
    multiple=True,
    metavar="LABEL",
    help="Train only on these datasets: a label, a pattern such as 'poly02-*', or parts of a label,"
    " such as gaussian or poly02-10db. May be repeated.",
)
@click.option(
    "--race",
    is_flag=True,
    help="Find only what to build, for less: an architecture that is out of contention gets no more"
    " replicates. The report then has no verdicts.",
)
@click.option("--image", metavar="FILE", help="For image-attack: your own photograph.")
@answer_format_option
@scheduler_option
@warehouse_option
def run(study: str, style: str, **options: Any) -> None:
    """Run a preset or a study file (default: quick).

    Stored work is not done again, so a run that was stopped resumes.
    """
    from bdl_assets.defs.run import run_study

    with resumable():
        outcome = run_study(study, progress=True, **options)
    if style == "json":
        names = ("study", "fits", "trained", "answer", "findings", "errors")
        echo_object(
            {name: getattr(outcome, name) for name in names} | {"report": str(outcome.report)}
        )
    else:
        if outcome.fits:
            click.echo(
                f"{outcome.study}: {outcome.fits:,} fits, {outcome.trained:,} trained now.\n"
            )
        click.echo(f"{outcome.answer}\n\nReport: {outcome.report}")
    if outcome.errors:
        raise RunError("\n".join([*outcome.errors, "The other fits are kept, and reported."]))


@click.command()
@study_argument
@warehouse_option
def plan(study: str, warehouse: str | None) -> None:
    """Count the fits to do and estimate their time and disk."""
    from bdl_assets.core.formatting import format_bytes
    from bdl_assets.library import find_study
    from bdl_assets.pipeline.plan import forecast_seconds, make_plan
    from bdl_assets.pipeline.rounds import next_round
    from bdl_assets.store.layout import Layout
    from bdl_assets.work.runner import Runner

    layout, runner = Layout.at(warehouse), Runner("fused", "cpu")
    definition = next_round(find_study(study, layout), layout)
    todo = make_plan(definition, layout, runner.threads)
    seconds = forecast_seconds(definition, todo, runner)
    time = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"
    lines = {
        "study": definition.name,
        "fits": f"{todo.fits:,}",
        "already done": f"{todo.fits - todo.to_train:,}",
        "to do": f"{todo.to_train:,}",
        "ensembles to score": f"{todo.to_score:,}",
        "estimated time": f"{time} (fused engine, {runner.threads} threads)",
        "estimated disk": format_bytes(todo.disk_bytes),
    }
    for label, value in lines.items():
        click.echo(f"{label + ':':<20}{value}")


@click.command()
@warehouse_option
def studies(warehouse: str | None) -> None:
    """List the studies. They are the presets, the files in ./studies and all that were run."""
    from bdl_assets.library import known_studies
    from bdl_assets.store.layout import Layout

    found, problems = known_studies(Layout.at(warehouse))
    rows = [(study.name, study.fits, study.source, study.title) for study in found.values()]
    echo_table(["study", "fits", "from", "title"], rows)
    for problem in problems:
        click.echo(f"Skipped {problem}", err=True)


@click.command()
@click.argument("name")
@warehouse_option
def init(name: str, warehouse: str | None) -> None:
    """Write a commented study file, studies/NAME.toml."""
    from bdl_assets.library import create_study_file

    click.echo(create_study_file(name))
    click.echo(f"Edit it, then try `bdl plan {name}` and `bdl run {name}`.", err=True)
