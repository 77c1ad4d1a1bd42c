from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from noises import ORACLES, WELLS
from scipy import stats

import gctutor as gc
from gctutor.functions.program import NotCompilable, TapeProgram
from gctutor.oracles import draw


def own(noise):
    class Own(gc.GaussianOracle):
        def sample(self, x, rng):
            return noise(self, x, rng)

    return Own(WELLS, 3)


def sometimes_picky(self, x, rng):
    g = gc.GaussianOracle.sample(self, x, rng)
    if (near := np.abs(x[:, 0] - 0.2) < 0.01).any():
        g[near] += rng.laplace(size=(near.sum(), 2))
    return g


TOGETHER = {
    "inherited": gc.GaussianOracle.sample,
    "Student": lambda self, x, rng: WELLS.gradient(x) + 2 * rng.standard_t(9, x.shape).clip(-6, 6),
    "SciPy": lambda self, x, rng: WELLS.gradient(x) + stats.uniform.rvs(-5, 10, size=x.shape, random_state=rng),
    "varying": lambda self, x, rng: rng.normal(WELLS.gradient(x), 3 + np.tanh(x)),
    "rare branch": sometimes_picky,
}
ONE_BY_ONE = {
    "fixed size": lambda self, x, rng: WELLS.gradient(x) + 3 * rng.normal(size=2),
    "mixing": lambda self, x, rng: (g := gc.GaussianOracle.sample(self, x, rng)) * 6 / max(np.linalg.norm(g), 6),
}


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


def test_an_oracle_that_ignores_rng_is_not_replayed_in_silence():
    hidden = np.random.default_rng(0)
    oracle, options = own(lambda self, x, rng: hidden.normal(WELLS.gradient(x), 3)), {"eta": 0.08, "delta": 0.3}
    with pytest.warns(gc.GCTutorWarning, match="replay ended elsewhere"):
        gc.hitting_times(oracle, (0, 0), runs=2, **options).trajectory()
    with pytest.raises(gc.GCTutorError, match="only from its rng"):
        gc.escape_paths(oracle, (0, 0), runs=2, **options)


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
    engine, found = results()
    assert engine == "NumPy loop, because it is only a test"
    np.testing.assert_allclose(found, expected, atol=1e-12)
