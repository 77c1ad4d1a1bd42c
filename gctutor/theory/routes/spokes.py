"""Direct legs between ordinary points and the critical components."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
from scipy.spatial import KDTree

from gctutor.core.geometry import norm
from gctutor.core.inputs import Array, Indices, Mask
from gctutor.landscapes.flow import NOWHERE
from gctutor.theory.routes import guesses
from gctutor.theory.routes.legs import Legs, Wanted
from gctutor.theory.routes.relaxation import TOLERANCE
from gctutor.theory.routes.roadmap import Roadmap, Tree
from gctutor.theory.routes.table import Estimates, LegTable

_FEW = 32  # points, up to which each gets a search of the roadmap for a second route
_APPROACH = 0.6  # a route goes by way of a component only if it comes this much nearer than its end is

# Takes some components. Returns a number for every component: exact for those given, and a lower bound for the rest.
Values = Callable[[Indices], Array]


class Spokes(LegTable):
    """One row for each point, and one column for each component. `outward` legs start at the points.

    With an `origin`, a last column holds the legs that come straight from that ordinary point.
    """

    def __init__(
        self, legs: Legs, points: Array, *, outward: bool, origin: Array | None = None, tolerance: float = TOLERANCE
    ) -> None:
        self.legs, self.skeleton, self._points, self._outward, self._origin = (
            legs,
            legs.skeleton,
            points,
            outward,
            origin,
        )
        self.bottoms = self.skeleton.bottoms(points)
        parts = [self._bounds(), *([] if origin is None else [self._origin_bounds(origin)])]
        floor, known, pending = (np.column_stack(columns) for columns in zip(*parts, strict=True))
        super().__init__(legs, floor, known, pending, tolerance)
        self._origin_trees: dict[Roadmap, Tree] = {}
        self._links: dict[Roadmap, tuple[Indices, Array]] = {}

    def cheapest(self, values: Values, cap: float = np.inf) -> tuple[Array, Indices]:
        """For each point, the least sum of a leg and its component's value, and that component.

        A sum that is not below `cap` is of no interest, and may be returned too low.
        """
        rows, exact = np.arange(len(self.matrix)), np.zeros(self.matrix.shape[1], bool)
        exact[self.bottoms[self.bottoms != NOWHERE]] = self._outward
        while True:
            value = values(np.flatnonzero(exact))
            totals = sums(self.matrix, value)
            choices = totals.argmin(axis=1)
            # Of legs that are nearly tied, the short one is the quickest to polish, and sets a ceiling for the others.
            likeliest = sums(1.03 * self.matrix, value).argmin(axis=1)
            wanted = np.r_[choices, likeliest][np.tile(totals[rows, choices] < cap, 2)]
            if not exact[wanted].all():
                exact[wanted] = True
                continue
            known = np.where(self._pending | ~exact, np.inf, totals).min(axis=1, initial=cap)[:, None]
            todo = self._pending & exact & (totals < known) & ~np.isclose(totals, known, rtol=1e-9, atol=0)
            # With nothing yet to beat, try only the likeliest leg.
            todo &= np.isfinite(known) | (np.arange(len(exact)) == likeliest[:, None]) | ~self._searched
            if not self.refine(todo, np.subtract(known, value, out=np.full(todo.shape, np.inf), where=todo)):
                return totals[rows, choices], choices

    def refine(self, todo: Mask, ceilings: Array) -> bool:
        """Raise these lower bounds towards the true costs, and say whether there were any."""
        return self.raise_bounds(todo, lambda entries: ceilings[tuple(np.transpose(entries))])

    def path(self, row: int, column: int) -> Array:
        """The points of a leg whose cost is known."""
        if (row, column) in self._paths:
            return self._paths[row, column]
        point = self._points[row]
        if column == self.bottoms[row]:
            line = self._slides[row]
        else:
            line = np.array(guesses.nearest_pair(point[None], self._anchor(column)))
        return line if self._outward else line[::-1]

    def _bounds(self) -> tuple[Array, Mask, Mask]:
        """The lower bounds, the legs for which they are exact, and those that need a search."""
        skeleton, points, bottoms = self.skeleton, self._points, self.bottoms
        columns, lost = np.arange(skeleton.size), (bottoms == NOWHERE)[:, None]
        if not skeleton.size:
            nothing = np.zeros((len(points), 0), bool)
            return nothing.astype(float), nothing, nothing
        heights, home = skeleton.potential_at(points)[:, None], bottoms[:, None] == columns
        tops = np.maximum(np.where(lost, skeleton.potential, skeleton.passes[bottoms]), heights)
        floor = np.where(home & self._outward, 0, tops - (heights if self._outward else skeleton.potential))
        beside, known = lost | skeleton.shares_basin[bottoms], home & (self._outward or skeleton.reversible)
        if points.shape[1] == 1:
            right = np.searchsorted(skeleton.samples[0][:, 0], points)
            owners = np.r_[-1, skeleton.samples[1], -1]
            tried = (owners[right] == columns) | (owners[right + 1] == columns)
            known |= tried & skeleton.reversible
        else:
            tried = (beside | self.legs.is_planar) & (skeleton.is_gate | (not self._outward))
        at = skeleton.component_at(points)[:, None]
        return floor * (at < 0), np.where(at < 0, known, at == columns), tried & ~known & (at < 0)

    def _origin_bounds(self, origin: Array) -> tuple[Array, Mask, Mask]:
        skeleton = self.skeleton
        rise = np.maximum(skeleton.potential_at(self._points) - skeleton.potential_at(origin[None]), 0)
        tried = np.ones(len(rise), bool)
        if len(origin) == 1:
            tried = np.equal(*(np.searchsorted(skeleton.samples[0][:, 0], x) for x in (self._points[:, 0], origin)))
        return rise, np.zeros(len(rise), bool), tried

    def _anchor(self, column: int) -> Array:
        if column == self.skeleton.size and self._origin is not None:
            return self._origin[None]
        return self.skeleton.components[column].points

    @cached_property
    def _slides(self) -> list[Array]:
        return self.skeleton.slides(self._points)

    def _wanted(self, row: int, column: int, ceiling: float) -> Wanted:
        skeleton, bottom, point, anchor = self.skeleton, self.bottoms[row], self._points[[row]], self._anchor(column)
        flows = []
        if bottom != NOWHERE and point.shape[1] > 2:
            if column == bottom:
                flows.append(self._slides[row])
            elif column == skeleton.size and skeleton.bottoms(anchor)[0] == bottom:
                flows.append(guesses.rounded(self._slides[row], skeleton.slides(anchor)[0]))
            elif column < skeleton.size and skeleton.flows_to[column, bottom]:
                flows.append(guesses.rounded(self._slides[row], skeleton.descent(column, bottom)))
        if self.legs.is_planar and column == skeleton.size and norm(point - anchor) < skeleton.scale(point):
            flows.append(np.vstack([point, anchor]))  # the ends may be closer than the roadmap's nodes
        if self.legs.is_planar and len(anchor) > 1 and bottom != NOWHERE and skeleton.flows_to[column, bottom]:
            # Moving along a ring is free, so the roadmap's route goes round to wherever its own error is kindest.
            flows.append(np.array(guesses.nearest_pair(point, anchor)))
        if self.legs.is_planar and len(self._points) <= _FEW:
            flows += self._runner_up(row, column)
        lines = [
            guesses.nudged(line if self._outward else line[::-1]) for line in guesses.with_lines(point, anchor, flows)
        ]
        return Wanted(lines, partial(self._seed, row, column), ceiling)

    def _runner_up(self, row: int, column: int) -> list[Array]:
        """From the point to the component, whichever way the leg runs."""
        roadmap, point = self.legs.roadmap, self._points[row]
        rival = roadmap.runner_up(roadmap.tree_at(point, outward=self._outward), self._direct_tree(column, roadmap))
        origin = [self._anchor(column)] if column == self.skeleton.size else []
        return [] if rival is None else [np.vstack([point, rival, *origin])]

    def _tree(self, column: int, roadmap: Roadmap) -> Tree:
        if column < self.skeleton.size:
            return roadmap.tree(column, outward=not self._outward)
        if roadmap not in self._origin_trees:
            self._origin_trees[roadmap] = roadmap.tree_at(self._anchor(column)[0], outward=True)
        return self._origin_trees[roadmap]

    def _direct_tree(self, column: int, roadmap: Roadmap) -> Tree:
        return roadmap.tree_past_wells(column) if self._outward else self._tree(column, roadmap)

    def _entries(self, rows: slice | int, tree: Tree, roadmap: Roadmap) -> tuple[Indices, Array]:
        """Where each point's cheapest route joins the roadmap, and its cost."""
        if roadmap not in self._links:
            self._links[roadmap] = roadmap.links(self._points, outward=self._outward)
        nodes, jumps = (np.atleast_2d(part[rows]) for part in self._links[roadmap])
        totals = tree.costs[nodes] + jumps
        return nodes[np.arange(len(nodes)), totals.argmin(axis=1)], totals.min(axis=1)

    def _estimates(self, entries: Mask, roadmap: Roadmap) -> Iterator[Estimates]:
        for column in np.flatnonzero(entries.any(axis=0)).tolist():
            nodes, costs = self._entries(slice(None), tree := self._direct_tree(column, roadmap), roadmap)
            yield np.s_[:, column], costs, tree.indirect[nodes]

    def _seed(self, row: int, column: int, roadmap: Roadmap) -> Array | None:
        tree = self._direct_tree(column, roadmap)
        (node,), (cost,) = self._entries(row, tree, roadmap)
        if tree.indirect[node] or np.isinf(cost):
            return None
        origin = [self._anchor(column)] if column == self.skeleton.size else []
        route, brushed = roadmap.route(tree, node)
        line = np.vstack([*origin, route, self._points[row]])
        for stop in brushed - {column}:
            distances = KDTree(self._anchor(stop)).query(line)[0]
            if distances.min() > _APPROACH * distances[-1]:  # the point lies beside it, and the route only leaves
                continue
            onward = self._tree(column, roadmap).costs[stop]
            by_way = onward + self._entries(row, self._tree(stop, roadmap), roadmap)[1][0]
            if not roadmap.is_shortcut(cost, by_way, stop, [column] if column < self.skeleton.size else []):
                return None
        return line[::-1] if self._outward else line


def sums(legs: Array, values: Array) -> Array:
    """An impossible leg stays impossible, even to a component whose value is minus infinity."""
    return np.add(legs, values, out=np.full(legs.shape, np.inf), where=(legs < np.inf) & (values < np.inf))
