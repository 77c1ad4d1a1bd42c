import pickle

import numpy as np
import pytest

import gctutor as gc
from gctutor.solver import gth

TILTED = gc.Landscape("(x^2 - 1)^2 + 0.75x", [(-2, 2)])


def finite_sum(errors, batch=1):
    return gc.MinibatchOracle([f"{TILTED.formula} + ({z})x" for z in errors], TILTED.box, batch)


def exponent(noise, start, inverse_etas, delta=0.1):
    a, b = (gc.log_mean_hitting_time(noise, start, eta=1 / k, delta=delta) - np.log(k) for k in inverse_etas)
    return (b - a) / (inverse_etas[1] - inverse_etas[0])


@pytest.mark.parametrize(("inverse_eta", "expected"), [(1400, 12.02), (5000, 27.12), (20_000, 87.10), (50_000, 205.30)])
def test_the_camel_against_an_independent_grid(oracle, inverse_eta, expected):
    assert gc.log_mean_hitting_time(oracle, "p3", eta=1 / inverse_eta, delta=0.1) == pytest.approx(expected, abs=0.05)


def test_elimination_keeps_its_accuracy_where_the_time_is_1e100():
    up, down, size = 1e-5, 1.0, 20  # a walk that is absorbed on stepping up from its top state
    moves, absorbed = np.tile([down, 0, up], (size, 1)), np.r_[np.zeros(size - 1), up]
    moves[0, 0] = moves[-1, 2] = 0
    band = gth.Band(moves, np.array([-1, 0, 1]))
    expected = sum((down / up) ** k / up for top in range(size) for k in range(top + 1))
    assert gth.Factors(band, absorbed).totals(np.ones(size))[0] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("noise", "inverse_eta"),
    [
        (gc.GaussianOracle(TILTED, 2), 30),
        (gc.GaussianOracle(TILTED, variance="4 + f"), 30),
        (gc.TruncatedGaussianOracle(TILTED, 3, 4), 24),
        (finite_sum((3, -1, -1, -1)), 30),
        (finite_sum((-3, 1, 1, 1)), 18),
        (finite_sum((6, -2, -2, -2), batch=4), 22),
    ],
    ids=repr,
)
def test_one_dimension_agrees_with_simulation(noise, inverse_eta):
    runs = gc.hitting_times(noise, "p3", eta=1 / inverse_eta, delta=0.1, runs=2000, rng=0)
    solved = np.exp(gc.log_mean_hitting_time(noise, "p3", eta=1 / inverse_eta, delta=0.1))
    assert abs(solved - runs.mean) < 3 * runs.standard_error


@pytest.mark.parametrize(("errors", "energy"), [((3, -1, -1, -1), 0.204366), ((-3, 1, 1, 1), 0.464754)])
def test_minibatch_noise_has_its_own_exponent(errors, energy):
    assert exponent(finite_sum(errors), "p3", (100, 200)) == pytest.approx(energy, rel=0.003)


def test_anisotropic_noise_agrees_with_the_least_action(camel):
    noise = gc.GaussianOracle(camel, cov=np.diag([400, 2500]))
    assert exponent(noise, "p3", (1000, 2000)) == pytest.approx(gc.transition_graph(noise).energy("p3"), rel=0.005)


def test_the_map_agrees_with_the_energy_from_each_point(oracle):
    x = np.array([(-1.5, 0.5), (-1.7, -0.5), (1, 1), (-2.8, 0)])
    maps = [gc.hitting_time_map(oracle, eta=1 / k, delta=0.1) for k in (10_000, 20_000)]
    slopes = (maps[1](x) - maps[0](x) - np.log(2)) / 10_000
    np.testing.assert_allclose(slopes, gc.transition_graph(oracle).energy_from(x), atol=6e-5)
    assert maps[1].error(x[2]) < 0.1


def test_it_says_where_it_cannot_be_trusted(oracle, camel, monkeypatch):
    with pytest.warns(gc.GCTutorWarning, match="infinitely small"):
        gc.log_mean_hitting_time(
            gc.GaussianOracle(gc.landscapes.double_well(2), 2), "p3", eta=0.002, delta=0.16, targets="p2"
        )
    for noise, eta, cause in [
        (oracle, 1e-9, "past its limit"),
        (gc.Oracle(camel), 1e-3, "built-in oracles"),
        (gc.GaussianOracle(TILTED, 1), 1e-3, "limit of 1e280"),
        (gc.TruncatedGaussianOracle(TILTED, 3, 0.7), 0.03, "Assumption 3"),
        (gc.GaussianOracle(gc.landscapes.styblinski_tang(3), 50), 1e-3, "1 or 2"),
    ]:
        with pytest.raises(gc.GCTutorError, match=cause):
            gc.log_mean_hitting_time(noise, "p3", eta=eta, delta=0.1)
    monkeypatch.setattr(gth, "MAX_WORK", 1.5e9)
    with pytest.warns(gc.GCTutorWarning, match="too coarse"):
        gc.log_mean_hitting_time(finite_sum((-3, 1, 1, 1)), "p3", eta=1 / 1000, delta=0.1)


@pytest.mark.parametrize(("dim", "start"), [(1, -0.8), (2, (-0.8, 0))])
def test_another_wells_overflow_does_not_spoil_a_short_time(dim, start):
    noise = gc.GaussianOracle(gc.landscapes.double_well(dim), 1)
    runs = gc.hitting_times(noise, start, eta=0.002, delta=0.02, runs=2000, rng=0)
    solved = np.exp(gc.log_mean_hitting_time(noise, start, eta=0.002, delta=0.02))
    assert solved == pytest.approx(runs.mean, rel=0.04)


def test_a_time_that_overflows_still_counts_when_the_chance_of_it_is_tiny():
    f = gc.landscapes.double_well()
    times = gc.hitting_time_map(gc.GaussianOracle(f, 1), eta=0.002, delta=0.02)
    for x in (-0.55, -0.4):  # climbing to the pass and then leaving the trap comes to the height above the trap
        assert 0.002 * times([x]) == pytest.approx(2 * (f([x]) - f["p3"].value), abs=0.02)
    with pytest.raises(gc.GCTutorError, match="limit of 1e280"):
        times([0.9])


def test_a_trap_that_cannot_be_entered_does_not_make_the_time_infinite():
    noise = gc.TruncatedGaussianOracle(TILTED, 3, 0.7)
    runs = gc.hitting_times(noise, -0.5, eta=0.01, delta=0.1, runs=500, rng=0)
    assert np.exp(gc.log_mean_hitting_time(noise, -0.5, eta=0.01, delta=0.1)) == pytest.approx(runs.mean, rel=0.03)


@pytest.mark.parametrize("noise", [finite_sum((3, -1, -1, -1)), gc.GaussianOracle(gc.landscapes.double_well(2), 4)])
def test_a_map_can_be_pickled(noise):
    times, x = gc.hitting_time_map(noise, eta=0.02, delta=0.2), noise.landscape["p3"].point
    copy = pickle.loads(pickle.dumps(times))
    assert (copy(x), copy.error(x)) == (times(x), times.error(x))
    with pytest.raises(gc.GCTutorError, match="only inside"):
        copy(x + 100)


def test_a_trap_that_is_reached_by_swerving_past_the_target():
    """Along orbits alone, the deep trap could be reached only through the target, and would not count."""
    f = gc.Landscape("(x^2 + y^2)/2", [(-3, 3)] * 2)
    for center, depth, radius in [
        ((0.8, -0.7), 1.6, 1.4),
        ((0.1, 0.8), 2.3, 1.2),
        ((-1.4, -0.9), 2.5, 1.2),
        ((-1, 1.4), 1.7, 1.2),
    ]:
        f = f.with_well(center, depth=depth, radius=radius)
    noise = gc.GaussianOracle(f, 200)
    energy, along_orbits = gc.transition_graph(noise).energy("p2"), 2 * (f["p3"].value - f["p2"].value) / 200**2
    # The slope nears the energy only slowly, and these are the smallest steps at which the solver trusts its grid.
    early, late = (exponent(noise, "p2", (k, 2 * k)) for k in (1.75e5, 3.5e5))
    assert 4 * along_orbits < early < late < energy
    assert energy - late < (energy - early) / 2
