"""The engine interface as a plain torch autograd loop, one network at a time."""

import math

import numpy as np
import torch
from scipy.special import ndtri

from bdl_assets.nets.randomness import batch_rows, kept_units, mix

ACTIVATIONS = {"relu": torch.relu, "silu": torch.nn.functional.silu, "tanh": torch.tanh}


def tensor(array):
    return torch.tensor(np.asarray(array), dtype=torch.float64)


def last_hidden(network, weights, x, masks=None):
    carried = None
    for layer, (matrix, bias) in enumerate(network.unflatten(weights)[:-1]):
        x = ACTIVATIONS[network.activation](x @ matrix + bias)
        if network.residual:
            x = carried = carried + x / (network.depth - 1) if layer else x
        if masks is not None:
            x = x * masks[layer]
    return x


def forward(network, weights, x, masks=None):
    matrix, bias = network.unflatten(weights)[-1]
    return last_hidden(network, weights, x, masks) @ matrix + bias


def row_losses(outputs, y, loss, beta=0.0):
    if loss == "squared":
        return ((outputs - y) ** 2).sum(-1) / 2
    if loss == "categorical":
        return -(y * outputs.log_softmax(-1)).sum(-1)
    mean, s = outputs.chunk(2, dim=-1)
    return ((s + (mean - y) ** 2 * torch.exp(-s)) * torch.exp(beta * s).detach()).sum(-1) / 2


class ReferenceEngine:
    name, device = "reference", "cpu"

    def train(self, network, weights, examples, keys, recipe):
        trained = []
        for start, source, key in zip(weights, examples.source, keys, strict=True):
            w = tensor(start).requires_grad_()
            x, y = tensor(examples.x[source]), tensor(examples.y[source])
            adam = torch.optim.AdamW(
                [w], betas=(0.9, recipe.adam_beta2), weight_decay=recipe.weight_decay
            )
            for step in range(recipe.steps):
                cosine = (1 + math.cos(math.pi * step / recipe.steps)) / 2 if recipe.cosine else 1
                adam.param_groups[0]["lr"] = recipe.learning_rate * cosine
                rows = batch_rows(key, step, len(x), recipe.batch_size)
                shape = len(rows), network.depth, network.width
                masks = tensor(kept_units(key, step, *shape, recipe.dropout)) / (1 - recipe.dropout)
                outputs = forward(network, w, x[rows], masks)
                loss = row_losses(outputs, y[rows], recipe.loss, recipe.beta).mean()
                adam.zero_grad()
                loss.backward()
                adam.step()
            trained.append(w.detach().numpy())
        return np.stack(trained)

    def gradient(self, network, weights, examples, loss="squared"):
        totals, gradients = [], []
        for start, source in zip(weights, examples.source, strict=True):
            w = tensor(start).requires_grad_()
            outputs = forward(network, w, tensor(examples.x[source]))
            total = row_losses(outputs, tensor(examples.y[source]), loss).sum()
            total.backward()
            totals.append(total.item())
            gradients.append(w.grad.numpy())
        return np.array(totals), np.stack(gradients)

    def predict(self, network, weights, x, masks=None):
        if masks is None:
            masks = np.ones((len(weights), 1, network.depth, network.width))
        return np.array(
            [
                [forward(network, tensor(w), tensor(points), tensor(m)).numpy() for m in draws]
                for w, points, draws in zip(weights, x, masks, strict=True)
            ]
        )

    def input_gradient(self, network, weights, x, errors):
        points = tensor(x).requires_grad_()
        for w, inputs, output_errors in zip(weights, points, errors, strict=True):
            (forward(network, tensor(w), inputs) * tensor(output_errors)).sum().backward()
        return points.grad.numpy()


def normals_of(keys, count):
    """What a card draws from keys [..., 1]."""
    low, high = keys.astype(np.uint32), (keys >> 32).astype(np.uint32)
    words = mix(np.arange(count, dtype=np.uint32) * (low | 1) + high)
    return ndtri(((words ^ 2**31) // 256 + 0.5) / 2**24).astype(np.float32)
