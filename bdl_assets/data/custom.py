"""A user's own signal, named in a study file as `module:function`."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bdl_assets.arrays import Array
from bdl_assets.errors import InputError

PATTERN = r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*:[A-Za-z_]\w*"


def import_signal(name: str, folder: Path) -> Callable[[Array], Array]:
    """The function, checked at every call. Its module lies in `folder`, here, or is installed."""
    module_name, function_name = name.split(":")
    places = [str(folder), str(Path.cwd())]
    sys.path[:0] = places
    try:
        importlib.invalidate_caches()
        _forget(module_name)
        function = getattr(importlib.import_module(module_name), function_name)
    except (Exception, SystemExit) as error:  # the user's code can raise anything
        raise InputError(f"it cannot be imported ({type(error).__name__}: {error})") from error
    finally:
        for place in places:
            sys.path.remove(place)

    def checked(x: Array) -> Array:
        try:
            with np.errstate(all="ignore"):
                y = np.asarray(function(x[:, 0].copy()))
        except Exception as error:
            raise InputError(
                f"{name} fails on an array of x ({type(error).__name__}: {error})"
            ) from error
        if y.shape != (len(x),) or y.dtype.kind not in "biuf":
            raise InputError(f"{name} must return an array with a real number for each x")
        if not np.isfinite(y).all():
            raise InputError(f"{name} is not finite at x = {x[~np.isfinite(y), 0][0]:.4g}")
        return y.astype(np.float64)

    return checked


_imported: set[str] = set()


def _forget(module_name: str) -> None:
    """A module that was imported here may have been edited since, as in a notebook."""
    if module_name in _imported or module_name not in sys.modules:
        _imported.add(module_name)
        sys.modules.pop(module_name, None)
