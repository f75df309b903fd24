"""Races replayed on studies that were run in full: what each finds, and what it would have cost.

A trial is one dataset and model. A fit is the same in a race as on the whole grid, so a replay on
the stored scores is the race itself.
"""

import argparse
import math
import sys
from dataclasses import replace

import numpy as np

from bdl_assets.library import as_last_run
from bdl_assets.pipeline.results import Results, open_results
from bdl_assets.stats.bounds import ALPHA, Differences, alpha_per_look
from bdl_assets.store.layout import Layout
from bdl_assets.sweeps.analysis.cube import ScoreCube, read_cubes
from bdl_assets.sweeps.analysis.recommendations import compare_architectures
from bdl_assets.sweeps.race import contests_of, with_race
from bdl_assets.sweeps.study import Sweep
from benchmarks.tables import Target, print_table, print_targets

_FITS = """
SELECT dataset, method, variant, width, depth, replicate, seconds FROM fits WHERE study = $study
"""


def replayed(study: Sweep, layout: Layout) -> Sweep:
    stops = []
    for contest in contests_of(study, layout):
        contest.stored[:] = False  # as if only the race had run
        stops += contest.stops()
    return replace(study, stopped=tuple(sorted(stops)))


def outcomes(study: Sweep, whole: ScoreCube, raced: ScoreCube) -> list[bool]:
    """How the race's choice compares with the whole grid's, by the columns of the table."""
    alpha, margin = alpha_per_look(len(study.looks)), study.criteria.margin
    tied, finalists = (
        compare_architectures(c, alpha, margin).query("tied") for c in (whole, raced)
    )
    recommended, chosen = (rows.iloc[0][["width", "depth"]] for rows in (tied, finalists))
    errors = whole.log_scores("l1", "validation")
    excess = errors[whole.index_of(chosen)] - errors[whole.index_of(recommended)]
    return [
        chosen.equals(recommended),
        bool(excess.mean() < math.log1p(margin)),
        bool(Differences.of(excess, whole.spec.overlap).upper(ALPHA) < math.log1p(margin)),
        bool((tied[["width", "depth"]] == chosen).all(axis=1).any()),
    ]


def share_of_time(results: Results, raced: Sweep) -> float:
    fits, stops = results.query(_FITS), {stop[:-1]: stop.replicates for stop in raced.stopped}
    is_run = [row[5] < stops.get(tuple(row[:5]), math.inf) for row in fits.to_numpy()]
    return float(fits["seconds"][is_run].sum() / fits["seconds"].sum())


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.race", description=__doc__)
    parser.add_argument("studies", nargs="+", metavar="[WAREHOUSE:]STUDY")
    rows, trials, shares = [], [], []
    for wanted in parser.parse_args().studies:
        folder, _, name = wanted.rpartition(":")
        layout = Layout.at(folder or None).require()
        study = with_race(as_last_run(name, layout))
        raced = replayed(study, layout)
        with open_results(study, layout) as results:
            cubes = (read_cubes(results.connection, each, ("l1", "l2")) for each in (study, raced))
            found = [outcomes(study, *pair) for pair in zip(*cubes, strict=True)]
            share = 100 * share_of_time(results, raced)
        rows.append([name, study.replicates, len(found), *100 * np.mean(found, axis=0), share])
        trials, shares = trials + found, shares + [share] * len(found)
    means = 100 * np.mean(trials, axis=0)
    rows.append(["all", "", len(trials), *means, np.mean(shares)])
    header = ["study", "replicates", "trials", "% the same", "% within the margin of it"]
    header += ["% shown to be", "% in the grid's tied set"]
    print_table("Races", [*header, "% of the training time"], rows)
    return print_targets(
        [
            Target("% within the margin of the recommendation", means[1], 95),
            Target("% that a paired test shows to be", means[2], 95),
            Target("% of the training time", np.mean(shares), 33.3, at_most=True),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
