"""The transition costs of a landscape, worked out only as far as a question needs them.

Going down an orbit of the gradient flow is free, and under isotropic noise going back up it has a closed form.
Those are not the only moves. A run that comes down from one saddle can swerve to another saddle of the same
basin without visiting the bottom, often for much less than the climb from there. Such an edge needs a least-action
path, so it starts at a lower bound and is solved when an answer turns out to rest on it.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse.csgraph import csgraph_from_dense, dijkstra
from scipy.spatial import KDTree

from gctutor._inputs import Array, Mask
from gctutor.errors import warn
from gctutor.oracles.base import Oracle
from gctutor.theory.cycles import Edge
from gctutor.theory.relaxation import TOLERANCE, relax


class Costs:
    """`matrix` holds the cost of each direct move, or a lower bound on it where `pending` is set."""

    def __init__(self, oracle: Oracle) -> None:
        self.oracle, landscape = oracle, oracle.landscape
        self.components = landscape.critical_components
        size, index = len(self.components), {c.name: i for i, c in enumerate(self.components)}
        self.orbits = {(index[o.upper], index[o.lower]): o.points for o in reversed(landscape.orbits)}
        descents = np.zeros((size, size))
        descents[tuple(np.array(list(self.orbits), int).reshape(-1, 2).T)] = 1
        hops, self._before = dijkstra(descents, return_predecessors=True)
        self.flows_to: Mask = np.isfinite(hops)
        self.is_minimum = np.array([c.kind == "minimum" for c in self.components])

        self.potential, self.reversible = oracle._potential(np.array([c.value for c in self.components]))
        basins = (self.flows_to & self.is_minimum).astype(np.float32)
        self.neighbours: Mask = (basins @ basins.T > 0) | self.flows_to | self.flows_to.T
        if landscape.dim == 1:
            self.neighbours = (descents + descents.T) > 0
        np.fill_diagonal(self.neighbours, False)
        self.pending: Mask = self.neighbours & ~self.flows_to & ~(self.flows_to.T & self.reversible)
        self._floor = np.maximum(self.potential - self.potential[:, None], 0)
        # A nudge far above rounding makes ties go to the edges that are already known.
        nudge = 1e-10 * self._floor.max(initial=0) * self.pending
        self.matrix = np.where(self.neighbours, self._floor + nudge, np.inf)

    def solve(self, edges: Iterable[Edge]) -> bool:
        """Replace the lower bounds among these edges by true costs, and say whether there were any."""
        todo = [edge for edge in dict.fromkeys(edges) if self.pending[edge]]
        if not todo:
            return False
        known = csgraph_from_dense(np.where(self.pending, np.inf, self.matrix), null_value=np.inf)
        sources, rows = np.unique([i for i, _ in todo], return_inverse=True)
        ceilings = dijkstra(known, indices=sources)[rows, [j for _, j in todo]]
        found = self._cheapest([self._guesses(i, j) for i, j in todo], ceilings)
        for (i, j), cost in zip(todo, found, strict=True):
            self.matrix[i, j], self.pending[i, j] = max(cost, self._floor[i, j]), False
        return True

    def between(self, source: int, ends: Sequence[int]) -> Array:
        """The cost of the cheapest chain of moves from `source` to each end."""
        while True:
            graph = csgraph_from_dense(self.matrix, null_value=np.inf)
            distances, before = dijkstra(graph, indices=source, return_predecessors=True)
            if not self.solve(edge for end in ends for edge in pairwise(_chain(before, end))):
                return distances[list(ends)]

    def from_points(self, points: Array, ends: Sequence[int], ceilings: Array) -> Array:
        """The cost of a direct move from each point to a component beside its basin, if under the ceiling."""
        landscape = self.oracle.landscape
        floors = np.maximum(self.potential[ends] - self.oracle._potential(landscape(points))[0], 0)
        if self.reversible and landscape.dim == 1:
            return np.minimum(floors, ceilings)
        bottoms, descents = landscape._survey.flow.paths(points)
        guesses = []
        for point, end, bottom, descent in zip(points, ends, bottoms, descents, strict=True):
            straight = np.vstack([point, nearest_pair(self.components[end].points, point[None])[0]])
            through = self.flows_to[end, bottom] and landscape.dim > 1
            guesses.append([straight, *[_rounded(descent, self.descent(end, bottom))] * int(through)])
        return np.maximum(self._cheapest(guesses, ceilings), floors)

    def descent(self, upper: int, lower: int) -> Array:
        """Points along orbits from one component down to another."""
        orbits = [self.orbits[pair] for pair in pairwise(_chain(self._before[upper], lower))]
        return np.vstack(orbits) if orbits else self.components[lower].point[None]

    def _guesses(self, i: int, j: int) -> list[Array]:
        start, end = nearest_pair(self.components[i].points, self.components[j].points)
        guesses = [np.vstack([start, end])]
        if self.oracle.landscape.dim == 1:
            return guesses
        if self.flows_to[j, i]:
            return [*guesses, self.descent(j, i)[::-1]]
        shared = np.flatnonzero(self.flows_to[i] & self.flows_to[j] & self.is_minimum)
        return guesses + [_rounded(self.descent(i, bottom), self.descent(j, bottom)) for bottom in shared[:2]]

    def _cheapest(self, guesses: list[list[Array]], ceilings: Array) -> Array:
        """For each group of guesses, the least action, or the ceiling if no path is clearly below it."""
        owners = np.repeat(np.arange(len(guesses)), [len(group) for group in guesses])
        worthwhile = ceilings * (1 - 4 * TOLERANCE)
        paths = relax(self.oracle, [guess for group in guesses for guess in group], worthwhile[owners])
        costs, doubtful = np.array(ceilings), np.zeros(len(guesses), bool)
        for owner, path in zip(owners, paths, strict=True):
            if path.action < min(worthwhile[owner], costs[owner] * (1 - TOLERANCE * (not path.converged))):
                costs[owner], doubtful[owner] = path.action, not path.converged
            elif np.isinf(costs[owner]) and not path.converged:
                doubtful[owner] = True
        if doubtful.any():
            warn(f"{doubtful.sum()} least-action path(s) did not converge, so some transition costs may be too high.")
        return costs


def _chain(before: Array, end: int) -> list[int]:
    chain = [end]
    while before[chain[-1]] >= 0:
        chain.append(int(before[chain[-1]]))
    return chain[::-1]


def nearest_pair(these: Array, those: Array) -> tuple[Array, Array]:
    """The closest pair of points, one from each set."""
    if len(these) == len(those) == 1:
        return these[0], those[0]
    distances, partners = KDTree(those).query(these)
    return these[distances.argmin()], those[partners[distances.argmin()]]


def _rounded(first: Array, second: Array) -> Array:
    """Down one descent and up another, cutting the corner at the bottom where the action has a crease."""
    kept = []
    for descent in (first, second):
        distance = np.linalg.norm(descent - descent[-1], axis=1)
        kept.append(descent[: np.argmax(distance <= distance[0] / 4) + 1])
    return np.vstack([kept[0], kept[1][::-1]])
