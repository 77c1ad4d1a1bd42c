import re

import numpy as np
import pytest
from models import ROWS, SIGNAL, TRAP, eight_phases, network, phase_retrieval
from scipy.linalg import solve_continuous_lyapunov

import gctutor as gc
from gctutor.core.errors import collected_warnings
from gctutor.oracles.base import law_of
from gctutor.oracles.laws.law import Law


def test_phase_retrieval_matches_the_control_form():
    oracle = eight_phases()
    graph = gc.transition_graph(oracle)
    assert graph.energy("p2") == pytest.approx(0.05190, rel=3e-3)
    assert graph.energy_from(TRAP) == graph.typical_energy("p2") == graph.energy("p2")
    assert (graph.bottleneck("p2").trap, graph.bottleneck("p2").summit) == ("p2", "p3")
    path = gc.least_action_path(oracle, "p2", "p1")
    assert path.converged
    assert path.action == pytest.approx(graph.energy("p2"))
    assert np.abs(path.points[-1]) == pytest.approx(np.abs(SIGNAL))
    assert np.abs(np.diff(path.points, axis=0)).max() < 0.2  # the copies of its legs fit together
    variance = np.trace(oracle.covariance(oracle.landscape["p2"].point)) / 8
    gaussian = gc.transition_graph(gc.GaussianOracle(oracle.landscape, np.sqrt(variance)))
    assert gaussian.energy("p2") == pytest.approx(0.0201, rel=0.01)
    with pytest.warns(gc.GCTutorWarning, match="noise vanishes at p1"):
        assert gc.least_action_path(oracle, "p1", "p2").action == np.inf


def test_a_graph_that_runs_out_of_work_gives_a_range(monkeypatch):
    monkeypatch.setattr("gctutor.theory.minimum_action.costs._MOST_SECONDS", 0)
    with collected_warnings() as warnings:
        gc.transition_graph(eight_phases()).energy("p2")
    low, high = re.search(r"anywhere from (\S+) to (\S+)\.", " ".join(warnings)).groups()
    assert float(low) < 0.0519 and float(low) < float(high)


def test_equal_units_stay_equal():
    oracle = network()
    with pytest.warns(gc.GCTutorWarning, match="rank 4 of 10.*x1 = x2 = x3, x4 = x5 = x6 and x7 = x8 = x9"):
        assert gc.transition_graph(oracle).energy("p2") == np.inf
    trap = oracle.landscape["p2"].point
    with collected_warnings() as doubts:  # the units turn over together, through a point where the action has a crease
        action = gc.least_action_path(oracle, "p2", np.r_[-trap[:9], trap[9]]).action
    lowest = min(map(float, re.findall(r"anywhere from (\S+) to", " ".join(doubts))), default=action)
    assert 0 < 0.98 * action < lowest < np.inf
    gaussian = gc.transition_graph(gc.GaussianOracle(oracle.landscape, 1))
    assert gaussian.energy("p2") == pytest.approx(2 * (0.619996 - 0.618400), rel=1e-3)


def test_a_quadratic_under_correlated_noise_has_the_lyapunov_quasipotential():
    rng, rates = np.random.default_rng(0), np.linspace(1, 3, 8)
    root, end = rng.normal(size=(8, 12)), rng.uniform(-0.5, 0.5, 8)
    f = gc.Landscape(" + ".join(f"{rate}*x{i}^2/2" for i, rate in enumerate(rates, 1)), [(-1, 2)] * 8)
    path = gc.least_action_path(gc.GaussianOracle(f, cov=root @ root.T), "p1", end)
    exact = end @ np.linalg.solve(solve_continuous_lyapunov(np.diag(rates), root @ root.T), end) / 2
    assert path.action == pytest.approx(exact, rel=3e-3)


@pytest.mark.parametrize("batch_size", [1, 3])
def test_noise_of_rank_one_gives_the_cost_on_its_line(batch_size):
    """The tilted double well with skewed samples, along a slanted line in seven dimensions."""
    way = np.arange(1.0, 8) / np.sqrt(140)

    def loss(x, z):
        s = way @ x
        return (s**2 - 1) ** 2 + (0.75 + z) * s + 2 * (x @ x - s**2)

    oracle = gc.MinibatchOracle.from_data(loss, {"z": [3, -1, -1, -1]}, [(-2, 2)] * 7, batch_size)
    assert gc.transition_graph(oracle).energy("p2") == pytest.approx(batch_size * 0.204366, rel=3e-3)


def test_the_assumptions_name_the_trap_that_cannot_be_left():
    checks = gc.assumptions(network())
    assert [checks[label].verdict for label in ("1a", "1d", "2a", "3")] == ["holds", "cannot tell", "fails", "fails"]
    assert "from p2: the noise at p2 has rank 4 of 10" in checks["3"].evidence


@pytest.mark.parametrize("noise", ["minibatch", "correlated", "varying"])
def test_second_derivatives_agree_with_differences_of_the_hamiltonian(noise):
    rng, oracle = np.random.default_rng(0), phase_retrieval(ROWS[:6, :3], SIGNAL[:3], 2)
    if noise != "minibatch":
        options = {"cov": np.diag([1.0, 2, 3])} if noise == "correlated" else {"variance": "1 + x^2 + sin(y*z)/2"}
        oracle = gc.GaussianOracle(oracle.landscape, **options)
    x, p = rng.uniform(-1, 1, (2, 4, 3))
    by_differences = Law(oracle.landscape, oracle.hamiltonian).derivatives(x, p)
    for exact, rough in zip(law_of(oracle).derivatives(x, p), by_differences, strict=True):
        np.testing.assert_allclose(exact, rough, atol=2e-3 * np.abs(exact).max())


def by_repeating(make, rows, start, row, copies):
    """A central difference in one row's weight, from data with every row repeated and that one once more or less."""
    counts = [np.where(np.arange(len(rows)) == row, copies + extra, copies) for extra in (1, -1)]
    more, fewer = (gc.transition_graph(make(rows.repeat(n, axis=0))).energy(start) for n in counts)
    return (more - fewer) * copies / 2


@pytest.mark.parametrize(
    ("loss", "dim", "start"),
    [
        ("(x^2 - 1)^2 + 0.75x + a*x + b*x^2/4", 1, "p3"),
        ("(x^2 - 1)^2 + 0.75x + y^2 + x*y/2 + a*x + b*y", 2, "p3"),
        ("2x^6/13 + x^5/8 - 91x^4/64 - x^3/2 + 2.1x^2 + 4a*x + b*x^2/4", 1, "p3"),  # by way of a deeper trap
    ],
)
def test_influence_is_the_effect_of_repeating_a_row(loss, dim, start):
    def make(rows):
        return gc.MinibatchOracle.from_data(loss, {"a": rows[:, 0], "b": rows[:, 1]}, [(-3.5, 3.5)] * dim, 2)

    rows = np.array([[4, 1], [-3, 2], [-2.5, -3], [1.5, -1], [0, 1]])
    influence = gc.transition_graph(make(rows)).sample_influence(start)
    assert abs(influence.sum()) < 1e-9
    for row in (0, 2):
        assert influence[row] == pytest.approx(by_repeating(make, rows, start, row, 20), rel=0.02)


def test_influence_in_phase_retrieval():
    graph = gc.transition_graph(eight_phases())
    influence = graph.sample_influence("p2")
    assert not graph.sample_influence("p1").any()
    row = int(np.abs(influence).argmax())
    difference = by_repeating(lambda rows: phase_retrieval(rows, SIGNAL), ROWS, "p2", row, 20)
    assert influence[row] == pytest.approx(difference, rel=0.02)
    with pytest.raises(gc.GCTutorError, match="MinibatchOracle"):
        gc.transition_graph(gc.GaussianOracle(eight_phases().landscape, 1)).sample_influence("p2")
