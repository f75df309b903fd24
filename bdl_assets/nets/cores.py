"""How many threads are worth starting."""


def usable_cores() -> int:
    """The cores that this process may use, given its affinity and its container's quota."""
    import joblib  # slow to import

    return int(joblib.cpu_count())
