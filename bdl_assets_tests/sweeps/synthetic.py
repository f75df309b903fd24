"""A warehouse in memory whose scores follow a formula, so that the right answers are known."""

from dataclasses import replace
from importlib import import_module

import duckdb
import pyarrow as pa
from matplotlib.legend import Legend

from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.inference import METHODS
from bdl_assets.inference.settings import Training
from bdl_assets.reporting.figure import Source
from bdl_assets.reporting.page import study_page
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.render import render
from bdl_assets.store.schema import create_tables, insert
from bdl_assets.study.cells import Design, Variant
from bdl_assets.sweeps.analysis.optimality import TABLES, analyse
from bdl_assets.sweeps.criteria import Criteria
from bdl_assets.sweeps.figures.catalogue import CATALOGUE
from bdl_assets.sweeps.kind import SWEEPS
from bdl_assets_tests.studies import small_study

FLOOR = 0.1
BEST_DEPTH = 3
FIGURES = {figure.name: figure.spec for figure in CATALOGUE}
FIGURES_OF_METHODS = (
    "method_bands", "calibration_curves", "uncertainty_shift", "quality_cost", "noise_recovery",
    "depth_by_method",
)  # fmt: skip
FILL = """
INSERT INTO studies BY NAME SELECT study, 'A title' AS title, 0 AS seed, replicates, widths, depths,
    ensemble_sizes, 'd1' AS definition_id, 'r1' AS results_id, 'synthetic' AS kind,
    [replicates] AS looks FROM plan;
INSERT INTO datasets BY NAME SELECT study, specs.*, replicate, 'gaussian' AS noise, 20 AS snr_db,
    true AS centred, 1024 AS train_size,
    md5(concat_ws('|', study, dataset, replicate)) AS dataset_id
    FROM plan, specs, range(replicates) b(replicate);
INSERT INTO settings BY NAME SELECT study, models.*, 'rate' AS key FROM plan, models;
INSERT INTO baselines BY NAME SELECT study, dataset, replicate, split, metric, predictor,
    if(predictor = 'signal', {floor}, 0.8) AS value
    FROM datasets, splits, unnest(['signal', 'constant']) a(predictor),
    unnest(['l1', 'l2', 'bd']) b(metric);
INSERT INTO points BY NAME SELECT dataset_id, if(abs(x) > 1, 'ood', 'test') AS split, x,
    sin(3 * x) AS signal, sin(3 * x) + 0.2 * sin(997 * x) AS y FROM datasets, xs
    WHERE datasets.signal != 'field';
INSERT INTO fits BY NAME SELECT study, dataset, dataset_id, replicate, method, variant, width,
    depth, md5(concat_ws('|', dataset_id, method, variant, width, depth)) AS fit_id,
    {converged} AS converged, {converged_ood} AS converged_ood,
    {status} AS status, 3 * width + 1 + (depth - 1) * width * (width + 1) AS parameters
    FROM datasets JOIN settings USING (study) JOIN plan USING (study),
    unnest(widths) a(width), unnest(depths) b(depth);
INSERT INTO scores BY NAME SELECT study, dataset, poly_order, replicate, method, variant, width,
    depth, ensemble_size, split, metric, fit_id,
    CASE WHEN status = 'diverged' THEN NULL WHEN metric = 'recovered_order' THEN poly_order
    ELSE {floor} * (1 + 6 / width) * (1 + ln(depth / {best}) ** 2) * (1 + 1 / ensemble_size)
        * 1.02 ** (replicate - (replicates - 1) / 2) * ({scale}) END AS value
    FROM fits JOIN plan USING (study) JOIN specs USING (dataset),
    unnest(ensemble_sizes) a(ensemble_size), splits,
    unnest(['l1', 'l2', 'bd', 'recovered_order', 'coefficient_error']) b(metric)
    WHERE ({scored}) AND (length(metric) = 2 OR split = 'test' AND poly_order IS NOT NULL);
INSERT INTO missing BY NAME SELECT study, method, width, depth, ensemble_size,
    count(*) AS planned, 0 AS untrained, count(*) AS unscored
    FROM fits JOIN plan USING (study), unnest(ensemble_sizes) a(ensemble_size)
    WHERE NOT ({scored}) GROUP BY ALL;
INSERT INTO landscape BY NAME SELECT study, dataset, method, variant, width, depth, ensemble_size,
    poly_order, split, metric, avg(value) AS mean, stddev(value) / sqrt(count(value)) AS stderr,
    count(value) AS n, 0 AS n_collapsed, count(*) - count(value) AS n_diverged
    FROM scores GROUP BY ALL;
INSERT INTO curves BY NAME SELECT study, fit_id, role, ensemble_size, x,
    sin(3 * x) * if(role = 'best', 1, 0.7) AS mean, 0.05 AS epistemic_std, 0.1 AS aleatoric_std
    FROM (SELECT study, arg_min(fit_id, value) AS best, arg_min(fit_id, width * depth) AS smallest,
            max(ensemble_size) AS ensemble_size
        FROM scores WHERE replicate = 0 AND metric = 'l1' AND value IS NOT NULL
            AND dataset NOT LIKE 'field%'
        GROUP BY study, dataset, method, variant)
    UNPIVOT (fit_id FOR role IN (best, smallest)), xs;
"""


def _spec(signal):
    if isinstance(signal, int):
        return SyntheticSpec("polynomial", order=signal, noise="gaussian", snr_db=20.0)
    return SyntheticSpec(signal, order=None, noise="gaussian", snr_db=20.0)


def warehouse(
    signals=(3,),
    methods=("mc_dropout",),
    rates=("0.05",),
    widths=(6, 12, 24),
    depths=(1, 3, 9),
    sizes=(1, 4, 10),
    replicates=6,
    max_replicates=None,
    scored="true",
    status="'ok'",
    scale="1",
    converged="NULL",
    converged_ood="NULL",
    before_analysis="",
):
    """Builds and analyses the study `mine`.

    A signal is a polynomial's order or a name. `scored` and the arguments after it are SQL.
    """
    data = [_spec(signal) for signal in signals]
    variants = {rate: f"rate={rate}" if len(rates) > 1 else "default" for rate in rates}
    grid = {"widths": tuple(widths), "depths": tuple(depths), "ensemble_sizes": tuple(sizes)}
    models = tuple(
        Variant(method, name, Training(), METHODS[method].Config())
        for method in methods
        for name in variants.values()
    )
    study = replace(
        small_study(),
        name="mine",
        criteria=Criteria(),
        replicates=replicates,
        max_replicates=max_replicates,
        designs=(Design(tuple(data), tuple(widths), tuple(depths), models),),
        ensemble_sizes=tuple(sizes),
    )
    connection = duckdb.connect(config={"threads": 1})
    create_tables(connection)
    frames = {
        "plan": [{"study": "mine", "replicates": replicates} | {k: list(grid[k]) for k in grid}],
        "specs": [{"dataset": s.label, "signal": s.signal, "poly_order": s.order} for s in data],
        "models": [
            {"method": m, "variant": variants[r], "value": r} for m in methods for r in rates
        ],
        "splits": [{"split": split} for split in ("validation", "test", "ood")],
        "xs": [{"x": i / 50} for i in range(-55, 56)],
    }
    for name, rows in frames.items():
        connection.register(name, pa.Table.from_pylist(rows))
    known = {
        "floor": FLOOR,
        "best": BEST_DEPTH,
        "converged": converged,
        "converged_ood": converged_ood,
    }
    fill = FILL.format(**known, scored=scored, status=status, scale=scale)
    connection.execute(fill + before_analysis)
    for table, frame in zip(TABLES, analyse(connection, study), strict=True):
        insert(connection, table, "mine", pa.Table.from_pandas(frame, preserve_index=False))
    return connection


def publish(connection, name, folder):
    """Writes a figure's files, and lists it in the warehouse."""
    rendered = render(connection, "mine", FIGURES[name])
    (folder / f"{name}.png").write_bytes(rendered.png)
    (folder / f"{name}.pdf").write_bytes(rendered.pdf)
    for query, content in rendered.csv.items():
        (folder / f"{name}.{query}.csv").write_bytes(content)
    connection.execute("INSERT INTO figures VALUES ('mine', ?, '', ?)", [name, rendered.queries])
    return rendered


def drawn(connection, name):
    module = import_module(FIGURES[name].module)
    source = Source(connection, "mine", name)
    module.read(source)
    return module.draw(source.data)


def assert_legends_inside(figure):
    figure.draw_without_rendering()
    for legend in figure.findobj(Legend):
        for corner in legend.get_window_extent().corners():
            assert figure.bbox.padded(1).contains(*corner)


def report_page(connection, folder, figures=()):
    """The study's report, which expects the named figures."""
    specs = [FIGURES[name] for name in figures]
    return study_page(Reader(connection, "mine"), SWEEPS, specs, folder)
