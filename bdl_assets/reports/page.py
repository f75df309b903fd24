"""A study's report: one HTML file that needs nothing else."""

from base64 import b64encode
from pathlib import Path
from typing import Any

import duckdb
import jinja2

from bdl_assets.errors import InputError
from bdl_assets.reports import summary
from bdl_assets.reports.catalogue import FIGURES, Shape
from bdl_assets.reports.findings import findings
from bdl_assets.reports.wording import count

MEDIA_TYPES = {".png": "image/png", ".pdf": "application/pdf", ".csv": "text/csv"}


def study_page(connection: duckdb.DuckDBPyConnection, study: str, folder: Path) -> str:
    """`folder` holds `<figure>.png`, `<figure>.pdf` and `<figure>.<query>.csv`."""

    def rows(sql: str) -> list[dict[str, Any]]:
        return connection.sql(sql, params=[study]).to_arrow_table().to_pylist()

    definition = rows("SELECT * FROM studies WHERE study = ?")
    if not definition:
        raise InputError(f"The warehouse has no study {study!r}. `bdl run {study}` makes it.")
    datasets = rows("SELECT DISTINCT dataset, signal FROM datasets WHERE study = ? ORDER BY ALL")
    methods = rows(
        """SELECT method, count(DISTINCT variant) AS variants
        FROM settings WHERE study = ? GROUP BY ALL ORDER BY ALL"""
    )
    settings = rows(
        """SELECT method, key,
            list(DISTINCT value ORDER BY value) AS values
        FROM settings WHERE study = ? GROUP BY ALL ORDER BY ALL"""
    )
    shape = Shape(
        methods=tuple(row["method"] for row in methods),
        variants=max((row["variants"] for row in methods), default=1),
        signals=tuple(sorted({row["signal"] for row in datasets})),
        replicates=definition[0]["replicates"],
    )
    drawn = {row["figure"]: row["queries"] for row in rows("FROM figures WHERE study = ?")}
    figures = [_figure(name, drawn[name], folder) for name in FIGURES if name in drawn]
    undrawn = [spec for spec in FIGURES.values() if spec.applies(shape) and spec.name not in drawn]

    return (
        _templates()
        .get_template("study.html")
        .render(
            study=definition[0],
            shape=shape,
            datasets=datasets,
            settings=settings,
            findings=findings(connection, study),
            best=summary.best_architectures(connection, study).to_dict("records"),
            fits=summary.fit_counts(connection, study).to_dict("records"),
            gaps=summary.gaps(connection, study).to_dict("records"),
            figures=figures,
            undrawn=undrawn,
        )
    )


def _figure(name: str, queries: str, folder: Path) -> dict[str, Any]:
    return {
        "spec": FIGURES[name],
        "queries": queries,
        "png": folder / f"{name}.png",
        "pdf": folder / f"{name}.pdf",
        "tables": sorted(folder.glob(f"{name}.*.csv")),
    }


def _embedded(path: Path) -> str:
    return f"data:{MEDIA_TYPES[path.suffix]};base64,{b64encode(path.read_bytes()).decode()}"


def _number(value: float | None, spec: str = "#.3g") -> str:
    return "–" if value is None or value != value else format(value, spec)


def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bdl_assets.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"embedded": _embedded, "number": _number, "counted": count}
    return environment
