"""How many threads are worth starting."""

import joblib


def usable_cores() -> int:
    """The cores that this process may use, given its affinity and its container's quota."""
    return int(joblib.cpu_count())
