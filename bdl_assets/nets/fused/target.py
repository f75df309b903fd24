"""The vector width and register tile that suit the CPU that Numba compiles for."""

from numba.core.registry import cpu_target

TRIPLE, CPU, FEATURES = cpu_target.target_context.codegen().magic_tuple()
X86 = TRIPLE.startswith("x86_64")
ARM = TRIPLE.startswith(("aarch64", "arm64"))

_enabled = FEATURES.split(",")
LANES = 16 if "+avx512f" in _enabled else 8 if "+avx2" in _enabled else 4
# Only Zen 5 is measured to gain. A Xeon has the same instructions, and loses by them.
FAST_BFLOAT16 = CPU == "znver5" and LANES == 16 and "+avx512bf16" in _enabled

BLOCK = 64  # rows that pass through the network together
LARGE_TILE, SMALL_TILE = 6, 4  # units of a register tile
VECTORS = 4 if LANES == 16 or ARM else 2  # vectors of a tile; a large one fills the registers
GROUP = 4  # rows of a sparse tile
TILE = 6 if LANES == 16 or ARM else 3  # the most vectors of a sparse tile, which fill the registers
PANEL_VECTORS = 6  # the most in a sparse panel; a weight gradient keeps them all in registers
LINE = 16  # floats in a cache line
