import networkx as nx
import numpy as np
import pytest
from reference import CAMEL_F

import gctutor as gc

F1, F2, F3, F4, F5 = CAMEL_F


def graph_of(landscape, targets=None):
    """With σ² = 2, a cost is a rise in f."""
    return gc.transition_graph(gc.GaussianOracle(landscape, sigma=2**0.5), targets)


def test_camel_energies(camel, oracle):
    graph = graph_of(camel)
    assert graph.forest().cost == pytest.approx(5.710145)
    assert graph.pruning("p3").cost == pytest.approx(0.822553, abs=1e-6)
    assert set(graph.pruning("p3").edges) == {("p2", "p1"), ("p3", "p4"), ("p4", "p5")}
    assert gc.transition_graph(oracle).energy("p3") == pytest.approx(0.00391007, abs=1e-8)
    bottleneck = graph.bottleneck("p3")
    assert (bottleneck.trap, bottleneck.summit, bottleneck.detour) == ("p5", "p2", 0)


def test_camel_costs(camel):
    graph = graph_of(camel)
    expected = {("p3", "p2"): F2, ("p2", "p1"): 0, ("p2", "p4"): F4, ("p1", "p5"): F2 - F1 + F4, ("p5", "p5"): 0}
    assert {pair: graph.cost(*pair) for pair in expected} == pytest.approx(expected, abs=2e-6)
    assert nx.shortest_path_length(graph.to_networkx(), "p5", "p1", "weight") == pytest.approx(5.710145)


def test_any_components_can_be_the_target(camel):
    assert graph_of(camel, ["p1", "p5"]).energy("p3") == pytest.approx(F4, abs=1e-6)
    assert graph_of(camel, "p5").energy("p3") == pytest.approx(F4 - F1, abs=1e-6)  # p1 is deep, but seldom reached


@pytest.mark.parametrize("dim", [1, 2, 4])
def test_styblinski_tang(dim):
    f = gc.landscapes.styblinski_tang(dim)
    energies = [graph_of(f).energy(c) for c in f.critical_components if c.kind == "minimum"]
    np.testing.assert_allclose(energies, [0] + [25.225059] * (2**dim - 1), atol=1e-6)


@pytest.mark.parametrize("example", [gc.landscapes.himmelblau, gc.landscapes.ring_valley])
def test_no_spurious_minimum_means_no_exponent(example):
    assert set(graph_of(example()).energies().values()) == {0}


def test_a_deep_well_beyond_the_target_does_not_count():
    assert graph_of(gc.landscapes.chain_of_wells([1, 5, 4], dim=2)).energy("p1") == pytest.approx(1)


def test_two_saddles_between_the_same_minima():
    f = gc.Landscape("4(x^2 + y^2 - 1)^2 + y^2 + 0.1x + 0.2y", [(-2, 2)] * 2)
    saddles = sorted(c.value for c in f.critical_components if c.kind == "saddle")
    trap = f.critical_components[-1]
    assert len(saddles) == 2
    assert graph_of(f).energy(trap) == pytest.approx(saddles[0] - trap.value)


def test_costs_between_saddles_add_over_independent_coordinates():
    f = gc.landscapes.styblinski_tang()
    assert graph_of(f).cost("p2", "p4") == pytest.approx(f["p4"].value - f["p1"].value, rel=2e-3)


def test_a_near_miss_of_a_saddle_is_far_cheaper_than_the_climb_from_the_bottom():
    """With a = 0 the upper saddle flows straight into the lower one, so the cost has to vanish as a → 0."""
    f = gc.Landscape("x^4/4 - x^2/2 + x/5 + y^4/4 + x*y^2 + a*y", [(-3, 3)] * 2, {"a": 0.002})
    lower, upper = sorted((c for c in f.critical_components if c.kind == "saddle"), key=lambda c: c.value)
    assert lower.value - f.global_minima[0].value > 0.5
    assert 0 <= graph_of(f).cost(upper, lower) < 0.01


def test_energy_from_a_point_on_a_line():
    f = gc.landscapes.chain_of_wells([5, 4])
    x = np.array([-0.2, 0.05, 0.3, 0.45, 0.7])
    expected = [0, 0, 4 + f([0.3]), 4 + f([0.45]), 4]  # E(Q|p3) less the rest of the climb to the pass at f = 0
    np.testing.assert_allclose(graph_of(f).energy_from(x[:, None]), expected, atol=1e-9)


def test_energy_from_a_point_in_the_plane():
    f = gc.landscapes.chain_of_wells([5, 4], dim=2)  # y relaxes for free, whatever x does
    assert graph_of(f).energy_from([0.35, 0.2]) == pytest.approx(4 + f([0.35, 0]), rel=2e-3)
