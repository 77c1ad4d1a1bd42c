"""Critical points: by changes of sign along a line, and by Newton's method from a grid in the plane."""

from itertools import combinations

import numpy as np
from scipy.optimize import brentq

MINIMUM, SADDLE, MAXIMUM = 0, 1, 2


def line_of(problem):
    """The origin and direction of the line that holds the whole problem, if there is one."""
    if problem.rings:
        return np.array(problem.rings.centre, float), np.array(problem.rings.ray) / np.hypot(*problem.rings.ray)
    return (np.zeros(2), np.array([1.0, 0.0])) if problem.dim == 1 else None


def critical_points(model):
    """The points and their kinds. A ring is given by its point on the ray."""
    line = line_of(model.problem)
    return _on_line(model, *line) if line else _in_plane(model)


def _on_line(model, origin, direction):
    def drift(t):
        return model.drift(origin + np.multiply.outer(t, direction)) @ direction

    reach = model.problem.reach
    grid = np.linspace(-0.9973 * reach, reach, 4000)
    ahead = drift(grid) > 0
    changes = np.flatnonzero(ahead[:-1] != ahead[1:])
    roots = np.array([brentq(drift, grid[i], grid[i + 1], xtol=1e-14) for i in changes])
    kept = roots > (-1e-6 if model.problem.rings else -np.inf)
    return origin + np.outer(roots[kept], direction), np.where(ahead[changes], MINIMUM, SADDLE)[kept]


def _in_plane(model):
    """From a grid, and then from between the points found: a close pair can hide a saddle from the grid."""
    axis = np.linspace(-model.problem.reach, model.problem.reach, 36)
    points = _roots(model, np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2))
    between = [np.linspace(one, other, 7)[1:-1] for one, other in combinations(points, 2)]
    points = _roots(model, np.vstack([points, *between]))
    return points, (np.linalg.eigvals(model.jacobian(points)).real > 0).sum(axis=1)


def _roots(model, points):
    """The distinct zeros of the drift that Newton's method finds from these points, in order."""
    reach, found = model.problem.reach, []
    for _ in range(50):
        (a, b, c, d), (u, v) = model.jacobian(points).reshape(-1, 4).T, model.drift(points).T
        with np.errstate(all="ignore"):
            step = np.column_stack([d * u - b * v, a * v - c * u]) / (a * d - b * c)[:, None]
            size = np.hypot(*step.T)
            points = points - step * np.minimum(1, reach / 10 / size)[:, None]
        found.append(points[size < 1e-11])
        points = points[(size >= 1e-11) & (np.abs(points).max(axis=1) < 2 * reach)]
    points, distinct = np.vstack(found), []
    while len(points):
        distinct.append(points[0])
        points = points[np.hypot(*(points - points[0]).T) > 1e-6]
    return np.array(sorted(distinct, key=lambda point: tuple(point.round(6)))).reshape(-1, 2)


def lowest(model, points):
    """Which of the points are global minima."""
    heights = model.height(points)
    return heights <= heights.min() + 1e-10 * (1 + np.abs(heights).max())
