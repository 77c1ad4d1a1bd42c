"""Answers that are known in the plane stay the same with idle coordinates, where a search replaces the census."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.linalg import block_diag

import gctutor as gc

THREE_WELLS = (
    "0.15(x1^2+x2^2)^2 + 0.2(x1^2+x2^2) - 1.65exp(-((x1+0.67)^2+(x2+0.56)^2)/0.248)"
    " - 2.0exp(-((x1-0.88)^2+(x2+1.14)^2)/0.197) - 1.63exp(-((x1-0.28)^2+(x2-0.64)^2)/0.236)"
    " - 1.95exp(-((x1+0.87)^2+(x2+1.25)^2)/0.278) + 2.45exp(-((x1+0.63)^2+(x2-0.44)^2)/0.373)"
    " + 2.02exp(-((x1-0.17)^2+(x2+0.98)^2)/0.344)"
)


def padded(formula, half_width, dim):
    idle = "".join(f" + {k - 2}*x{k}^2" for k in range(3, dim + 1))
    return gc.Landscape(formula + idle, [(-half_width, half_width)] * 2 + [(-2, 2)] * (dim - 2))


def three_wells(dim):
    cov = block_diag([[21.52, -13.19], [-13.19, 9.48]], 15.5 * np.eye(dim - 2))
    return gc.transition_graph(gc.GaussianOracle(padded(THREE_WELLS, 3, dim), cov=cov))


def traps(graph):
    minima = [c.name for c in graph.oracle.landscape.critical_components if c.kind == "minimum"]
    return [name for name in minima if name not in graph.targets]


@pytest.mark.parametrize("dim", [2, 3, 7])
def test_the_cheapest_way_out_may_cross_a_saddle_that_does_not_flow_to_the_trap(dim):
    graph = three_wells(dim)
    assert [graph.energy(trap) for trap in traps(graph)] == pytest.approx([0.2193] * 2, rel=3e-3)


def test_a_bottleneck_is_the_cost_of_its_climb_or_names_the_rests_that_make_it_less():
    graph = three_wells(2)
    for neck in map(graph.bottleneck, traps(graph)):
        assert neck.rests and f"with a rest at {neck.rests[0]}" in repr(neck)
        assert neck.escape < graph.cost(neck.trap, neck.summit)
    graph = gc.transition_graph(gc.GaussianOracle(gc.landscapes.double_well(2), cov=[[25, 10], [10, 9]]))
    neck = graph.bottleneck("p3")
    assert not neck.rests and neck.escape == graph.cost(neck.trap, neck.summit)


@pytest.mark.parametrize("dim", [2, 7])
@pytest.mark.parametrize("side", [-1, 1])
def test_mirror_images_are_told_apart_when_the_noise_tells_them_apart(dim, side):
    f = padded("4x1^2(x1^2-1)^2 + 0.3x1^2 + 2x2^2", 2, dim)
    graph = gc.transition_graph(gc.GaussianOracle(f, variance="25exp(x1)"))
    slope = np.polynomial.Polynomial([0, 8.6, 0, -32, 0, 24])
    summit, bottom = side * np.sort(slope.roots())[-2:]
    along_the_axis = quad(lambda x: 2 * slope(x) / (25 * np.exp(x)), bottom, summit)[0]
    assert graph.energy_from(0.98 * side * np.eye(dim)[0]) == pytest.approx(along_the_axis, rel=3e-3)
    assert gc.plots.tree(graph) is not None
