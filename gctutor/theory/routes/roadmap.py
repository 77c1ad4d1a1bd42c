"""A global search of the plane: shortest paths over short straight jumps between some thousands of points.

The points crowd round the critical components and thin out far away, so the box plays almost no part. They lie on no
lattice, so no direction or symmetry is favoured. Each jump has its true cost under the noise. The routes pick the right
valleys and passes, for `relax` to polish.
"""

from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from gctutor.core.geometry import dot, norm, spread
from gctutor.core.inputs import Array, Indices, Mask
from gctutor.core.progress import progress_bar
from gctutor.theory.routes.polylines import measured, resampled
from gctutor.theory.routes.skeleton import Skeleton, chain

_NODES, _NODES_A_COMPONENT, _MOST_NODES = 3000, 200, 40_000
_NEIGHBOURS = 32
_REACH = 6  # extents from the components' centre that are searched, however small the box
_FORGIVEN = 0.05  # radians between a jump and the flow. No jump follows it exactly, yet sliding down must be free
# A route that comes within this many scales of a component, and saves under this share by missing it, goes through it.
_BRUSHING, _SLIGHT = 0.3, 0.01
# A second route is polished too if it costs under this share more, strays this share of the first one's size from it,
# and has this many nodes on which the searches from both ends agree.
_RIVALRY, _APART, _SHARED = 0.04, 0.3, 3
_GAUSS = 12**-0.5  # the two points of Gauss's rule lie this far from the middle
_BATCH = 16_384  # jumps priced at once


class Tree(NamedTuple):
    """The cheapest routes between one origin and every node. Node i, for each component i, is that component."""

    costs: Array
    before: Indices
    indirect: Mask  # whether the route touches another component on the way


class Roadmap:
    """`softening` is the share of the noise's variance that is added as a Gaussian, to let routes bend a little."""

    def __init__(self, skeleton: Skeleton, softening: float) -> None:
        self._skeleton, self._slack = skeleton, softening * skeleton.variance
        with np.errstate(all="ignore"):
            scattered, fineness = _scattered(skeleton)
            scattered = scattered[np.isfinite(skeleton.landscape.gradient(scattered)).all(axis=1)]
        curves = [_thinned(c.points, fineness * skeleton.scale(c.points).min()) for c in skeleton.components]
        orbits = [_spaced(skeleton, orbit, fineness) for branches in skeleton.orbits.values() for orbit in branches]
        self._points = np.vstack([*curves, *orbits, scattered])
        self._stretch = _stretch(skeleton, self._points[:: len(self._points) // 64])
        self._index = KDTree(self._points @ self._stretch)

        hubs, near = skeleton.size, self._index.query(self._index.data, _NEIGHBOURS + 1)[1][:, 1:]
        here, there = np.arange(len(near)).repeat(_NEIGHBOURS), near.ravel()
        pairs = np.unique(np.minimum(here, there) * len(near) + np.maximum(here, there))
        here, there = np.divmod(pairs, len(near))
        forth, back = self._jumps(self._points, here, there, (1, -1))
        owners = np.repeat(np.arange(hubs), [len(curve) for curve in curves]).astype(int)
        members = hubs + np.arange(len(owners))
        self._edges = (
            np.r_[forth, back, np.full(2 * len(owners), 1e-300)],
            np.r_[hubs + here, hubs + there, owners, members],
            np.r_[hubs + there, hubs + here, members, owners],
        )
        self._size, self._members = hubs + len(near) + 1, owners  # the last node is kept for an ordinary point
        self._trees: dict[tuple[int, bool], Tree] = {}
        self._trees_past_wells: dict[int, Tree] = {}

    def tree(self, component: int, *, outward: bool) -> Tree:
        """Routes from a component, or to it."""
        if (component, outward) not in self._trees:
            self._trees[component, outward] = self._grown(self._outward if outward else self._inward, component)
        return self._trees[component, outward]

    def tree_past_wells(self, component: int) -> Tree:
        """Routes to a component that touch no minimum.

        From just above a minimum, the direct climb saves less than the roadmap's own error, and would be overlooked.
        """
        if component not in self._trees_past_wells:
            weights, sources, ends = self._edges
            wells = np.flatnonzero(self._skeleton.is_minimum[self._members] & (self._members != component))
            kept = ~np.isin(sources, self._skeleton.size + wells)
            inward = csr_array((weights[kept], (ends[kept], sources[kept])), shape=(self._size, self._size))
            self._trees_past_wells[component] = self._grown(inward, component)
        return self._trees_past_wells[component]

    def tree_at(self, point: Array, *, outward: bool) -> Tree:
        """Routes from an ordinary point, or to it."""
        (nodes,), (costs,) = self.links(point[None], outward=outward)
        first = csr_array((costs, (np.full(len(nodes), self._size - 1), nodes)), shape=self._outward.shape)
        return self._grown((self._outward if outward else self._inward) + first, self._size - 1)

    def runner_up(self, forth: Tree, back: Tree) -> Array | None:
        """A second route between two trees' origins, apart from the cheapest and within the roadmap's error of it.

        Where both trees share a long stretch, that stretch is a locally cheapest route, and its nodes have one total.
        """
        nodes = slice(self._skeleton.size, self._size - 1)
        totals = np.where(forth.indirect | back.indirect, np.inf, forth.costs + back.costs)[nodes]
        if not np.isfinite(totals.min()):
            return None
        near = np.flatnonzero(totals <= (1 + _RIVALRY) * totals.min())
        stretches = np.unique((totals[near] / totals.min()).round(10), return_inverse=True)[1]
        sizes, best = np.bincount(stretches), self._through(forth, back, int(totals.argmin()))
        gaps = KDTree(best).query(self._points[near])[0] / (norm(np.ptp(best, axis=0)) + 1e-300)
        scores = np.where((gaps > _APART) & (sizes[stretches] >= _SHARED), sizes[stretches] * gaps, 0)
        return self._through(forth, back, int(near[scores.argmax()])) if scores.any() else None

    def _through(self, forth: Tree, back: Tree, point: int) -> Array:
        first, second = (self.route(tree, self._skeleton.size + point)[0] for tree in (forth, back))
        return np.vstack([first, second[-2::-1]])

    def links(self, points: Array, *, outward: bool) -> tuple[Indices, Array]:
        """For each ordinary point, the nodes near it and the cost of the jump out to each, or in from each."""
        near = self._index.query(points @ self._stretch, _NEIGHBOURS)[1]
        used, ends = np.unique(near.ravel(), return_inverse=True)
        starts, both = np.arange(len(points)).repeat(_NEIGHBOURS), np.vstack([points, self._points[used]])
        (costs,) = self._jumps(both, starts, len(points) + ends, (1 if outward else -1,))
        return self._skeleton.size + near, costs.reshape(near.shape)

    def route(self, tree: Tree, node: int) -> tuple[Array, set[int]]:
        """The points from the tree's origin to a node, and the components that they pass close to.

        An ordinary point at the origin is left out.
        """
        nodes = np.array(chain(tree.before, node)) - self._skeleton.size
        nodes = nodes[(nodes >= 0) & (nodes < len(self._points))]
        return self._points[nodes], set(self._beside[nodes].tolist()) - {-1}

    def cost(self, line: Array) -> float:
        """Of any polyline, as the roadmap would price it."""
        return float(self._jumps(line, np.arange(len(line) - 1), np.arange(1, len(line)), (1,)).sum())

    @cached_property
    def _beside(self) -> Indices:
        """The component that each point is close to, or −1."""
        if not self._skeleton.size:
            return np.full(len(self._points), -1)
        distances, nearest = self._skeleton.nearest(self._points)
        return np.where(distances < _BRUSHING * (self._skeleton.scale(self._points) - distances), nearest, -1)

    def is_shortcut(self, cost: float, by_way: float, stop: int, ends: list[int]) -> bool:
        """Whether a route between `ends` gains anything by just missing `stop`, through which it costs `by_way`.

        A stop that is next to nothing from an end does not count, or each could be left out in favour of the other.
        """
        trips = (self.tree(stop, outward=True).costs[end] + self.tree(end, outward=True).costs[stop] for end in ends)
        return by_way > (1 + _SLIGHT) * cost or any(trip < 5 * _SLIGHT * cost for trip in trips)

    @cached_property
    def _outward(self) -> csr_array:
        weights, sources, ends = self._edges
        return csr_array((weights, (sources, ends)), shape=(self._size, self._size))

    @cached_property
    def _inward(self) -> csr_array:
        return self._outward.T.tocsr()

    def _grown(self, graph: csr_array, origin: int) -> Tree:
        costs, before = dijkstra(graph, indices=origin, return_predecessors=True)
        owners = np.full(self._size, -1)
        owners[self._skeleton.size :][: len(self._members)] = self._members
        parent = np.where(before < 0, origin, before)
        # A route is indirect from the step on which it leaves some other component.
        indirect = (owners[parent] >= 0) & (owners[parent] != origin) & (owners[parent] != np.arange(self._size))
        for _ in range(self._size.bit_length()):
            indirect, parent = indirect | indirect[parent], parent[parent]
        return Tree(costs, before, indirect)

    def _jumps(self, points: Array, starts: Indices, ends: Indices, signs: tuple[int, ...]) -> Array:
        """The costs of the jumps between pairs of points, forwards for a sign of 1 and backwards for −1."""
        law, costs = self._skeleton.law, np.empty((len(signs), len(starts)))
        with np.errstate(all="ignore"), progress_bar(len(starts), "jumps") as bar:
            drifts = law.drift(points)
            for first in range(0, len(starts), _BATCH):
                a, b = starts[first : first + _BATCH], ends[first : first + _BATCH]
                # Where the drift turns, as across a valley, the midpoint alone would make a zigzag look cheap.
                turning = norm(drifts[b] - drifts[a]) > 0.5 * norm(drifts[b] + drifts[a])
                jump = np.r_[np.arange(len(a)), np.flatnonzero(turning)]
                t = np.r_[0.5 - _GAUSS * turning, np.full(turning.sum(), 0.5 + _GAUSS)][:, None]
                x, drift = ((1 - t) * at[a[jump]] + t * at[b[jump]] for at in (points, drifts))
                chords = (points[b] - points[a])[jump] / (1 + turning[jump, None])
                steps = np.array([_forgiven(sign * chords, drift) for sign in signs])
                parts = law.move(x, steps, self._slack, rough=True).cost
                costs[:, first : first + _BATCH] = [np.bincount(jump, part) for part in parts]
                bar.update(len(a))
        typical = np.quantile(costs[costs > 0], 0.25) if (costs > 0).any() else 1.0
        return np.nan_to_num(costs, nan=1e150).clip(0, 1e150) + 1e-6 * typical  # of free routes, the shortest


def _forgiven(jumps: Array, drift: Array) -> Array:
    """Jumps that run nearly with the flow, turned a little towards it."""
    across = np.column_stack([-jumps[:, 1], jumps[:, 0]])
    angle = np.arctan2(dot(across, drift), dot(jumps, drift))
    most = _FORGIVEN * np.maximum(1 - np.abs(angle), 0)
    return jumps + np.clip(angle, -most, most)[:, None] * across


def _scattered(skeleton: Skeleton) -> tuple[Array, float]:
    """Points whose spacing is in proportion to the local scale, and that proportion."""
    box, (samples, _) = skeleton.landscape.box, skeleton.samples
    center = (samples.min(axis=0) + samples.max(axis=0)) / 2 if len(samples) else box.mean(axis=1)
    half = max(_REACH * skeleton.extent * (skeleton.size > 0), 1.25 * np.abs(box - center[:, None]).max())
    cells, leaves = center[None], []
    corners = np.array(list(product((-1, 1), repeat=2)))
    while len(cells):  # a quadtree, down to squares that are small beside the scale
        beyond = np.maximum(norm(cells - center) / skeleton.extent - 0.5, 0)
        scale = skeleton.scale(cells) * (1 + np.minimum(beyond, 3))
        whole = 6 * half <= np.minimum(scale, 2 * skeleton.scale(cells))
        leaves.append(np.column_stack([cells, np.full(len(cells), half), (2 * half / scale) ** 2])[whole])
        half /= 2
        cells = (cells[~whole, None] + half * corners).reshape(-1, 2)
    table = np.vstack(leaves)
    count, shares = min(_NODES + _NODES_A_COMPONENT * skeleton.size, _MOST_NODES), np.cumsum(table[:, 3])
    chosen = table[np.searchsorted(shares, (np.arange(count) + 0.5) * shares[-1] / count)]
    offsets = spread(np.tile([-1.0, 1.0], (2, 1)), count, skip=1)
    return chosen[:, :2] + chosen[:, 2:3] * offsets, float(np.sqrt(shares[-1] / count))


def _spaced(skeleton: Skeleton, orbit: Array, fineness: float) -> Array:
    """Points along an orbit. Narrow valleys would otherwise fall between the nodes."""
    lengths = measured(orbit[None], skeleton.scale(orbit))
    return resampled(orbit[None], lengths, int(lengths[0, -1] / (1.5 * fineness)) + 2)[0, 1:-1]


def _thinned(samples: Array, spacing: float) -> Array:
    return samples[np.sort(np.unique(np.floor((samples - samples[0]) / spacing), axis=0, return_index=True)[1])]


def _stretch(skeleton: Skeleton, points: Array) -> Array:
    """A change of coordinates for finding neighbours, so that jumps are longer where the noise is stronger."""
    with np.errstate(all="ignore"):
        covariances = skeleton.law.moments(points)[1]
        shapes = covariances / np.trace(covariances, axis1=1, axis2=2)[:, None, None]
    variances, axes = np.linalg.eigh(np.nan_to_num(shapes, posinf=0, neginf=0).mean(axis=0) + 0.01 * np.eye(2))
    return axes * variances**-0.125
