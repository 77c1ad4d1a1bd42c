import numpy as np
import pytest

import gctutor as gc
from gctutor.experiments.weighted_ensemble import rates, walkers


@pytest.fixture(autouse=True)
def small_ensembles(monkeypatch):
    monkeypatch.setattr(walkers, "_WORK", 8e6)


@pytest.mark.parametrize("errors", [(3, -1, -1, -1), (-3, 1, 1, 1)])
def test_splitting_agrees_with_the_solver_on_minibatch_noise(errors):
    noise = gc.MinibatchOracle([f"(x^2 - 1)^2 + 0.75x + ({z})x" for z in errors], [(-2, 2)])
    low, high = gc.splitting(noise, "p3", eta=1 / 60, delta=0.1, repeats=10, rng=0).confidence_interval(0.99)
    assert low < np.exp(gc.log_mean_hitting_time(noise, "p3", eta=1 / 60, delta=0.1)) < high < 3 * low


def test_splitting_agrees_with_the_solver_in_the_plane_and_a_seed_repeats_it():
    oracle, setting = gc.GaussianOracle(gc.landscapes.double_well(2), 5), {"eta": 0.008, "delta": 0.2}
    found, again = (gc.splitting(oracle, "p3", repeats=4, rng=1, **setting) for _ in range(2))
    assert found == again
    assert np.log(found.mean) == pytest.approx(gc.log_mean_hitting_time(oracle, "p3", **setting), abs=0.25)


def test_resampling_keeps_each_bins_weight_and_copies_walkers_in_proportion():
    class Halves:
        count = 2

        def __call__(self, x):
            return (x[:, 0] > 0).astype(int)

    points, weights = np.array([[-1.0], [1.0], [-2.0], [2.0]]), np.array([0.75, 1e-30, 0.25, 1e-30])
    after = walkers.resample(walkers.Walkers(points, weights, np.zeros(4, int)), Halves(), 16, np.random.default_rng(0))
    assert after.points.ravel().tolist() == [-1] * 6 + [-2] * 2 + [1] * 4 + [2] * 4
    np.testing.assert_allclose(after.weights, [1 / 8] * 8 + [2e-30 / 8] * 8)


def test_the_rates_give_the_mean_time_of_their_chain():
    k = np.random.default_rng(0).random((5, 6))
    times = np.linalg.solve(np.diag(k.sum(axis=1)) - k[:, :-1], np.ones(5))
    assert rates.log_mean_time(k) == pytest.approx(np.log(times[0]))


def test_splitting_counts_the_trap_behind_the_start(oracle):
    low, high = gc.splitting(oracle, "p3", eta=1 / 2500, delta=0.1, repeats=10, rng=0).confidence_interval(0.99)
    assert low < np.exp(gc.log_mean_hitting_time(oracle, "p3", eta=1 / 2500, delta=0.1)) < high < 3 * low


def test_splitting_warns_where_the_escape_leaves_the_valley():
    landscape = gc.Landscape("(x^2 - 1)^2 + x/4 + y^2/2 + 2x^2*y^2", [(-2, 2)] * 2)
    with pytest.warns(gc.GCTutorWarning, match="a few heavy copies"):
        gc.splitting(gc.GaussianOracle(landscape, cov=np.diag([1, 10])), "p3", eta=1 / 40, delta=0.1, repeats=10, rng=0)


def test_splitting_says_when_escape_is_impossible():
    with pytest.raises(gc.GCTutorError, match="Assumption 3"):
        gc.splitting(gc.TruncatedGaussianOracle(gc.landscapes.double_well(), 5, 1), "p3", eta=0.05, delta=0.1, rng=0)


def test_splitting_until_a_level_counts_the_trap_behind_the_start():
    oracle = gc.GaussianOracle(gc.Landscape("2x^6/13 + x^5/8 - 91x^4/64 - x^3/2 + 97x^2/40", [(-3.1, 2.7)]), 50)
    truth = np.exp(gc.log_mean_hitting_time(oracle, "p3", eta=1 / 2500, delta=0.2))
    found = gc.splitting(oracle, "p3", eta=1 / 2500, until=gc.Below(-5), repeats=4, rng=0)
    assert found.mean == pytest.approx(truth, rel=0.3)


def test_splitting_in_ten_dimensions_against_the_solver_in_one():
    """The coordinates do not interact, so the first one crosses just as it would alone."""
    line = gc.GaussianOracle(gc.Landscape("(x^2 - 1)^2 + x/4", [(-2, 2)]), 2)
    space = gc.Landscape(lambda x: (x[0] ** 2 - 1) ** 2 + x[0] / 4 + x[1:] @ x[1:], [(-2, 2)] * 10)
    truth = np.exp(gc.log_mean_hitting_time(line, "p3", eta=0.02, delta=0.2))
    found = gc.splitting(gc.GaussianOracle(space, 2), "p2", eta=0.02, until=lambda x: x[0] < -0.8, repeats=4, rng=0)
    assert truth > 1e9 and found.mean == pytest.approx(truth, rel=0.3)


def heavy_ball(g, n, memory):
    memory["m"] = 0.8 * memory.get("m", 0) + g
    return memory["m"]


def adam(g, n, memory):
    memory["m"], memory["v"] = 0.9 * memory.get("m", 0) + 0.1 * g, 0.999 * memory.get("v", 0) + 0.001 * g**2
    return memory["m"] / (1 - 0.9 ** (n + 1)) / (np.sqrt(memory["v"] / (1 - 0.999 ** (n + 1))) + 1e-8)


def cyclic(g, n, memory):
    return g * [0.5, 1, 1.5, 1][n % 4]


@pytest.mark.parametrize(
    ("method", "rule"), [(gc.HeavyBall(0.8), heavy_ball), (gc.Adam(), adam), (gc.CyclicStep(4), cyclic)]
)
def test_each_method_is_its_textbook_rule_however_the_work_is_split(camel, oracle, method, rule):
    points = gc.trajectory(gc.GaussianOracle(camel, 1e-100), (1, 1), eta=0.01, steps=50, method=method).points
    x, memory = points[0], {}
    for n in range(50):
        x = x - 0.01 * rule(camel.gradient(x), n, memory)
    np.testing.assert_allclose(points[-1], x, rtol=1e-9)
    options = {"eta": 0.1 if rule is adam else 0.0005 if rule is heavy_ball else 0.002, "delta": 0.1, "runs": 150}
    one, three = (gc.hitting_times(oracle, "p3", method=method, rng=0, workers=n, **options) for n in (1, 3))
    assert np.array_equal(one.times, three.times)
    assert one.trajectory(7).steps[-1] == one.times[7]
