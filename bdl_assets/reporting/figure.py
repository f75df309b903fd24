"""A figure: what is known of it before it is drawn, and the record of the queries behind it.

Dagster loads this on every run, so it leaves matplotlib to `render`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import duckdb
import pandas as pd

from bdl_assets.core.formatting import escape_formula

Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class FigureSpec:
    name: str
    title: str
    description: str
    # The dotted name of a module with `read(Source) -> fit ids` and `draw(Tables) -> Figure`.
    module: str
    version: int = 1  # raise it when the drawing changes


@dataclass(frozen=True)
class Drawn:
    results_id: str  # of the results that it shows
    files: dict[str, bytes]  # by what follows the figure's name, such as "png" or "cells.csv"
    queries: str
    fit_ids: list[str]


CHAINS = FigureSpec(
    name="chains",
    title="The worst chains",
    description=(
        "Each sampler's fit with the largest R-hat, at the point where that is largest, with a"
        " colour for each chain. Chains that have converged overlap (left), and each holds an even"
        " share of all ranks (right). Long chains are thinned here, but not for the diagnostics."
        " ESS is the lesser of the bulk and tail effective sample sizes."
    ),
    module="bdl_assets.reporting.chains",
)
"""It applies to a study of any kind that has Markov chains."""


def literal(value: object) -> str:
    """A value as SQL, quoted by DuckDB itself."""
    return str(duckdb.ConstantExpression(value))


def agree(table: str, other: str, columns: str) -> str:
    """SQL for a join in which NULLs agree, as a method without an architecture needs."""
    names = columns.split(", ")
    return " AND ".join(f"{table}.{name} IS NOT DISTINCT FROM {other}.{name}" for name in names)


def one_of(columns: Iterable[str], rows: pd.DataFrame) -> str:
    """A condition that holds where the columns equal those of one of the rows."""
    names = list(columns)
    values = [", ".join(map(literal, row)) for row in rows[names].itertuples(index=False)]
    if not values:
        return "false"
    return f"({', '.join(names)}) IN (\n    (" + "),\n    (".join(values) + "))"


def csv_files(data: Tables) -> dict[str, bytes]:
    return {name: _csv(table) for name, table in data.items()}


def _csv(table: pd.DataFrame) -> bytes:
    """Leaves out binary columns, such as images, which are saved as separate files."""
    table = table.drop(columns=[name for name in table if _is_binary(table[name])])
    text = table.select_dtypes(["object", "str", "category"])
    safe = table.assign(**{name: column.map(escape_formula) for name, column in text.items()})
    return safe.to_csv(index=False, float_format="%.7g", lineterminator="\r\n").encode()


def _is_binary(column: pd.Series) -> bool:
    return len(column) > 0 and isinstance(column.iloc[0], bytes | bytearray)


@dataclass
class Source:
    """One study's results, and a record of what was asked of them."""

    connection: duckdb.DuckDBPyConnection
    study: str
    figure: str = ""
    data: Tables = field(default_factory=dict)
    statements: dict[str, str] = field(default_factory=dict)

    @property
    def in_study(self) -> str:
        return f"study = {literal(self.study)}"

    @property
    def script(self) -> str:
        return "\n\n".join(f"-- {name}\n{sql};" for name, sql in self.statements.items())

    def query(self, name: str, sql: str) -> pd.DataFrame:
        self.statements[name] = sql.strip()
        self.data[name] = self.connection.execute(self.statements[name]).df()
        return self.data[name]

    def fits_behind(self, name: str, keys: str) -> list[str]:
        """The fits that agree in the columns `keys` with a row of the named query."""
        rows = self.connection.execute(
            f"""SELECT fit_id FROM (FROM fits WHERE {self.in_study}) AS fits
            SEMI JOIN ({self.statements[name]}) AS shown ON {agree("fits", "shown", keys)}
            ORDER BY fit_id"""
        ).fetchall()
        return [fit_id for (fit_id,) in rows]
