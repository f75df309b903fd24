"""The exceptions that are shown with no traceback. A message says what, where and what to do."""


class InputError(ValueError):
    """Invalid input, which the user must correct."""


class RunError(RuntimeError):
    """A valid run failed because of the disk or the cluster."""


def is_interrupted_query(error: Exception) -> bool:
    """DuckDB turns Ctrl-C into a RuntimeError that only its text marks."""
    return isinstance(error, RuntimeError) and str(error) == "Query interrupted"


def needs_extra(extra: str) -> str:
    return (
        f"needs the {extra} extra. Install bdl-assets again with it; in a checkout, that is:"
        f' pip install ".[{extra}]"'
    )
