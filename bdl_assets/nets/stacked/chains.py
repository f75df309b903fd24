"""The Markov chains of one stack, as `nets.dynamics` describes them. Nothing waits for the host."""

from collections.abc import Callable
from functools import partial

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
from bdl_assets.nets.stacked.device import run_and_record
from bdl_assets.nets.stacked.stack import Stack
from bdl_assets.nets.stacked.training import output_errors, summed_loss


class ChainStack:
    """It takes the chains in `part` of the dynamics and the trajectories."""

    def __init__(
        self, network: Network, x: Tensor, y: Tensor, loss: Loss, dynamics: Dynamics, part: slice
    ) -> None:
        self._network, self._x, self._y, self._loss = network, x, y, loss
        self._dynamics, self._part = dynamics, part
        self._tensor = partial(torch.tensor, device=x.device)
        self._prior = 1 / self._tensor(dynamics.prior_variance[part])
        self._moving = dynamics.moving(network)
        self._scale = self._tensor(dynamics.scale[part, : self._moving])
        self._dimension = x.new_tensor(self._moving, dtype=torch.float64)
        self._particle: list[Tensor] = []
        self._replay: Callable[[], None] | None = None

    def run(self, start: Array, start_velocity: Array, trajectories: Trajectories) -> list[Tensor]:
        """The fields of the `Path`."""
        weights, velocity = self._tensor(start), self._tensor(start_velocity)
        normal, gamma, step_size, tolerance, persistence = (
            self._tensor(getattr(trajectories, name)[self._part])
            for name in ("normal", "gamma", "step_size", "tolerance", "persistence")
        )
        moving, persistence, records = self._moving, persistence[:, None], []
        resting, velocity = velocity[:, moving:], velocity[:, :moving]
        for number, steps in enumerate(trajectories.steps.tolist()):
            precision = gamma[:, number]
            if self._dynamics.noise_rate is not None:
                outputs = Stack.of(self._network, weights).forward(self._x)[0]
                loss = summed_loss(self._loss, outputs, self._y)
                precision = precision / (self._dynamics.noise_rate + loss)
            fresh = (1 - persistence.square()).sqrt() * normal[:, number, :moving]
            end, velocity, error, step_error = self._follow(
                weights, persistence * velocity + fresh, precision, step_size[:, number], steps
            )
            accepted = (error < tolerance[:, number])[:, None]
            weights, velocity = end.where(accepted, weights), velocity.where(accepted, 0)
            if self._dynamics.marginalised:
                weights = self._with_last_layer(weights, precision, normal[:, number, moving:])
            records.append((weights, precision, error, step_error))
        visited, *scalars = (torch.stack(each, dim=1) for each in zip(*records, strict=True))
        return [visited, torch.cat([velocity, resting], dim=1), *scalars]

    def _follow(
        self, weights: Tensor, velocity: Tensor, precision: Tensor, step_size: Tensor, steps: int
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The end of a trajectory, its energy error, and the mean square of its steps' errors."""
        start = weights, velocity, precision, step_size, *self._energy(weights, precision)
        if not self._particle:
            self._particle = [each.clone() for each in start] + [
                *precision.new_zeros(2, len(weights))
            ]
        for kept, value in zip(self._particle, start, strict=False):
            kept.copy_(value)
        weights, velocity, *_, error, squares = self._particle
        error.zero_()
        squares.zero_()
        for _ in range(steps):
            if self._replay:
                self._replay()
            elif (
                self._dynamics.marginalised
            ):  # torch does not promise that its solvers can be captured
                self._leapfrog()
            else:
                self._replay = run_and_record(self._leapfrog, weights.device)
        return weights, velocity, error.clone(), squares / steps

    def _leapfrog(self) -> None:
        """A graph replays this, so it changes the particle's tensors in place."""
        weights, velocity, precision, step_size, energy, gradient, error, squares = self._particle
        halfway, first = self._kick(velocity, self._scale * gradient, step_size / 2)
        weights[:, : self._moving] += step_size[:, None].float() * self._scale * halfway
        new_energy, new_gradient = self._energy(weights, precision)
        new_velocity, second = self._kick(halfway, self._scale * new_gradient, step_size / 2)
        step_error = new_energy - energy + first + second
        error += step_error
        squares += step_error.square()
        velocity.copy_(new_velocity)
        energy.copy_(new_energy)
        gradient.copy_(new_gradient)

    def _kick(self, velocity: Tensor, gradient: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        dot = partial(torch.sum, dim=1, dtype=torch.float64)
        products = Products(dot(velocity**2), dot(gradient**2), dot(velocity * gradient))
        kick: Kick = (
            isokinetic_kick(time, products, self._dimension, lambda name, x: getattr(x, name)())
            if self._dynamics.isokinetic
            else hamiltonian_kick(time, products)
        )
        kept, turn = kick.kept[:, None].float(), kick.turn[:, None].float()
        return kept * velocity + turn * gradient, kick.kinetic_change

    def _energy(self, weights: Tensor, precision: Tensor) -> tuple[Tensor, Tensor]:
        """The energy, and its gradient in the weights that move."""
        stack = Stack.of(self._network, weights)
        gradient, (outputs, tape) = stack.zeros(), stack.forward(self._x)
        tau = precision[:, None, None]
        if self._dynamics.marginalised:
            features, root, mean = self._regression(tape[-1][1], precision)
            residuals = features @ mean - self._y
            energy = (tau * residuals.square()).sum(dim=(1, 2)) / 2
            energy += (mean[..., 0].square() * self._prior[:, self._moving :]).sum(dim=1) / 2
            energy += root.diagonal(dim1=1, dim2=2).log().sum(dim=1)
            errors = tau * (residuals @ mean.mT + torch.cholesky_solve(features.mT, root).mT)
            stack.backward_from_hidden(self._x, tape, errors[..., :-1].float(), gradient)
        else:
            energy = precision * summed_loss(self._loss, outputs, self._y)
            errors = tau.float() * output_errors(self._loss, outputs, self._y)
            stack.backward(self._x, None, tape, errors, gradient)
        moving = weights[:, : self._moving]
        pull = moving * self._prior[:, : self._moving]
        energy += (moving * pull).sum(dim=1, dtype=torch.float64) / 2
        return energy, gradient.by_network()[:, : self._moving] + pull

    def _regression(self, hidden: Tensor, precision: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The last layer's inputs, the Cholesky factor of its precision, and its mean."""
        features = torch.nn.functional.pad(hidden.double(), (0, 1), value=1.0)
        weighted = precision[:, None, None] * features.mT
        prior = self._prior[:, self._moving :].diag_embed()
        root, failed = torch.linalg.cholesky_ex(weighted @ features + prior)
        root = root.where(failed[:, None, None] == 0, torch.nan)
        return features, root, torch.cholesky_solve(weighted @ self._y.double(), root)

    def _with_last_layer(self, weights: Tensor, precision: Tensor, normal: Tensor) -> Tensor:
        _, tape = Stack.of(self._network, weights).forward(self._x)
        _, root, mean = self._regression(tape[-1][1], precision)
        offset = torch.linalg.solve_triangular(root.mT, normal[..., None].double(), upper=True)
        return torch.cat([weights[:, : self._moving], (mean + offset)[..., 0].float()], dim=1)
