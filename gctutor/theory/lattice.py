"""Rough least-action paths on a 2-D grid. They pick the right valleys and passes, for `relax` to refine."""

from math import gcd

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from gctutor._inputs import Array
from gctutor.landscapes.sampling import grid
from gctutor.oracles.base import Oracle
from gctutor.oracles.local import SOFTENING, gaussian_move

_JUMPS = [(i, j) for i in range(-3, 4) for j in range(-3, 4) if gcd(i, j) == 1]


class Lattice:
    """The cheapest chains of short straight jumps from one start, under a Gaussian with the noise's covariance."""

    def __init__(self, oracle: Oracle, box: Array, size: int, start: Array) -> None:
        halves = grid(box, (2 * size - 1, 2 * size - 1))  # the nodes, and the midpoint of every jump
        self.points, self.start = halves[::2, ::2].reshape(-1, 2), start
        with np.errstate(all="ignore"):
            drift, covariance = oracle._moments(halves)
            precision = np.linalg.inv(covariance + SOFTENING * oracle._scale**2 * np.eye(2))
            sources, ends, costs = [], [], []
            for di, dj in _JUMPS:
                i, j = np.mgrid[max(0, -di) : size - max(0, di), max(0, -dj) : size - max(0, dj)].reshape(2, -1)
                jump = np.broadcast_to(np.array([di, dj]) * np.ptp(box, axis=1) / (size - 1), (len(i), 2))
                middle = (2 * i + di, 2 * j + dj)
                sources.append(i * size + j)
                ends.append((i + di) * size + j + dj)
                costs.append(gaussian_move(drift[middle], precision[middle], jump).cost)
        weights = np.nan_to_num(np.concatenate(costs), nan=1e100, posinf=1e100)
        weights += 1e-6 * np.median(weights) + 1e-300  # of equally free routes, the shorter
        graph = csr_array((weights, (np.concatenate(sources), np.concatenate(ends))), shape=(size**2, size**2))
        self._tree = KDTree(self.points)
        self._before = dijkstra(graph, indices=self._tree.query(start)[1], return_predecessors=True)[1]

    def routes(self, ends: Array) -> Array:
        """Polylines from the start to some points, of shape (ends, corners, 2). Short ones repeat the start."""
        chain = [self._tree.query(ends)[1]]
        while (self._before[chain[-1]] >= 0).any():
            chain.append(np.where(self._before[chain[-1]] >= 0, self._before[chain[-1]], chain[-1]))
        nodes = np.array([chain[-1], *chain[::-1]]).T
        routes = np.where((self._before[nodes] < 0)[..., None], self.start, self.points[nodes])
        routes[:, -1] = ends
        return routes
