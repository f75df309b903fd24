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
from bdl_assets.models.fit.training import repeated_by_weight
from bdl_assets.models.predict.features import Features
from bdl_assets.models.rows import ModelRows
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.choice import cpu_engine

PILOT_BINS = 8
_MAX_ROWS, _PROBED_ROWS = 20_000, 1000
_WIDTH, _DEPTH, _DROPOUT = 32, 2, 0.1
_STEPS = 14  # times the root of the number of rows


def relevance(
    rows: ModelRows, inputs: Array, features: Features, training_rows: Array, key: int
) -> Array:
    """[input], with a root mean square of 1 over the columns. Only the training rows are seen."""
    random, engine = generator("relevance", key), cpu_engine()
    responses, emphasis = rows.task.responses(rows.y[training_rows], rows.exposure[training_rows])
    weights, places = rows.weights[training_rows] * emphasis, np.arange(len(training_rows))
    places = random.permutation(repeated_by_weight(places, weights, len(features), key))[:_MAX_ROWS]
    sample = training_rows[places]
    x = features(inputs, sample)[:, : len(features)].astype(np.float32)
    likelihood, y, direction = rows.task.pilot(rows.y[sample], responses[places])
    training = Training(
        steps=math.ceil(_STEPS * math.sqrt(min(len(training_rows), _MAX_ROWS))),
        learning_rate=0.01,
        weight_decay=0.3,
        initialisation="torch",
    )
    network = Network(_WIDTH, _DEPTH, len(features), likelihood.outputs, "silu")
    problems = Problems(network, likelihood, training, None, x[None], y[None])
    weights = descent.train(problems, np.array([key], np.uint64), engine, _DROPOUT)

    # To first order, this is how far a prediction moves when a column takes another row's value.
    x, direction = x[:_PROBED_ROWS], direction[:_PROBED_ROWS]
    gradients = engine.input_gradient(network, weights, x[None], direction[None])[0]
    moves = pd.DataFrame((gradients * (x - np.roll(x, 1, axis=0))).T, dtype=float)
    by_column = moves.groupby(rows.owners[features.source]).sum().std(axis=1, ddof=0)
    if not (typical := np.sqrt(np.square(by_column).mean())) > 0:
        return np.ones(len(rows.owners))
    return (by_column / typical).reindex(rows.owners, fill_value=0).to_numpy()
