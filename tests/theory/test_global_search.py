"""Cases in which the path along the flow is stationary or impassable, and a far cheaper one lies elsewhere."""

from pathlib import Path

import numpy as np
import pytest
from noises import ORACLES

import gctutor as gc
from gctutor.theory.minimum_action.costs import Method
from gctutor.theory.minimum_action.heteroclinic import heteroclinic_graph

F, BOX = "(x^2 - 1)^2 + x/4 + y^2/2 + 2x^2*y^2", [(-2, 2)] * 2
FOUR = "(x^2 - 1)^2 + (y^2 - 1)^2 - 0.4x - 0.25y + 0.6x*y + 0.1x^2*y"
RINGS = "(x^2 + y^2)*(x^2 + y^2 - 2)^2/2 - (x^2 + y^2)/5"


def four_terms(along, across, box=BOX):
    return gc.MinibatchOracle([f"{F} + ({s * along})x + ({t * across})y" for s in (1, -1) for t in (1, -1)], box)


@pytest.mark.parametrize(
    ("noise", "energy"),
    [
        (lambda: gc.GaussianOracle(gc.Landscape(F, BOX), cov=np.diag([1, 10])), 0.448),
        (lambda: gc.GaussianOracle(gc.Landscape("(x^2 - 1)^2 + x/4 + y^2", BOX), variance="1 + 10y^2"), 0.670),
        (lambda: four_terms(1.5, 6), 0.1345),
        (lambda: four_terms(1, 6), 0.1395),
        # The best path leaves the first box, and is a speck in the second.
        (lambda: four_terms(1, 6, [(-1.2, 1.2), (-0.1, 0.1)]), 0.1395),
        (lambda: four_terms(1, 6, [(-70, 130), (-100, 100)]), 0.1395),
    ],
)
def test_the_cheapest_way_out_leaves_the_axis_of_symmetry(noise, energy):
    assert gc.transition_graph(noise()).energy("p3") == pytest.approx(energy, rel=2e-3)


def test_a_noise_of_ones_own_gets_the_same_search():
    class FourTerms(gc.Oracle):
        def hamiltonian(self, x, p):
            push = p * [1, 6]
            return (np.logaddexp(push, -push) - np.log(2) - p * self.landscape.gradient(x)).sum(axis=-1)

    assert gc.transition_graph(FourTerms(gc.Landscape(F, BOX))).energy("p3") == pytest.approx(0.1395, rel=2e-3)


def test_a_long_way_round_under_noise_that_is_almost_along_one_line():
    noise = gc.GaussianOracle(gc.Landscape(FOUR, [(-2.2, 2.2)] * 2), cov=[[77.1, 41.8], [41.8, 23.9]])
    assert gc.transition_graph(noise).energy("p1") == pytest.approx(0.127, rel=0.02)
    path = gc.least_action_path(noise, "p3", "p2")
    assert path.action <= 0.1183
    assert gc.action(noise, path.points) == pytest.approx(path.action, rel=0.01)


def test_a_high_start_swerves_across_several_basins():
    f = gc.Landscape("(x^2 + y^2)/2 - 0.7cos(3x) + 0.5cos(2.5y - 1.8x) - 0.23x", [(-3.5, 3.5)] * 2)
    graph, x = gc.transition_graph(noise := gc.GaussianOracle(f, 2**0.5)), (-1.6, -3.38)
    assert graph.energy_from(x) == pytest.approx(0.38, abs=0.005)
    assert gc.action(noise, gc.least_action_path(noise, x, "p3").points) == pytest.approx(
        graph.cost_from(x, "p3"), rel=0.02
    )
    assert graph.cost_from(x, "p3") <= 0.037
    bottleneck = graph.bottleneck(x)
    assert bottleneck.escape - bottleneck.detour == pytest.approx(graph.energy_from(x))


def test_the_iris_mixture():
    """Petal lengths from Edgar Anderson's iris data, as published by R. A. Fisher (1936)."""
    lengths = np.loadtxt(Path(__file__).parents[1] / "iris_petal_length.csv", skiprows=1)
    loss = "-log(0.333*exp(-(u - x)^2/2) + 0.667*exp(-(u - y)^2/2))"
    noise = gc.MinibatchOracle.from_data(loss, {"u": lengths}, [(0.5, 6.5)] * 2)
    assert 4.7 < gc.transition_graph(noise).energy("p3") <= 4.87


def test_a_ring_target_walls_off_what_is_inside_it():
    noise = gc.GaussianOracle(gc.Landscape(RINGS, BOX), variance="0.2 + 2(1 + tanh(10(x^2 + y^2 - 0.8)))")
    graph = gc.transition_graph(noise)
    radii = np.linspace(0, np.hypot(*noise.landscape["p2"].point), 4001)
    heights, middles = noise.landscape(np.c_[radii, 0 * radii]), (radii[1:] + radii[:-1]) / 2
    climb = (2 * np.diff(heights) / (2.2 + 2 * np.tanh(10 * (middles**2 - 0.8)))).sum()
    outside, centre, inside = graph.energy_from([(1.8, 0), (0, 0), (0, -1.3)])
    assert outside == 0
    assert centre == pytest.approx(climb, rel=2e-3)
    assert 0 < inside < centre


def test_a_path_goes_round_a_ring_for_nothing():
    noise = gc.GaussianOracle(gc.landscapes.ring_valley(), 2)
    path = gc.least_action_path(noise, (1.4, 0), (-1.2, 0))
    assert path.action == pytest.approx(2 * (1.2**2 - 1) ** 2 / 4, rel=2e-3)
    assert gc.action(noise, path.points) == pytest.approx(path.action, rel=0.02)


@pytest.mark.parametrize("kind", ["isotropic", "correlated", "truncated", "minibatch"])
def test_every_way_of_asking_gives_one_answer(kind):
    noise, x = ORACLES[kind], np.array([0.7, -0.6])
    graph, saddle = gc.transition_graph(noise), noise.landscape["p2"].point
    climb = graph.cost("p3", "p1")
    assert climb == gc.least_action_path(noise, "p3", "p1").action == graph.energy("p3")
    assert gc.quasipotential(noise, "p3")(saddle) == pytest.approx(climb, rel=1e-9)
    assert graph.energy_from(noise.landscape["p3"].point) == climb
    onward = graph.cost_from(x, "p1")
    assert onward == gc.least_action_path(noise, x, "p1").action
    assert gc.quasipotential(noise, x)(saddle) == pytest.approx(onward, rel=1e-9)


def test_assumption_3_fails_only_if_no_way_round_exists():
    assert gc.assumptions(four_terms(1, 6))["3"].verdict == "holds"
    walled = gc.MinibatchOracle([f"(x^2 - 1)^2 + x/4 + y^2 + ({s})x + ({t})y" for s in (1, -1) for t in (6, -6)], BOX)
    with pytest.warns(gc.GCTutorWarning, match="Assumption 3 fails"):
        assert gc.transition_graph(walled).energy("p3") == np.inf
    assert gc.assumptions(walled)["3"].verdict == "fails"


@pytest.mark.parametrize(("radius", "possible"), [(1.3, True), (1.28, False)])
def test_a_wall_that_is_only_just_too_steep(radius, possible):
    """The steepest slope along x is 1.2896 whatever y is, and the plane adds nothing to the line."""
    line, plane = (
        gc.transition_graph(gc.TruncatedGaussianOracle(gc.landscapes.double_well(dim), 5, radius)) for dim in (1, 2)
    )
    assert np.isfinite([line.cost("p3", "p1"), plane.cost("p3", "p1")]).tolist() == [possible] * 2


def test_above_two_dimensions_symmetry_is_broken_and_the_bound_is_admitted():
    noise = gc.GaussianOracle(gc.Landscape(F + " + z^2", [(-2, 2)] * 3), cov=np.diag([1, 10, 1]))
    graph = gc.transition_graph(noise)
    assert graph.energy("p3") == pytest.approx(0.448, rel=2e-3)
    assert "upper bound" in repr(graph)
    assert "upper bound" in repr(gc.least_action_path(noise, "p3", "p2"))


def test_above_two_dimensions_an_infinite_cost_comes_with_its_proof():
    noise = gc.TruncatedGaussianOracle(gc.Landscape("(x^2 - 1)^2 + x/4 + y^2 + z^2", [(-2, 2)] * 3), 5, 1)
    with pytest.warns(gc.GCTutorWarning, match="closed surface that no sample carries SGD across. Assumption 3 fails"):
        assert gc.transition_graph(noise).energy("p3") == np.inf


def test_a_failed_search_is_no_proof(monkeypatch):
    monkeypatch.setattr("gctutor.theory.minimum_action.certificates.Certificates.why_not", lambda *_: "")
    noise = gc.TruncatedGaussianOracle(gc.landscapes.double_well(), 5, 1)
    with pytest.raises(gc.GCTutorError, match="nothing proves that there is none"):
        gc.transition_graph(noise).energy("p3")
    with pytest.raises(gc.GCTutorError, match="nothing proves that there is none"):
        gc.least_action_path(noise, "p3", "p1")


@pytest.mark.parametrize(("radius", "possible"), [(5, False), (5.02, False), (5.1, True)])
def test_a_well_that_the_noise_only_just_fails_to_leave(camel, radius, possible):
    """The valley's steepest slope is 5.7, but a run can get a start by first climbing its side."""
    assert np.isfinite(gc.transition_graph(gc.TruncatedGaussianOracle(camel, 50, radius)).cost("p5", "p4")) == possible


def test_a_wall_rules_out_only_what_lies_beyond_it():
    """On a round bowl, noise of radius 1 can climb just as far as the slope is under 1."""
    bowl = gc.Landscape("(x^2 + y^2)/2", [(-3, 3)] * 2)
    method = Method(heteroclinic_graph(gc.TruncatedGaussianOracle(bowl, sigma=1, radius=1)))
    method.roadmap()
    is_walled_off, bottom = method.certificates.is_walled_off, np.zeros(2)
    ways = np.column_stack([np.cos(np.arange(6)), np.sin(np.arange(6))])
    assert not is_walled_off(bottom, 2.5 * ways[0], seek=False)
    for way in ways:
        assert is_walled_off(bottom, 2.5 * way, seek=True)
        assert not is_walled_off(bottom, 0.95 * way, seek=True)
        assert not is_walled_off(2.5 * way, bottom, seek=True)
