import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st

import gctutor as gc


def test_the_listed_forests_and_prunings_give_a_chains_exact_mean_time():
    chances = np.random.default_rng(0).dirichlet(np.ones(6), 6)
    graph = gc.TransitionGraph(-np.log(chances), [0, 1])
    top, bottom = (sum(np.exp(-found.cost) for found in sets) for sets in (graph.all_prunings(3), graph.all_forests()))
    assert top / bottom == pytest.approx(np.linalg.solve(np.eye(4) - chances[2:, 2:], np.ones(4))[1])
    assert all(graph.check_pruning(found.edges, 3).valid for found in graph.all_prunings(3))


def test_listing_refuses_what_it_cannot_finish(oracle):
    assert len(gc.transition_graph(oracle).all_forests()) == 5**3
    with pytest.raises(gc.GCTutorError, match="too many"):
        gc.TransitionGraph(np.ones((12, 12)), [0]).all_forests()


@pytest.mark.parametrize(
    ("edges", "start", "words"),
    [
        ("10 21 32", None, "A cheapest forest"),
        ("10 21 32 01", None, "0 is a target"),
        ("10 12 21", None, "two outgoing"),
        ("12 23 32", None, "is a cycle"),
        ("10", None, "2 and 3 still need"),
        ("10 21 30", None, "no edge 3 → 0"),
        ("10 21 32", 2, "all have one"),
        ("10 21", 2, "reaches the target 0"),
        ("10 32", 2, "3 more than the cheapest"),
        ("10 23", 2, "A cheapest pruning"),
    ],
)
def test_verdicts(edges, start, words):
    inf = np.inf
    graph = gc.TransitionGraph([[0, 1, inf, inf], [0, 0, 0, inf], [inf, 2, 0, 1], [inf, inf, 4, 0]], [0])
    pairs = [tuple(map(int, edge)) for edge in edges.split()]
    assert words in (graph.check_forest(pairs) if start is None else graph.check_pruning(pairs, start)).reason


def test_attracting_strength_of_a_double_well():
    """At a distance r inwards from either minimum of (x² − 1)², the ratio is 4(1 − r)(2 − r)."""
    r = np.linspace(0, 1, 10_001)
    strength = gc.attracting_strength(gc.landscapes.double_well(tilt=0))
    assert strength.value == pytest.approx((4 * (1 - r) * (2 - r) * r**2).max(), rel=1e-3)


@pytest.mark.parametrize("variances", [(2500, 2500), (2500, 400), (400, 2500)])
def test_cost_bounds_on_the_camel(camel, variances):
    _, f2, f3, f4, f5 = reference.CAMEL_F
    noise = gc.GaussianOracle(camel, cov=np.diag(variances))
    expected = 2 * (f2 - f5) / max(variances), 2 * (f4 - f5 + f2 - f3) / min(variances)
    assert gc.cost_bounds(noise, "p5", "p1") == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("errors", [(3, -1, -1, -1), (-3, 1, 1, 1)])
def test_cost_bounds_hold_for_minibatch_noise(errors):
    noise = gc.MinibatchOracle([f"(x^2 - 1)^2 + 0.75x + ({z})x" for z in errors], [(-2, 2)])
    low, high = gc.cost_bounds(noise, "p3", "p1")
    assert 0 < low < gc.transition_graph(noise).cost("p3", "p1") < high


def test_the_basin_graph_of_himmelblau():
    f = gc.landscapes.himmelblau()
    heights = sorted(height for *_, height in gc.basin_graph(f).edges(data="height"))
    assert heights[:4] == pytest.approx([13.311926, 67.719150, 104.015163, 178.337239])
    assert gc.spurious_minima(f) == ()
    assert gc.depth_bound(gc.GaussianOracle(f, 1)).value == 0


@settings(max_examples=8)
@given(st.lists(st.integers(1, 6), min_size=3, max_size=5))
def test_theorem_3_on_a_chain_is_its_deepest_trap_and_is_attained(depths):
    f = gc.landscapes.chain_of_wells(depths)
    noise, traps = gc.GaussianOracle(f, 2**0.5), [depth for depth in depths if depth < max(depths)]
    assert len(gc.spurious_minima(f)) == len(traps)
    assert gc.depth_bound(noise).value == pytest.approx(max(traps, default=0))
    assert max(gc.transition_graph(noise).energies().values()) == pytest.approx(max(traps, default=0))


def test_the_potential_of_a_variance_linear_in_f():
    noise = gc.GaussianOracle(gc.landscapes.double_well(tilt=0), variance="1 + 4f")
    np.testing.assert_allclose(gc.potential(noise, [0, 1, 9]), np.log([1, 5, 37]) / 2, atol=1e-9)
