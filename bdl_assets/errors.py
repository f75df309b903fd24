"""The one exception that is the user's to fix."""


class InputError(ValueError):
    """Wrong input. The message says what, where and what to do, and is shown with no traceback."""
