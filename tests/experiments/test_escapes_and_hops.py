import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid

import gctutor as gc
from gctutor.experiments import escapes


def test_an_escape_is_the_tail_of_the_replayed_run(monkeypatch):
    monkeypatch.setattr(escapes, "_STRETCH", 1000)
    f = gc.landscapes.double_well()
    options = {"eta": 0.015, "delta": 0.1, "runs": 1, "rng": 4}
    (path,) = gc.escape_paths(gc.GaussianOracle(f, 5), "p3", **options)
    whole = gc.hitting_times(gc.GaussianOracle(f, 5), "p3", **options).trajectory().points
    assert len(whole) > 2000
    assert np.array_equal(path, whole[-len(path) :])
    assert np.flatnonzero(np.abs(path - f["p3"].point) <= 0.1).tolist() == [0]


def test_hop_rates_match_the_diffusions_exit_time():
    f, eta, sigma = gc.landscapes.double_well(), 0.002, 16
    hops = gc.count_hops(gc.GaussianOracle(f, sigma), eta=eta, delta=0.1, runs=2000, max_steps=20_000, rng=0)
    x, temperature = np.linspace(2.5, f["p1"].point[0] + 0.1, 20_001), eta * sigma**2 / 2
    inner = cumulative_trapezoid(np.exp(-f(x) / temperature), x, initial=0)
    time = np.trapezoid((np.exp(f(x) / temperature) * inner)[x < f["p3"].point], x[x < f["p3"].point]) / temperature
    assert 0 < hops.count("p3", "p1") < 2000
    assert hops.rate("p3", "p1") == pytest.approx(1 / time, rel=0.1)


def test_escapes_stop_at_max_steps_and_do_not_depend_on_workers():
    oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    setting = {"eta": 0.02, "delta": 0.1, "runs": 20, "rng": 0}
    times = gc.hitting_times(oracle, "p3", **setting).times
    limit = int(np.sort(times)[9])
    with pytest.warns(gc.GCTutorWarning, match="10 of 20"):
        alone, shared = (gc.escape_paths(oracle, "p3", max_steps=limit, workers=n, **setting) for n in (1, 3))
    assert len(alone) == 10
    assert all(np.array_equal(one, other) for one, other in zip(alone, shared, strict=True))
