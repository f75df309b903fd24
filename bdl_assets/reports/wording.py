"""Numbers in sentences."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def change(ratio: float) -> str:
    """A ratio as `12% lower` or `3.4% higher`."""
    percent = abs(ratio - 1) * 100
    return f"{percent:,.{0 if percent >= 10 else 1}f}% {'lower' if ratio < 1 else 'higher'}"
