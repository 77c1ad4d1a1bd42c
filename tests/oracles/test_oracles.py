import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from noises import BOX, ORACLES, TERMS, WELLS, CoinFlips
from scipy import stats
from scipy.special import logsumexp

import gctutor as gc
from gctutor.functions.program import machine_code

every_oracle = pytest.mark.parametrize("noise", ORACLES.values(), ids=ORACLES)
pairs = st.tuples(st.floats(-1.5, 1.5), st.floats(-1.5, 1.5)).map(np.array)


@every_oracle
def test_the_hamiltonian_is_that_of_the_samples(noise):
    x, momenta = np.array([0.4, -0.3]), np.array([[0.3, 0], [-0.2, 0.25], [0.1, -0.3]])
    draws = noise.sample(np.tile(x, (400_000, 1)), np.random.default_rng(0))
    np.testing.assert_allclose(draws.mean(axis=0), noise.landscape.gradient(x), atol=0.03)
    np.testing.assert_allclose(np.cov(draws.T), noise.covariance(x), atol=0.12)
    measured = logsumexp(-draws @ momenta.T, axis=0) - np.log(len(draws))
    np.testing.assert_allclose(noise.hamiltonian(np.tile(x, (3, 1)), momenta), measured, atol=0.008)


@every_oracle
@settings(max_examples=15)
@given(x=pairs, p=pairs, q=pairs)
def test_h_is_convex_and_zero_at_zero(noise, x, p, q):
    def h(momentum):
        return noise.hamiltonian(x, momentum)

    assert h(0 * p) == pytest.approx(0, abs=1e-12)
    assert h((p + q) / 2) <= (h(p) + h(q)) / 2 + 1e-10


@every_oracle
@settings(max_examples=15)
@given(x=pairs, p=pairs.filter(lambda p: np.abs(p).max() > 0.05))
def test_l_is_the_conjugate_and_zero_only_on_the_flow(noise, x, p):
    p = p / 2
    v = np.array([noise.hamiltonian(x, p + h) - noise.hamiltonian(x, p - h) for h in 1e-5 * np.eye(2)]) / 2e-5
    assert noise.lagrangian(x, -noise.landscape.gradient(x)) == pytest.approx(0, abs=1e-10)
    assert 0 < noise.lagrangian(x, v) == pytest.approx(p @ v - noise.hamiltonian(x, p), rel=1e-4)


def test_two_point_noise_has_the_binomial_rate_and_is_infinite_beyond_its_range():
    noise = gc.MinibatchOracle([f"x^2 + ({z})x" for z in (3, -1, -1, -1)], [(-1, 1)])
    share = np.array([0, 1e-6, 0.1, 0.6, 1])  # of the errors that are 3
    expected = stats.entropy([share, 1 - share], [[0.25], [0.75]])
    np.testing.assert_allclose(noise.lagrangian([0], 1 - 4 * share), expected, rtol=1e-7)
    assert np.isinf(noise.lagrangian([0], [1.00001, -3.00001, 1e12])).all()
    assert noise.hamiltonian([0], [1e12]) == pytest.approx(1e12)


def test_velocities_outside_the_hull_are_impossible():
    flat = gc.MinibatchOracle(["x^2 + y^2 + x", "x^2 + y^2 - x"], BOX)
    assert flat.lagrangian([0, 0], [0, 0.01]) == ORACLES["own"].lagrangian([0, 0], [4, 0]) == np.inf
    assert flat.lagrangian([0, 0], [1, 0]) == pytest.approx(np.log(2))


@pytest.mark.parametrize("p", [0.01, 0.5, 3, 1e3])
def test_the_truncated_hamiltonian_in_one_dimension(p):
    noise = gc.TruncatedGaussianOracle(gc.Landscape("x^2", [(-1, 1)]), 2, 3)
    mass = logsumexp(stats.norm.logcdf([1.5 - 2 * p, -1.5 - 2 * p]), b=[1, -1])
    assert noise.hamiltonian([0], [p]) == pytest.approx(
        2 * p * p + mass - np.log(2 * stats.norm.cdf(1.5) - 1), rel=1e-8
    )


@pytest.mark.parametrize("dim", [1, 2, 6])
def test_truncation_fades_as_the_radius_grows_and_is_a_wall(dim):
    f, x, v = gc.landscapes.styblinski_tang(dim), np.full(dim, 0.5), np.full(dim, 40.0)
    far = gc.TruncatedGaussianOracle(f, 50, 5000)
    assert far.lagrangian(x, v) == pytest.approx(gc.GaussianOracle(f, 50).lagrangian(x, v), rel=1e-8)
    near = gc.TruncatedGaussianOracle(f, 50, 10)
    inside, outside = near.lagrangian(x, -f.gradient(x) + np.outer([9.999, 10.001], np.eye(dim)[0]))
    assert 5 < inside < outside == np.inf
    assert near.hamiltonian(x, 1e9 * np.eye(dim)[0]) == pytest.approx(1e9 * (10 - f.gradient(x)[0]))


def test_a_noise_model_of_ones_own_gives_the_same_theory_and_times_as_its_built_in_twin():
    f = gc.landscapes.double_well()
    own, twin = CoinFlips(f), gc.MinibatchOracle([f"(x^2 - 1)^2 + x/4 + ({z})x" for z in (3, -3)], f.box)
    assert gc.transition_graph(own).energy("p3") == pytest.approx(gc.transition_graph(twin).energy("p3"), rel=1e-5)
    mine, theirs = (gc.hitting_times(noise, "p3", eta=0.06, delta=0.2, runs=1000, rng=0) for noise in (own, twin))
    assert abs(mine.mean - theirs.mean) < 3 * np.hypot(mine.standard_error, theirs.standard_error)
    assert np.array_equal(
        mine.times, gc.hitting_times(own, "p3", eta=0.06, delta=0.2, runs=1000, rng=0, workers=3).times
    )


def test_data_survives_a_file_and_more_rows_compile_nothing(tmp_path):
    small = ORACLES["data"]
    small.sample([0, 0])
    compiled, columns = (
        machine_code.cache_info().misses,
        dict(zip("uw", np.random.default_rng(0).normal(size=(2, 400)), strict=True)),
    )
    large = gc.MinibatchOracle.from_data(small.landscape.formula, columns, BOX)
    exact = gc.GaussianOracle(large.landscape, 1e-30).sample([1, 0])
    np.testing.assert_allclose(exact, [0.25 + columns["u"].mean(), 0.5 + columns["w"].mean()])
    assert machine_code.cache_info().misses == compiled
    large.landscape.save(tmp_path / "f.json")
    assert gc.Landscape.load(tmp_path / "f.json") == large.landscape


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: gc.GaussianOracle(WELLS), "exactly one"),
        (lambda: gc.GaussianOracle(WELLS, cov=[[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: gc.GaussianOracle(WELLS, cov=[[1, 2], [2, 1]]), "eigenvalue -1"),
        (lambda: gc.GaussianOracle(WELLS, cov=np.eye(3)), "dimension 2"),
        (lambda: gc.GaussianOracle(WELLS, variance="f"), "must be positive"),
        (lambda: gc.GaussianOracle(WELLS, variance="(x - 0.123)^2 + y^2"), "must be positive"),
        (lambda: gc.MinibatchOracle([TERMS[0], "z"], BOX), "formula 2"),
        (lambda: gc.MinibatchOracle(["x^2", "x^2 + 1"], BOX), "no noise"),
        (lambda: gc.MinibatchOracle(TERMS, BOX, 0), "batch_size"),
        (lambda: gc.MinibatchOracle.from_data("u*x + w", {"u": [1, 2], "w": [1]}, BOX), "differ in length"),
        (lambda: gc.MinibatchOracle.from_data("u*x", {"u": [1, np.nan]}, BOX), "missing"),
        (lambda: ORACLES["truncated"].hamiltonian([0, 0], [1, 2, 3]), "dimension 2"),
        (lambda: gc.transition_graph(gc.Oracle(WELLS)), "needs a method hamiltonian"),
        (lambda: gc.transition_graph(WELLS), "Expected an oracle"),
    ],
)
def test_bad_input(make, cause):
    with pytest.raises(gc.GCTutorError, match=cause):
        make()
