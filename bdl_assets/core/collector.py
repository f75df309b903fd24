"""The garbage collector's settings, for a process that is ours. A library call leaves them be."""

import atexit
import gc

_YOUNG_OBJECTS = 1_000_000


def collect_seldom() -> None:
    """Importing makes millions of lasting objects, which it would scan again and again."""
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)  # and once more at the end, for a second
