"""A user's own signal, named in a study file as `module:function`."""

import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError

PATTERN = r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*:[A-Za-z_]\w*"


def import_signal(name: str, folder: Path) -> Callable[[Array], Array]:
    """The function, checked at every call. Its module lies in `folder`, here, or is installed."""
    module_name, function_name = name.split(":")
    try:
        with _read_afresh([folder, Path.cwd()]):
            function = getattr(importlib.import_module(module_name), function_name)
    except (Exception, SystemExit) as error:  # the user's code can raise anything
        raise InputError(f"it cannot be imported ({type(error).__name__}: {error})") from error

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


@contextmanager
def _read_afresh(folders: list[Path]) -> Iterator[None]:
    """Modules in the folders may have been edited since their import, as in a notebook."""
    own = {path.stem for folder in folders for path in folder.glob("*.py")}
    own |= {path.parent.name for folder in folders for path in folder.glob("*/__init__.py")}
    own -= {"bdl_assets", "__main__"}

    def take() -> dict:
        return {n: sys.modules.pop(n) for n in list(sys.modules) if n.split(".")[0] in own}

    saved = take(), sys.path, sys.dont_write_bytecode
    # Bytecode is checked by size and second, which a quick edit can keep.
    sys.path, sys.dont_write_bytecode = [*map(str, folders), *sys.path], True
    importlib.invalidate_caches()
    try:
        yield
    finally:
        take()
        modules, sys.path, sys.dont_write_bytecode = saved
        sys.modules.update(modules)
