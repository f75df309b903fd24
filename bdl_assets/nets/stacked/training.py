"""The losses of `nets.loss`, their gradients, and the training loop of one stack."""

from typing import assert_never

import torch
from torch import Tensor
from torch.optim.adam import adam

from bdl_assets.nets.engine import Recipe
from bdl_assets.nets.loss import Loss
from bdl_assets.nets.stacked.device import run_and_record
from bdl_assets.nets.stacked.schedule import STEPS_PER_REFILL, Schedule
from bdl_assets.nets.stacked.stack import Stack


def summed_loss(loss: Loss, outputs: Tensor, y: Tensor) -> Tensor:
    """[network, row, output] -> float64 [network]."""
    if loss == "squared":
        terms = (outputs - y).square() / 2
    elif loss == "categorical":
        terms = -y * outputs.log_softmax(dim=2)
    elif loss == "gaussian":
        mean, log_variance = outputs.chunk(2, dim=2)
        terms = (log_variance + (mean - y).square() * torch.exp(-log_variance)) / 2
    else:
        assert_never(loss)
    return terms.sum(dim=(1, 2), dtype=torch.float64)


def output_errors(loss: Loss, outputs: Tensor, y: Tensor, beta: float = 0.0) -> Tensor:
    """The gradient of each row's loss with respect to its outputs."""
    if loss == "squared":
        return outputs - y
    if loss == "categorical":
        return outputs.softmax(dim=2) * y.sum(dim=2, keepdim=True) - y
    if loss == "gaussian":
        mean, log_variance = outputs.chunk(2, dim=2)
        residual, weight = mean - y, torch.exp(beta * log_variance)
        scaled_residual = residual * torch.exp(-log_variance)
        return torch.cat(
            [scaled_residual * weight, (1 - residual * scaled_residual) / 2 * weight], dim=2
        )
    assert_never(loss)


def train(stack: Stack, x: Tensor, y: Tensor, keys: Tensor, recipe: Recipe) -> None:
    """Train in place on [network, row, input] and [network, row, target]."""
    if recipe.steps == 0:
        return
    schedule = Schedule(stack.network, keys, x.shape[1], recipe)
    gradient, means, squares = stack.zeros(), stack.zeros(), stack.zeros()
    step_count = stack.flat.new_zeros(())

    def step() -> None:
        """A graph replays this, so it may neither read a tensor's value nor keep Python state."""
        rows, masks = schedule.rows()[:, :, None], schedule.masks()
        inputs, targets = (t.gather(1, rows.expand(-1, -1, t.shape[2])) for t in (x, y))
        outputs, tape = stack.forward(inputs, masks)
        errors = output_errors(recipe.loss, outputs, targets, recipe.beta) * schedule.row_weights()
        stack.backward(inputs, masks, tape, errors, gradient)
        adam(
            params=[stack.flat],
            grads=[gradient.flat],
            exp_avgs=[means.flat],
            exp_avg_sqs=[squares.flat],
            max_exp_avg_sqs=[],
            state_steps=[step_count],
            lr=schedule.rate(),
            beta1=0.9,
            beta2=recipe.adam_beta2,
            eps=1e-8,
            weight_decay=recipe.weight_decay,
            decoupled_weight_decay=True,
            fused=True,
            capturable=True,
            amsgrad=False,
            maximize=False,
        )
        schedule.advance()

    schedule.refill(0)
    replay = run_and_record(step, x.device)
    for number in range(1, recipe.steps):
        if number % STEPS_PER_REFILL == 0:
            schedule.refill(number)
        replay()
    torch.get_device_module(x.device).synchronize()  # the graph must outlive its replays
