import numpy as np
import pytest
from scipy import stats

import gctutor as gc
from gctutor.core import inputs
from gctutor.engine.job import Job
from gctutor.oracles.base import law_of


def rows_taken(rows, steps, seed=0, batch=1):
    """With η = 1 each iterate is the mean of the rows just drawn."""
    oracle = gc.MinibatchOracle.from_data("(x - u)^2/2", {"u": np.arange(rows)}, [(0, rows)], batch, reshuffle=True)
    return gc.trajectory(oracle, 0, eta=1, steps=steps, rng=seed).points[1:, 0]


@pytest.mark.parametrize("rows", [2, 32, 33, 100_000])
def test_every_epoch_takes_every_row_once(rows):
    epochs = rows_taken(rows, 3 * rows).reshape(3, rows)
    assert (np.sort(epochs) == np.arange(rows)).all()
    if rows > 2:
        assert (epochs[0] == epochs[1]).mean() < 0.2
        assert (epochs[0] == rows_taken(rows, rows, seed=1)).mean() < 0.2


def test_batches_may_straddle_epochs():
    assert rows_taken(10, 20, batch=3).reshape(2, 10).mean(axis=1) == pytest.approx(4.5)


@pytest.mark.parametrize(("rows", "places"), [(4, [0, 1, 2]), (33, [0, 1]), (33, [5, 11]), (37, [35, 36])])
def test_all_orders_are_equally_likely(rows, places):
    epochs = rows_taken(rows, 25_000 * rows).reshape(-1, rows)
    counts = np.unique(epochs[:, places], axis=0, return_counts=True)[1]
    assert len(counts) == np.prod(rows - np.arange(len(places)))
    assert stats.chisquare(counts).pvalue > 0.001


def test_only_simulation_describes_reshuffling():
    oracle = gc.MinibatchOracle([f"(x^2 - 1)^2 + x/4 + ({z})x" for z in (-4, 4)], [(-2, 2)], reshuffle=True)
    with pytest.warns(gc.GCTutorWarning, match="with replacement"):
        law_of(oracle)
    for method in (gc.log_mean_hitting_time, gc.splitting):
        with pytest.raises(gc.GCTutorError, match="reshuffle"):
            method(oracle, "p3", eta=0.05, delta=0.1)


@pytest.mark.parametrize(
    ("loss", "level"),
    [
        ("(x*y*u - u - v/3)^2 + (x - y)^2/9", 0.112),  # a slow descent into the noise
        ("(x^2 - 1)^2 + x/4 + y^2 + 5u*x + v*y", -0.2),  # an escape, with terms of either sign
    ],
)
def test_a_screened_goal_finds_the_arrivals_that_a_test_at_every_step_does(loss, level):
    u, v = stats.zscore(np.random.default_rng(0).normal(size=(2, 300)), axis=1)
    oracle = gc.MinibatchOracle.from_data(loss, {"u": u, "v": v}, [(-2, 2)] * 2)
    options = {"eta": 0.015, "rng": 0}
    quick, exact = (
        gc.hitting_times(oracle, (1.5, -1.4), until=gc.Below(level, exact=exact), runs=24, **options)
        for exact in (False, True)
    )
    assert np.array_equal(quick.times, exact.times)
    assert "exact=True" in repr(quick)
    assert "exact=True" not in repr(exact)
    run = gc.trajectory(oracle, (1.5, -1.4), until=gc.Below(level), **options)
    assert np.flatnonzero(oracle.landscape(run.points) <= level).tolist() == [exact.times[0]]


def test_a_level_far_below_is_seldom_tested():
    oracle = gc.MinibatchOracle.from_data("(x - u)^2", {"u": np.linspace(-1, 1, 2000)}, [(-2, 2)])
    job = Job.of(oracle, 1, 0.01, until=gc.Below(0.05))
    assert job.advance(job.begin(inputs.streams(0, 10)), 50_000).tests.mean() < 500
