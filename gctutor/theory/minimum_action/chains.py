"""The least action from one start to any component or point, as the cheapest chain of direct transitions."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import csgraph_from_dense, dijkstra

from gctutor.core.display import coordinates
from gctutor.core.errors import GCTutorError, warn
from gctutor.core.geometry import norm
from gctutor.core.inputs import Array, Indices
from gctutor.landscapes.stationary.symmetry import moved
from gctutor.theory.cycles import Edge, chain
from gctutor.theory.minimum_action.action import midpoints, segments
from gctutor.theory.minimum_action.costs import CostTable, Method
from gctutor.theory.minimum_action.heteroclinic import HeteroclinicGraph, Sites, without_repeats

CHUNK = 4096  # ordinary points handled at once
_DOUBT = 0.005  # an answer is in doubt if the paths that did not converge could move it by this share
_ON_A_LINE = 193  # points of a path whose cost has a closed form, in one dimension

# Takes some components. Returns a number for every component: exact for those given, and a lower bound for the rest.
Values = Callable[[Indices], Array]


class ComponentCosts(CostTable):
    """The table between the critical components themselves."""

    def __init__(self, graph: HeteroclinicGraph) -> None:
        method = Method(graph)
        super().__init__(method, method.components, method.components)

    def refine(self, entries: Iterable[Edge], ceilings: Array | None = None) -> bool:
        """A direct transition is of no use unless it is cheaper than the chains of finished ones."""
        entries = [entry for entry in entries if self.is_pending[entry]]
        if not entries:
            return super().refine([])
        rows = sorted({row for row, _ in entries})
        # One search of the roadmap serves a whole row, and shows that most of its entries have no direct route.
        if super().start((row, column) for row in rows for column in np.flatnonzero(self.is_pending[row]).tolist()):
            return True
        ceilings = np.full(self.matrix.shape, np.inf)
        ceilings[rows] = dijkstra(csgraph_from_dense(self.finished, null_value=np.inf), indices=rows)
        if self.method.plane is not None:  # there a stack of paths takes hardly longer than one
            entries += [other for entry in entries for other in self._undercutting(entry)]
        return super().refine(entries, ceilings)

    def _undercutting(self, entry: Edge) -> list[Edge]:
        """The entries in its row whose bounds are below its estimate. They are likely to be asked for next."""
        row, estimate = entry[0], self.estimates[entry]
        if estimate == np.inf:
            return []
        return [(row, column) for column in np.flatnonzero(self.matrix[row] < estimate).tolist()]


class Piece(NamedTuple):
    """A polyline, with the momentum at the midpoint of each segment, and the time that each takes."""

    points: Array
    momenta: Array
    times: Array


class Cheapest(NamedTuple):
    action: float
    lower: float  # as low as it might be, given the paths that did not converge
    piece: Piece | None = None


class CostsFrom:
    """`start` is a component's index, or an ordinary point. A component as the end means any of its copies."""

    def __init__(self, costs: ComponentCosts, start: int | Array) -> None:
        self._costs, self._method, self._graph = costs, costs.method, costs.graph
        self._start = start
        if isinstance(start, int):
            self._point, self._name = self._graph.components[start].point, self._graph.components[start].name
            self._first = None
        else:
            self._point, self._name = start, "the start"
            self._first = CostTable(self._method, Sites.at(self._graph, start[None]), self._method.components)

    def to_component(self, end: int) -> Cheapest:
        """An infinite action has not been proved so. See `why_not`."""
        with self._method.watched():
            distances = self._chains([end])[0]
            if np.isinf(distances[end]) and not self._method.certificates.why_not(self._point, self._name, [end]):
                self._costs.widen(np.flatnonzero(np.isfinite(distances)).tolist(), [end])
                if self._first:
                    self._first.widen([0], [end])
                distances = self._chains([end])[0]
        return Cheapest(float(distances[end]), float(self._optimistic()[end]))

    def to_points(self, ends: Array, tolerance: float | None) -> tuple[Array, Array]:
        """The actions, and how low each might be."""
        chunks = [self._arrivals(ends[first : first + CHUNK], tolerance) for first in range(0, len(ends), CHUNK)]
        actions = np.concatenate([chunk[0] for chunk in chunks])
        lower = np.concatenate([chunk[1] for chunk in chunks])
        if len(rows := np.flatnonzero(np.isinf(actions))):
            is_proved = self._method.certificates.out_of_reach(self._point, ends[rows])
            lower[rows] = np.where(is_proved, np.inf, np.nan_to_num(lower[rows], posinf=0))
        return actions, lower

    def path(self, end: int | Array) -> Cheapest:
        """The whole way, if there is one. Under a symmetry it may lead to a copy of an ordinary end."""
        if isinstance(end, int):
            action, lower, _ = self.to_component(end)
            last, steps = end, []
        else:
            (action,), (lower,), (last,), tables = self._arrivals(end[None], None)
            steps = [(tables[0], (last, 0)) if last < self._graph.size else (tables[1], (0, 0))]
        if np.isinf(action):
            return Cheapest(np.inf, float(lower))
        if last < self._graph.size:
            stops = chain(self._chains([last])[1], last)
            first = [(self._first, (0, stops[0]))] if self._first else []
            steps = [*first, *((self._costs, edge) for edge in pairwise(stops)), *steps]
        pieces = [_piece(table, entry) for table, entry in steps]
        return Cheapest(float(action), float(lower), _strung(self._graph, self._point, pieces))

    def why_not(self, end: int | Array) -> str:
        """The proof that an end which was not reached cannot be. Without one, there is no answer to give."""
        ends = [end] if isinstance(end, int) else end[None]
        if reason := self._method.certificates.why_not(self._point, self._name, ends):
            return reason
        name = self._graph.components[end].name if isinstance(end, int) else coordinates(end)
        raise inconclusive(f"from {self._name} to {name}", self._method)

    def _first_costs(self, which: str) -> Array:
        if self._first:
            return getattr(self._first, which)[0]
        return np.where(np.arange(self._graph.size) == self._start, 0, np.inf)

    def _chains(self, ends: Sequence[int]) -> tuple[Array, Indices]:
        """The cheapest chains to the components, and their tree. They are exact at `ends`, and elsewhere too low."""
        while True:
            distances, before = shortest(self._costs.matrix, self._first_costs("matrix"))
            chains = [chain(before, end) for end in ends if np.isfinite(distances[end])]
            has_changed = self._costs.refine(edge for stops in chains for edge in pairwise(stops))
            if self._first:
                ceilings = shortest(self._costs.finished, self._first_costs("finished"))[0]
                has_changed |= self._first.refine([(0, stops[0]) for stops in chains], ceilings[None])
            if not has_changed:
                return distances, before

    def _optimistic(self) -> Array:
        return shortest(self._costs.optimistic, self._first_costs("optimistic"))[0]

    def _arrivals(self, points: Array, tolerance: float | None) -> tuple[Array, Array, Indices, list[CostTable]]:
        """The last transition comes from a component or, in a last column, straight from an ordinary start."""
        ends, size = Sites.at(self._graph, points), self._graph.size
        tables = [CostTable(self._method, self._method.components, ends, tolerance)]
        if self._first:
            tables.append(CostTable(self._method, self._first.starts, ends, tolerance))
        elif self._graph.landscape.dim > 2:
            tables[0].widen([int(self._start)], range(len(ends)))
        nothing = np.zeros(len(tables) - 1)  # is paid before a transition from the start

        def values(needed: Indices) -> Array:
            return np.r_[self._chains(needed[needed < size].tolist())[0], nothing]

        with self._method.watched():
            actions, last = cheapest_sums(tables, values)
        lower = sums(by_point(tables, "optimistic"), np.r_[self._optimistic(), nothing]).min(axis=1)
        return actions, lower, last, tables


def cheapest_sums(tables: Sequence[CostTable], values: Values, cap: float = np.inf) -> tuple[Array, Indices]:
    """For each ordinary point, the least sum of a transition's cost and the value at its other end, and that end.

    A sum that is not below `cap` is of no interest, and may be returned too low.
    """
    rows = np.arange(len(by_point(tables, "matrix")))
    is_exact = np.zeros(by_point(tables, "matrix").shape[1], bool)
    while True:
        value = values(np.flatnonzero(is_exact))
        totals = sums(by_point(tables, "matrix"), value)
        choices = totals.argmin(axis=1)
        matters = totals[rows, choices] < cap
        if not is_exact[choices[matters]].all():
            is_exact[choices[matters]] = True
            continue
        value[~is_exact] = np.inf

        # Refine the best entry of each row, and with it any other that might beat the best estimate.
        is_pending = by_point(tables, "is_pending")
        likely = sums(by_point(tables, "estimates"), value).min(axis=1, initial=cap)
        todo = is_pending & is_exact & (totals <= likely[:, None])
        todo &= (matters & is_pending[rows, choices])[:, None]
        with np.errstate(invalid="ignore"):
            ceilings = sums(by_point(tables, "finished"), value).min(axis=1, initial=cap)[:, None] - value

        has_changed, first = False, 0
        for table in tables:
            columns = slice(first, first + _turned(table, table.matrix).shape[1])
            first = columns.stop
            entries = [(i, j) for i, j in np.argwhere(_turned(table, todo[:, columns])).tolist()]
            has_changed |= table.refine(entries, _turned(table, ceilings[:, columns]))
        if not has_changed:
            return totals[rows, choices], choices


def by_point(tables: Sequence[CostTable], which: str) -> Any:
    """One of the tables' matrices, side by side, with a row for each ordinary point."""
    return np.hstack([_turned(table, getattr(table, which)) for table in tables])


def _turned(table: CostTable, matrix: Any) -> Any:
    return matrix.T if table.ends.are_ordinary else matrix


def sums(costs: Array, values: Array) -> Array:
    """An impossible transition stays impossible, even to a component whose value is minus infinity."""
    return np.add(costs, values, out=np.full(costs.shape, np.inf), where=(costs < np.inf) & (values < np.inf))


def shortest(matrix: Array, first: Array) -> tuple[Array, Indices]:
    """Dijkstra's algorithm from a start outside the matrix, whose edges cost `first`. It has no place in the tree."""
    extended = np.pad(matrix, (0, 1), constant_values=np.inf)
    extended[-1, :-1] = first
    graph = csgraph_from_dense(extended, null_value=np.inf)
    distances, before = dijkstra(graph, indices=len(matrix), return_predecessors=True)
    return distances[:-1], np.where(before[:-1] == len(matrix), -1, before[:-1])


def _piece(table: CostTable, entry: Edge) -> Piece:
    graph, (start, end) = table.graph, entry
    if lines := table.instanton(entry):
        return Piece(lines.points[0], lines.momenta[0], lines.times[0])
    if graph.landscape.dim == 1:
        points = np.linspace(table.starts.points[start], table.ends.points[end], _ON_A_LINE)
    elif table.is_free(entry):
        points = table.starts.descents(start, table.ends.anchors[end])[0]
    else:
        points = table.ends.descents(end, table.starts.anchors[start])[0][::-1]
    points = without_repeats(points)
    if table.is_free(entry):
        return _slide(graph, points)
    move = graph.law.move(midpoints(points), segments(points), 0.0)
    return Piece(points, move.momentum, move.time)


def _slide(graph: HeteroclinicGraph, points: Array) -> Piece:
    """Along the flow, or along a curve of critical points. It needs no momentum."""
    speeds = norm(graph.law.drift(midpoints(points))) if len(points) > 1 else np.zeros(0)
    return Piece(points, 0 * segments(points), norm(segments(points)) / np.maximum(speeds, 1e-12 * graph.law.scale))


def _strung(graph: HeteroclinicGraph, start: Array, pieces: list[Piece]) -> Piece:
    """One after another, each as the copy that begins where the last one ends."""
    parts: list[Piece] = []
    for piece in pieces:
        here = parts[-1].points[-1] if parts else start
        element = graph.symmetry.towards(piece.points[0], here)
        points = moved(piece.points, element)
        if parts and len(way := graph.way_along(here, points[0])):
            parts.append(_slide(graph, without_repeats(np.vstack([here, way, points[0]]))))
        parts.append(Piece(points, moved(piece.momenta, element), piece.times))
    points = np.vstack([parts[0].points[0], *(part.points[1:] for part in parts)])
    return Piece(points, np.vstack([part.momenta for part in parts]), np.concatenate([part.times for part in parts]))


def inconclusive(which: str, method: Method) -> GCTutorError:
    cause = (
        "The work allowed for paths ran out" if method.is_exhausted else "Every path tried is too steep for this noise"
    )
    return GCTutorError(
        f"No path was found {which}, and nothing proves that there is none. {cause}, so the cost may be very high or "
        "infinite. A stronger noise would settle it, and so may gc.hitting_times."
    )


def in_doubt(values: Array | float, others: Array | float) -> Array:
    """Whether each answer differs much from what it would be if the unconverged paths fell as far as they might."""
    return ~np.isclose(others, values, rtol=_DOUBT, atol=0)


def warn_of_doubt(values: Array | float, others: Array | float, what: str) -> None:
    doubtful = np.atleast_1d(in_doubt(values, others))
    if doubtful.any():
        value, other = (np.atleast_1d(numbers)[doubtful][0] for numbers in (values, others))
        where = f" at {doubtful.sum():,} of {len(doubtful):,} places; at one" if len(doubtful) > 1 else ""
        warn(
            f"A least-action path did not converge, so {what} is in doubt{where}: "
            f"it may be anywhere from {min(value, other):.4g} to {max(value, other):.4g}."
        )
