"""A warehouse in memory whose scores follow a formula, so that the right answers are known."""

from importlib.resources import files

import duckdb

from bdl_assets.reports.render import csv_files, render

FLOOR = 0.1
BEST_DEPTH = 3
FILL = """
INSERT INTO studies BY NAME SELECT study, 'A title' AS title, 0 AS seed, replicates, widths, depths,
    sizes AS ensemble_sizes, 'd1' AS definition_id, 'r1' AS results_id FROM plan;
INSERT INTO datasets BY NAME SELECT study, dataset, replicate, 'polynomial' AS signal,
    md5(concat_ws('|', study, dataset, replicate)) AS dataset_id
    FROM plan, unnest(labels) a(dataset), range(replicates) b(replicate);
INSERT INTO settings BY NAME SELECT study, method, variant, 'rate' AS key, '0.05' AS value
    FROM plan, unnest(methods) a(method), unnest(variants) b(variant);
INSERT INTO baselines BY NAME SELECT study, dataset, replicate, split, 'l1' AS metric, predictor,
    if(predictor = 'signal', {floor}, 0.8) AS value
    FROM datasets, splits, unnest(['signal', 'constant']) a(predictor);
INSERT INTO points BY NAME SELECT dataset_id, if(abs(x) > 1, 'ood', 'test') AS split, x,
    sin(3 * x) AS signal, sin(3 * x) + 0.2 * sin(997 * x) AS y FROM datasets, xs;
INSERT INTO fits BY NAME SELECT study, dataset, dataset_id, replicate, method, variant, width,
    depth, md5(concat_ws('|', dataset_id, method, variant, width, depth)) AS fit_id,
    if({diverged}, 'diverged', 'ok') AS status
    FROM datasets JOIN settings USING (study) JOIN plan USING (study),
    unnest(widths) a(width), unnest(depths) b(depth);
INSERT INTO scores BY NAME SELECT study, dataset, replicate, method, variant, width, depth,
    ensemble_size, split, metric, fit_id,
    if(status = 'ok', {floor} * (1 + 6 / width) * (1 + ln(depth / {best}) ** 2)
        * (1 + 1 / ensemble_size) * (1 + 0.1 * (replicate - (replicates - 1) / 2)), NULL) AS value
    FROM fits JOIN plan USING (study), unnest(sizes) a(ensemble_size), splits,
    unnest(['l1', 'bd']) b(metric) WHERE {scored};
INSERT INTO missing BY NAME SELECT study, method, width, depth, ensemble_size,
    count(*) AS planned, 0 AS untrained, count(*) AS unscored
    FROM fits JOIN plan USING (study), unnest(sizes) a(ensemble_size)
    WHERE NOT ({scored}) GROUP BY ALL;
INSERT INTO landscape BY NAME SELECT study, dataset, method, variant, width, depth, ensemble_size,
    split, metric, avg(value) AS mean, stddev(value) / sqrt(count(value)) AS stderr,
    count(value) AS n, 0 AS n_collapsed, count(*) - count(value) AS n_diverged
    FROM scores GROUP BY ALL;
INSERT INTO curves BY NAME SELECT study, fit_id, role, ensemble_size, x,
    sin(3 * x) * if(role = 'best', 1, 0.7) AS mean, 0.05 AS epistemic_std, 0.1 AS aleatoric_std
    FROM (SELECT study, arg_min(fit_id, value) AS best, arg_min(fit_id, width * depth) AS smallest,
            max(ensemble_size) AS ensemble_size
        FROM scores WHERE replicate = 0 AND value IS NOT NULL
        GROUP BY study, dataset, method, variant)
    UNPIVOT (fit_id FOR role IN (best, smallest)), xs;
"""


def warehouse(
    study="mine",
    datasets=("poly03-gaussian-20db",),
    methods=("mc_dropout",),
    variants=("default",),
    widths=(6, 12, 24),
    depths=(1, 3, 9),
    sizes=(1, 10),
    replicates=3,
    scored="true",
    diverged="false",
):
    """`scored` and `diverged` are SQL conditions on a fit's columns."""
    connection = duckdb.connect(config={"threads": 1})
    connection.execute((files("bdl_assets") / "store/sql/schema.sql").read_text())
    connection.execute(
        """CREATE TEMP TABLE plan AS SELECT ? AS study, ? AS labels, ? AS methods, ? AS variants,
        ? AS widths, ? AS depths, ? AS sizes, ? AS replicates""",
        [study, *map(list, (datasets, methods, variants, widths, depths, sizes)), replicates],
    )
    connection.execute(
        """CREATE TEMP TABLE splits AS SELECT unnest(['validation', 'test', 'ood']) AS split;
        CREATE TEMP TABLE xs AS SELECT range / 50 AS x FROM range(-55, 56)"""
    )
    connection.execute(FILL.format(floor=FLOOR, best=BEST_DEPTH, scored=scored, diverged=diverged))
    return connection


def publish(connection, study, name, folder):
    """Write a figure's files, and list it in the warehouse."""
    rendered = render(connection, study, name)
    (folder / f"{name}.png").write_bytes(rendered.png)
    (folder / f"{name}.pdf").write_bytes(rendered.pdf)
    for query, content in csv_files(rendered.data).items():
        (folder / f"{name}.{query}.csv").write_bytes(content)
    connection.execute("INSERT INTO figures VALUES (?, ?, '', ?)", [study, name, rendered.queries])
    return rendered
