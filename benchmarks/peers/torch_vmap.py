"""`torch.vmap` over stacked weights, with one backward pass and one fused Adam for them all.

Like the JAX peer, it is given the engines' batches and cheap masks.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from bdl_assets.core.arrays import Array
from bdl_assets.nets.randomness import threshold
from bdl_assets.nets.stacked.schedule import product_at_least
from benchmarks.work import Training, Work


def prepare(work: Work, device: str) -> Training:
    _training(replace(work, steps=2), device)()
    return _training(work, device)


def _training(work: Work, device: str) -> Training:
    own = np.arange(work.networks)[:, None, None]
    batched = [array[own, work.batches] for array in (work.examples.x, work.examples.y)]
    words = [factors.view(np.int32) for factors in work.factors]
    by_step = [torch.tensor(a.swapaxes(0, 1).copy(), device=device) for a in batched + words]

    activate = {"relu": Tensor.relu_, "silu": torch.nn.functional.silu}[work.network.activation]

    def loss(layers: list[list[Tensor]], x: Tensor, y: Tensor, masks: Tensor) -> Tensor:
        *hidden, (last_matrix, last_bias) = layers
        for (matrix, bias), mask in zip(hidden, masks.unbind(), strict=True):
            x = activate(x @ matrix + bias) * mask
        return (x @ last_matrix + last_bias - y).square().mean() / 2

    def train() -> Array:
        layers = [
            [torch.tensor(part, device=device, requires_grad=True) for part in layer]
            for layer in work.network.unflatten(work.weights)
        ]
        parameters = [part for layer in layers for part in layer]
        adam, losses = torch.optim.Adam(parameters, fused=True), torch.vmap(loss)
        for rate, x, y, by_row, by_unit in zip(work.rates, *by_step, strict=True):
            factors = by_unit[:, :, None], by_row[:, None, :, None]
            kept = product_at_least(*factors, threshold(work.dropout))
            adam.zero_grad()
            losses(layers, x, y, kept.float().mul_(1 / (1 - work.dropout))).sum().backward()
            adam.param_groups[0]["lr"] = rate
            adam.step()
        return torch.cat([part.detach().flatten(1) for part in parameters], dim=1).cpu().numpy()

    return train
