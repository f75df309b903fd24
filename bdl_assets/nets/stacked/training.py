"""The training loop of one stack."""

import torch
from torch import Tensor
from torch.optim.adam import adam

from bdl_assets.nets.engine import Recipe
from bdl_assets.nets.stacked.device import run_and_record
from bdl_assets.nets.stacked.losses import output_errors
from bdl_assets.nets.stacked.schedule import AHEAD, Schedule
from bdl_assets.nets.stacked.stack import Stack


def train(stack: Stack, x: Tensor, y: Tensor, keys: Tensor, recipe: Recipe) -> None:
    """Train in place on [network, row, input] and [network, row, target]."""
    if recipe.steps == 0:
        return
    schedule = Schedule(stack.network, keys, x.shape[1], recipe)
    gradient, means, squares = stack.zeros(), stack.zeros(), stack.zeros()
    taken = stack.flat.new_zeros(())

    def step() -> None:
        """A graph replays this, so it may neither read a tensor's value nor keep Python state."""
        rows, masks = schedule.rows()[:, :, None], schedule.masks()
        inputs, targets = (t.gather(1, rows.expand(-1, -1, t.shape[2])) for t in (x, y))
        outputs, tape = stack.forward(inputs, masks)
        errors = output_errors(recipe.loss, outputs, targets, recipe.beta) * schedule.shares()
        stack.backward(inputs, masks, tape, errors, gradient)
        if recipe.penalty:
            gradient.flat.add_(stack.flat, alpha=recipe.penalty)
        adam(
            params=[stack.flat],
            grads=[gradient.flat],
            exp_avgs=[means.flat],
            exp_avg_sqs=[squares.flat],
            max_exp_avg_sqs=[],
            state_steps=[taken],
            lr=schedule.rate(),
            beta1=0.9,
            beta2=0.999,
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
        if number % AHEAD == 0:
            schedule.refill(number)
        replay()
    torch.get_device_module(x.device).synchronize()  # the graph must outlive its replays
