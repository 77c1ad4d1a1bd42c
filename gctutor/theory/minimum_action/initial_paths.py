"""The paths from which Newton's method starts: routes on a roadmap, the gradient flow reversed, lines and arcs.

They are wanted only for *direct* transitions, which touch no third component. Any other is a chain of those.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from gctutor.core.geometry import norm
from gctutor.core.inputs import Array, Indices, Mask
from gctutor.landscapes.flow import NOWHERE
from gctutor.theory.cycles import Edge
from gctutor.theory.minimum_action.action import priced
from gctutor.theory.minimum_action.heteroclinic import Sites, without_repeats
from gctutor.theory.minimum_action.mesh import resampled
from gctutor.theory.minimum_action.roadmap import Roadmap, Tree

FEW_POINTS = 32  # ordinary points at once, up to which each is worth a search of its own for a second route
_NUDGE = 0.02  # of a path's length. A path on an axis of symmetry is stationary, and would never leave it
_BRUSHING = 0.3  # of a component's own scale: a route that comes this near may really go through it
_APPROACH = 0.6  # but only if it comes this much nearer to it than its end is
_SLIGHT = 0.01  # and only if missing it saves less than this share, which is below the roadmap's error
_RIVALRY = 0.04  # a second route is tried too if it costs under this share more, which is the roadmap's error
_APART = 0.3  # and if it strays this share of the first route's size from it
_SHARED = 3  # and if the searches from both ends agree on this many of its points


class Routes:
    """The roadmap's direct routes between two sets of sites.

    One search gives the routes between its *root* and any number of *leaves*. The roots are the starts, unless those
    are ordinary points and the ends are components.
    """

    def __init__(self, roadmap: Roadmap, starts: Sites, ends: Sites) -> None:
        self._roadmap, self._graph = roadmap, roadmap.graph
        self._outward = ends.are_ordinary or not starts.are_ordinary
        self._roots, self._leaves = (starts, ends) if self._outward else (ends, starts)

    def between(self, entries: Iterable[Edge]) -> dict[Edge, list[Array]]:
        """For each pair the cheapest route and any close rival. It is left out if the cheapest is not direct."""
        order = 1 if self._outward else -1
        leaves = defaultdict(list)
        for entry in entries:
            root, leaf = entry[::order]
            leaves[root].append(leaf)
        routes = {}
        for root in leaves:
            for leaf, lines in self._from_root(root, np.array(leaves[root])).items():
                routes[(root, leaf) if self._outward else (leaf, root)] = [line[::order] for line in lines]
        return routes

    def _from_root(self, root: int, leaves: Indices) -> dict[int, list[Array]]:
        # From just above a minimum, the direct climb saves less than the roadmap's error on the way through it.
        tree = self._tree(root, past_wells=not self._outward)
        found = self._direct_routes(tree, root, leaves)
        if self._roots.are_ordinary or self._leaves.are_ordinary:
            return found
        if len(overshot := leaves[self._overshot(tree, root)[leaves]]):
            found |= self._direct_routes(self._tree(root, past_wells=True), root, overshot)
        return found | {saddle: [self._cut_short(tree, saddle)] for saddle in overshot.tolist() if saddle not in found}

    def _cut_short(self, tree: Tree, saddle: int) -> Array:
        """The direct part of the route to a saddle as far as its nearest point, and from there straight to it."""
        (route,) = self._roadmap.routes(tree, np.array([saddle]))
        route = route[route >= 0]
        points = self._roadmap.points[route[~tree.indirect[self._graph.size + route]]]
        end = self._roadmap.points[route[-1]]
        return np.vstack([points[: norm(points - end).argmin() + 1], end])

    def _overshot(self, tree: Tree, root: int) -> Mask:
        """The saddles that a route slips past on its way into a well, and reaches only by climbing back.

        That is the roadmap's error. No chain could take their place, since a chain enters a well only by a saddle.
        """
        graph = self._graph
        costs, is_indirect = tree.costs[: graph.size], tree.indirect[: graph.size]
        is_entrance = np.zeros(graph.size, bool)
        for well in np.setdiff1d(np.flatnonzero(~graph.is_gate & ~is_indirect), root):
            is_on_its_border = graph.flows_to[:, well] & graph.is_gate
            cheapest = costs[is_on_its_border].min(initial=np.inf)
            is_entrance |= is_on_its_border & (costs <= (1 + _RIVALRY) * cheapest)
        return is_entrance & is_indirect

    def _direct_routes(self, tree: Tree, root: int, leaves: Indices) -> dict[int, list[Array]]:
        nodes, costs = self._arrivals(tree, leaves)
        is_direct = ~tree.indirect[nodes] & np.isfinite(costs)
        leaves, nodes, costs = leaves[is_direct], nodes[is_direct], costs[is_direct]
        routes = self._roadmap.routes(tree, nodes)
        # From one point, even a slight saving counts: an energy is a difference of costs, and may be as slight.
        is_thorough = not self._outward and len(self._leaves) == 1
        brushes = np.zeros(len(leaves), bool) if is_thorough else self._brushes(root, leaves, routes, costs)

        found = {}
        first = self._roots.samples(root)[: self._roots.are_ordinary]
        for leaf, route, is_brushing in zip(leaves.tolist(), routes, brushes, strict=True):
            lines = [] if is_brushing else [self._roadmap.points[route[route >= 0]]]
            if not self._leaves.are_ordinary or len(self._leaves) <= FEW_POINTS:
                lines += self._rivals(tree, leaf)
            last = self._leaves.samples(leaf)[: self._leaves.are_ordinary]
            found[leaf] = [np.concatenate([first, line, last]) for line in lines]
        return found

    def _tree(self, root: int, *, past_wells: bool = False) -> Tree:
        if self._roots.are_ordinary:
            return self._ordinary_tree
        return self._roadmap.tree(root, outward=self._outward, past_wells=past_wells)

    @cached_property
    def _ordinary_tree(self) -> Tree:
        (point,) = self._roots.points
        return self._roadmap.tree_at(point, outward=True)

    @cached_property
    def _links(self) -> tuple[Indices, Array]:
        return self._roadmap.links(self._leaves.points, outward=not self._outward)

    def _arrivals(self, tree: Tree, leaves: Indices) -> tuple[Indices, Array]:
        """The node at which each leaf's cheapest route joins the tree, and that route's cost."""
        if not self._leaves.are_ordinary:
            return leaves, tree.costs[leaves]
        nodes, jumps = self._links
        totals = tree.costs[nodes[leaves]] + jumps[leaves]
        return nodes[leaves, totals.argmin(axis=1)], totals.min(axis=1)

    @cached_property
    def _beside(self) -> Indices:
        """The component that each of the roadmap's points is close to, or NOWHERE.

        Peaks are left out. A path can cut the corner beside one, and so save more than the roadmap shows.
        """
        points = self._roadmap.points
        if not self._graph.size:
            return np.full(len(points), NOWHERE)
        distances, nearest = self._graph.nearest(points)
        is_peak = np.array([component.kind == "maximum" for component in self._graph.components])
        is_close = distances < _BRUSHING * (self._graph.scale(points) - distances)
        return np.where(is_close & ~is_peak[nearest], nearest, NOWHERE)

    def _brushes(self, root: int, leaves: Indices, routes: Indices, costs: Array) -> Mask:
        """Whether each route passes close to another component, and gains next to nothing by missing it."""
        brushes = np.zeros(len(leaves), bool)
        beside = np.where(routes >= 0, self._beside[routes], NOWHERE)
        if not self._roots.are_ordinary:
            beside[beside == root] = NOWHERE
        if not self._leaves.are_ordinary:
            beside[beside == leaves[:, None]] = NOWHERE
        for stop in np.flatnonzero(np.bincount(beside[beside != NOWHERE])).tolist():
            rows = np.flatnonzero((beside == stop).any(axis=1) & ~brushes)
            if self._leaves.are_ordinary:  # a leaf may lie beside the stop, so that its route only leaves it
                gaps = KDTree(self._graph.samples[stop]).query
                on_the_way = np.where(routes[rows] >= 0, gaps(self._roadmap.points[routes[rows]])[0], np.inf)
                rows = rows[
                    on_the_way.min(axis=1, initial=np.inf) <= _APPROACH * gaps(self._leaves.points[leaves[rows]])[0]
                ]
            if len(rows):
                brushes[rows] = self._serves_as_well(stop, root, leaves[rows], costs[rows])
        return brushes

    def _serves_as_well(self, stop: int, root: int, leaves: Indices, costs: Array) -> Mask:
        """Whether going by way of a component costs next to nothing more."""
        tree = self._roadmap.tree
        by_way = self._tree(root).costs[stop] + self._arrivals(tree(stop, outward=self._outward), leaves)[1]
        serves = by_way <= (1 + _SLIGHT) * costs
        # A stop that is next to nothing from an end does not count, or each could be left out for the other.
        if serves.any() and not self._roots.are_ordinary:
            serves &= self._round_trip(stop, root) >= 5 * _SLIGHT * costs
        if not self._leaves.are_ordinary:
            for row in np.flatnonzero(serves):
                serves[row] = self._round_trip(stop, int(leaves[row])) >= 5 * _SLIGHT * costs[row]
        return serves

    def _round_trip(self, one: int, other: int) -> float:
        there, back = self._roadmap.tree(one, outward=True), self._roadmap.tree(other, outward=True)
        return there.costs[other] + back.costs[one]

    def _rivals(self, forth: Tree, leaf: int) -> list[Array]:
        """At most one more route, apart from the cheapest and within the roadmap's error of it.

        Where the trees from both ends share a long stretch, that stretch is a locally cheapest route, and the total
        cost through each of its points is the same.
        """
        roadmap, first = self._roadmap, self._graph.size
        if self._leaves.are_ordinary:
            back = roadmap.tree_at(self._leaves.points[leaf], outward=not self._outward)
        else:
            back = roadmap.tree(leaf, outward=not self._outward)

        def through(point: int) -> Array:
            (up_to,), (on_from,) = (roadmap.routes(tree, np.array([first + point])) for tree in (forth, back))
            return roadmap.points[np.r_[up_to[up_to >= 0], on_from[on_from >= 0][-2::-1]]]

        totals = np.where(forth.indirect | back.indirect, np.inf, forth.costs + back.costs)[first:-1]
        if not np.isfinite(totals.min()):
            return []
        near = np.flatnonzero(totals <= (1 + _RIVALRY) * totals.min())
        stretches = np.unique((totals[near] / totals.min()).round(10), return_inverse=True)[1]
        sizes = np.bincount(stretches)[stretches]
        best = through(int(totals.argmin()))
        gaps = KDTree(best).query(roadmap.points[near])[0] / (norm(np.ptp(best, axis=0)) + 1e-300)
        scores = np.where((gaps > _APART) & (sizes >= _SHARED), sizes * gaps, 0)
        return [through(int(near[scores.argmax()]))] if scores.any() else []


def reversed_flows(starts: Sites, start: int, ends: Sites, end: int) -> list[Array]:
    """Down the flow from the start, and up against the flow to the end. Under isotropic noise, the way up is exact."""
    graph, upper, lower = starts.graph, ends.anchors[end], starts.anchors[start]
    if NOWHERE in (upper, lower):
        return []
    shared = np.flatnonzero(graph.flows_to[lower] & graph.flows_to[upper] & graph.is_minimum)
    lines = []
    for bottom in [lower] if graph.flows_to[upper, lower] else shared[:2]:
        down = starts.descents(start, bottom)[0]
        for descent in ends.descents(end, bottom):
            up = descent[::-1]
            # Only a component may be exchanged for one of its copies.
            if not starts.are_ordinary:
                down = graph.aligned(down[::-1], up[0])[::-1]
            elif not ends.are_ordinary:
                up = graph.aligned(up, down[-1])
            lines.append(up if len(down) == 1 and not starts.are_ordinary else _cutting_the_corner(down, up))
    return lines


def _cutting_the_corner(down: Array, up: Array) -> Array:
    """One after the other, but not through the bottom, where the action has a crease that would hold the path."""
    kept = []
    for descent in (down, up[::-1]):
        distance = norm(descent - descent[-1])
        kept.append(descent[: np.argmax(distance <= distance[0] / 4) + 1])
    return np.vstack([kept[0], kept[1][::-1]])


def straight_line(starts: Sites, start: int, ends: Sites, end: int) -> Array:
    """Between the closest two points of the sites. Between two curves, the cheapest of the lines straight across."""
    symmetry = starts.graph.symmetry
    these, those = starts.samples(start), ends.samples(end)
    if symmetry.order > 1 and not ends.are_ordinary:
        those = np.vstack([those, symmetry.nearest(those[0], these[0])])
    elif symmetry.order > 1 and not starts.are_ordinary:
        these = np.vstack([these, symmetry.nearest(these[0], those[0])])
    gaps = norm(these[:, None] - those)
    if symmetry.order == 1 and min(gaps.shape) > 1:
        lines = np.linspace(these, those[gaps.argmin(axis=1)], 13, axis=1)
        law = starts.graph.law
        with np.errstate(all="ignore"):
            costs = priced(law, lines, np.full(len(lines), law.least_regularisation * starts.graph.variance)).action
        return lines[costs.argmin(), [0, -1]]
    first, last = np.unravel_index(gaps.argmin(), gaps.shape)
    return np.array([these[first], those[last]])


def arcs(line: Array, covariance: Array) -> list[Array]:
    """A straight line bowed both ways, in each of the two directions across it in which the noise is strongest."""
    chord = line[1] - line[0]
    across = np.eye(len(chord)) - np.outer(chord, chord) / (chord @ chord)
    ways = np.linalg.eigh(across @ covariance @ across)[1][:, -2:].T
    t = np.linspace(0, 1, 33)[:, None]
    return [line[0] + t * chord + 2 * t * (1 - t) * norm(chord) * way for way in [*ways, *-ways]]


def mirrored(path: Array) -> Array:
    """On the other side of the straight line between its ends."""
    chord = path[-1] - path[0]
    on_the_line = path[0] + np.outer((path - path[0]) @ chord, chord) / (chord @ chord)
    return 2 * on_the_line - path


def nudged(guess: Array) -> Array:
    """Bent a little to one side."""
    guess = without_repeats(guess)
    lengths = norm(np.diff(guess, axis=0))
    way = np.cos(np.arange(1, guess.shape[1] + 1) ** 2)  # along no axis or diagonal
    t = np.linspace(0, 1, 97)[:, None]
    bend = 4 * t * (1 - t) * _NUDGE * lengths.sum() * way / norm(way)
    return resampled(guess[None], lengths[None], len(t) - 1)[0] + bend
