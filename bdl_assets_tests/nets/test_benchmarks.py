"""The benchmarks compare equal work and count it rightly. Nothing here depends on a time."""

import math
from itertools import product

import pytest

from bdl_assets.nets.architecture import Network
from bdl_assets_tests.nets.cases import assert_close
from bdl_assets_tests.nets.reference import ReferenceEngine
from benchmarks import contenders, grid, peak, results
from benchmarks.engines import SHAPES
from benchmarks.timing import Shape, Timing
from benchmarks.work import Work, flops


@pytest.mark.parametrize("name", contenders.PEERS)
@pytest.mark.parametrize(
    ("network", "batch"), [(Network(7, 2), 64), (Network(7, 2, 3, 1, "silu"), 256)]
)
def test_a_peer_trains_as_the_reference_does(name, network, batch):
    if name.startswith("jax"):
        pytest.importorskip("jax")
    work = Work(network, 2, 20, 0 if name == "loop" else 0.2, batch)  # its masks are its own
    expected = contenders.on_engine(ReferenceEngine(), work)() - work.weights
    assert_close(contenders.prepare(name, work, "cpu")() - work.weights, expected, 3e-3)


def test_the_peak_kernel_computes_every_lane():
    lanes = peak.LANES * peak.CHAINS
    assert peak.multiply_add(1.0) == pytest.approx(peak.FLOPS / 2 + lanes**2 / 2, rel=1e-4)


def test_the_sample_of_shapes_gives_the_grid_s_total():
    def micros(network):
        return 20 * network.depth + flops(network) / 3e4

    sample = {Network(*shape): micros(Network(*shape)) for shape in SHAPES}
    for widths in (results.WIDTHS, [width for width in results.WIDTHS if width <= 30]):
        total = sum(micros(Network(*shape)) for shape in product(widths, results.DEPTHS))
        assert grid.summed(sample, widths, results.DEPTHS) == pytest.approx(total, rel=0.05)


def targets_of(shapes, micros):
    timed = {
        Network(*shape): Shape(
            {name: Timing(Work(Network(*shape)), time, 0.0) for name, time in micros.items()}, 100.0
        )
        for shape in shapes
    }
    measured = results.Results(timed, list(micros))
    results.print_results(measured, "cpu")
    return results.cpu_targets(measured)


def test_verdicts_follow_the_fastest_peer(capsys):
    micros = {"fused-long": 10, "loop": 200, "vmap": 90, "jax-vmap": 50, "jax-each": 40}
    targets = targets_of(SHAPES, micros)[:4]
    assert [target.measured for target in targets] == pytest.approx([4, 20, 4, 4])
    assert [target.verdict for target in targets] == ["met", "met", "not met", "met"]
    assert "| fastest peer at each shape | 40.0 |" in capsys.readouterr().out


def test_without_a_peer_or_a_corner_of_the_grid_there_is_no_verdict():
    micros = {"fused-long": 10, "loop": 200, "vmap": 90}
    assert targets_of(SHAPES, micros)[0].verdict == "not measured"
    assert math.isnan(targets_of([s for s in SHAPES if s != (140, 15)], micros)[1].measured)


def test_the_targets_of_tables_are_the_mean_and_the_worst_lead_over_jax_s_faster_form():
    shapes = [
        {"fused-long": 10, "jax-vmap": 30, "jax-each": 40},
        {"fused-long": 10, "jax-vmap": 50, "jax-each": 14},
    ]
    targets = results.table_targets(shapes)
    assert [target.measured for target in targets] == pytest.approx([2.2, 1.4])
    assert [target.verdict for target in targets] == ["met", "not met"]
    assert results.table_targets([{"fused-long": 10, "jax-vmap": 30}])[0].verdict == "not measured"
