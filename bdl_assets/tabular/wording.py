"""A model's predictors and numbers as they stand in a sentence."""

PREDICTORS = {
    "model": "the networks",
    "linear": "linear regression",
    "polynomial": "a polynomial",
    "gaussian_process": "a Gaussian process",
    "gradient_boosting": "gradient boosting",
}


def number(value: float) -> str:
    """Three significant digits, or the whole of a number from a thousand to a billion."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e9 else f"{value:#.3g}".rstrip(".")


def excess_in_words(excess: float) -> str:
    """Such as `+12%`, or for a large excess the ratio, such as `×31`."""
    return f"+{excess:.0%}" if excess < 9.995 else f"×{1 + excess:.3g}"
