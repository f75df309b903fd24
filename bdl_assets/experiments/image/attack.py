"""A targeted attack that survives saving as an 8-bit PNG (Hartmann and Richter, Example 3.1)."""

from typing import Any

import numpy as np
from numpy.random import Generator
from PIL import Image

from bdl_assets.experiments.image.classifier import Classifier
from bdl_assets.experiments.image.photographs import as_png, from_png
from bdl_assets.nets.perturbation import Ball, Box

_ENOUGH = 0.99
_STEPS_ACROSS = 20  # as `Ball.climb` counts them
_MOMENTUM = 0.5


def attack(
    classifier: Classifier,
    photograph: Image.Image,
    target_name: str | None,
    radius: int,
    most_steps: int,
    rng: Generator,
) -> dict[str, Any]:
    """A row of `image_attacks`. The gradient is always taken at whole levels."""
    original, names = classifier.square(photograph), classifier.names
    before = classifier.probabilities(original)
    drawn = (before.argmax() + rng.integers(1, len(names))) % len(names)
    target = int(drawn) if target_name is None else classifier.find(target_name)
    ball = Ball.about(original.astype(float), radius, Box(0, 255))
    x = np.clip(original + rng.uniform(-0.6, 0.6, original.shape), ball.low, ball.high)
    best, highest, velocity, steps = original, 0.0, np.zeros_like(x), 0
    while highest < _ENOUGH and steps < most_steps:
        pixels, steps = x.round().astype(np.uint8), steps + 1
        probability, gradient = classifier.gradient(pixels, target)
        if probability > highest:
            best, highest = np.where(gradient != 0, pixels, original), probability
        velocity = _MOMENTUM * velocity + gradient / (np.abs(gradient).mean() or 1)
        x = ball.climb(x, velocity, _STEPS_ACROSS)
    saved = from_png(attacked := as_png(best))
    return {
        "original_class": names[before.argmax()],
        "original_probability": float(before.max()),
        "target_class": names[target],
        "target_before": float(before[target]),
        "target_probability": float(classifier.probabilities(saved)[target]),
        "largest_change": int(np.abs(saved.astype(int) - original).max()),
        "steps": steps,
        "original": as_png(original),
        "attacked": attacked,
    }
