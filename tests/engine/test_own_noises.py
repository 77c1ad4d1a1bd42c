import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from noises import ORACLES, WELLS
from numpy.random import normal
from own_samples import ONE_BY_ONE, TOGETHER
from scipy import stats

import gctutor as gc
from gctutor.functions.program import NotCompilable, TapeProgram
from gctutor.oracles import draw


def own(noise):
    class Own(gc.GaussianOracle):
        def sample(self, x, rng):
            return noise(self, x, rng)

    return Own(WELLS, 3)


@pytest.mark.parametrize("name", [*TOGETHER, *ONE_BY_ONE])
def test_a_runs_noise_does_not_depend_on_the_other_runs(name):
    oracle, options = own((TOGETHER | ONE_BY_ONE)[name]), {"eta": 0.08, "until": lambda x: x[0] < -0.5, "rng": 5}
    runs = gc.hitting_times(oracle, (1, 0), runs=7, **options)
    assert ("one run at a time" in runs.engine) == (name in ONE_BY_ONE)
    assert len(set(runs.times)) > 4
    with ThreadPoolExecutor(1) as executor:
        fewer = gc.hitting_times(oracle, (1, 0), runs=4, workers=2, executor=executor, **options)
    assert np.array_equal(fewer.ends, runs.ends[:4])
    assert np.array_equal(gc.trajectory(oracle, (1, 0), **options).points[-1], runs.ends[0])
    assert np.array_equal(runs.trajectory(6).points[-1], runs.ends[6])


def test_the_draws_have_their_law_and_are_independent_across_runs_steps_and_calls():
    oracle = own(lambda self, x, rng: x - np.column_stack([rng.standard_t(5, len(x)), rng.standard_t(5, len(x))]))
    with pytest.warns(gc.GCTutorWarning, match="unfinished"):
        runs = gc.hitting_times(oracle, (1, 1), eta=1, until=lambda x: False, runs=4, max_steps=1100, rng=0)
    noise = np.hstack([runs.trajectory(i).points[1:] for i in range(4)])
    assert stats.kstest(noise.ravel(), "t", [5]).pvalue > 0.001
    series = np.hstack([noise[:500], noise[1:501], noise[512:1012]])
    assert np.abs(np.corrcoef(series.T)[np.triu_indices(24, 1)]).max() < 4.5 / np.sqrt(500)


@pytest.mark.parametrize("name", [*TOGETHER, *ONE_BY_ONE])
def test_a_crowd_of_runs_is_no_different(name):
    oracle, options = own((TOGETHER | ONE_BY_ONE)[name]), {"eta": 0.08, "until": lambda x: False, "rng": 5}
    with pytest.warns(gc.GCTutorWarning, match="unfinished"):
        runs = gc.hitting_times(oracle, (1, 0), runs=300, max_steps=2, **options)
    for run in (0, 299):
        np.testing.assert_allclose(runs.trajectory(run).points[-1], runs.ends[run], rtol=1e-12)


HIDDEN, OLD_STYLE = np.random.default_rng(0), np.random.RandomState(0)
FROZEN = stats.norm(0, 3)


def reseeded(x):
    np.random.seed(0)
    return np.random.normal(0, 3)


@pytest.mark.parametrize(
    "noise",
    [
        lambda x: np.random.normal(0, 5),
        lambda x: 5 * np.random.randn(*x.shape),
        lambda x: normal(0, 5, x.shape),
        lambda x: HIDDEN.normal(0, 5),
        lambda x: OLD_STYLE.normal(0, 5, x.shape),
        lambda x, draw=HIDDEN.normal: draw(0, 5),
        lambda x: np.random.default_rng().normal(0, 5),
        lambda x: np.random.default_rng(0).normal(0, 5, x.shape),
        lambda x: random.gauss(0, 5),
        lambda x: random.SystemRandom().gauss(0, 5),
        lambda x: stats.t.rvs(3),
        lambda x: FROZEN.rvs(x.shape),
        lambda x: ORACLES["isotropic"].sample(x),
        lambda x: np.random.normal() if 0.9 < x[0, 0] < 0.95 else 0,  # where no trial goes
        lambda x: HIDDEN.normal() if 0.9 < x[0, 0] < 0.95 else 0,
        reseeded,
    ],
)
def test_a_generator_other_than_rng_is_refused(noise):
    oracle = own(lambda self, x, rng: WELLS.gradient(x) + noise(x))
    with pytest.raises(gc.GCTutorError, match="Draw only from the argument rng"):
        gc.hitting_times(oracle, (0.92, 0), eta=0.08, delta=0.3, runs=3, max_steps=20)


def test_a_generator_that_is_held_and_not_drawn_from_is_harmless():
    def sample(self, x, rng):
        return WELLS.gradient(x) + (rng or HIDDEN).normal(0, 3, x.shape) * (rng.random(x.shape) < 2)

    assert len(set(gc.hitting_times(own(sample), (0, 0), eta=0.08, delta=0.3, runs=5, rng=0).times)) > 1


@pytest.mark.parametrize("name", ["correlated", "varying", "tightly truncated", "data"])
def test_a_builtin_noise_is_the_same_on_a_function_that_cannot_compile(name, monkeypatch):
    def results():
        run = gc.trajectory(ORACLES[name], (1, 0), eta=0.02, steps=30, rng=0)
        return run.engine, np.vstack([run.points, ORACLES[name].sample(run.points, 1)])

    def refuse(self, reads, writes):
        raise NotCompilable("it is only a test")

    _, expected = results()
    monkeypatch.setattr(TapeProgram, "compile", refuse)
    monkeypatch.setattr(draw, "_recipes", {})
    monkeypatch.setattr(draw, "_uncompiled", {})
    engine, found = results()
    assert engine == "NumPy loop, because it is only a test"
    np.testing.assert_allclose(found, expected, atol=1e-12)
