"""The exceptions that are shown with no traceback. A message says what, where and what to do."""


class InputError(ValueError):
    """Wrong input, which is the user's to fix."""


class RunError(RuntimeError):
    """The disk or the cluster failed a run that was rightly asked for."""


def needs_extra(extra: str) -> str:
    return (
        f"needs the {extra} extra. Install bdl-assets again with it; in a checkout, that is:"
        f' pip install ".[{extra}]"'
    )
