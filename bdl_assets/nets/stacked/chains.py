"""The Markov chains of one stack, as `nets.dynamics` describes them. Nothing waits for the host."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import cast

import torch
from torch import Tensor

from bdl_assets.core.arrays import Array
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.dynamics import (
    Dynamics,
    Kick,
    Products,
    Trajectories,
    hamiltonian_kick,
    isokinetic_kick,
)
from bdl_assets.nets.loss import Loss
from bdl_assets.nets.normals import are_keys
from bdl_assets.nets.stacked.device import from_host, run_and_record
from bdl_assets.nets.stacked.schedule import drawn_normals
from bdl_assets.nets.stacked.stack import Stack
from bdl_assets.nets.stacked.training import output_errors, summed_loss


class ChainStack:
    """It keeps its tensors, and so its graph, for further runs of the same shapes and dynamics."""

    def __init__(
        self, network: Network, loss: Loss, dynamics: Dynamics, device: torch.device
    ) -> None:
        self._network, self._loss, self._device = network, loss, device
        self._isokinetic, self._marginalised = dynamics.isokinetic, dynamics.marginalised
        self._moving = dynamics.moving(network)
        self._dimension = torch.tensor(self._moving, dtype=torch.float64, device=device)
        self._now = SimpleNamespace()  # all that a step reads and writes
        self._replay: Callable[[], None] | None = None

    def run(
        self,
        start: tuple[Array, Array],
        rows: tuple[Array, Array],
        dynamics: Dynamics,
        trajectories: Trajectories,
        part: slice,
    ) -> list[Tensor]:
        """The fields of the `Path` of the chains in `part`, from their weights and velocities."""
        weights, velocity, x, y = map(self._tensor, (*start, *rows))
        self._keep(
            x=x,
            y=y,
            prior=1 / self._tensor(dynamics.prior_variance[part]),
            scale=self._tensor(dynamics.scale[part, : self._moving]),
        )
        normal, gamma, step_size, tolerance, persistence = (
            self._tensor(getattr(trajectories, name)[part])
            for name in ("normal", "gamma", "step_size", "tolerance", "persistence")
        )
        if are_keys(trajectories.normal):
            normal = drawn_normals(normal, self._network.parameters)
        moving, persistence, records = self._moving, persistence[:, None], []
        resting, velocity = velocity[:, moving:], velocity[:, :moving]
        for number, steps in enumerate(trajectories.steps.tolist()):
            precision = gamma[:, number]
            if dynamics.noise_rate is not None:
                outputs = Stack.of(self._network, weights).forward(x)[0]
                loss = summed_loss(self._loss, outputs, y)
                precision = precision / (dynamics.noise_rate + loss)
            fresh = (1 - persistence.square()).sqrt() * normal[:, number, :moving]
            end, velocity, error, step_error = self._follow(
                weights, persistence * velocity + fresh, precision, step_size[:, number], steps
            )
            accepted = (error < tolerance[:, number])[:, None]
            weights, velocity = end.where(accepted, weights), velocity.where(accepted, 0)
            if dynamics.marginalised:
                weights = self._with_last_layer(weights, precision, normal[:, number, moving:])
            records.append((weights, precision, error, step_error))
        visited, *scalars = (torch.stack(each, dim=1) for each in zip(*records, strict=True))
        return [visited, torch.cat([velocity, resting], dim=1), *scalars]

    def _tensor(self, array: Array) -> Tensor:
        return from_host(array).to(self._device)

    def _keep(self, **tensors: Tensor) -> None:
        """A graph replays fixed addresses, so these are copied into tensors that never move."""
        for name, tensor in tensors.items():
            if hasattr(self._now, name):
                getattr(self._now, name).copy_(tensor)
            else:
                setattr(self._now, name, tensor.clone(memory_format=torch.contiguous_format))

    def _follow(
        self, weights: Tensor, velocity: Tensor, precision: Tensor, step_size: Tensor, steps: int
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The end of a trajectory, its energy error, and the mean square of its steps' errors."""
        now = self._now
        self._keep(weights=weights, precision=precision, tau=precision[:, None, None].float())
        energy, gradient = self._energy()
        self._keep(
            motion=torch.stack([velocity, now.scale * gradient], dim=1),
            half_step=step_size / 2,
            stride=step_size[:, None].float() * now.scale,
            energy=energy,
            error=torch.zeros_like(energy),
            squares=torch.zeros_like(energy),
        )
        for _ in range(steps):
            if self._replay:
                self._replay()
            elif self._marginalised:  # torch does not promise that its solvers can be captured
                self._leapfrog()
            else:
                self._replay = run_and_record(self._leapfrog, self._device)
        return now.weights, now.motion[:, 0], now.error.clone(), now.squares / steps

    def _leapfrog(self) -> None:
        """A graph replays this, so it changes its tensors in place."""
        now, first = self._now, self._kick()
        now.weights[:, : self._moving].addcmul_(now.stride, now.motion[:, 0])
        energy, gradient = self._energy()
        torch.mul(now.scale, gradient, out=now.motion[:, 1])
        step_error = energy - now.energy + first + self._kick()
        now.error += step_error
        now.squares.addcmul_(step_error, step_error)
        now.energy.copy_(energy)

    def _kick(self) -> Tensor:
        """Changes the velocity by half a step, and returns the change of the kinetic energy."""
        motion, time = self._now.motion, self._now.half_step  # [chain, velocity and gradient, ...]
        dots = (motion[:, None] * motion[:, :, None]).sum(dim=3, dtype=torch.float64)
        products = Products(dots[:, 0, 0], dots[:, 1, 1], dots[:, 0, 1])
        kick: Kick = (
            isokinetic_kick(time, products, self._dimension, lambda name, x: getattr(x, name)())
            if self._isokinetic
            else hamiltonian_kick(time, products)
        )
        motion[:, 0].mul_(kick.kept[:, None]).addcmul_(kick.turn[:, None], motion[:, 1])
        return cast(Tensor, kick.kinetic_change)

    def _energy(self) -> tuple[Tensor, Tensor]:
        """The energy, and its gradient in the weights that move."""
        now = self._now
        weights, precision, stack = now.weights, now.precision, Stack(self._network, now.weights)
        gradient, (outputs, tape) = stack.empty(), stack.forward(now.x)
        if self._marginalised:
            tau = precision[:, None, None]
            features, root, mean = self._regression(tape[-1][1], precision)
            residuals = features @ mean - now.y
            energy = (tau * residuals.square()).sum(dim=(1, 2)) / 2
            energy += (mean[..., 0].square() * now.prior[:, self._moving :]).sum(dim=1) / 2
            energy += root.diagonal(dim1=1, dim2=2).log().sum(dim=1)
            errors = tau * (residuals @ mean.mT + torch.cholesky_solve(features.mT, root).mT)
            stack.backward_from_hidden(now.x, tape, errors[..., :-1].float(), gradient)
        else:
            energy = precision * summed_loss(self._loss, outputs, now.y)
            errors = now.tau * output_errors(self._loss, outputs, now.y)
            stack.backward(now.x, None, tape, errors, gradient)
        moving = weights[:, : self._moving]
        pull = moving * now.prior[:, : self._moving]
        energy.add_((moving * pull).sum(dim=1, dtype=torch.float64), alpha=0.5)
        return energy, gradient.flat[:, : self._moving] + pull

    def _regression(self, hidden: Tensor, precision: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The last layer's inputs, the Cholesky factor of its precision, and its mean."""
        features = torch.nn.functional.pad(hidden.double(), (0, 1), value=1.0)
        weighted = precision[:, None, None] * features.mT
        prior = self._now.prior[:, self._moving :].diag_embed()
        root, failed = torch.linalg.cholesky_ex(weighted @ features + prior)
        root = root.where(failed[:, None, None] == 0, torch.nan)
        return features, root, torch.cholesky_solve(weighted @ self._now.y.double(), root)

    def _with_last_layer(self, weights: Tensor, precision: Tensor, normal: Tensor) -> Tensor:
        _, tape = Stack.of(self._network, weights).forward(self._now.x)
        _, root, mean = self._regression(tape[-1][1], precision)
        offset = torch.linalg.solve_triangular(root.mT, normal[..., None].double(), upper=True)
        return torch.cat([weights[:, : self._moving], (mean + offset)[..., 0].float()], dim=1)
