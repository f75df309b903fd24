"""Which columns a classifier can do without, by small boosted trees.

Where a few columns among many decide the class by sharp rules, a network learns those rules only
once the others are gone altogether. Trees find such columns more surely than a pilot network.
"""

from warnings import catch_warnings, filterwarnings

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.core.process_state import WARNING_FILTERS, one_thread
from bdl_assets.models.predict.probabilities import log_loss, of_true_class
from bdl_assets.models.rows import ModelRows

_MAX_ROWS, _MAX_CELLS = 8000, 300_000
_TREES, _ROUNDS = 90, 30  # at most; a round has a tree for each of several classes
_SPLITS = 2  # into halves, each of which checks the other's trees
_STANDARD_ERRORS = 1.5


def screen(rows: ModelRows, inputs: Array, training_rows: Array, key: int) -> Array:
    """Marks the inputs of the columns whose shuffling raises the trees' held-out loss."""
    random, columns = generator("screening", key), rows.values
    chances = rows.weights[training_rows] / rows.weights[training_rows].sum()
    size = min(len(training_rows), _MAX_ROWS, _MAX_CELLS // len(columns))
    sample = random.choice(training_rows, size, replace=False, p=chances)
    # A column that has effects is seen by the first of them.
    ends = np.cumsum([column.width for column in rows.encoding.columns])
    seen = [
        inputs[sample, end - column.learnt_inputs] if column.learnt_inputs else values[sample]
        for column, values, end in zip(rows.encoding.columns, columns, ends, strict=True)
    ]
    x = np.nan_to_num(np.column_stack(seen), nan=-1e300)
    y, weights, rises = rows.y[sample], rows.weights[sample], np.zeros(x.shape)
    for _ in range(_SPLITS):
        first, second = np.array_split(random.permutation(size), 2)
        for own, other in ((first, second), (second, first)):
            if len(np.unique(y[own])) > 1:
                rises[other] += _rises(x[own], y[own], weights[own], x[other], y[other])
    rises *= weights[:, None]
    kept = rises.mean(axis=0) > _STANDARD_ERRORS * rises.std(axis=0) / np.sqrt(size)
    return kept[rows.owners] if kept.any() else np.ones(len(rows.owners), bool)


def _rises(x: Array, y: Array, weights: Array, held_x: Array, held_y: Array) -> Array:
    """[held-out row, column]: the rise in its log loss when that column is another row's."""
    classes = np.unique(y)
    trees = HistGradientBoostingClassifier(
        learning_rate=0.2,
        max_iter=int(np.clip(_TREES // len(classes), 1, _ROUNDS)),
        max_leaf_nodes=16,
        min_samples_leaf=10,
        l2_regularization=3,
        max_bins=63,
        early_stopping=False,
        random_state=0,
    )
    indices = np.where(np.isin(held_y, classes), np.searchsorted(classes, held_y), -1)
    others, columns = np.roll(held_x, 1, axis=0), np.arange(x.shape[1])
    # scikit-learn warns where classes have few rows, which the user has been told already.
    with one_thread("openmp"), WARNING_FILTERS, catch_warnings():
        filterwarnings("ignore", "The number of unique classes", UserWarning)
        trees.fit(x, y, weights if np.ptp(weights) else None)
        losses = [
            log_loss(
                of_true_class(trees.predict_proba(np.where(columns == at, others, held_x)), indices)
            )
            for at in range(-1, len(columns))
        ]
    return (np.array(losses[1:]) - losses[0]).T
