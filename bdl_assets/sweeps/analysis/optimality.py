"""Every table that the `optimality` asset adds."""

from typing import Any

import duckdb
import pandas as pd

from bdl_assets.data.noise import noise_std
from bdl_assets.study.definition import Study
from bdl_assets.sweeps.analysis.cube import read_cubes
from bdl_assets.sweeps.analysis.depth_trends import best_depths, depth_trends
from bdl_assets.sweeps.analysis.ensemble_size import ensemble_laws, metric_artefacts
from bdl_assets.sweeps.analysis.evidence import choice_by_evidence
from bdl_assets.sweeps.analysis.noise_recovery import recovers_the_noise
from bdl_assets.sweeps.analysis.polynomial_order import captures_the_order
from bdl_assets.sweeps.analysis.recommendations import compare_architectures, recommend
from bdl_assets.sweeps.analysis.verdicts import verdicts
from bdl_assets.sweeps.analysis.yardstick import against_hmc

VERSION = 3  # raise it when any of these tables would change
TABLES = ("verdicts", "architectures", "recommendations", "ensemble_laws", "findings")


def analyse(connection: duckdb.DuckDBPyConnection, study: Study) -> list[pd.DataFrame]:
    """A frame for each of TABLES."""
    rows: dict[str, list[dict[str, Any]]] = {table: [] for table in TABLES}
    specs = {spec.label: spec for spec in study.data}
    choices: list[dict[str, Any]] = []
    log_crps = {}
    for cube in read_cubes(connection, study):
        spec = specs[cube.labels["dataset"]]
        architectures = compare_architectures(cube, spec.train_size)
        rows["verdicts"] += verdicts(cube, spec.synthetic)
        rows["architectures"] += architectures.to_dict("records")
        rows["recommendations"] += recommend(cube, architectures)
        rows["ensemble_laws"] += ensemble_laws(cube)
        choices += best_depths(cube, spec)
        if architectures.empty:
            continue
        best = architectures.loc[architectures["excess"].idxmin()]
        rows["findings"] += captures_the_order(cube, best, spec.order)
        if spec.synthetic:
            rows["findings"] += recovers_the_noise(cube, best, noise_std(spec.snr_db))
        for recommendation, finding in choice_by_evidence(cube, architectures):
            rows["recommendations"].append(recommendation)
            rows["findings"].append(finding)
        case = spec.label, cube.labels["method"], cube.labels["variant"]
        log_crps[case] = cube.logs("crps", "test")[cube.at(best)]
    rows["findings"] += against_hmc(study, log_crps)
    common = min(map(study.replicates_of, specs))  # these comparisons pair the datasets
    rows["findings"] += depth_trends(pd.DataFrame(c for c in choices if c["replicate"] < common))
    rows["findings"] += metric_artefacts(study, pd.DataFrame(rows["verdicts"]))
    return [pd.DataFrame(rows[table]) for table in TABLES]
