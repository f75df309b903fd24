"""Compiles a kernel through Numba, once per choice of code, and keeps the machine code on disk."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from bdl_assets.nets import dynamics, engine, randomness
from bdl_assets.nets.fused.control import denormals_flushed
from bdl_assets.nets.fused.target import CPU, FEATURES
from bdl_assets.nets.fused.values import BUILDER, Pointer, Value
from bdl_assets.nets.startup import once

# A kernel's annotations are its compiled signature. Arrays are typed read-only so that Numba takes
# both kinds; the kernel sees only their addresses.
Index = Annotated[Value, types.int64]
Word = Annotated[Value, types.uint32]
Real = Annotated[Value, types.float32]
Double = Annotated[Value, types.float64]
Indices = Annotated[Pointer, types.Array(types.int64, 1, "C", readonly=True)]
Words = Annotated[Pointer, types.Array(types.uint32, 1, "C", readonly=True)]
Reals = Annotated[Pointer, types.Array(types.float32, 1, "C", readonly=True)]
Doubles = Annotated[Pointer, types.Array(types.float64, 1, "C", readonly=True)]

Kernel = Callable[..., None]


def _fingerprint() -> str:
    """Numba's cache watches only this file, so all else that shapes the code goes in the name."""
    folder = Path(__file__).parent
    callers = {folder / f"{name}.py" for name in ("engine", "trainer", "differences")}
    sources = sorted(set(folder.rglob("*.py")) - callers)  # those only call kernels
    sources += [Path(randomness.__file__), Path(engine.__file__), Path(dynamics.__file__)]
    text = b"".join(source.read_bytes() for source in sources)
    return hashlib.sha256(text + f"{CPU}{FEATURES}".encode()).hexdigest()[:16]


_FINGERPRINT = _fingerprint()
_sources: dict[str, tuple[Kernel, tuple[object, ...]]] = {}


def compiled(kernel: Kernel, *choices: object) -> Kernel:
    """The kernel as a function of the arguments after `choices`, which releases the GIL."""
    name = f"{kernel.__name__}_{'_'.join(map(str, choices))}_{_FINGERPRINT}"
    return once(name, lambda: _compile(name, kernel, choices))


def _compile(name: str, kernel: Kernel, choices: tuple[object, ...]) -> Kernel:
    _sources[name] = kernel, choices

    def entry(*arguments: Any) -> None:
        _inline(name, arguments)

    entry.__qualname__ = name  # names the cache's files
    hints = get_type_hints(kernel, include_extras=True).values()
    arguments = [hint.__metadata__[0] for hint in hints if hasattr(hint, "__metadata__")]
    signature = types.void(types.StarArgTuple(arguments))
    jit = partial(njit, signature, nogil=True, no_cfunc_wrapper=True)  # only Python calls it
    try:
        return jit(cache=True)(entry)
    except (RuntimeError, OSError):
        # Numba found no folder to write to, or its cache is closed or full. An error with any
        # other cause is raised again here.
        return jit()(entry)


@intrinsic(prefer_literal=True)
def _inline(typing_context: Any, name: Any, arguments: Any) -> Any:
    kernel, choices = _sources[name.literal_value]

    def write(context: Any, builder: Any, signature: Any, codes: Any) -> Any:
        values = [
            Pointer(context.make_array(kind)(context, builder, code).data)
            if isinstance(kind, types.Array)
            else Value(code)
            for kind, code in zip(arguments, cgutils.unpack_tuple(builder, codes[1]), strict=True)
        ]
        token = BUILDER.set(builder)
        try:
            with denormals_flushed():
                kernel(*choices, *values)
        finally:
            BUILDER.reset(token)
        return context.get_dummy_value()

    return types.void(name, arguments), write
