"""A Hamiltonian of one's own is held to the samples."""

import numpy as np
import pytest
from noises import WELLS

import gctutor as gc
from gctutor.oracles.base import contradiction_in

LINE = gc.landscapes.double_well()
MIX = np.array([[3.0, 0.0], [2.0, 1.0]])


def own(noise, cumulants, landscape=LINE):
    class Own(gc.Oracle):
        def sample(self, x, rng):
            return self.landscape.gradient(x) + noise(x, rng)

        def hamiltonian(self, x, p):
            return (cumulants(x, p) - p * self.landscape.gradient(x)).sum(axis=-1)

    return Own(landscape)


def normal(x, rng):
    return rng.normal(0, 5, x.shape)


def gaussian(x, p):
    return 25 * p**2 / 2


def student(freedom):
    return lambda x, rng: 5 * np.sqrt(1 - 2 / freedom) * rng.standard_t(freedom, x.shape)


def kicks(chance):
    return lambda x, rng: (rng.random(x.shape) < chance) / chance - 1


def of_kicks(chance, sign=1):
    return lambda x, p: np.logaddexp(np.log(chance) - sign * p / chance, np.log1p(-chance)) + sign * p


RIGHT = {
    "Gaussian": (normal, gaussian),
    "in ten dimensions": (normal, gaussian, gc.Landscape(lambda x: x @ x, [(-2, 2)] * 10)),
    "one run at a time": (lambda x, rng: rng.normal(0, 5), gaussian),
    "faint": (lambda x, rng: 1e-7 * normal(x, rng), lambda x, p: 1e-14 * gaussian(x, p)),
    "vast": (lambda x, rng: 1e7 * normal(x, rng), lambda x, p: 1e14 * gaussian(x, p)),
    "coin": (lambda x, rng: rng.choice([-5, 5], x.shape), lambda x, p: np.log(np.cosh(5 * p))),
    "Laplace": (lambda x, rng: rng.laplace(size=x.shape), lambda x, p: -np.log(1 - p * p)),
    "exponential": (lambda x, rng: rng.exponential(size=x.shape) - 1, lambda x, p: p - np.log(1 + p)),
    "Poisson": (lambda x, rng: rng.poisson(0.1, x.shape) - 0.1, lambda x, p: 0.1 * (np.exp(-p) - 1 + p)),
    "uniform": (lambda x, rng: rng.uniform(-9, 9, x.shape), lambda x, p: np.log(np.sinc(9j * p / np.pi).real)),
    "rare kicks": (kicks(1e-5), of_kicks(1e-5)),
    "varying": (lambda x, rng: x * normal(x, rng), lambda x, p: x**2 * gaussian(x, p)),
    "correlated": (lambda x, rng: rng.normal(size=x.shape) @ MIX.T, lambda x, p: (p @ MIX) ** 2 / 2, WELLS),
    "on a line": (lambda x, rng: normal(x, rng) * [1, 0], lambda x, p: gaussian(x, p) * [1, 0], WELLS),
    "declared heavy": (student(3), lambda x, p: np.where(p == 0, 0, np.inf)),
}
WRONG = {
    "no half": (normal, lambda x, p: 25 * p**2, "variance"),
    "no half, one run at a time": (lambda x, rng: rng.normal(0, 5), lambda x, p: 25 * p**2, "variance"),
    "no square": (normal, lambda x, p: 5 * p**2 / 2, "variance"),
    "variance as the scale": (lambda x, rng: rng.normal(0, 25, x.shape), gaussian, "variance"),
    "a tenth out": (normal, lambda x, p: 1.1 * gaussian(x, p), "variance"),
    "a million times out": (normal, lambda x, p: 1e6 * gaussian(x, p), "variance"),
    "sign of the noise's part": (normal, lambda x, p: -gaussian(x, p), "variance"),
    "mean over the coordinates": (normal, lambda x, p: gaussian(x, p) / 2, WELLS, "variance"),
    "no drift": (normal, lambda x, p: gaussian(x, p) + p * LINE.gradient(x), "mean"),
    "no logarithm": (lambda x, rng: rng.choice([-5, 5], x.shape), lambda x, p: np.cosh(5 * p) - 1, "tails"),
    "Student, 3": (student(3), gaussian, "tails"),
    "Student, 10": (student(10), gaussian, "tails"),
    "Cauchy": (lambda x, rng: rng.standard_cauchy(x.shape), gaussian, "tails"),
    "coin": (lambda x, rng: rng.choice([-5, 5], x.shape), gaussian, "tails"),
    "uniform": (lambda x, rng: rng.uniform(-1, 1, x.shape) * 75**0.5, gaussian, "tails"),
    "clipped": (lambda x, rng: normal(x, rng).clip(-10, 10), gaussian, "tails|variance"),
    "skewed the other way": (kicks(0.25), of_kicks(0.25, -1), "tails"),
    "varying": (lambda x, rng: normal(x, rng) * (1 + (x > 1)), gaussian, "variance"),
    "transposed": (lambda x, rng: rng.normal(size=x.shape) @ MIX, lambda x, p: (p @ MIX) ** 2 / 2, WELLS, "variance"),
    "one number for all coordinates": (lambda x, rng: rng.normal(0, 5, (len(x), 1)), gaussian, WELLS, "variance"),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_hamiltonian_is_accepted(name):
    assert contradiction_in(own(*RIGHT[name])) is None


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_hamiltonian_is_refused_with_what_is_wrong(name):
    *parts, cause = WRONG[name]
    words = {"variance": "have the variance", "mean": "the mean of the samples", "tails": "other tails"}
    with pytest.raises(gc.GCTutorError, match=f"does not describe .*({'|'.join(map(words.get, cause.split('|')))})"):
        gc.transition_graph(own(*parts))


def test_every_use_of_a_wrong_hamiltonian_is_refused_and_simulation_is_not():
    oracle = own(*WRONG["no half"][:2])
    for use in (lambda: oracle.lagrangian(1.0, 1.0), lambda: gc.least_action_path(oracle, "p3", "p2")):
        with pytest.raises(gc.GCTutorError, match="does not describe"):
            use()
    assert gc.hitting_times(oracle, "p3", eta=0.05, delta=0.1, runs=3, rng=0).censored == 0


def test_no_assumption_on_the_noise_holds_on_the_word_of_a_wrong_hamiltonian():
    report = gc.assumptions(own(student(3), gaussian))
    for label in ("2a", "2b", "2c", 3, 4, 7, 8):
        assert report[label].verdict == "cannot tell" and "other tails" in report[label].evidence


def test_the_verdict_follows_a_change_to_what_the_oracle_reads():
    sizes = [5.0]
    oracle = own(lambda x, rng: rng.normal(0, sizes[0], x.shape), gaussian)
    assert oracle.lagrangian(1.0, 4.75) == pytest.approx(0.5)
    sizes[0] = 6.0
    with pytest.raises(gc.GCTutorError, match="does not describe"):
        oracle.lagrangian(1.0, 4.75)


def test_an_inherited_hamiltonian_does_not_describe_added_noise():
    class Jittered(gc.GaussianOracle):
        def sample(self, x, rng):
            return super().sample(x, rng) + 3 * rng.standard_normal(x.shape)

    with pytest.raises(gc.GCTutorError, match=r"Give it a hamiltonian\(self, x, p\) of its own"):
        gc.transition_graph(Jittered(LINE, 5))
