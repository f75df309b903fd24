"""A fit's draws as torch modules that have the data's scaling inside."""

import numpy as np
import torch
from torch import Tensor, nn

from bdl_assets.core.arrays import Array
from bdl_assets.inference.laplace import linearised_about
from bdl_assets.inference.method import Fit, Method
from bdl_assets.nets.module import ModuleNetwork
from bdl_assets.work.scaling import Scaling

_ACTIVATIONS = {"relu": nn.ReLU, "silu": nn.SiLU, "tanh": nn.Tanh}


class Linearised(nn.Module):
    """A network's first-order expansion about its own weights, taken at those of another."""

    def __init__(self, network: nn.Module, drawn: nn.Module) -> None:
        super().__init__()
        self.network = network
        pairs = zip(drawn.parameters(), network.parameters(), strict=True)
        self.offsets = nn.ParameterList((moved - own).detach() for moved, own in pairs)

    def forward(self, x: Tensor) -> Tensor:
        weights = dict(self.network.named_parameters())
        outputs, change, *_ = torch.func.jvp(
            lambda at: torch.func.functional_call(self.network, at, (x,)),
            (weights,),
            (dict(zip(weights, self.offsets, strict=True)),),
        )
        return outputs + change


class Residual(nn.Module):
    """A branch with a skip connection around it."""

    def __init__(self, branch: nn.Module, scale: float) -> None:
        super().__init__()
        self.branch, self.scale = branch, scale

    def forward(self, x: Tensor) -> Tensor:
        return x + self.scale * self.branch(x)


def modules_of(method: Method, fit: Fit, scaling: Scaling, draws: int) -> list[nn.Module]:
    with torch.random.fork_rng(devices=[]):  # a new layer draws its weights
        modules = [_module(fit, scaling, each) for each in method.drawn_weights(fit, draws)[0]]
        if not method.CAPABILITIES.linearised:
            return modules
        pairs = zip(linearised_about(fit, draws)[0], modules, strict=True)
        return [Linearised(_module(fit, scaling, about), each) for about, each in pairs]


def _module(fit: Fit, scaling: Scaling, weights: Array) -> nn.Module:
    network, predicted = fit.network, fit.likelihood.prediction_outputs
    x_mean, x_std = scaling.x_mean.ravel(), scaling.x_std.ravel()
    standardise = _linear(np.diag(1 / x_std), -x_mean / x_std)
    restore = _linear(
        np.eye(network.outputs, predicted) * scaling.y_std,
        np.full(predicted, scaling.y_mean.item()),
    )
    if isinstance(network, ModuleNetwork):
        return nn.Sequential(standardise, network.with_weights(weights), restore).eval()
    layers: list[nn.Module] = []
    for layer, (matrix, bias) in enumerate(network.unflatten(weights)):
        parts: list[nn.Module] = [_linear(matrix, bias), _ACTIVATIONS[network.activation]()]
        if network.skips(layer):
            parts = [Residual(nn.Sequential(*parts), network.branch_scale)]
        layers += parts
    return nn.Sequential(standardise, *layers[:-1], restore).eval()


def _linear(matrix: Array, bias: Array) -> nn.Linear:
    """From [fan_in, fan_out] and [fan_out]."""
    layer = nn.Linear(*matrix.shape)
    layer.load_state_dict({"weight": torch.tensor(matrix.T), "bias": torch.tensor(bias)})
    return layer
