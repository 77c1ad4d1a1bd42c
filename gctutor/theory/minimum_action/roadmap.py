"""A global search of a plane: shortest paths over short straight jumps between some thousands of points.

Newton's method finds only the least action near its initial path. The roadmap finds the right valleys and passes to
start it in. Its points crowd round the critical components and thin out far away, so the box plays almost no part. They
lie on no lattice, so no direction or symmetry is favoured. Each jump has its true cost under the noise.

It serves every 2-D landscape, and one of more dimensions whose components and orbits all lie in one plane.

References
----------
L. E. Kavraki, P. Švestka, J.-C. Latombe and M. H. Overmars, "Probabilistic roadmaps for path planning in
high-dimensional configuration spaces", IEEE Transactions on Robotics and Automation 12 (1996).
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from gctutor.core.geometry import apply, dot, norm, spread
from gctutor.core.inputs import Array, Indices, Mask
from gctutor.core.progress import progress_bar
from gctutor.theory.minimum_action.heteroclinic import HeteroclinicGraph
from gctutor.theory.minimum_action.mesh import resampled, scaled_lengths

_POINTS, _POINTS_A_COMPONENT, _MOST_POINTS = 3000, 200, 40_000  # with these a route's cost is right to a few per cent
_NEIGHBOURS = 32  # that each point jumps to, which are about 0.2 radians apart
_CROWD, _CROWD_WIDTH = 2000, 0.6  # more points that may be put beside some paths, and within how many local scales
_REACH = 6  # extents from the components' centre that are searched, however small the box
_FLAT = 0.02  # of the extent: components and orbits that stay this near a plane lie in it
_FORGIVEN = 0.05  # radians between a jump and the flow. No jump follows it exactly, yet sliding down must be free
_GAUSS = 12**-0.5  # the two points of Gauss's rule lie this far from the middle
_SQUARE = np.array([[-1.0, 1.0], [-1.0, 1.0]])
_BATCH = 16_384  # jumps priced at once, so that they stay in the processor's cache


class Plane(NamedTuple):
    origin: Array
    axes: Array  # (dim, 2), orthonormal

    def flattened(self, points: Array) -> Array:
        return (points - self.origin) @ self.axes

    def lifted(self, coordinates: Array) -> Array:
        return self.origin + coordinates @ self.axes.T


def plane_of(graph: HeteroclinicGraph) -> Plane | None:
    """The plane that holds the components and their orbits, if there is one."""
    dim = graph.landscape.dim
    if dim == 2:
        return Plane(np.zeros(2), np.eye(2))
    if dim == 1 or not graph.orbits:
        return None
    points = np.vstack([graph.all_samples, graph.orbit_points])
    offsets = points - points.mean(axis=0)
    scatter = offsets.T @ offsets / (offsets**2).sum()
    if np.linalg.eigvalsh(scatter)[:-2].sum() > _FLAT**2:
        return None
    # If they lie on one line, the plane is turned the way in which a climb along it feels the most reason to stray:
    # where the noise pushes it, and where H is curved.
    x = graph.orbit_points
    p = graph.landscape.gradient(x) / graph.variance
    _, xx, _, pp = graph.law.derivatives(x, p)
    for vectors in (xx.reshape(-1, dim), apply(pp, p)):
        scatter += 1e-4 * vectors.T @ vectors / ((vectors**2).sum() + 1e-300)
    plane = Plane(points.mean(axis=0), np.linalg.eigh(scatter)[1][:, -2:])
    return plane if norm(plane.lifted(plane.flattened(points)) - points).max() <= _FLAT * graph.extent else None


class Tree(NamedTuple):
    """The cheapest routes between one root and every node."""

    costs: Array
    before: Indices  # −1 if there is none. The last node never has one, so −1 leads to −1
    indirect: Mask  # whether the route touches another component on the way


class Roadmap:
    """Its nodes are the components, then its `points`, and last a spare one for an ordinary root.

    `regularisation` is the share of the noise's variance that is added as a Gaussian, to let routes bend a little.
    More points crowd beside the `paths`, so that narrow channels there do not fall between them.
    """

    def __init__(
        self, graph: HeteroclinicGraph, plane: Plane, regularisation: float, paths: Sequence[Array] = ()
    ) -> None:
        self.graph, self.plane = graph, plane
        self._regularisation = regularisation * graph.variance if graph.law.least_regularisation else 0.0
        with np.errstate(all="ignore"):
            scattered, fineness = _scattered(graph, plane)
            if paths:
                scattered = np.vstack([scattered, _crowd(graph, plane, np.vstack(paths))])
            scattered = scattered[np.isfinite(graph.landscape.gradient(scattered)).all(axis=1)]
        members = [_thinned(samples, fineness * graph.scale(samples).min()) for samples in graph.samples]
        orbits = [_spaced(graph, orbit, fineness) for branches in graph.orbits.values() for orbit in branches]
        self.points = np.vstack([*members, *orbits, scattered])
        self._owners = np.repeat(np.arange(graph.size), [len(points) for points in members]).astype(int)
        self._size = graph.size + len(self.points) + 1

        self._stretch = plane.axes @ _stretch(graph, plane, self.points[:: len(self.points) // 64])
        self._index = KDTree(self.points @ self._stretch)
        self._trees: dict[tuple[int, bool, bool], Tree] = {}

    def neighbours(self, count: int) -> tuple[Indices, Indices]:
        """Pairs of points: each with the `count` that are nearest to it."""
        nearest = self._index.query(self._index.data, count + 1)[1][:, 1:]
        return np.arange(len(self.points)).repeat(count), nearest.ravel()

    def _pairs(self) -> tuple[Indices, Indices]:
        """Each pair of neighbours once. They go round each point in turn, so that each jump is like the one before."""
        tails, heads = self.neighbours(_NEIGHBOURS)
        keys = np.sort(np.minimum(tails, heads) * len(self.points) + np.maximum(tails, heads))
        tails, heads = np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(self.points))
        x, y = self._index.data.T
        angles = np.arctan2(y[heads] - y[tails], x[heads] - x[tails])
        order = np.argsort(2 * np.pi * tails + angles, kind="stable")
        return tails[order], heads[order]

    @cached_property
    def _jumps(self) -> csr_array:
        """The cost from each node to each neighbour. A component is joined to its own points for nothing."""
        pairs = self._pairs()
        forth, back = self._costs(self.points, *pairs, (1, -1))
        here, there = (self.graph.size + points for points in pairs)
        members = self.graph.size + np.arange(len(self._owners))
        costs = np.r_[forth, back, np.full(2 * len(members), 1e-300)]
        starts = np.r_[here, there, self._owners, members]
        ends = np.r_[there, here, members, self._owners]
        return csr_array((costs, (starts, ends)), shape=(self._size, self._size))

    @cached_property
    def _reversed_jumps(self) -> csr_array:
        return self._jumps.T.tocsr()

    def tree(self, component: int, *, outward: bool, past_wells: bool = False) -> Tree:
        """Routes from a component, or to it. With `past_wells` they touch no other minimum."""
        key = component, outward, past_wells
        if key not in self._trees:
            jumps = self._jumps if outward else self._reversed_jumps
            if past_wells:
                wells = np.flatnonzero(self.graph.is_minimum[self._owners] & (self._owners != component))
                jumps = jumps.copy()
                jumps.data[np.isin(jumps.indices, self.graph.size + wells)] = np.inf
            self._trees[key] = self._grown(jumps, component)
        return self._trees[key]

    def tree_at(self, point: Array, *, outward: bool) -> Tree:
        """Routes from an ordinary point, or to it."""
        (nodes,), (costs,) = self.links(point[None], outward=outward)
        first = csr_array((costs, (np.full(len(nodes), self._size - 1), nodes)), shape=self._jumps.shape)
        return self._grown((self._jumps if outward else self._reversed_jumps) + first, self._size - 1)

    def links(self, points: Array, *, outward: bool) -> tuple[Indices, Array]:
        """For each ordinary point, the nodes near it and the cost of the jump out to each, or in from each."""
        points = self.plane.lifted(self.plane.flattened(points))
        near = self._index.query(points @ self._stretch, _NEIGHBOURS)[1]
        used, ends = np.unique(near.ravel(), return_inverse=True)
        starts = np.arange(len(points)).repeat(_NEIGHBOURS)
        both = np.vstack([points, self.points[used]])
        (costs,) = self._costs(both, starts, len(points) + ends, (1 if outward else -1,))
        return self.graph.size + near, costs.reshape(near.shape)

    def routes(self, tree: Tree, nodes: Indices) -> Indices:
        """For each node, a row of those `points` that lie on the way to it from the tree's root, padded with −1."""
        steps = [nodes]
        while (steps[-1] >= 0).any():
            steps.append(tree.before[steps[-1]])
        points = np.column_stack(steps[::-1]) - self.graph.size
        return np.where((points >= 0) & (points < len(self.points)), points, -1)

    def _grown(self, jumps: csr_array, root: int) -> Tree:
        costs, before = dijkstra(jumps, indices=root, return_predecessors=True)
        owners = np.full(self._size, -1)
        owners[self.graph.size :][: len(self._owners)] = self._owners
        parent = np.where(before < 0, root, before)
        # A route is indirect from the step on which it leaves some other component. Pointer doubling passes that on.
        indirect = (owners[parent] >= 0) & (owners[parent] != root) & (owners[parent] != np.arange(self._size))
        for _ in range(self._size.bit_length()):
            indirect |= indirect[parent]
            parent = parent[parent]
        return Tree(costs, np.maximum(before, -1), indirect)

    def _costs(self, points: Array, starts: Indices, ends: Indices, signs: tuple[int, ...]) -> Array:
        """Of the jumps between pairs of points, forwards for a sign of 1 and backwards for −1."""
        law = self.graph.law
        costs = np.empty((len(signs), len(starts)))
        with np.errstate(all="ignore"), progress_bar(len(starts), "jumps") as bar:
            drifts = law.drift(points)
            for first in range(0, len(starts), _BATCH):
                batch = slice(first, first + _BATCH)
                a, b = points.take(starts[batch], 0), points.take(ends[batch], 0)  # far quicker than indexing
                at_a, at_b = drifts.take(starts[batch], 0), drifts.take(ends[batch], 0)
                # Where the drift turns, as across a valley, the midpoint alone would make a zigzag look cheap.
                # Such a jump is priced in two halves, at the points of Gauss's rule.
                turns = norm(at_b - at_a) > 0.5 * norm(at_b + at_a)
                jump = np.r_[np.arange(len(a)), np.flatnonzero(turns)]
                t = np.r_[0.5 - _GAUSS * turns, np.full(turns.sum(), 0.5 + _GAUSS)][:, None]
                x = (1 - t) * a.take(jump, 0) + t * b.take(jump, 0)
                drift = (1 - t) * at_a.take(jump, 0) + t * at_b.take(jump, 0)
                chords = (b - a).take(jump, 0) / (1 + turns[jump, None])
                steps = np.array([self._forgiven(sign * chords, drift) for sign in signs])
                parts = law.move(x, steps, self._regularisation, rough=True).cost
                costs[:, batch] = [np.bincount(jump, part) for part in parts]
                bar.update(len(a))
        typical = np.quantile(costs[costs > 0], 0.25) if (costs > 0).any() else 1.0
        typical = min(typical, self.graph.usual_climb)  # since most jumps may be beyond the noise
        return np.nan_to_num(costs, nan=1e150).clip(0, 1e150) + 1e-6 * typical  # of free routes, the shortest

    def _forgiven(self, jumps: Array, drift: Array) -> Array:
        """Jumps that run nearly with the flow, turned a little towards it."""
        first, second = self.plane.axes.T
        across = jumps @ (np.outer(first, second) - np.outer(second, first))
        angle = np.arctan2(dot(across, drift), dot(jumps, drift))
        most = _FORGIVEN * np.maximum(1 - np.abs(angle), 0)
        return jumps + np.clip(angle, -most, most)[:, None] * across


def _scattered(graph: HeteroclinicGraph, plane: Plane) -> tuple[Array, float]:
    """Points whose spacing is in proportion to the local scale, and that proportion."""
    box = graph.landscape.box
    samples = plane.flattened(graph.all_samples if graph.size else box.T)
    center = (samples.min(axis=0) + samples.max(axis=0)) / 2
    to_the_box = np.abs(box - plane.lifted(center)[:, None]).max()
    half = max(_REACH * graph.extent * (graph.size > 0), 1.25 * to_the_box)

    cells, leaves = center[None], []
    corners = np.array(list(product((-1, 1), repeat=2)))
    while len(cells):  # a quadtree, down to squares that are small beside the scale
        scale = graph.scale(plane.lifted(cells))
        beyond = np.maximum(norm(cells - center) / graph.extent - 0.5, 0)
        spacing = scale * (1 + np.minimum(beyond, 3))
        is_leaf = 6 * half <= np.minimum(spacing, 2 * scale)
        leaves.append(np.column_stack([cells, np.full(len(cells), half), (2 * half / spacing) ** 2])[is_leaf])
        half /= 2
        cells = (cells[~is_leaf, None] + half * corners).reshape(-1, 2)

    table = np.vstack(leaves)  # rows of centre, half-width and share of the points
    count = min(_POINTS + _POINTS_A_COMPONENT * graph.size, _MOST_POINTS)
    shares = np.cumsum(table[:, 3])
    chosen = table[np.searchsorted(shares, (np.arange(count) + 0.5) * shares[-1] / count)]
    offsets = spread(_SQUARE, count, skip=1)
    return plane.lifted(chosen[:, :2] + chosen[:, 2:3] * offsets), float(np.sqrt(shares[-1] / count))


def _crowd(graph: HeteroclinicGraph, plane: Plane, corners: Array) -> Array:
    """Points in a square round each of some paths' corners."""
    centers = corners[np.arange(_CROWD) * len(corners) // _CROWD]
    offsets = _CROWD_WIDTH * graph.scale(centers)[:, None] * spread(_SQUARE, _CROWD, skip=1)
    return plane.lifted(plane.flattened(centers) + offsets)


def _spaced(graph: HeteroclinicGraph, orbit: Array, fineness: float) -> Array:
    """Points along an orbit. Narrow valleys would otherwise fall between the others."""
    lengths = scaled_lengths(orbit, graph.scale(orbit))
    return resampled(orbit[None], lengths[None], int(lengths.sum() / (1.5 * fineness)) + 2)[0, 1:-1]


def _thinned(samples: Array, spacing: float) -> Array:
    cells = np.floor((samples - samples[0]) / spacing)
    return samples[np.sort(np.unique(cells, axis=0, return_index=True)[1])]


def _stretch(graph: HeteroclinicGraph, plane: Plane, points: Array) -> Array:
    """A change of the plane's coordinates for finding neighbours, so that jumps are longer where noise is stronger."""
    with np.errstate(all="ignore"):
        covariances = plane.axes.T @ graph.law.moments(points)[1] @ plane.axes
        shapes = covariances / np.trace(covariances, axis1=1, axis2=2)[:, None, None]
    variances, axes = np.linalg.eigh(np.nan_to_num(shapes, posinf=0, neginf=0).mean(axis=0) + 0.01 * np.eye(2))
    return axes * variances**-0.125
