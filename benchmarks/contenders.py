"""Who is timed, and on how many networks and steps. Frameworks are imported only on use."""

from dataclasses import replace
from importlib.util import find_spec

from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine
from benchmarks.work import SHORT_STEPS, STUDY_STEPS, Training, Work, flops

CONTENDERS = {
    "fused-long": f"the fused engine over a study's {STUDY_STEPS} steps (fewer if very wide), "
    "in which units fall idle",
    "fused": "the fused engine",
    "fused-dense": "the fused engine, computing idle units too",
    "stacked-long": f"our torch engine over a study's {STUDY_STEPS} steps",
    "stacked": "our torch engine",
    "loop": "a plain torch loop with fused Adam and torch's own dropout masks",
    "vmap": "torch.vmap with fused Adam",
    "jax-vmap": "JAX with jit, scan and vmap",
    "jax-each": "JAX with jit and scan, one network at a time",
}
JAX_PEERS = ("jax-vmap", "jax-each")
PEERS = ("loop", "vmap", *JAX_PEERS)

DATASETS = 54  # of the paper, and so its networks of each shape
STACK_FLOPS = 1e8  # a step of a whole stack on the CPU; this much dwarfs a framework's overhead
LONG_FLOPS = 2.2e11  # a long training on the CPU; enough for every shape of the paper


def available(device: str) -> list[str]:
    left_out = ["fused" if device == "cuda" else "stacked-long"]
    if not _jax_runs_on(device):
        left_out.append("jax")
    return [name for name in CONTENDERS if not name.startswith(tuple(left_out))]


def work_for(name: str, network: Network, device: str) -> Work:
    each = flops(network)
    if name == "loop":
        return Work(network)
    if device == "cuda":
        return Work(network, DATASETS, STUDY_STEPS if name.endswith("long") else SHORT_STEPS)
    if name.endswith("long"):
        steps = _within(LONG_FLOPS / each, SHORT_STEPS, STUDY_STEPS)
        return Work(network, _within(LONG_FLOPS / 10 / (each * steps), 1, 8), steps)
    fewest = 2 if each < 2 * STACK_FLOPS and name.endswith(("vmap", "stacked")) else 1
    return Work(network, _within(STACK_FLOPS / each, fewest, DATASETS))


def prepare(name: str, work: Work, device: str) -> Training:
    """Compile or warm up, and return the call to be timed."""
    if name.startswith("fused"):
        from bdl_assets.nets.fused import FusedEngine

        return on_engine(FusedEngine(skip_idle=name != "fused-dense"), work)
    if name.startswith("jax"):
        from benchmarks.peers import jax_scan

        return jax_scan.prepare(work, device, vmap=name == "jax-vmap")
    from bdl_assets.nets.stacked import TorchEngine
    from benchmarks.peers import torch_loop, torch_vmap

    if name.startswith("stacked"):
        return on_engine(TorchEngine(device), work)
    return {"loop": torch_loop, "vmap": torch_vmap}[name].prepare(work, device)


def on_engine(engine: Engine, work: Work) -> Training:
    given = work.network, work.weights, work.examples, work.keys
    engine.train(*given, replace(work.recipe, steps=2))
    return lambda: engine.train(*given, work.recipe)


def _within(number: float, least: int, most: int) -> int:
    return max(least, min(int(number), most))


def _jax_runs_on(device: str) -> bool:
    if find_spec("jax") is None:
        return False
    import jax

    try:
        return bool(jax.devices(device))
    except RuntimeError:
        return False
