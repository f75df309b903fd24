"""A study's results in a few plain sentences. They describe means; they are not tests."""

import duckdb
import pandas as pd

from bdl_assets.reports import summary
from bdl_assets.reports.wording import change, count

MODEL = ["dataset", "method", "variant"]


def findings(connection: duckdb.DuckDBPyConnection, study: str) -> list[str]:
    errors = _errors(connection, study)
    sentences = [_best(summary.best_architectures(connection, study))]
    if not errors.empty:
        # Architectures compare only at one ensemble size: the largest of those scored most.
        size = errors.groupby("ensemble_size").size()[::-1].idxmax()
        cells = errors[errors["ensemble_size"] == size]
        chosen = cells.sort_values(["n_diverged", "validation", "depth"]).drop_duplicates(
            [*MODEL, "width"]
        )
        at_chosen = errors.merge(chosen[[*MODEL, "width", "depth"]])
        sentences += [
            _depth(cells, chosen),
            _growth(chosen, "width", MODEL),
            _growth(at_chosen, "ensemble_size", [*MODEL, "width"]),
        ]
    sentences += [
        _failures(summary.fit_counts(connection, study)),
        _gaps(summary.gaps(connection, study)),
    ]
    return [sentence for sentence in sentences if sentence]


def _errors(connection: duckdb.DuckDBPyConnection, study: str) -> pd.DataFrame:
    return connection.execute(
        """
        SELECT dataset, method, variant, width, depth, ensemble_size,
            max(n_diverged) AS n_diverged,
            max(mean) FILTER (split = 'validation') AS validation,
            max(mean) FILTER (split = 'test') AS test
        FROM landscape
        WHERE study = ? AND metric = 'l1' AND isfinite(mean) AND mean > 0
        GROUP BY dataset, method, variant, width, depth, ensemble_size
        HAVING validation IS NOT NULL AND test IS NOT NULL
        """,
        [study],
    ).df()


def _best(best: pd.DataFrame) -> str | None:
    if best.empty:
        return "No architecture has a score yet."
    ratios = best["ratio"].dropna()
    if len(best) == 1:
        row = best.iloc[0]
        floor = f", {row['ratio']:.2f} times the noise floor" if len(ratios) else ""
        return (
            f"Validation rows choose width {row['width']} and depth {row['depth']}: "
            f"its test error (L1) is {row['mean']:#.3g}{floor}."
        )
    if ratios.empty:
        return None
    return (
        f"On {count(len(ratios), 'dataset')}, the architecture chosen on validation rows has a "
        f"test error (L1) of {ratios.min():.2f} to {ratios.max():.2f} times the noise floor."
    )


def _depth(cells: pd.DataFrame, chosen: pd.DataFrame) -> str | None:
    case = [*MODEL, "width"]
    table = cells.pivot(index=case, columns="depth", values="test")
    first, last = table.columns.min(), table.columns.max()
    both = chosen.set_index(case).join(
        table[sorted({first, last})].dropna().add_prefix("at"), how="inner"
    )
    if first == last or both.empty:
        return None
    inner = both["depth"].between(first, last, inclusive="neither").sum()
    shallow, deep = ((both["test"] / both[f"at{end}"]).median() for end in (first, last))
    where = (
        f"a depth strictly between {first} and {last} in {inner:,} of {count(len(both), 'case')}"
        if len(table.columns) > 2
        else f"depth {last} over {first} in {(both['depth'] == last).sum():,} of "
        f"{count(len(both), 'case')}"
    )
    return (
        f"Depth: validation rows choose {where} (a case is one dataset, model and width). "
        f"In the median, the chosen depth's test error is {change(shallow)} than at depth "
        f"{first} and {change(deep)} than at depth {last}."
    )


def _growth(cells: pd.DataFrame, axis: str, case: list[str]) -> str | None:
    """What the whole of an axis gains, and what its last step does."""
    table = cells.pivot(index=case, columns=axis, values="test").sort_index(axis=1)
    values, name = list(table.columns), axis.replace("_", " ")
    if len(values) < 2:
        return None
    starts = sorted({values[0], values[-2]})
    table = table[[*starts, values[-1]]].dropna()
    if table.empty:
        return None
    gains = [f"{change((table[values[-1]] / table[s]).median())} than at {s}" for s in starts]
    return (
        f"{name.capitalize()}: at the chosen depths, test error at {name} {values[-1]} is "
        f"{' and '.join(gains)} (median of {count(len(table), 'case')})."
    )


def _failures(fits: pd.DataFrame) -> str | None:
    total, collapsed, diverged = (fits[key].sum() for key in ("fits", "collapsed", "diverged"))
    if not collapsed and not diverged:
        return None
    return (
        f"Of {count(total, 'fit')}, {collapsed:,} collapsed to a constant (included in the means) "
        f"and {diverged:,} diverged (left out)."
    )


def _gaps(gaps: pd.DataFrame) -> str | None:
    if gaps.empty:
        return None
    return (
        f"The study is incomplete, with {count(gaps['cells'].sum(), 'cell')} of the grid still "
        f"to score and {count(gaps['untrained'].sum(), 'fit')} still to train."
    )
