"""A network: a perceptron whose hidden layers add to their input."""

from torch import nn


class Block(nn.Linear):
    def forward(self, x):
        return x + super().forward(x.relu())


def residual(inputs, outputs, width, depth):
    blocks = [Block(width, width) for _ in range(depth - 1)]
    return nn.Sequential(nn.Linear(inputs, width), *blocks, nn.ReLU(), nn.Linear(width, outputs))
