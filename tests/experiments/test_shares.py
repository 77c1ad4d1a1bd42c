import warnings

import numpy as np
import pytest
from scipy.stats import binomtest

import gctutor as gc
from gctutor.experiments.proportions import binomial_interval, fewest_crossings, long_run_intervals

WELLS = gc.landscapes.double_well()


@pytest.mark.parametrize(("noise", "exact"), [({"sigma": 5}, 0.865), ({"variance": "25 exp(-x)"}, 0.0361)])
def test_occupancy_agrees_with_the_exact_chain(noise, exact):
    time = gc.occupancy(gc.GaussianOracle(WELLS, **noise), "p3", eta=0.02, confidence_level=0.999, rng=0)
    low, high = time.intervals["p1"]
    assert low < exact < high < low + 0.05
    assert sum(time.shares.values()) == pytest.approx(1)
    assert not time.caveats


def test_occupancy_is_of_the_run_that_trajectory_makes():
    oracle = gc.GaussianOracle(WELLS, sigma=5)
    run = gc.trajectory(oracle, "p3", eta=0.05, steps=4000, rng=1)
    time = gc.occupancy(oracle, "p3", eta=0.05, steps=4000, rng=1)
    assert time.shares["p1"] == pytest.approx(np.mean(run.points[1:] < WELLS["p2"].point))


def test_a_well_that_was_never_entered_may_hold_any_share():
    with pytest.warns(gc.GCTutorWarning, match="Too few hops.*p1"):
        time = gc.occupancy(gc.GaussianOracle(WELLS, sigma=5), "p3", eta=0.002, steps=10**5, rng=0)
    assert (time.shares, time.hops) == ({"p1": 0, "p3": 1}, 0)
    assert time.intervals == {"p1": (0, 1), "p3": (0, 1)}


def test_intervals_cover_when_quick_hops_hide_a_slow_one():
    chain = np.array([[0.997, 0.003, 0], [0.006, 0.694, 0.3], [0, 0.3, 0.7]])  # by detailed balance, 1/2, 1/4 and 1/4
    rng, repeats = np.random.default_rng(0), 150
    states, moves = np.full(repeats, 2), np.zeros((repeats, 3, 3), int)
    for _ in range(3000):
        after = (rng.random((repeats, 1)) > chain.cumsum(axis=1)[states]).sum(axis=1)
        moves[np.arange(repeats), states, after] += 1
        states = after
    ends = np.array([long_run_intervals(m.sum(axis=0) / 3000, m, 0.95) for m in moves])[:, :, 0]
    assert 0.9 < np.mean((ends[:, 0] < 0.5) & (ends[:, 1] > 0.5)) < 1
    assert fewest_crossings(moves[0]) == (moves[0, 0, 1] + moves[0, 1, 0], [0])


@pytest.mark.parametrize("successes", [0, 1, 17, 40])
def test_the_binomial_interval_is_scipys(successes):
    assert binomial_interval(successes, successes, 40, 0.9) == pytest.approx(
        binomtest(successes, 40).proportion_ci(0.9)
    )


def test_with_faint_noise_uniform_starts_end_in_proportion_to_the_basins():
    ends = gc.final_wells(gc.GaussianOracle(WELLS, sigma=0.01), eta=0.01, steps=50, runs=4000, rng=0)
    (left, right), border = WELLS.box[0], WELLS["p2"].point[0]
    assert ends.shares["p1"] == pytest.approx((border - left) / (right - left), abs=0.03)
    assert ends.intervals["p1"][1] - ends.intervals["p1"][0] == pytest.approx(2 * 1.96 * 0.5 / 4000**0.5, rel=0.05)


def test_diverged_runs_end_in_no_well():
    with pytest.warns(gc.GCTutorWarning, match="1 of 4 runs diverged"):
        ends = gc.final_wells(gc.GaussianOracle(WELLS, sigma=0.01), [-1, 1, 1, 50], eta=0.01, steps=50, rng=0)
    assert ends.shares == {"p1": 0.25, "p3": 0.5}


@pytest.mark.parametrize(
    ("options", "cause"), [({"eta": 1}, "diverged"), ({"steps": 0}, "steps"), ({"confidence_level": 95}, "between")]
)
def test_bad_settings_are_refused(options, cause):
    with warnings.catch_warnings(action="ignore"), pytest.raises(gc.GCTutorError, match=cause):
        gc.occupancy(gc.GaussianOracle(WELLS, sigma=5), "p3", **{"eta": 0.02, "rng": 0} | options)
