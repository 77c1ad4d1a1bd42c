"""The quasipotential from one point, as a map over the box."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline, RectBivariateSpline
from scipy.spatial import KDTree

from gctutor import _inputs
from gctutor._display import coordinates
from gctutor._inputs import Array
from gctutor.errors import GCTutorError, warn
from gctutor.landscapes.landscape import Landscape, Place
from gctutor.landscapes.newton import norm
from gctutor.landscapes.sampling import grid
from gctutor.oracles.base import Oracle, require_oracle
from gctutor.oracles.gaussian import GaussianOracle
from gctutor.theory.costs import Costs
from gctutor.theory.lattice import Lattice
from gctutor.theory.relaxation import relax

_SIZE, _LINE_SIZE = 41, 2001


@dataclass(frozen=True, eq=False)
class Quasipotential:
    """B(start, x) on a grid: `points` has shape (*grid, dim) and `values` has shape grid. Call it for any x."""

    landscape: Landscape
    start: Array
    points: Array
    values: Array

    def __call__(self, x: ArrayLike) -> Array:
        """Interpolated at points of the box, of shape (..., dim)."""
        box = self.landscape.box
        x = _inputs.vectors(x, len(box), "x")
        if not ((box[:, 0] <= x) & (x <= box[:, 1])).all():
            raise GCTutorError("The quasipotential is mapped only inside the landscape's box.")
        if len(box) == 1:
            return np.maximum(CubicSpline(self.points[:, 0], self.values)(x[..., 0]), 0)
        spline = RectBivariateSpline(self.points[:, 0, 0], self.points[0, :, 1], self.values)
        return np.maximum(spline.ev(x[..., 0], x[..., 1]), 0)

    def __repr__(self) -> str:
        return f"Quasipotential from {coordinates(self.start)}, on a grid of {' × '.join(map(str, self.values.shape))}"


def quasipotential(oracle: Oracle, start: Place) -> Quasipotential:
    """The least action from `start` to every point of a 1-D or 2-D box, under Gaussian noise."""
    landscape = require_oracle(oracle)
    if landscape.dim > 2 or not isinstance(oracle, GaussianOracle):
        raise GCTutorError("A map needs a GaussianOracle in 1 or 2 dimensions. Otherwise use least_action_path.")
    source = landscape._locate(start)
    if not ((landscape.box[:, 0] <= source) & (source <= landscape.box[:, 1])).all():
        raise GCTutorError(f"The start {coordinates(source)} is outside the box.")
    points = grid(landscape.box, (_LINE_SIZE,) if landscape.dim == 1 else (_SIZE, _SIZE))
    values = _on_a_line(oracle, source, points) if landscape.dim == 1 else _in_the_plane(oracle, source)
    return Quasipotential(landscape, source, _inputs.frozen(points), _inputs.frozen(values.reshape(points.shape[:-1])))


def _on_a_line(oracle: Oracle, source: Array, points: Array) -> Array:
    sides = []
    for outward in (points[points[:, 0] < source[0]][::-1], points[points[:, 0] >= source[0]]):
        steps = np.diff(outward, axis=0, prepend=source[None])
        sides.append(np.cumsum(oracle._move(outward - steps / 2, steps).cost))
    return np.r_[sides[0][::-1], sides[1]]


def _in_the_plane(oracle: Oracle, source: Array) -> Array:
    """A route over a fine lattice to each point of the grid, relaxed from the last critical point that it passes."""
    landscape, fine = oracle.landscape, 2 * _SIZE - 1
    ends = np.arange(fine**2).reshape(fine, fine)[::2, ::2].ravel()
    routes = Lattice(oracle, landscape.box, fine, source).routes(ends)
    paid, first = np.zeros(len(ends)), np.zeros(len(ends), int)

    components, cell = landscape.critical_components, landscape._widths / (fine - 1)
    samples = np.vstack([c.points for c in components] or [source + 9 * cell])
    owners = np.repeat(np.arange(len(components)), [len(c.points) for c in components])
    tree = KDTree(samples / cell)
    distance, home = tree.query(source / cell)
    if distance < 1e-3:  # from a critical point, the cost to every other is known more exactly than a path gives it
        distances, nearest = tree.query(routes[:, :-1] / cell)
        passing = distances <= 1.6
        first = passing.shape[1] - 1 - passing[:, ::-1].argmax(axis=1)
        sample = nearest[np.arange(len(ends)), first]
        paid = Costs(oracle).between(int(owners[home]), owners[sample].tolist())
        guesses = [np.vstack([samples[s], route[n + 1 :]]) for s, n, route in zip(sample, first, routes, strict=True)]
    else:
        guesses = list(routes)

    moving = [i for i, guess in enumerate(guesses) if norm((guess[-1] - guess[0]) / cell) > 1e-6]
    paths = relax(oracle, [guesses[i] for i in moving], tolerance=0.01, offsets=paid[moving])
    if rough := sum(not path.converged for path in paths):
        warn(
            f"The least-action path to {rough} of the {len(ends):,} points did not converge; values there may be high."
        )
    paid[moving] += [path.action for path in paths]
    return paid
