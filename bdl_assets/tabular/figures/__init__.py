"""A model's figures. In each module, `read` runs the SQL and `draw` plots the results."""

from bdl_assets.reporting.figure import Source

NO_MODEL = "Nothing to draw yet: the model has not been made."


def search_fits(source: Source) -> list[str]:
    """The choice of a candidate depends on every fit of the search."""
    return _fit_ids(source, "fits")


def model_and_search_fits(source: Source) -> list[str]:
    """Predictions come from the folds' fits, whose architecture the search chose."""
    return sorted(search_fits(source) + _fit_ids(source, "model_fits"))


def _fit_ids(source: Source, table: str) -> list[str]:
    rows = source.connection.sql(f"SELECT fit_id FROM {table} WHERE {source.in_study} ORDER BY ALL")
    return [fit_id for (fit_id,) in rows.fetchall()]
