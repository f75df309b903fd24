"""A signal of several inputs. x is [point, input], with each input from −1 to 1."""

import numpy as np


def saddle(x):
    return np.sin(2 * x[:, 0]) * x[:, 1] + x[:, 2] ** 2
