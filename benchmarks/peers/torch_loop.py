"""Plain torch: one network after another, with autograd, torch's own dropout and fused Adam."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional

from bdl_assets.core.arrays import Array
from benchmarks.work import Training, Work


def prepare(work: Work, device: str) -> Training:
    _training(replace(work, networks=1, steps=2), device)()
    return _training(work, device)


def _training(work: Work, device: str) -> Training:
    given = work.examples.x, work.examples.y, work.batches
    x, y, batches = (torch.tensor(array, device=device) for array in given)

    activate = getattr(functional, work.network.activation)

    def train(i: int) -> Array:
        torch.manual_seed(i)
        layers = [
            [torch.tensor(part, device=device, requires_grad=True) for part in layer]
            for layer in work.network.unflatten(work.weights[i])
        ]
        parameters = [part for layer in layers for part in layer]
        *hidden, (last_matrix, last_bias) = layers
        adam = torch.optim.Adam(parameters, fused=True)
        for rate, h, targets in zip(work.rates, x[i, batches[i]], y[i, batches[i]], strict=True):
            for matrix, bias in hidden:
                h = functional.dropout(
                    activate(torch.addmm(bias, h, matrix), inplace=True), work.dropout
                )
            adam.zero_grad()
            (functional.mse_loss(torch.addmm(last_bias, h, last_matrix), targets) / 2).backward()
            adam.param_groups[0]["lr"] = rate
            adam.step()
        return torch.cat([part.detach().flatten() for part in parameters]).cpu().numpy()

    return lambda: np.stack([train(i) for i in range(work.networks)])
