"""The losses that every engine implements."""

from typing import Literal, assert_never

Loss = Literal["squared", "gaussian", "categorical"]
"""The loss of one row.

squared      ½ Σ (output − y)²
gaussian     ½ Σ (s + (mean − y)² exp(−s)); the outputs are the means, then the log variances s
categorical  −Σ y log softmax(output), y being one-hot
"""


def outputs_per_target(loss: Loss) -> int:
    match loss:
        case "squared" | "categorical":
            return 1
        case "gaussian":
            return 2
    assert_never(loss)
