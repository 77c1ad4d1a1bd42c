import numpy as np
import pytest
from models import eight_phases
from prefactors import by_the_law, question
from scipy.linalg import block_diag

import gctutor as gc


@pytest.mark.parametrize(("inverse_eta", "expected"), [(1400, 11.78), (5000, 27.06), (20_000, 87.10), (50_000, 205.32)])
def test_the_camel(oracle, inverse_eta, expected):
    assert gc.log_kramers_time(oracle, "p3", eta=1 / inverse_eta) == pytest.approx(expected, abs=0.006)


def test_four_independent_coordinates_wait_for_the_slowest():
    one, four = (
        gc.log_kramers_time(gc.GaussianOracle(gc.landscapes.styblinski_tang(dim), 50), f"p{3**dim}", eta=1e-5)
        for dim in (1, 4)
    )
    assert np.exp(four - one) == pytest.approx(1 + 1 / 2 + 1 / 3 + 1 / 4, rel=1e-6)


def skewed(errors):
    return gc.MinibatchOracle.from_data("(x^2 - 1)^2 + (0.75 + z)*x", {"z": errors}, [(-2, 2)])


@pytest.mark.parametrize(
    ("make", "inverse_eta"),
    [
        (lambda: skewed([3, -1, -1, -1]), 40),
        (lambda: skewed([-3, 1, 1, 1]), 20),
        (lambda: skewed([-3, 1, 1, 1]), 60),
        (lambda: gc.GaussianOracle(gc.landscapes.double_well(), variance="25exp(-x)"), 200),
        (lambda: gc.GaussianOracle(gc.landscapes.double_well(), variance="20 + 15f"), 300),
        (lambda: gc.TruncatedGaussianOracle(gc.landscapes.double_well(), 5, 6), 100),
    ],
)
def test_any_noise_on_a_line_agrees_with_the_solver(make, inverse_eta):
    oracle, eta = make(), 1 / inverse_eta
    solved = gc.log_mean_hitting_time(oracle, "p3", eta=eta, delta=0.1)
    assert gc.log_kramers_time(oracle, "p3", eta=eta) == pytest.approx(solved, abs=np.log(1.1))


@pytest.mark.parametrize(
    ("variances", "inverse_eta", "solved"),
    [([2500, 400], 1400, 12.29), ([2500, 400], 20_000, 90.79), ([400, 2500], 500, 14.84), ([400, 2500], 4000, 83.40)],
)
def test_the_anisotropic_camel_agrees_with_an_independent_grid(camel, variances, inverse_eta, solved):
    oracle = gc.GaussianOracle(camel, cov=np.diag(variances))
    assert gc.log_kramers_time(oracle, "p3", eta=1 / inverse_eta) == pytest.approx(solved, abs=0.3)


@pytest.mark.parametrize(("inverse_eta", "steps"), [(50, 6.1e4), (90, 8.3e5), (200, 6e8)])
def test_phase_retrieval_agrees_with_runs_and_splitting(inverse_eta, steps):
    assert abs(gc.log_kramers_time(eight_phases(), "p2", eta=1 / inverse_eta) - np.log(steps)) < np.log(1.3)


def test_the_wkb_factor_is_the_classical_one_where_both_apply(camel, oracle):
    all_but_constant = gc.GaussianOracle(camel, variance="2500 + x/10^6")
    classical, by_wkb = (gc.log_kramers_time(noise, "p3", eta=1 / 5000) for noise in (oracle, all_but_constant))
    assert by_wkb == pytest.approx(classical, abs=0.01)


@pytest.mark.parametrize(
    ("formula", "variances"),
    [("(x^2 - 1)^2 + x/4 + y^2/2 + 2x^2*y^2", [1, 10]), ("(x^2 - 1)^2 + 0.14x + 0.305y^2 + x^2*y^2/8", [0.95, 31.6])],
)
def test_mirror_image_instantons_each_add_their_rate(formula, variances):
    oracle = gc.GaussianOracle(gc.Landscape(formula, [(-1.2, 1.2), (-0.5, 0.5)]), cov=np.diag(variances))
    solved = gc.log_mean_hitting_time(oracle, "p3", eta=0.035, delta=0.3)
    assert gc.log_kramers_time(oracle, "p3", eta=0.035) == pytest.approx(solved, abs=0.3)


@pytest.mark.parametrize("cov", [25 * np.eye(2), np.diag([25, 9])])
def test_a_search_counts_the_copies_that_a_census_lists(cov):
    """The trap at the origin has two ways out, which are mirror images, and so are one saddle for a search."""
    times = []
    for dim in (2, 7):
        idle = "".join(f" + {k}*x{k}^2" for k in range(3, dim + 1))
        f = gc.Landscape(f"4x1^2(x1^2 - 1)^2 - 0.3x1^2 + 2(x2 - x1^2/2)^2{idle}", [(-2, 2)] * dim)
        oracle = gc.GaussianOracle(f, cov=block_diag(cov, 25 * np.eye(dim - 2)))
        times.append(gc.log_kramers_time(oracle, np.zeros(dim), eta=0.003))
    assert times[1] == pytest.approx(times[0], abs=0.02)


def gaussian(formula, low, high, sigma=5):
    return gc.GaussianOracle(gc.Landscape(formula, [(low, high)]), sigma)


@pytest.mark.filterwarnings("ignore:The box cuts off")
def test_refusals(oracle):
    at_the_bifurcation = gc.Landscape("(x^2 - 1)^2 + x/4 + y^2/2 + 2x^2*y^2", [(-2, 2)] * 2)
    for noise, start, eta, cause in [
        (oracle, "p1", 1e-4, "another minimum"),
        (oracle, (0.5, 0.5), 1e-4, "starts at a minimum"),
        (oracle, "p3", 1 / 300, "too low"),
        (gaussian("(x - 1)^4*(x + 1)^2 - 3exp(-30(x + 1)^2)*(x - 1)^4", -2, 2), [1], 1e-4, "degenerate"),
        (gaussian("((x-1)^4 + 0.001(x-1)^2)(x+1)^2 - 0.5exp(-8(x+1)^2)", -2.2, 2.2), "p3", 0.004, "bottom of p3"),
        (gaussian("x^6 - 2x^4 - 0.001x^2 + x^5/10", -2, 2), "p3", 0.004, "pass at p2"),
        (gaussian("-cos(x) - 0.6cos(2x)", -1.5, 4.2), "p3", 0.004, "through the edge of the box"),
        (gaussian("-cos(x) - 0.6cos(2x)", -1.5, 4.5), "p3", 0.004, "Enlarge the box"),
        (gaussian("(x^2 - 1)^2 + x/4", -2, 2, sigma=1), "p3", 0.15, "step size is too large"),
        (gaussian("(x^2 - 1)^2 + x/4", -2, 2, sigma=0.2), "p3", 0.07, "step size is too large"),
        (eight_phases(), "p2", 1 / 40, "step size is too large"),  # for its stiffest sample, though not for f
        (gc.GaussianOracle(at_the_bifurcation, cov=np.diag([1, 1.65])), "p3", 0.02, "caustic"),
    ]:
        with pytest.raises(gc.GCTutorError, match=cause):
            gc.log_kramers_time(noise, start, eta=eta)
    with pytest.warns(gc.GCTutorWarning, match="too low"):
        gc.log_kramers_time(oracle, "p3", eta=1 / 600)


def test_one_climb_that_leads_to_two_saddles_is_not_counted_twice():
    asked = question(41, seed=2)
    with pytest.raises(gc.GCTutorError, match="has the same climb"):
        by_the_law(asked)


def test_a_tight_box_with_nothing_beyond_it_changes_nothing():
    tight, wide = (gaussian("(x^2 - 1)^2 + x/4", -edge, edge) for edge in (1.1, 3))
    assert gc.log_kramers_time(tight, "p3", eta=0.004) == pytest.approx(gc.log_kramers_time(wide, "p3", eta=0.004))
