from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

import gctutor as gc
from gctutor.experiments import hitting, trajectories


@pytest.mark.parametrize(
    ("inverse_eta", "delta", "mean", "error"),
    [
        (150, 0.01, 54_000, 1_700),
        (500, 0.01, 10_025, 140),
        (150, 0.1, 787, 5),
        (500, 0.1, 2_929, 24),
        (1000, 0.1, 29_400, 600),
        (1400, 0.1, 172_000, 11_000),
    ],
)
@pytest.mark.filterwarnings("ignore:.*diverged")
def test_camel_means_match_an_independent_simulation(oracle, inverse_eta, delta, mean, error):
    runs = gc.hitting_times(oracle, "p3", eta=1 / inverse_eta, delta=delta, runs=1000, rng=0)
    assert runs.censored == 0
    assert abs(runs.mean - mean) < 3 * np.hypot(error, runs.standard_error)


def test_a_geometric_time_and_the_coverage_of_its_interval():
    """With η = 1 on x²/2 each iterate is a fresh normal, within 0.1 of zero with probability 0.0796557."""
    oracle = gc.GaussianOracle(gc.Landscape("x^2/2", [(-1, 1)]), sigma=1)
    results = [gc.hitting_times(oracle, [1], eta=1, delta=0.1, runs=100, rng=seed, workers=1) for seed in range(400)]
    intervals = np.array([r.confidence_interval() for r in results])
    assert np.mean([r.mean for r in results]) == pytest.approx(1 / 0.0796557, rel=0.015)
    assert np.mean((intervals[:, 0] < 1 / 0.0796557) & (intervals[:, 1] > 1 / 0.0796557)) == pytest.approx(
        0.95, abs=0.03
    )


@pytest.mark.parametrize("dim", [1, 2, 6])
def test_without_noise_the_kernel_is_gradient_descent(dim):
    f = gc.landscapes.styblinski_tang(dim).with_well([0.5] * dim, depth=3, radius=2)
    points = gc.trajectory(gc.GaussianOracle(f, 1e-100), [1.0] * dim, eta=0.002, steps=200).points
    np.testing.assert_allclose(points[1:], points[:-1] - 0.002 * f.gradient(points[:-1]), rtol=1e-12)


def test_one_seed_gives_the_same_times_however_the_work_is_split(oracle, monkeypatch):
    def times(runs=300, **options):
        return gc.hitting_times(oracle, "p3", eta=1 / 400, delta=0.1, runs=runs, rng=7, **options).times

    expected = times(workers=1)
    assert np.array_equal(times(workers=2), expected)
    assert np.array_equal(times(workers=7), expected)
    assert np.array_equal(times(runs=5), expected[:5])
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        assert np.array_equal(times(executor=executor), expected)
    monkeypatch.setattr(hitting, "_ROUND", 50_000)
    assert np.array_equal(times(), expected)


def test_a_replayed_run_stops_at_its_first_visit(camel, oracle):
    runs = gc.hitting_times(oracle, "p3", eta=1 / 400, delta=0.1, runs=200, rng=3)
    for i in (0, 57, 199):
        near = np.linalg.norm(runs.trajectory(i).points - camel["p1"].point, axis=1) <= 0.1
        assert np.flatnonzero(near).tolist() == [runs.times[i]]


def test_the_whole_ring_is_the_target():
    oracle = gc.GaussianOracle(gc.landscapes.ring_valley(), sigma=1)
    runs = gc.hitting_times(oracle, (0, 0), eta=0.01, delta=0.002, runs=30, rng=0)
    for i in range(30):
        gap = np.abs(np.hypot(*runs.trajectory(i).points.T) - 1)
        assert gap[-1] < 0.0022
        assert gap[:-1].min() > 0.0018


def test_long_trajectories_are_thinned_evenly(oracle, monkeypatch):
    whole = gc.trajectory(oracle, "p3", eta=1e-3, steps=10_001, rng=0)
    monkeypatch.setattr(trajectories, "MAX_POINTS", 256)
    thin = gc.trajectory(oracle, "p3", eta=1e-3, steps=10_001, rng=0)
    assert len(thin.points) < 400
    assert thin.steps[-1] == 10_001
    assert np.array_equal(thin.points, whole.points[thin.steps])


def test_diverged_runs_are_counted_and_reported(oracle):
    with pytest.warns(gc.GCTutorWarning, match="diverged.*biased"):
        runs = gc.hitting_times(oracle, "p3", eta=1 / 60, delta=0.1, runs=1000, rng=0)
    assert runs.diverged == np.isinf(runs.times).sum() == pytest.approx(940, abs=30)


def test_a_hopeless_setting_returns_with_an_explanation(oracle, monkeypatch):
    monkeypatch.setattr(hitting, "BUDGET", 10_000_000)
    with pytest.warns(gc.GCTutorWarning, match="step budget ran out.*raise the step size"):
        runs = gc.hitting_times(oracle, "p3", eta=1e-5, delta=0.1, runs=20, rng=0)
    assert runs.censored == 20
    assert np.isnan(runs.mean)


def test_an_interrupted_sweep_keeps_what_it_finished(oracle):
    class Impatient(ThreadPoolExecutor):
        def submit(self, advance, *arguments):
            if advance.__self__.eta < 1e-4:
                raise KeyboardInterrupt
            return super().submit(advance, *arguments)

    options = {"delta": 0.1, "runs": 50, "rng": 0}
    with Impatient() as executor, pytest.warns(gc.GCTutorWarning, match="interrupted"):
        sweep = gc.sweep(oracle, "p3", etas=[1 / 300, 1 / 400, 1e-5, 1 / 500], executor=executor, **options)
    assert np.array_equal(sweep.means[:2], gc.sweep(oracle, "p3", etas=[1 / 300, 1 / 400], **options).means)
    assert [r.censored for r in sweep.results] == [0, 0, 50]
    with pytest.warns(gc.GCTutorWarning, match="leaves out"):
        assert sweep.fit().r_squared == pytest.approx(1)


def test_figure_2(oracle):
    sweep = gc.sweep(oracle, "p3", etas=1 / np.linspace(150, 1400, 12), delta=0.1, rng=0)
    assert sweep.fit().slope == pytest.approx(0.00448, abs=0.00015)
    assert sweep.fit().r_squared == pytest.approx(0.997, abs=0.003)
    assert sweep.fit(0.00391).r_squared == pytest.approx(0.981, abs=0.01)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"eta": 0}, "positive"),
        ({"eta": -1}, "positive"),
        ({"delta": np.nan}, "finite"),
        ({"start": "p1"}, "already within"),
        ({"start": (0, 0, 0)}, "dimension 2"),
        ({"runs": 10**9}, "1,000,000"),
        ({"rng": -1}, "rng"),
    ],
)
def test_bad_input(oracle, change, cause):
    with pytest.raises(gc.GCTutorError, match=cause):
        gc.hitting_times(oracle, **{"start": "p3", "eta": 0.01, "delta": 0.1} | change)


def test_an_unstable_step_size_is_named(oracle):
    with pytest.warns(gc.GCTutorWarning) as caught:
        gc.hitting_times(oracle, "p3", eta=0.1, delta=0.1, runs=5, rng=0)
    assert "unstable" in str(caught[0].message)
