"""Torch imports modules, starts threads and loads kernels when each is first used."""

from typing import get_args

import torch

from bdl_assets.nets.architecture import Activation, Network
from bdl_assets.nets.engine import Recipe
from bdl_assets.nets.loss import Loss, outputs_per_target
from bdl_assets.nets.stacked import training
from bdl_assets.nets.stacked.device import on_device
from bdl_assets.nets.stacked.schedule import drawn_normals
from bdl_assets.nets.stacked.stack import Stack

_NETWORKS, _ROWS, _WIDTH, _DEPTH = 2, 8, 4, 2


def warm_up(device: torch.device) -> None:
    """Uses every activation and loss on tiny networks. It draws none of torch's random numbers."""
    with on_device(device):
        x = torch.zeros(_NETWORKS, _ROWS, 1, device=device)
        keys = torch.zeros(_NETWORKS, 2, dtype=torch.int32, device=device)
        drawn_normals(keys, _WIDTH)
        masks = x.new_ones(_NETWORKS, 1, _DEPTH, _WIDTH)
        for activation in get_args(Activation):
            network = Network(_WIDTH, _DEPTH, inputs=1, outputs=2, activation=activation)
            stack = Stack(network, x.new_zeros(_NETWORKS * network.parameters))
            outputs, _ = stack.forward(x)
            stack.draws(x, masks)
            stack.input_gradient(x, outputs)
        for loss in get_args(Loss):
            y = outputs[:, :, :: outputs_per_target(loss)].contiguous()
            recipe = Recipe(steps=2, batch_size=_ROWS, learning_rate=1e-3, loss=loss, dropout=0.5)
            training.train(stack, x, y, keys, recipe)
            training.summed_loss(loss, outputs, y)
