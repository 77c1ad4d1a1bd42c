"""What is known of a landscape's transitions before any search: orbits, lower bounds, and the local length scale."""

from collections import defaultdict
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from gctutor.core.geometry import directions, norm, spread
from gctutor.core.inputs import Array, Indices, Mask
from gctutor.landscapes.components import Component
from gctutor.landscapes.flow import NOWHERE
from gctutor.landscapes.landscape import survey_of
from gctutor.oracles.base import Oracle, law_of
from gctutor.theory.cycles import Edge


class Skeleton:
    """Without `census`, as for a drift that is not −∇f, there are no components and every path is one leg."""

    def __init__(self, oracle: Oracle, *, census: bool = True) -> None:
        self.oracle, self.landscape, self.law = oracle, oracle.landscape, law_of(oracle)
        self.components: tuple[Component, ...] = self.landscape.critical_components if census else ()
        self.size, index = len(self.components), {c.name: i for i, c in enumerate(self.components)}
        self.is_minimum = np.array([c.kind == "minimum" for c in self.components], bool)

        self.orbits: dict[Edge, list[Array]] = defaultdict(list)
        self.joined: Mask = np.zeros((self.size, self.size), bool)  # by an orbit, from the upper end
        for orbit in self.landscape.orbits if self.components else ():
            self.orbits[index[orbit.upper], index[orbit.lower]].append(orbit.points)
            self.joined[index[orbit.upper], index[orbit.lower]] = True
        hops, self._before = dijkstra(self.joined, return_predecessors=True)
        self.flows_to: Mask = np.isfinite(hops)
        basins = (self.flows_to & self.is_minimum).astype(np.float32)
        self.shares_basin: Mask = (basins @ basins.T > 0) | self.flows_to | self.flows_to.T
        # A way into a basin crosses its border, and from there the flow leads in for free, by way of a saddle.
        self.is_gate: Mask = ~self.is_minimum | ~self.joined.any(axis=0)

        self.potential, self.reversible = self.law.potential(np.array([c.value for c in self.components]))
        self.reversible &= census
        self.is_gradient = census

    @cached_property
    def passes(self) -> Array:
        """For each pair of components, the potential of the lowest pass between them. No path stays below it."""
        passes, groups = np.maximum.outer(self.potential, self.potential), DisjointSet(range(self.size))
        for upper, lower in sorted(self.orbits, key=lambda edge: self.potential[edge[0]]):
            if not groups.connected(upper, lower):
                these, those = list(groups.subset(upper)), list(groups.subset(lower))
                passes[np.ix_(these, those)] = passes[np.ix_(those, these)] = self.potential[upper]
                groups.merge(upper, lower)
        return passes

    def potential_at(self, points: Array) -> Array:
        return self.law.potential(self.landscape(points))[0] if self.components else np.zeros(len(points))

    def bottoms(self, points: Array) -> Indices:
        """The component that each point flows to, or NOWHERE."""
        return survey_of(self.landscape).flow.ends(points) if self.components else np.full(len(points), NOWHERE)

    def slides(self, points: Array) -> list[Array]:
        """The gradient flow from each point."""
        return survey_of(self.landscape).flow.paths(points)[1]

    def descent(self, upper: int, lower: int) -> Array:
        """Points along orbits from one component down to another."""
        orbits = [self.orbits[pair][0] for pair in pairwise(chain(self._before[upper], lower))]
        return self.strung(orbits) if orbits else self.components[lower].point[None]

    def strung(self, pieces: list[Array]) -> Array:
        """One polyline. Where a piece ends on a curve of critical points, the curve leads to the next piece."""
        parts = [pieces[0]]
        for before, after in pairwise(pieces):
            component = self.components[self.nearest(before[-1:])[1][0]]
            parts += [_along(component.points, before[-1], after[0]), after]
        points = np.vstack(parts)
        return points[np.r_[True, np.diff(points, axis=0).any(axis=1)]]

    @cached_property
    def samples(self) -> tuple[Array, Indices]:
        """The points of all the components, and the component of each."""
        points = np.vstack([c.points for c in self.components] or [np.empty((0, self.landscape.dim))])
        return points, np.repeat(np.arange(self.size), [len(c.points) for c in self.components])

    def nearest(self, points: Array) -> tuple[Array, Indices]:
        """The distance from each point to the nearest component, and which that is."""
        distances, samples = self._tree.query(points)
        return distances, self.samples[1][samples]

    def component_at(self, points: Array) -> Indices:
        """The component that each point is, to within rounding, or −1."""
        distances, nearest = self.nearest(points)
        return np.where(distances <= 1e-9 * self.scale(points), nearest, -1)

    @cached_property
    def extent(self) -> float:
        """The size of the region in which things happen. The box counts only if the components give no length."""
        return float(norm(np.ptp(self.samples[0], axis=0)) if len(self.samples[0]) > 1 else self._diagonal / 2)

    def scale(self, points: Array) -> Array:
        """The length on which the landscape may change near each point: small among components, large far away."""
        if not self.components:
            return np.full(points.shape[:-1], self.extent / 4)
        distances, samples = self._tree.query(np.nan_to_num(points).clip(-1e120, 1e120))
        return self._room[samples] / 2 + distances

    @cached_property
    def variance(self) -> float:
        """The typical total variance of the noise where paths run."""
        orbits = [points[:: len(points) // 8 + 1] for branches in self.orbits.values() for points in branches]
        points = np.vstack(orbits[:50] or [spread(self.landscape.box, 64, skip=1)])
        variances = np.trace(self.law.moments(points)[1], axis1=1, axis2=2)
        return float(np.median(variances[variances > 0])) if (variances > 0).any() else self.law.scale**2

    @property
    def _diagonal(self) -> float:
        return float(norm(np.ptp(self.landscape.box, axis=1)))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.samples[0])

    @cached_property
    def _room(self) -> Array:
        """For each sample, the distance to the nearest other component, or its own well's width if that is less."""
        points, owners = self.samples
        if self.size == 1:
            room = np.full(len(points), self.extent / (2 if len(points) > 1 else 16))
        elif len(points) == self.size:
            room = self._tree.query(points, 2)[0][:, 1]
        else:
            room = np.concatenate(
                [KDTree(points[owners != i]).query(c.points)[0] for i, c in enumerate(self.components)]
            )
        room, regular = np.maximum(room, self.extent / 100), ~np.array([c.degenerate for c in self.components])[owners]
        # A well is about three times as wide as the reach of its Hessian.
        shares = 0.5 ** np.arange(14)
        offsets = (room[regular, None] / 3 * shares)[..., None, None] * directions(self.landscape.dim, 0)
        linear = np.einsum("nij,nrkj->nrki", self.landscape.hessian(points[regular]), offsets)
        errors = norm(self.landscape.gradient(points[regular, None, None] + offsets) - linear).max(axis=-1)
        failed = ~(errors <= 0.7 * norm(linear).max(axis=-1))
        room[regular] *= np.where(failed, shares / 2, 1).min(axis=1)
        return room


def is_unbiased(oracle: Oracle) -> bool:
    """Whether the drift is −∇f, so that the critical components are where SGD rests."""
    law, points = law_of(oracle), spread(oracle.landscape.box, 16, skip=1)
    return np.allclose(law.drift(points), -oracle.landscape.gradient(points), rtol=1e-4, atol=1e-4 * law.scale)


def chain(before: Indices, end: int) -> list[int]:
    """The nodes from the root of a tree of shortest paths to `end`."""
    nodes = [end]
    while before[nodes[-1]] >= 0:
        nodes.append(int(before[nodes[-1]]))
    return nodes[::-1]


def _along(samples: Array, start: Array, end: Array) -> Array:
    """From sample to neighbouring sample of a curve or surface."""
    if len(samples) == 1:
        return samples[:0]
    tree = KDTree(samples)
    gap = tree.query(samples, 2)[0][:, 1].max()
    first, last = tree.query([start, end])[1]
    before = dijkstra(tree.sparse_distance_matrix(tree, 3 * gap), indices=first, return_predecessors=True)[1]
    return samples[chain(before, last)]
