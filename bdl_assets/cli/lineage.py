"""`bdl lineage`."""

from difflib import get_close_matches

import click

from bdl_assets.cli.options import reading, warehouse_option
from bdl_assets.cli.output import echo_table
from bdl_assets.core.errors import InputError

_SHOWN = """
FROM figure_fits JOIN fits USING (study, fit_id)
JOIN (SELECT study, dataset_id, seed FROM datasets) USING (study, dataset_id)
WHERE study = $study AND figure = $figure
"""
_SECTIONS = {
    "Datasets": f"SELECT DISTINCT dataset, replicate, seed, dataset_id {_SHOWN} ORDER BY ALL",
    "Fits": f"""
        SELECT dataset, replicate, method, variant, width, depth, status, fit_id, key, shard
        {_SHOWN} ORDER BY ALL""",
}


@click.command()
@click.argument("study")
@click.argument("figure")
@warehouse_option
def lineage(study: str, figure: str, warehouse: str | None) -> None:
    """Trace a figure to its queries, fits, datasets and seeds."""
    from bdl_assets.kinds import KINDS
    from bdl_assets.reporting.kind import kind_named
    from bdl_assets.store.migrations import upgrade_tables

    with reading(warehouse) as connection:
        studies = upgrade_tables(connection).sql("SELECT study, kind FROM studies").fetchall()
        kind = kind_named(_require("study", study, studies)[1], KINDS)
        drawn = connection.execute(
            "SELECT figure, path, queries FROM figures WHERE study = ?", [study]
        ).fetchall()
        _, path, queries = _require(f"figure of {study}", figure, drawn)
        click.echo(f"{study}/figures/{figure}: {path}\n\nQueries\n\n{queries.strip()}")
        for title, query in (_SECTIONS | dict(kind.lineage)).items():
            rows = connection.execute(query, {"study": study, "figure": figure}).fetchall()
            if not rows:
                continue
            click.echo(f"\n{title} ({len(rows):,})\n")
            echo_table([column[0] for column in connection.description], rows)


def _require(what: str, name: str, rows: list[tuple]) -> tuple:
    by_name = {row[0]: row for row in rows}
    if name not in by_name:
        close = "".join(f" Did you mean {match}?" for match in get_close_matches(name, by_name, 1))
        known = ", ".join(sorted(by_name)) or "none"
        raise InputError(f"The warehouse has no {what} named {name!r}.{close} It has: {known}.")
    return by_name[name]
