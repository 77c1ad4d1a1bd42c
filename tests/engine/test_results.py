import pickle
from dataclasses import replace

import numpy as np
import pytest
from noises import ORACLES, WELLS

import gctutor as gc
from gctutor.engine.job import Job
from gctutor.experiments.runs import HittingTimes


def cut_short(times, horizon):
    steps, outcomes = np.minimum(times, horizon).astype(int), np.where(times <= horizon, "arrived", "unfinished")
    return HittingTimes(0.01, steps, outcomes, np.zeros((len(times), 1)))


def test_the_camels_mean_from_runs_cut_short(oracle):
    with pytest.warns(gc.GCTutorWarning, match="Allowing for the unfinished runs: about"):
        runs = gc.hitting_times(oracle, "p3", eta=1e-3, delta=0.1, max_steps=20_000, runs=2000, rng=0)
    estimate = runs.estimate(0.99)
    assert runs.mean < estimate.low < 28_663 < estimate.high < 4 * estimate.low


@pytest.mark.parametrize(("slow", "mean"), [(0, 1200), (0.4, 200 + 600 + 4000)])
def test_the_interval_covers_the_mean_of_one_or_two_exponentials(slow, mean):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(40):
        times = 200 + rng.exponential(np.where(rng.random(1000) < slow, 10_000, 1000))
        estimate = cut_short(times, 2 * mean).estimate()
        covered += estimate.low < mean < estimate.high < 2 * estimate.low
    assert covered >= 33


def test_runs_that_cannot_support_an_estimate_say_so():
    rng = np.random.default_rng(0)
    for times, reason in [
        (rng.exponential(1e6, 500), "too few runs"),
        (rng.normal(1100, 100, 500), "steady rate"),
        (rng.exponential(np.where(rng.random(500) < 0.3, 1e9, 50)), "slow runs"),
    ]:
        estimate = cut_short(times, 1000).estimate()
        assert reason in estimate.reason
        assert np.isnan(estimate.mean)
        assert estimate.low < times.mean()


def test_a_table_has_a_row_for_each_run_and_needs_no_job():
    runs = cut_short(np.array([3, 12, 5]), 10)
    table = runs.to_frame()
    assert table.to_dict("list") == {
        "time": [3, np.inf, 5],
        "steps": [3, 10, 5],
        "outcome": ["arrived", "unfinished", "arrived"],
        "end_x": [0, 0, 0],
    }
    with pytest.raises(gc.GCTutorError, match="cannot be replayed"):
        runs.trajectory()


def test_a_setting_defined_on_the_spot_can_be_pickled_and_is_known_by_its_digest():
    class Sign(gc.Rule):
        def update(self, g, state, n):
            return np.sign(g), state

    class Heavy(gc.Oracle):
        def sample(self, x, rng):
            return self.landscape.gradient(x) + 9 * rng.standard_t(3, x.shape)

    def job(**changes):
        setting = {"oracle": Heavy(WELLS), "start": (1, 0), "eta": lambda n: 0.2, "until": lambda x: x[0] < 0}
        return Job.of(**setting | {"method": Sign()} | changes)

    assert pickle.loads(pickle.dumps(job())).digest == job().digest
    changes = [{}, {"oracle": ORACLES["own"]}, {"eta": lambda n: 0.2 - n * 1e-5}, {"until": lambda x: x[1] < -1}]
    assert len({job(**change).digest for change in [*changes, {"method": None}, {"restart_every": 99}]}) == 6


def test_a_dear_step_has_a_smaller_budget(monkeypatch):
    def steps(formula):
        oracle = gc.GaussianOracle(gc.Landscape(formula, [(-2, 2)]), 1)
        with pytest.warns(gc.GCTutorWarning, match="budget"):
            return gc.hitting_times(oracle, 1, eta=1e-3, until=lambda x: x[0] > 9, runs=10).steps.sum()

    monkeypatch.setattr("gctutor.experiments.hitting.BUDGET", 1_000_000)
    monkeypatch.setattr("gctutor.experiments.hitting._ROUND", 100_000)
    assert steps("x^2 + " + " + ".join(f"cos({k}x)/{k}^2" for k in range(1, 161))) < steps("x^2") / 5


def test_diverged_runs_leave_no_estimate():
    runs = cut_short(np.arange(1, 101), 200)
    assert runs.estimate().mean == runs.mean
    assert "diverged" in replace(runs, outcomes=np.where(runs.steps > 90, "diverged", runs.outcomes)).estimate().reason
