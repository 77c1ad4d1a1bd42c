"""The quasipotential from one point, as a function over the box."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from gctutor import _inputs
from gctutor._display import coordinates
from gctutor._inputs import Array
from gctutor.errors import GCTutorError, warn
from gctutor.landscapes.landscape import Place
from gctutor.landscapes.newton import norm
from gctutor.landscapes.sampling import grid
from gctutor.oracles.base import Oracle, require_oracle
from gctutor.oracles.gaussian import GaussianOracle
from gctutor.theory.costs import Costs
from gctutor.theory.lattice import Lattice
from gctutor.theory.relaxation import relax

MAX_POINTS = 40_000
_LATTICE = 81


class Quasipotential:
    """The result of `quasipotential`. Call it with points of the box, of shape (..., dim), for B(start, x).

    Each value comes from a path of its own, at about a millisecond a point in two dimensions.
    `values` holds the map on the grid `points`.
    """

    def __init__(self, oracle: Oracle, start: Place) -> None:
        self._landscape, self._oracle = require_oracle(oracle), oracle
        if self._landscape.dim > 2 or not isinstance(oracle, GaussianOracle):
            raise GCTutorError("A map needs a GaussianOracle in 1 or 2 dimensions. Otherwise use least_action_path.")
        self._start = self._inside(self._landscape._locate(start))

    @property
    def points(self) -> Array:
        return grid(self._landscape.box, (401,) if self._landscape.dim == 1 else (41, 41))

    @cached_property
    def values(self) -> Array:
        return _inputs.frozen(self(self.points))

    def __call__(self, x: ArrayLike) -> Array:
        x = self._inside(_inputs.vectors(x, self._landscape.dim, "x"))
        solve = self._on_a_line if self._landscape.dim == 1 else self._in_the_plane
        return solve(x.reshape(-1, self._landscape.dim)).reshape(x.shape[:-1])[()]

    def __repr__(self) -> str:
        return f"Quasipotential from {coordinates(self._start)}"

    def _inside(self, x: Array) -> Array:
        low, high = self._landscape.box.T
        if x.size > MAX_POINTS * len(low) or not ((low <= x) & (x <= high)).all():
            raise GCTutorError(f"The quasipotential is mapped inside the box, at up to {MAX_POINTS:,} points a call.")
        return x

    def _on_a_line(self, ends: Array) -> Array:
        nodes = np.unique(np.r_[ends[:, 0], self._start, grid(self._landscape.box, (4001,))[:, 0]])[:, None]
        middles, steps = (nodes[1:] + nodes[:-1]) / 2, np.diff(nodes, axis=0)
        outward = np.sign(middles - self._start)
        paid = np.r_[0, np.cumsum(outward[:, 0] * self._oracle._move(middles, outward * steps).cost)]
        return np.interp(ends[:, 0], nodes[:, 0], paid) - np.interp(self._start, nodes[:, 0], paid)

    @cached_property
    def _lattice(self) -> Lattice:
        return Lattice(self._oracle, self._landscape.box, _LATTICE, self._start)

    def _in_the_plane(self, ends: Array) -> Array:
        """A route over the lattice to each end, relaxed from the last critical point that it passes."""
        routes, paid = self._lattice.routes(ends), np.zeros(len(ends))
        guesses, components = list(routes), self._landscape.critical_components
        cell = self._landscape._widths / (_LATTICE - 1)
        samples = np.vstack([c.points for c in components] or [self._start + cell])
        owners = np.repeat(np.arange(len(components)), [len(c.points) for c in components])
        tree = KDTree(samples / cell)
        distance, home = tree.query(self._start / cell)
        if distance < 1e-3:  # between critical points, the transition graph is more exact than one long path
            distances, nearest = tree.query(routes[:, :-1] / cell)
            last = distances.shape[1] - 1 - (distances <= 1.6)[:, ::-1].argmax(axis=1)
            passed = nearest[np.arange(len(ends)), last]
            # An end close to a critical point may lie just short of it, so its route is kept whole.
            short = (norm((ends - samples[passed]) / cell) < 4) & (norm((ends - samples[passed]) / cell) > 1e-6)
            passed, last = np.where(short, home, passed), np.where(short & (passed != home), 0, last)
            paid = Costs(self._oracle).between(int(owners[home]), owners[passed].tolist())
            guesses = [np.vstack([samples[s], r[n + 1 :]]) for s, n, r in zip(passed, last, routes, strict=True)]

        moving = [i for i, guess in enumerate(guesses) if norm((guess[-1] - guess[0]) / cell) > 1e-6]
        paths = relax(self._oracle, [guesses[i] for i in moving], tolerance=0.01, offsets=paid[moving])
        if rough := sum(not path.converged for path in paths):
            warn(f"The least-action path to {rough} of {len(ends):,} points did not converge; those may be too high.")
        paid[moving] += [path.action for path in paths]
        return paid


def quasipotential(oracle: Oracle, start: Place) -> Quasipotential:
    """The least action from `start` to every point of a 1-D or 2-D box, under Gaussian noise."""
    return Quasipotential(oracle, start)
