"""A study in a few small tables, for the findings and the page."""

import duckdb
import pandas as pd


def best_architectures(connection: duckdb.DuckDBPyConnection, study: str) -> pd.DataFrame:
    """Per dataset, the model with the least validation L1, and its test L1.

    Each architecture competes at its largest scored ensemble size, since the least of several
    sizes is mostly luck. One with diverged replicates loses: its mean is of the survivors only.
    """
    return connection.execute(
        """
        WITH l1 AS (
            SELECT * FROM landscape WHERE study = $study AND metric = 'l1' AND isfinite(mean)
        ), largest AS (
            SELECT * FROM l1 WHERE split = 'validation'
            QUALIFY ensemble_size = max(ensemble_size) OVER (
                PARTITION BY dataset, method, variant, width, depth)
        ), chosen AS (
            SELECT dataset, method, variant, width, depth, ensemble_size FROM largest
            QUALIFY row_number() OVER (
                PARTITION BY dataset ORDER BY n_diverged, mean, width, depth, method, variant) = 1
        ), floors AS (
            SELECT dataset, avg(value) AS noise_floor FROM baselines
            WHERE study = $study AND predictor = 'signal' AND split = 'test' AND metric = 'l1'
            GROUP BY dataset
        )
        SELECT chosen.*, mean, stderr, n, noise_floor, mean / nullif(noise_floor, 0) AS ratio
        FROM chosen
        JOIN l1 USING (dataset, method, variant, width, depth, ensemble_size)
        LEFT JOIN floors USING (dataset)
        WHERE split = 'test'
        ORDER BY dataset
        """,
        {"study": study},
    ).df()


def fit_counts(connection: duckdb.DuckDBPyConnection, study: str) -> pd.DataFrame:
    """Per method, how many fits there are and how many failed."""
    return connection.execute(
        """
        SELECT method, count(*) AS fits,
            count(*) FILTER (status = 'collapsed') AS collapsed,
            count(*) FILTER (status = 'diverged') AS diverged
        FROM fits WHERE study = ? GROUP BY method ORDER BY method
        """,
        [study],
    ).df()


def gaps(connection: duckdb.DuckDBPyConnection, study: str) -> pd.DataFrame:
    """Per method, the part of the grid that is not yet scored in full."""
    return connection.execute(
        """
        WITH architectures AS (
            SELECT method, width, depth, count(*) AS cells, max(untrained) AS untrained,
                list(ensemble_size) AS sizes
            FROM missing WHERE study = ? GROUP BY ALL
        )
        SELECT method, sum(cells)::BIGINT AS cells, sum(untrained)::BIGINT AS untrained,
            list_sort(list(DISTINCT width)) AS widths,
            list_sort(list(DISTINCT depth)) AS depths,
            list_sort(list_distinct(flatten(list(sizes)))) AS ensemble_sizes
        FROM architectures GROUP BY method ORDER BY method
        """,
        [study],
    ).df()
