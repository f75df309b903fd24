from typing import get_args

import pytest
import torch

from bdl_assets.nets.fused.losses import LOSSES
from bdl_assets.nets.loss import Loss
from bdl_assets.nets.stacked.training import output_errors, summed_loss


def test_the_fused_engine_has_every_loss():
    assert set(LOSSES) == set(get_args(Loss))


@pytest.mark.parametrize("function", [summed_loss, output_errors])
def test_the_torch_engine_takes_no_unknown_loss_for_gaussian(function):
    with pytest.raises(AssertionError, match="hinge"):
        function("hinge", torch.zeros(1, 3, 2), torch.zeros(1, 3, 1))
