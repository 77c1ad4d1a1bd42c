import networkx as nx
import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st

import gctutor as gc
from gctutor.core.errors import collected_warnings


@st.composite
def graphs(draw):
    size = draw(st.integers(2, 6))
    entries = st.sampled_from([0, 1, 1, 2, 3, 5, 8, np.inf, np.inf])
    costs = np.array(draw(st.lists(entries, min_size=size**2, max_size=size**2)), float).reshape(size, size)
    return costs, sorted(draw(st.sets(st.integers(0, size - 1), min_size=1, max_size=min(2, size - 1))))


@settings(max_examples=150)
@given(graphs())
def test_forests_and_prunings_match_enumeration(case):
    costs, targets = case
    graph, others = gc.TransitionGraph(costs, targets), set(range(len(costs))) - set(targets)
    with collected_warnings():
        forest = graph.forest()
        assert forest.cost == reference.forest_cost(costs, targets)
        if np.isfinite(forest.cost):
            assert all(reference.end_of(p, dict(forest.edges)) in targets for p in others)
        for p in others:
            pruning = graph.pruning(p)
            assert pruning.cost == reference.pruning_cost(costs, targets, p)
            if np.isfinite(pruning.cost):
                following = dict(pruning.edges)
                assert others - set(following) == {reference.end_of(p, following)}
                assert all(reference.end_of(i, following) is not None for i in others)
            if np.isfinite(forest.cost):
                assert graph.energy(p) == forest.cost - pruning.cost


@pytest.mark.parametrize("seed", range(4))
def test_large_graphs_match_state_elimination(seed):
    rng = np.random.default_rng(seed)
    places, heights = rng.random((120, 2)), rng.random(120)
    costs = 3 * np.linalg.norm(places - places[:, None], axis=-1) + np.maximum(heights - heights[:, None], 0)
    graph = gc.TransitionGraph(costs, [0, 1])
    expected = reference.energies_by_elimination(costs, [0, 1])
    np.testing.assert_allclose(list(graph.energies().values()), expected, atol=1e-12)
    for p in range(2, 120, 9):
        assert graph.forest().cost - graph.pruning(p).cost == pytest.approx(expected[p])


def test_a_dead_end_is_infinite_only_from_where_it_can_be_reached():
    inf = np.inf
    graph = gc.TransitionGraph([[inf] * 4, [2, inf, inf, inf], [1, inf, inf, 9], [inf] * 4], [0])
    assert graph.energy(1) == 2
    with pytest.warns(gc.GCTutorWarning, match="No target can be reached from 3"):
        assert graph.energies() == {0: 0, 1: 2, 2: inf, 3: inf}


def test_the_given_matrix_and_exported_graph_are_copies():
    costs = np.array([[0, np.inf], [3.0, 0]])
    graph = gc.TransitionGraph(costs, ["goal"], names=["goal", "trap"])
    exported = graph.to_networkx()
    assert nx.get_edge_attributes(exported, "weight") == {("trap", "goal"): 3}
    costs[1, 0] = exported["trap"]["goal"]["weight"] = 99
    assert (graph.energy("trap"), costs[0, 0]) == (3, 0)


@pytest.mark.parametrize(
    ("costs", "targets", "cause"),
    [
        ([[0, 1]], [0], "square"),
        ([[0, -1], [1, 0]], [0], "zero or more"),
        ([[0, np.nan], [1, 0]], [0], "nan"),
        ([[0, 1], [1, 0]], [2], "no node 2"),
        ([[0, 1], [1, 0]], [], "at least one"),
    ],
)
def test_bad_input(costs, targets, cause):
    with pytest.raises(gc.GCTutorError, match=cause):
        gc.TransitionGraph(costs, targets)


@pytest.mark.parametrize("seed", range(5))
def test_the_depth_of_a_cycle_is_the_exponent_of_the_time_to_leave_it(seed):
    costs = np.random.default_rng(seed).exponential(size=(7, 7)) * (1 - np.eye(7))
    cycles = gc.TransitionGraph(costs, [0]).cycles()
    assert sorted(c.members for c in cycles if not c.children) == [(i,) for i in range(1, 7)]
    for cycle in cycles:
        outside = [i for i in range(7) if i not in cycle.members]
        leaving = gc.TransitionGraph(costs, outside)
        assert [leaving.energy(i) for i in cycle.members] == pytest.approx([cycle.depth] * len(cycle.members))
        assert cycle.exit in [edge for edge in leaving.forest().edges if edge[1] in outside]
        assert not cycle.children or sorted(i for c in cycle.children for i in c.members) == list(cycle.members)
