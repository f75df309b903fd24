"""A targeted attack that survives saving as an 8-bit PNG (Hartmann and Richter, Example 3.1)."""

from concurrent.futures import CancelledError
from dataclasses import dataclass
from threading import Event

import numpy as np
from numpy.random import Generator
from PIL import Image

from bdl_assets.experiments.image.classifier import Classifier
from bdl_assets.experiments.image.photographs import as_png, from_png
from bdl_assets.experiments.image.study import ImageAttack
from bdl_assets.nets.perturbation import Ball, Box

_STOPPING_PROBABILITY = 0.99
_STEPS_ACROSS = 20  # sets the step size: about this many steps cross the ball
_MOMENTUM = 0.5


@dataclass(frozen=True)
class AttackedImage:
    """A row of `image_attacks`, whose columns are described in tables.sql."""

    original_class: str
    original_probability: float
    target_class: str
    target_before: float
    target_probability: float
    largest_change: int
    steps: int
    original: bytes
    attacked: bytes


def attack(
    classifier: Classifier,
    photograph: Image.Image,
    settings: ImageAttack,
    rng: Generator,
    stop: Event | None = None,
) -> AttackedImage:
    """PGD with momentum. Each gradient is taken at rounded pixels, as a PNG would hold them.

    Once `stop` is set, the next step raises CancelledError.
    """
    original, names = classifier.square(photograph), classifier.class_names
    before = classifier.probabilities(original)
    target = int((before.argmax() + rng.integers(1, len(names))) % len(names))  # a wrong class
    if settings.target is not None:
        target = classifier.class_index(settings.target)
    ball = Ball.about(original.astype(float), settings.radius, Box(0, 255))
    x = np.clip(original + rng.uniform(-0.6, 0.6, original.shape), ball.low, ball.high)
    best_pixels, best_probability = original, 0.0
    velocity, steps = np.zeros_like(x), 0
    while best_probability < _STOPPING_PROBABILITY and steps < settings.steps:
        if stop is not None and stop.is_set():
            raise CancelledError
        steps += 1
        pixels = x.round().astype(np.uint8)
        probability, gradient = classifier.gradient(pixels, target)
        if probability > best_probability:
            # The border that the classifier crops away has no gradient, and is left unchanged.
            best_pixels, best_probability = np.where(gradient != 0, pixels, original), probability
        velocity = _MOMENTUM * velocity + gradient / (np.abs(gradient).mean() or 1)
        x = ball.climb(x, velocity, _STEPS_ACROSS)
    png = as_png(best_pixels)
    saved = from_png(png)
    return AttackedImage(
        original_class=names[before.argmax()],
        original_probability=float(before.max()),
        target_class=names[target],
        target_before=float(before[target]),
        target_probability=float(classifier.probabilities(saved)[target]),
        largest_change=int(np.abs(saved.astype(int) - original).max()),
        steps=steps,
        original=as_png(original),
        attacked=png,
    )
