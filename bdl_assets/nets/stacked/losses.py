"""The losses of `engine.Loss`, and their derivatives, on [network, row, output]."""

import torch
from torch import Tensor

from bdl_assets.nets.engine import Loss


def summed_loss(loss: Loss, outputs: Tensor, y: Tensor) -> Tensor:
    """float64 [network]."""
    if loss == "squared":
        terms = (outputs - y).square() / 2
    elif loss == "categorical":
        terms = -y * outputs.log_softmax(dim=2)
    else:
        mean, s = outputs.chunk(2, dim=2)
        terms = (s + (mean - y).square() * torch.exp(-s)) / 2
    return terms.sum(dim=(1, 2), dtype=torch.float64)


def output_errors(loss: Loss, outputs: Tensor, y: Tensor, beta: float = 0.0) -> Tensor:
    if loss == "squared":
        return outputs - y
    if loss == "categorical":
        return outputs.softmax(dim=2) * y.sum(dim=2, keepdim=True) - y
    mean, s = outputs.chunk(2, dim=2)
    residual, weight = mean - y, torch.exp(beta * s)
    pull = residual * torch.exp(-s)
    return torch.cat([pull * weight, (1 - residual * pull) / 2 * weight], dim=2)
