"""A metric. y is [point] and draws is [draw, point], in the data's own units."""

import numpy as np


def worst_error(y, draws):
    return np.abs(y - draws.mean(axis=0)).max()
