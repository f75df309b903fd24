"""A user's own signal, named in a study file as `module:function`."""

import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError


def import_signal(name: str, folder: Path, *, takes_rows: bool) -> Callable[[Array], Array]:
    """Import the function, and check its result at every call.

    Its module may be in `folder`, in the working directory, or installed. It gets x as
    [point, input] if it `takes_rows`, and otherwise as [point].
    """
    module_name, function_name = name.split(":")
    try:
        with _fresh_imports([folder, Path.cwd()]):
            function = getattr(importlib.import_module(module_name), function_name)
    except (Exception, SystemExit) as error:  # the user's code can raise anything
        raise InputError(f"it cannot be imported ({type(error).__name__}: {error})") from error

    def checked(x: Array) -> Array:
        try:
            with np.errstate(all="ignore"):
                y = np.asarray(function((x if takes_rows else x[:, 0]).copy()))
        except Exception as error:
            raise InputError(
                f"{name} fails on an array of x ({type(error).__name__}: {error})"
            ) from error
        if y.shape != (len(x),) or y.dtype.kind not in "biuf":
            raise InputError(f"{name} must return an array with a real number for each x")
        if not np.isfinite(y).all():
            point = ", ".join(f"{value:.4g}" for value in x[~np.isfinite(y)][0])
            raise InputError(f"{name} is not finite at x = {point}")
        return y.astype(np.float64)

    return checked


@contextmanager
def _fresh_imports(folders: list[Path]) -> Iterator[None]:
    """Import the folders' modules anew: they may have been edited, as in a notebook."""
    local_modules = {path.stem for folder in folders for path in folder.glob("*.py")}
    local_modules |= {
        path.parent.name for folder in folders for path in folder.glob("*/__init__.py")
    }
    local_modules -= {"bdl_assets", "__main__"}

    def unload() -> dict:
        return {
            n: sys.modules.pop(n) for n in list(sys.modules) if n.split(".")[0] in local_modules
        }

    saved = unload(), sys.path, sys.dont_write_bytecode
    # Python validates bytecode by the file's size and its time in seconds, so it can miss an edit.
    sys.path, sys.dont_write_bytecode = [*map(str, folders), *sys.path], True
    importlib.invalidate_caches()
    try:
        yield
    finally:
        unload()
        modules, sys.path, sys.dont_write_bytecode = saved
        sys.modules.update(modules)
