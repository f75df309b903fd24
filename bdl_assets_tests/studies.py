"""Small studies for tests, and running them without Dagster."""

import json
import os
import time
from contextlib import contextmanager
from unittest.mock import patch

from bdl_assets.kinds import KINDS, parse_study
from bdl_assets.pipeline.datasets import make_datasets
from bdl_assets.pipeline.fit import fit_architectures
from bdl_assets.pipeline.score import score_ensembles
from bdl_assets.pipeline.stage import StageContext
from bdl_assets.pipeline.stages import all_stages
from bdl_assets.store.layout import Layout
from bdl_assets.store.publish import publish
from bdl_assets.store.reader import connect
from bdl_assets.store.registration import register
from bdl_assets.work.runner import Runner

OF_METHODS = (
    "method_bands", "calibration_curves", "uncertainty_shift", "quality_cost", "noise_recovery",
    "depth_by_method",
)  # fmt: skip
OF_A_MODEL = ("baselines", "coverage", "effects", "importance", "residuals", "search")
TABLE = """name = "table"\nreplicates = 1
data = [{ signal = "table", file = "t.csv", target = "y" }]
grid = { widths = [4], depths = [1], ensemble_sizes = [2] }\ntraining.steps = 20
"""


def write_table(folder, count):
    (folder / "t.csv").write_text("x,y\n" + "".join(f"{i},{i % 7}\n" for i in range(count)))
    os.utime(folder / "t.csv", (time.time() - 60,) * 2)


def study_text(name="small", top=None, data=None, grid=None, training=None, methods=None):
    def lines(defaults, changes):
        values = defaults | (changes or {})
        return "".join(f"{k} = {json.dumps(v)}\n" for k, v in values.items() if v is not None)

    sizes = {"train_size": 128, "validation_size": 64, "test_size": 96, "ood_size": 32}
    return (
        lines({"name": name, "replicates": 2}, top)
        + "[[data]]\n"
        + lines({"orders": [3], "noises": ["gaussian"], "snr_db": [20]} | sizes, data)
        + "[grid]\n"
        + lines({"widths": [4, 8], "depths": [1, 2], "ensemble_sizes": [1, 4]}, grid)
        + "[training]\n"
        + lines({"steps": 60}, training)
        + "".join(f"[methods.{m}]\n{lines({}, s)}" for m, s in (methods or {}).items())
    )


def small_study(**changes):
    return parse_study(study_text(**changes), "small.toml")


def compute(study, folder, runner=None):
    """Returns the number of fits that were trained."""
    layout, runner = Layout.at(folder), runner or Runner("fused", "cpu", threads=1)
    register(layout, study)
    list(make_datasets(study, [spec.label for spec in study.data], layout))
    trained = 0
    for method in study.methods:
        shapes = study.architectures_of(method)
        for partition in fit_architectures(study, method, shapes, layout, runner):
            trained += partition.metadata["trained_now"]
        wanted = dict.fromkeys(shapes, study.ensemble_sizes)
        list(score_ensembles(study, method, wanted, layout, runner))
    publish(layout)
    return trained


@contextmanager
def without_dagster():
    """A whole run does all its work, but in a plain loop that leaves no history."""

    def run_assets(study, layout, resources, plan, datasets, *_):
        assert datasets is None
        compute(study, layout.root, resources.runner())
        for stage in all_stages(study, KINDS):
            stage.run(StageContext(study, layout, resources.runner))

    with patch("bdl_assets.defs.materialise._run_assets", run_assets):
        yield


def rows(folder, sql):
    with connect(folder) as connection:
        return connection.sql(sql).fetchall()
