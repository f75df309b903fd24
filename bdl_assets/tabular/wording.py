"""A model's predictors, sizes, names and numbers as they stand in a sentence."""

from collections.abc import Iterable

from bdl_assets.core.formatting import count
from bdl_assets.reporting.wording import short_names, shortened

PREDICTORS = {
    "model": "the model",
    "linear": "linear regression",
    "logistic": "logistic regression",
    "polynomial": "a polynomial",
    "gaussian_process": "a Gaussian process",
    "gradient_boosting": "gradient boosting",
}


def excess_in_words(excess: float) -> str:
    """Such as `+12%`, or for a large excess the ratio, such as `×31`."""
    return f"+{excess:.0%}" if excess < 9.995 else f"×{1 + excess:.3g}"


def size_in_words(width: int, depth: int) -> str:
    """Always width × depth. At depth 0 the width means nothing."""
    return f"{width} × {depth}" if depth else "no hidden layer"


def members_in_words(members: int, recipe: str, width: int, depth: int) -> str:
    """Such as `30 networks of width 32 and depth 3`."""
    if depth:
        return f"{count(members, 'network')} of width {width} and depth {depth}"
    if recipe == "flat":
        return f"{count(members, 'flat model')}, blind to the inputs"
    return count(members, "additive model" if recipe == "additive" else "linear model")


def labels_of(names: Iterable[str], most: int) -> dict[str, str]:
    """Different labels of at most `most` characters, cut at the end or else in the middle."""
    distinct, half = list(dict.fromkeys(names)), (most - 1) // 2
    at_end = {name: shortened(name, most) for name in distinct}
    in_middle = {
        name: name if len(name) <= most else f"{name[:half]}…{name[-half:]}" for name in distinct
    }
    for labels in (at_end, in_middle):
        if len(set(labels.values())) == len(distinct):
            return labels
    return short_names(distinct, most)


def folded(sentence: str, *test: str) -> str:
    """A finding's statement: one plain sentence, and on a line of its own the test behind it."""
    return f"{' '.join(sentence.split())}\n{' '.join(test)}".rstrip()


def lead_of(statement: str) -> str:
    return statement.partition("\n")[0]
