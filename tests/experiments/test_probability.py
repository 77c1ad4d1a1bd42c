import numpy as np
import pytest
from scipy.stats import binomtest

import gctutor as gc
from gctutor.experiments.runs import HittingTimes

ORACLE = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)


def test_it_agrees_with_the_exact_chain_and_allows_for_runs_cut_short():
    with pytest.warns(gc.GCTutorWarning, match="unfinished"):
        runs = gc.hitting_times(ORACLE, "p3", eta=0.01, delta=0.1, runs=5000, max_steps=1000, rng=0)
    chance = runs.probability(within=[30, 1000, 100_000], confidence_level=0.999)
    exact = np.array([6.98e-12, 0.01568, 0.8361])
    assert ((chance.low < exact) & (exact < chance.high)).all()
    assert chance.high[1] - chance.low[1] == pytest.approx(2 * 3.29 * np.sqrt(exact[1] / 5000), rel=0.2)
    assert chance.undecided.tolist() == [0, 0, runs.censored]
    assert "at least" in repr(chance) and "at least" not in repr(runs.probability(within=1000))


@pytest.mark.parametrize(("within", "fewest", "most"), [(4, 0, 0), (5, 1, 1), (20, 2, 2), (21, 2, 4), (np.inf, 2, 4)])
def test_diverged_runs_never_arrive_and_stopped_ones_may(within, fewest, most):
    outcomes = np.array(["arrived", "arrived", "diverged", "unfinished", "unfinished"])
    chance = HittingTimes(0.1, np.array([5, 20, 3, 20, 20]), outcomes, np.zeros((5, 1))).probability(within=within)
    assert chance.value == fewest / 5
    assert chance.low == pytest.approx(binomtest(fewest, 5).proportion_ci().low)
    assert chance.high == pytest.approx(binomtest(most, 5).proportion_ci().high)


@pytest.mark.parametrize("within", [-1, np.nan, "many", [10, -1]])
def test_a_bad_budget_is_refused(within):
    with pytest.raises(gc.GCTutorError, match="within"):
        gc.hitting_times(ORACLE, "p3", eta=0.02, delta=0.1, runs=5, rng=0).probability(within=within)


def test_the_runs_own_law_is_drawn_through_the_tops_of_their_bars():
    runs = gc.hitting_times(ORACLE, "p3", eta=0.02, delta=0.1, rng=0)
    ax = gc.plots.hitting_times(runs, law=lambda budgets: runs.probability(budgets).value)
    counts, _ = np.histogram(runs.times, np.geomspace(*ax.get_xlim(), 37))
    assert ax.lines[-1].get_ydata() == pytest.approx(counts)
    exponential = gc.plots.hitting_times(runs, law=1000).lines[-1].get_xydata()
    assert exponential[exponential[:, 1].argmax(), 0] == pytest.approx(1000, rel=0.1)  # the mode of ln τ
    with pytest.raises(gc.GCTutorError, match="from 0 to 1"):
        gc.plots.hitting_times(runs, law=lambda budgets: budgets)
