"""The chains of each sampler's worst fit, for the table `traces`."""

import numpy as np
import pandas as pd

from bdl_assets.nets.architecture import Architecture
from bdl_assets.pipeline.results import Results
from bdl_assets.store.fits import read_arrays, stored_fits

_VERSION = 1
_SPLITS = {"train": "r_hat", "ood": "r_hat_ood"}  # in the order of a fit's stored trace
_WORST = """
SELECT method, width, depth, fit_id, diagnostic, samples
FROM diagnostics JOIN (
    SELECT fit_id, value AS samples FROM diagnostics WHERE study = $study AND diagnostic = 'samples'
) USING (fit_id)
WHERE study = $study AND diagnostic IN ('r_hat', 'r_hat_ood') AND value IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY method, diagnostic ORDER BY value DESC, fit_id) = 1
ORDER BY ALL
"""


def store_traces(results: Results) -> None:
    derived = results.derived("traces", _VERSION, "traces")
    if not results.study.has_chains or derived.is_stored():
        return
    frames = []
    for row in results.reader.rows(_WORST):
        architecture = Architecture(row["width"], row["depth"]).key
        fit = stored_fits(results.layout, row["method"], architecture)[row["fit_id"]]
        place = list(_SPLITS.values()).index(row["diagnostic"])
        values = read_arrays([fit])["trace"][0, place]
        chain, position = np.indices(values.shape).reshape(2, -1)
        sample = (position * (row["samples"] - 1) / (values.shape[1] - 1)).round().astype(int)
        columns = {"split": list(_SPLITS)[place], "chain": chain, "sample": sample}
        frames.append(pd.DataFrame({"fit_id": row["fit_id"], **columns, "value": values.ravel()}))
    derived.write(pd.concat(frames) if frames else pd.DataFrame())
