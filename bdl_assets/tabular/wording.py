"""A model's predictors and numbers as they stand in a sentence."""

PREDICTORS = {
    "model": "the networks",
    "linear": "linear regression",
    "logistic": "logistic regression",
    "polynomial": "a polynomial",
    "gaussian_process": "a Gaussian process",
    "gradient_boosting": "gradient boosting",
}


def excess_in_words(excess: float) -> str:
    """Such as `+12%`, or for a large excess the ratio, such as `×31`."""
    return f"+{excess:.0%}" if excess < 9.995 else f"×{1 + excess:.3g}"
