from collections import Counter

import numpy as np
import pytest
from reference import CAMEL_F, CAMEL_X
from scipy.integrate import solve_ivp

import gctutor as gc
from gctutor.core.geometry import grid
from gctutor.landscapes.landscape import survey_of
from gctutor.landscapes.stationary import census
from gctutor.landscapes.stationary.newton import find_roots

BOX = [(-2, 2), (-2, 2)]


def kinds(landscape):
    return [c.kind for c in landscape.critical_components]


def test_camel(camel):
    components = camel.critical_components
    assert [c.name for c in components] == ["p1", "p2", "p3", "p4", "p5"]
    assert kinds(camel) == ["minimum", "saddle", "minimum", "saddle", "minimum"]
    np.testing.assert_allclose([c.point for c in components], np.outer(CAMEL_X, [1, -0.4]), atol=1e-6)
    np.testing.assert_allclose([c.value for c in components], CAMEL_F, atol=1e-6)
    assert {(o.upper, o.lower) for o in camel.orbits} == {("p2", "p1"), ("p2", "p3"), ("p4", "p3"), ("p4", "p5")}


def test_himmelblau():
    f = gc.landscapes.himmelblau()
    values = sorted(c.value for c in f.critical_components)
    np.testing.assert_allclose(
        values, [0, 0, 0, 0, 13.311926, 67.719150, 104.015163, 178.337239, 181.616522], atol=1e-6
    )
    assert len(f.global_minima) == 4


@pytest.mark.parametrize("dim", [1, 2, 4])
def test_styblinski_tang_is_a_grid_in_reading_order(dim):
    axes = np.meshgrid(*[[-2.903534, 0.156731, 2.746803]] * dim, indexing="ij")
    points = [c.point for c in gc.landscapes.styblinski_tang(dim).critical_components]
    np.testing.assert_allclose(points, np.stack(axes, -1).reshape(-1, dim), atol=1e-6)


@pytest.mark.parametrize("dim", [1, 2])
def test_chain_of_wells_has_the_chosen_depths(dim):
    f = gc.landscapes.chain_of_wells([1, 4, 2.5, 0.5], dim=dim)
    np.testing.assert_allclose([c.value for c in f.critical_components], [-1, 0, -4, 0, -2.5, 0, -0.5], atol=1e-9)


def test_hundreds_of_critical_points():
    f = gc.Landscape("x^2 + y^2 - 10cos(2pi x) - 10cos(2pi y)", [(-5.3, 5.3)] * 2)
    with pytest.warns(gc.GCTutorWarning, match="cuts off"):
        assert Counter(kinds(f)) == {"minimum": 11 * 11, "saddle": 2 * 11 * 10, "maximum": 10 * 10}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("x^4 + y^4", ["minimum"]),
        ("x^8 + y^2", ["minimum"]),
        ("x^4 - 4x^3 + 6x^2 - 4x + y^2", ["minimum"]),
        ("(x^2 - 1)^4 + y^2", ["minimum", "saddle", "minimum"]),
        ("x^4/4 - x^3/3 + y^2", ["saddle", "minimum"]),
        ("(y - x^2)^2 - x^6 + x^8", ["minimum", "saddle", "minimum"]),
        ("(x^2 + y^2 - 1)^4", ["minimum", "maximum"]),
        ("(x^2 + y^2)(x^2 + y^2 - 1)^2", ["minimum", "maximum", "minimum"]),
        ("(x^2 + y^2 - 1)^2 + x/1000", ["minimum", "maximum", "saddle"]),
        ("(1 - x)^2 + 100(y - x^2)^2", ["minimum"]),
    ],
)
def test_flat_and_extended_components(formula, expected):
    assert kinds(gc.Landscape(formula, BOX)) == expected


def test_a_ring_is_one_component_sampled_all_round():
    ring, peak = gc.landscapes.ring_valley().critical_components
    np.testing.assert_allclose(np.hypot(*ring.points.T), 1, atol=1e-9)
    angles = np.sort(np.arctan2(*ring.points.T))
    assert np.diff(angles, append=angles[0] + 2 * np.pi).max() < 0.03
    assert (peak.kind, peak.value) == ("maximum", 1)


def test_near_ties_are_told_from_ties():
    assert len(gc.landscapes.double_well(2, tilt=0).global_minima) == 2
    assert [c.name for c in gc.landscapes.double_well(2, tilt=-1e-10).global_minima] == ["p3"]


@pytest.mark.parametrize("form", ["1e-6*({})", "1e6*({})", "{} + 1e6"])
def test_scale_and_offset_change_nothing(camel, form):
    other = gc.Landscape(form.format(camel.formula), camel.box)
    assert kinds(other) == kinds(camel)
    assert [c.name for c in other.global_minima] == ["p1"]
    np.testing.assert_allclose([c.point[0] for c in other.critical_components], CAMEL_X, atol=1e-6)


def test_detail_that_is_tiny_beside_the_box(camel):
    assert kinds(gc.Landscape("(x^2 - 1)^2 + y^2", [(-1000, 1000)] * 2)) == ["minimum", "saddle", "minimum"]
    assert len(camel.with_well((1, 1), depth=1, radius=0.01).critical_components) == 7


@pytest.mark.parametrize(
    ("formula", "box", "cause"),
    [
        ("x^3 - x + y^2", BOX, "unbounded below"),
        ("(x - 3)^2 + y^2", BOX, "global minimum lies outside"),
        ("(x^2 - 1)^2 + x/4", [(-2, -0.2)], "cuts off"),
        ("(x^2 - 1)^2 - x/4", [(-2, -0.2)], "global minimum lies outside"),
    ],
)
def test_a_box_that_leaves_something_out_is_reported(formula, box, cause):
    with pytest.warns(gc.GCTutorWarning, match=cause):
        kinds(gc.Landscape(formula, box))


def test_the_index_count_notices_a_missed_saddle(monkeypatch):
    def blind_in_the_middle(*arguments):
        roots = find_roots(*arguments)
        return roots[np.abs(roots[:, 0]) > 0.36]

    monkeypatch.setattr(census, "find_roots", blind_in_the_middle)
    with pytest.warns(gc.GCTutorWarning, match="add up to 2, but .* calls for 1"):
        kinds(gc.landscapes.double_well(2))


def test_too_many_critical_points_are_refused():
    with pytest.raises(gc.GCTutorError, match="more than 2,000"):
        kinds(gc.Landscape("sin(60x) + sin(60y)", BOX))


def test_basins_agree_with_scipys_integrator(camel):
    starts = np.random.default_rng(0).uniform(*camel.box.T, (25, 2))
    for start, name in zip(starts, camel.basin(starts), strict=True):
        end = solve_ivp(lambda t, x: -camel.gradient(x), (0, 30), start, "LSODA", rtol=1e-8).y[:, -1]
        np.testing.assert_allclose(end, camel[name].point, atol=1e-3)


def test_separatrices_divide_the_basins(camel):
    assert len(camel.separatrices) == 4
    for curve in camel.separatrices:
        left, right = camel.basin(curve[len(curve) // 2] + np.array([[-1e-3, 0], [1e-3, 0]]))
        assert (left, right) in [("p1", "p3"), ("p3", "p5")]


def test_the_refined_basin_map_matches_flows_from_every_point(camel):
    survey = survey_of(camel.with_well((0.3, 1.2), depth=4, radius=0.5))
    labels = survey.basin_map[1::3, 1::3]
    points = grid(camel.box, survey.basin_map.shape)[1::3, 1::3]
    assert np.mean(survey.flow.ends(points.reshape(-1, 2)) == labels.ravel()) > 0.995
