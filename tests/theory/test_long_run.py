from itertools import product

import numpy as np
import pytest
from models import eight_phases

import gctutor as gc


@pytest.mark.parametrize("seed", range(8))
def test_the_energies_match_an_enumeration_of_spanning_trees(seed):
    costs = np.random.default_rng(seed).integers(0, 6, (5, 5)).astype(float)  # so that there are ties
    cheapest = np.full(5, np.inf)
    for following in map(np.array, product(range(5), repeat=5)):  # the root follows itself
        ends = following[following[following[following]]]
        if (ends == ends[0]).all() and following[ends[0]] == ends[0]:
            total = costs[np.arange(5), following].sum() - costs[ends[0], ends[0]]
            cheapest[ends[0]] = min(cheapest[ends[0]], total)
    energies = gc.TransitionGraph(costs, [seed % 5]).long_run_energies()
    assert list(energies.values()) == pytest.approx(cheapest - cheapest.min())


def test_isotropic_noise_gives_the_gibbs_law(camel, oracle):
    heights = {c.name: 2 * (c.value - camel["p1"].value) / 50**2 for c in camel.critical_components}
    assert gc.transition_graph(oracle).long_run_energies() == pytest.approx(heights)


@pytest.mark.parametrize("dim", [1, 2])
def test_a_noisy_global_minimum_is_not_where_sgd_stays(dim):
    oracle = gc.GaussianOracle(gc.landscapes.double_well(dim), variance="25exp(-x)")
    energies = gc.transition_graph(oracle).long_run_energies()
    assert (energies["p1"], energies["p3"]) == pytest.approx((0.045350, 0), rel=2e-3)


def test_a_minimum_with_no_noise_keeps_a_run_for_good():
    energies = gc.transition_graph(eight_phases()).long_run_energies()
    assert energies.pop("p1") == 0 and set(energies.values()) == {np.inf}


def test_two_wells_that_cannot_be_left_have_no_one_long_run():
    graph = gc.transition_graph(gc.TruncatedGaussianOracle(gc.landscapes.double_well(), 5, 1))
    with pytest.raises(gc.GCTutorError, match="depends on the start"):
        graph.long_run_energies()
