"""The extremes of a function far outside the box, which show how it grows."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from gctutor.core.geometry import directions, norm
from gctutor.core.inputs import Array
from gctutor.landscapes.landscape import Landscape
from gctutor.landscapes.survey import MAX_CENSUS_DIM

RADII = np.array([1.0, 10, 100, 1000])  # of spheres round the box, in half-diagonals
_HALVINGS, _FEW_HALVINGS = 44, 2  # of a pattern search's width. In many dimensions it cannot follow a valley anyway
_LOST = 1e-7  # a valley's floor with less than this share of the median value on the first sphere is level


def on_spheres(landscape: Landscape, function: Callable[[Array], Array], sign: int) -> Array:
    """The least (sign 1) or greatest (sign -1) value on each of some ever larger spheres."""
    center, radii = landscape.box.mean(axis=1), RADII[:, None, None] * norm(np.ptp(landscape.box, axis=1)) / 2
    pattern, many = np.vstack([np.zeros(landscape.dim), directions(landscape.dim, 64)]), landscape.dim > MAX_CENSUS_DIM
    trials = np.tile(pattern[1:], (len(radii), 1, 1))
    for width in 0.5 ** np.arange(1, 1 + (_FEW_HALVINGS if many else _HALVINGS)):  # a narrow valley must not be missed
        values = sign * function(center + radii * trials)
        best = trials[np.arange(len(radii)), np.nan_to_num(values, nan=np.inf).argmin(axis=1)]
        trials = best[:, None] + width * pattern
        trials /= norm(trials)[..., None]
    extremes = function(center + radii * best[:, None])[:, 0]
    if not many or sign < 0:
        return extremes
    floors = function(_valley(landscape, radii.ravel(), best[0]))
    if abs(floors[0]) <= _LOST * np.median(np.abs(function(center + radii[0] * pattern[1:]))):
        return np.zeros(len(radii))  # further out, all that is left of it is the search's own error
    return np.fmin(extremes, floors)


def _valley(landscape: Landscape, radii: Array, way: Array) -> Array:
    """A lowest point of f on each sphere, each found from the one before."""
    center, points = landscape.box.mean(axis=1), []

    def height(y: Array, radius: float) -> tuple[float, Array]:
        unit = y / norm(y)
        slope = landscape.gradient(center + radius * unit)
        return float(landscape(center + radius * unit)), radius / norm(y) * (slope - (slope @ unit) * unit)

    for radius in radii:
        way = minimize(height, way, (radius,), "BFGS", jac=True, options={"gtol": 1e-10, "maxiter": 400}).x
        points.append(center + radius * (way := way / norm(way)))
    return np.array(points)
