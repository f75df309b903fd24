"""From the timings of shapes to tables, totals over the paper's grid, and the targets' ratios."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

from bdl_assets.nets.architecture import Network
from benchmarks import grid
from benchmarks.contenders import JAX_PEERS, PEERS
from benchmarks.tables import Target, print_table
from benchmarks.timing import Shape, Timing
from benchmarks.work import flops

WIDTHS, DEPTHS = grid.preset_grid("paper")


@dataclass(frozen=True)
class Results:
    """Whatever needs a contender or shape that was left out is NaN."""

    shapes: dict[Network, Shape]
    names: list[str]

    def micros(self, *names: str) -> dict[Network, float]:
        """Of the fastest of them at each shape."""
        if not set(names) <= set(self.names):
            return {}
        return {n: min(s.timings[name].micros for name in names) for n, s in self.shapes.items()}

    def total(self, *names: str, widest: int = max(WIDTHS)) -> float:
        return grid.summed(self.micros(*names), [w for w in WIDTHS if w <= widest], DEPTHS)

    def lead(self, ours: str, peers: Sequence[str], widest: int = max(WIDTHS)) -> float:
        return self.total(*peers, widest=widest) / self.total(ours, widest=widest)

    def leads(self, ours: str) -> dict[Network, float]:
        theirs = self.micros(*PEERS)
        return {n: theirs[n] / micros for n, micros in self.micros(ours).items() if theirs}

    def least_share(self, name: str) -> float:
        chosen = [n for n in self.micros(name) if 100 <= n.width <= 300 and n.depth >= 4]
        shapes = [self.shapes[network] for network in chosen]
        return min((100 * s.timings[name].gflops / s.peak for s in shapes), default=math.nan)


def cpu_targets(results: Results) -> list[Target]:
    targets = []
    for ours in ("fused-long", "fused"):
        least = min(results.leads(ours).values(), default=math.nan)
        widest = max(network.width for network in results.shapes)
        targets += [
            Target(f"{ours} over the fastest peer, paper's grid", results.lead(ours, PEERS), 3),
            Target(f"{ours} over the torch loop, paper's grid", results.lead(ours, ["loop"]), 12),
            Target(f"{ours} over the fastest peer, widths to 30", results.lead(ours, PEERS, 30), 5),
            Target(f"{ours} over the fastest peer, worst shape to width {widest}", least, 2),
        ]
    jax = results.lead("fused-long", JAX_PEERS)
    targets.append(Target("fused-long over JAX, paper's grid", jax, 2.4))
    share = "% of peak, worst shape of widths 100 to 300 and depth 4 or more"
    return targets + [
        Target(f"{ours}, {share}", results.least_share(ours), 65)
        for ours in ("fused-long", "fused-dense")
    ]


def lead_over_jax(micros: dict[str, float]) -> float:
    """Over its faster form at one shape."""
    if not {"fused-long", *JAX_PEERS} <= micros.keys():
        return math.nan
    return min(micros[name] for name in JAX_PEERS) / micros["fused-long"]


def table_targets(shapes: list[dict[str, float]]) -> list[Target]:
    leads = [lead_over_jax(micros) for micros in shapes]
    return [
        Target("fused-long over JAX, mean of the shapes of tables", sum(leads) / len(leads), 2),
        Target("fused-long over JAX, worst shape of tables", min(leads), 1.5),
    ]


def gpu_targets(results: Results) -> list[Target]:
    return [
        Target(
            f"stacked-long over {peer}, paper's grid", results.lead("stacked-long", [peer]), goal
        )
        for peer, goal in (("vmap", 3), ("loop", 100))
    ]


def print_results(results: Results, device: str) -> None:
    def by_shape(title: str, cell: Callable[[Timing, Shape], str | float], **more: dict) -> None:
        rows = [
            [f"{n.width} × {n.depth}"]
            + [cell(shape.timings[name], shape) for name in results.names]
            + [column.get(n, math.nan) for column in more.values()]
            for n, shape in results.shapes.items()
        ]
        print_table(title, ["width × depth", *results.names, *more], rows)

    ours = "fused-long" if device == "cpu" else "stacked-long"
    lead = {f"fastest peer / {ours}": results.leads(ours)}
    by_shape("µs per network step", lambda t, _: t.micros, **lead)
    by_shape("GFLOP/s, counting idle units as computed", lambda t, _: t.gflops)
    if device == "cpu":
        peak = {"peak, GFLOP/s": {n: shape.peak for n, shape in results.shapes.items()}}
        by_shape("% of the core's multiply-add peak", lambda t, s: 100 * t.gflops / s.peak, **peak)
    by_shape("Final mean squared error of the first network", lambda t, _: t.loss)
    by_shape("Networks × steps timed", lambda t, _: f"{t.work.networks} × {t.work.steps}")
    if not math.isnan(results.total(results.names[0])):
        _print_totals(results, ours)


def _print_totals(results: Results, ours: str) -> None:
    networks = [Network(*shape) for shape in product(WIDTHS, DEPTHS)]
    peak = sum(shape.peak for shape in results.shapes.values()) / len(results.shapes)
    totals = {name: results.total(name) for name in results.names}
    rows = []
    for name, total in (totals | {"fastest peer at each shape": results.total(*PEERS)}).items():
        gflops = sum(map(flops, networks)) / total / 1e3
        ratio = total / results.total(ours)
        rows.append((name, total / len(networks), gflops, 100 * gflops / peak, ratio))
    header = ["", "mean µs per network step", "GFLOP/s", "% of mean peak", f"time / {ours}"]
    print_table(f"Over the paper's {len(networks)} shapes", header, rows)
    print(f"\n{grid.METHOD}")
