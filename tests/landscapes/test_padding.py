"""Idle coordinates and a rotation change neither the minima nor the passes, whether a census or a search finds them."""

from collections import Counter

import numpy as np
import pytest
from scipy.stats import special_ortho_group

import gctutor as gc

SETTINGS = [(3, True), (7, False), (7, True), (12, True)]  # the dimension, and whether the axes are rotated


def narrow_well(x, y):
    return (x**2 - 1) ** 2 + x / 4 + y**2 - 5 * np.exp(-((x - 1.2) ** 2 + (y - 1.6) ** 2) / 0.002)


def flat_minima(x, y):
    return ((x - 1) * (x + 2)) ** 4 / 8 + y**2


def narrow_divisor(x, y):
    return (x**2 - 1) ** 2 + x / 4 + y**2 - 0.004 / (0.001 + (x + 0.5) ** 2 + (y - 1.3) ** 2)


def inflection(x, y):
    return x**4 / 4 - x**3 / 3 + y**2


def himmelblau(x, y):
    return (x**2 + y - 11) ** 2 + (x + y**2 - 7) ** 2


def padded(function, half_width, dim, is_rotated):
    """The landscape, and the axes in which it is the function of the first two coordinates plus a bowl in the rest."""
    axes = special_ortho_group.rvs(dim, random_state=dim) if is_rotated else np.eye(dim)

    def f(point):
        x, y, *idle = axes @ point
        return function(x, y) + sum(z**2 for z in idle)

    return gc.Landscape(f, [(-half_width, half_width)] * dim), axes


def heights(landscape):
    """How many minima and saddles there are at each height, but for saddles with more than one way down."""
    counts = Counter()
    for component in landscape.critical_components:
        if (np.linalg.eigvalsh(landscape.hessian(component.point)) < -1e-6).sum() <= 1:
            counts[component.kind, round(component.value, 6)] += component.copies
    return counts


@pytest.mark.parametrize(("dim", "is_rotated"), SETTINGS)
def test_a_narrow_well_is_the_global_minimum(dim, is_rotated):
    f, axes = padded(narrow_well, 2.2 if is_rotated else 2, dim, is_rotated)
    (well,) = f.global_minima
    assert axes @ well.point == pytest.approx([1.2, 1.6] + [0] * (dim - 2), abs=1e-3)
    assert heights(f) == heights(padded(narrow_well, 2, 2, False)[0])


@pytest.mark.parametrize(("dim", "is_rotated"), SETTINGS)
def test_two_flat_minima_of_one_height_stay_apart(dim, is_rotated):
    f, axes = padded(flat_minima, 3, dim, is_rotated)
    assert sorted(axes[0] @ c.point for c in f.global_minima) == pytest.approx([-2, 1], abs=1e-3)
    assert heights(f) == {("minimum", 0): 2, ("saddle", round(1.5**8 / 8, 6)): 1}
    assert {orbit.lower for orbit in f.orbits} == {c.name for c in f.global_minima}


@pytest.mark.parametrize(("function", "half_width"), [(narrow_divisor, 2), (inflection, 2), (himmelblau, 6)])
def test_the_search_finds_what_the_census_of_the_plane_does(function, half_width):
    assert heights(padded(function, half_width, 8, True)[0]) == heights(padded(function, half_width, 2, False)[0])


def test_two_rings_of_one_height_stay_apart():
    f, _ = padded(lambda x, y: ((x**2 + y**2 - 1) * (x**2 + y**2 - 3)) ** 2, 2.5, 7, True)
    radii = sorted((np.linalg.norm(c.points, axis=1) for c in f.global_minima), key=np.min)
    assert len(radii) == 2
    assert radii[0] == pytest.approx(1) and radii[1] == pytest.approx(np.sqrt(3))


def test_a_narrow_well_breaks_a_symmetry_of_the_rest():
    def lopsided(x, y):
        return (x**2 - 1) ** 2 + y**2 - 5 * np.exp(-((x - 1.2) ** 2 + (y - 1.6) ** 2) / 0.0002)

    f, _ = padded(lopsided, 2, 7, False)
    assert [c.copies for c in f.critical_components if c.kind == "minimum"] == [1, 1, 1]
