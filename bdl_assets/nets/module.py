"""A user's torch module in place of our perceptron: its shape, and the passes through it.

torch is imported only when there is such a network.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.plugins import Plugin
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.dynamics import Path
from bdl_assets.nets.engine import Engine, Examples
from bdl_assets.nets.fallbacks import HostLoop, descend_in_a_loop
from bdl_assets.nets.loops import Loop, Step
from bdl_assets.nets.loss import Loss

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class ModuleNetwork(Network):
    """Flat weights hold the module's trainable parameters, one after another."""

    function: Plugin = field(kw_only=True)

    @property
    def parameters(self) -> int:
        return sum(shape.numel() for shape in _template(self)[1].values())

    def blocks(self, weights: Array) -> Iterator[tuple[Array, int | None]]:
        start = 0
        for shape in _template(self)[1].values():
            fan_in = shape[1:].numel() if len(shape) > 1 else None  # as torch's layers lay them out
            yield weights[..., start : (start := start + shape.numel())], fan_in

    def initial_weights(self, keys: Array) -> Array:
        """As the module initialises itself."""
        from torch.nn.utils import parameters_to_vector

        built = (_trainable(self._build(int(key))).values() for key in keys)
        return np.stack([parameters_to_vector(each).detach().numpy() for each in built])

    def with_weights(self, weights: Array) -> Any:
        """A module of its own. What is not trained is the same in all of them."""
        import torch

        with self.function.running():  # or another thread's weights may be in the template
            module = copy.deepcopy(_template(self)[0])
        torch.nn.utils.vector_to_parameters(torch.tensor(weights), _trainable(module).values())
        return module

    def _build(self, seed: int) -> Any:
        import torch

        with self.function.running(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            module = self.function.load()(self.inputs, self.outputs, self.width, self.depth)
        if not isinstance(module, torch.nn.Module):
            raise self.function.fault(f"returns {type(module).__name__}, not a torch.nn.Module")
        return module.float().cpu().eval()


def _trainable(module: Any) -> dict[str, Any]:
    return {name: each for name, each in module.named_parameters() if each.requires_grad}


@lru_cache(maxsize=64)
def _template(network: ModuleNetwork) -> tuple[Any, dict[str, Any]]:
    """The module and its parameters' shapes, once it is seen to suit our methods."""
    import torch

    module, function = network._build(0), network.function
    x = torch.linspace(-1, 1, 16 * network.inputs).reshape(16, -1)
    if not _trainable(module):
        raise function.fault("has no parameters to train")
    with function.running(), torch.no_grad(), torch.random.fork_rng(devices=[]):
        outputs, in_training = module(x), copy.deepcopy(module).train()(x)
    if (shape := tuple(getattr(outputs, "shape", ()))) != (len(x), network.outputs):
        raise function.fault(f"gives the shape {shape} for 16 rows, not (16, {network.outputs})")
    if not torch.allclose(outputs, in_training, rtol=1e-4, atol=1e-5):
        raise function.fault(
            "acts differently in training, as Dropout and BatchNorm do, so its weights alone do"
            " not decide its predictions"
        )
    return module, {name: each.shape for name, each in _trainable(module).items()}


class ModuleEngine:
    """What our methods need of an `Engine`, for such a network on the CPU."""

    name, device = "module", "cpu"

    def gradient(
        self, network: Network, weights: Array, examples: Examples, loss: Loss = "squared"
    ) -> tuple[Array, Array]:
        import torch

        from bdl_assets.nets.stacked.training import output_errors, summed_loss

        assert isinstance(network, ModuleNetwork)
        flat, totals = torch.tensor(weights, dtype=torch.float32).requires_grad_(), 0
        with network.function.running():
            for start in range(0, examples.x.shape[1], _ROWS_AT_ONCE):
                rows = examples.source, slice(start, start + _ROWS_AT_ONCE)
                x, y = (torch.tensor(each[rows]).float() for each in (examples.x, examples.y))
                outputs = torch.func.vmap(_forward(network))(flat, x)
                totals += summed_loss(loss, outputs.detach(), y).numpy()
                outputs.backward(output_errors(loss, outputs.detach(), y))
        assert flat.grad is not None
        return np.asarray(totals), flat.grad.numpy()

    def predict(
        self, network: Network, weights: Array, x: Array, masks: Array | None = None
    ) -> Array:
        """One network at a time, so that none's rounding depends on the others."""
        import torch

        assert isinstance(network, ModuleNetwork) and masks is None
        with network.function.running(), torch.no_grad():
            pairs = zip(torch.tensor(weights).float(), torch.tensor(x).float(), strict=True)
            return np.stack([_forward(network)(*pair).numpy() for pair in pairs])[:, None]

    def input_gradient(self, network: Network, weights: Array, x: Array, errors: Array) -> Array:
        import torch

        assert isinstance(network, ModuleNetwork)
        inputs = torch.tensor(x, dtype=torch.float32).requires_grad_()
        with network.function.running():
            outputs = torch.func.vmap(_forward(network))(torch.tensor(weights).float(), inputs)
            return torch.autograd.grad(outputs, inputs, torch.tensor(errors).float())[0].numpy()

    descend = descend_in_a_loop

    def loop(self, network: Network, loss: Loss, step: Step) -> Loop:
        return HostLoop(self, network, loss, step)

    def train(self, *arguments: Any, **keywords: Any) -> Array:
        raise TypeError("A module is trained by `descend`.")

    def sample(self, *arguments: Any, **keywords: Any) -> Path:
        raise TypeError("The samplers that need this do not declare `any_network`.")


def _forward(network: ModuleNetwork) -> Any:
    from torch.func import functional_call

    module, shapes = _template(network)

    def forward(flat: Any, x: Any) -> Any:
        parts = zip(shapes.items(), flat.split([s.numel() for s in shapes.values()]), strict=True)
        return functional_call(module, {name: part.view(s) for (name, s), part in parts}, (x,))

    return forward


def engine_for(network: Network, engine: Engine) -> Engine:
    return ModuleEngine() if isinstance(network, ModuleNetwork) else engine
