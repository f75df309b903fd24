"""How much each column matters, by a small pilot network.

Scaling the inputs by it lets a network find the few that matter among many, as trees do.
"""

import math

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.inference import descent
from bdl_assets.inference.method import Problems
from bdl_assets.inference.settings import Training
from bdl_assets.nets.choice import cpu_engine
from bdl_assets.tabular.rows import ModelRows
from bdl_assets.work.features import Features
from bdl_assets.work.recipes import repeated_by_weight

PILOT_BINS = 8
_MAX_ROWS, _PROBED_ROWS = 20_000, 1000
_WIDTH, _DEPTH, _DROPOUT = 32, 2, 0.1
_STEPS = 14  # times the root of the number of rows


def relevance(rows: ModelRows, features: Features, training_rows: Array, key: int) -> Array:
    """[input], with a root mean square of 1 over the columns. Only the training rows are seen."""
    random, engine = generator("relevance", key), cpu_engine()
    repeated = repeated_by_weight(training_rows, rows.weights, len(features), key)
    sample = random.permutation(repeated)[:_MAX_ROWS]
    x, classes = features(rows.inputs, sample), len(rows.table.classes)
    training = Training(
        steps=math.ceil(_STEPS * math.sqrt(min(len(training_rows), _MAX_ROWS))),
        learning_rate=0.01,
        weight_decay=0.3,
        activation="silu",
        initialisation="torch",
        noise_model="categorical" if classes else "constant",
    )
    network = training.network(_WIDTH, _DEPTH, len(features), classes)
    y, likelihood = (
        rows.y[sample] if classes else _tamed(rows.y[sample]),
        training.likelihood(classes),
    )
    problems = Problems(network, likelihood, training, None, x[None], y[None])
    weights = descent.train(problems, np.array([key], np.uint64), engine, _DROPOUT)

    # To first order, this is how far a prediction moves when a column takes another row's value.
    x = x[:_PROBED_ROWS]
    direction = likelihood.targets(y[: len(x)]) - 1 / classes if classes else np.ones((len(x), 1))
    gradients = engine.input_gradient(network, weights, x[None], direction[None])[0]
    moves = pd.DataFrame((gradients * (x - np.roll(x, 1, axis=0))).T, dtype=float)
    by_column = moves.groupby(rows.owners[features.source]).sum().std(axis=1, ddof=0)
    if not (typical := np.sqrt(np.square(by_column).mean())) > 0:
        return np.ones(len(rows.owners))
    return (by_column / typical).reindex(rows.owners, fill_value=0).to_numpy()


def _tamed(y: Array) -> Array:
    """The mean of the standardised target and its standardised rank, which no tail dominates."""
    ranks = pd.Series(y).rank().to_numpy()
    both = [((each - each.mean()) / (each.std() or 1)).clip(-4, 4) for each in (y, ranks)]
    return ((both[0] + both[1]) / 2).astype(np.float32)
