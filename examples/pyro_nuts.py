"""A method: Pyro's No-U-Turn sampler on a network with tanh. It needs `pip install pyro-ppl`."""

from itertools import pairwise

import numpy as np
import pyro
import torch
from pyro.distributions import HalfNormal, Normal
from pyro.infer import MCMC, NUTS


def nuts(x, y, *, width, depth, seed, samples=200, tree_depth=6):
    layers = list(pairwise([x.shape[1], *[width] * depth, 1]))

    def network(weights, rows):
        values = torch.tensor((rows - x.mean(axis=0)) / x.std(axis=0), dtype=torch.float32)
        for number, (fan_in, _) in enumerate(layers):
            matrix = weights[f"layer{number}"]  # its last row is the bias
            values = (values.tanh() if number else values) @ matrix[:-1] * (2 / fan_in) ** 0.5
            values = values + matrix[-1]
        return values[:, 0] * y.std() + y.mean()

    def model():
        weights = {
            f"layer{number}": pyro.sample(
                f"layer{number}", Normal(0, torch.ones(n + 1, m)).to_event()
            )
            for number, (n, m) in enumerate(layers)
        }
        noise = pyro.sample("noise", HalfNormal(float(y.std())))
        pyro.sample("y", Normal(network(weights, x), noise).to_event(), obs=torch.tensor(y).float())

    pyro.set_rng_seed(seed)
    chain = MCMC(NUTS(model, max_tree_depth=tree_depth), samples, disable_progbar=True)
    chain.run()
    kept = chain.get_samples()

    def predict(x_new, draws):
        order = np.resize(np.random.default_rng(seed).permutation(samples), draws)
        return np.stack([network({k: v[i] for k, v in kept.items()}, x_new) for i in order])

    return predict
