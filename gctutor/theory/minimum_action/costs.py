"""The table of direct transition costs, in which each entry is a lower bound until an answer rests on it.

A cheapest path breaks at the critical components that it touches into *direct* transitions. Going down an orbit is
free, and under isotropic noise going back up has a closed form. Any other transition needs an instanton. Those include
more than climbs: a run that comes down from a saddle can swerve to another, often for far less than the climb from the
bottom.

Whoever asks a question answers it from the lower bounds, and has the entries that the answer uses refined by one stage.
A cheapest chain, forest or pruning that uses only finished entries is right: its own cost stays as it is, and every
rival's can only rise. An energy is the difference of two such costs, and so needs both to be finished.

A pair that is not tried at all has an infinite entry. In the plane those are only the pairs that a chain serves as
well. Above it there may be others, and that is why its answers are upper bounds. The words used here are in
`heteroclinic`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from gctutor.core.geometry import norm
from gctutor.core.inputs import Array, Indices, Mask
from gctutor.core.progress import progress_bar
from gctutor.landscapes.landscape import function_of
from gctutor.theory.cycles import Edge
from gctutor.theory.minimum_action import initial_paths
from gctutor.theory.minimum_action.action import Polylines
from gctutor.theory.minimum_action.certificates import Certificates
from gctutor.theory.minimum_action.continuation import Continuation, Instanton
from gctutor.theory.minimum_action.heteroclinic import HeteroclinicGraph, Sites
from gctutor.theory.minimum_action.roadmap import Plane, Roadmap, plane_of

# On the relative error of an action, before the extrapolation that removes most of it. An energy can be a small
# difference of costs, so the first is tight. The second is for models in which a path takes over a tenth of a second.
_TOLERANCE, _LARGE_TOLERANCE = 5e-4, 2e-3
_NOTHING = 1e-9  # of the cost of a usual climb: a smaller doubt is none, as on a free slide along a ring

# Regularisations, as shares of the noise's variance. The generous roadmap has some, and the strict one next to none.
_GENEROUS_ROADMAP = 1e-3  # opens channels that are narrower than the roadmap's jumps can follow
_FROM_A_ROUTE, _FROM_A_STRICT_ROUTE = 1e-4, 1e-6  # a route already suits the noise: more would drag it back to the flow
_LEANING = 0.1  # of a route's action: with more bias than this, the generous roadmap's prices were far too low
_FROM_THE_FLOW = 0.1  # with this much the noise is nearly isotropic, so the reversed flow is nearly right

# Work is counted in rough seconds and not timed, so that every machine gives the same answer.
# These are for a segment in one iteration; for each of rows × dim in it; and for each of dim³, on a slow machine.
_SEGMENT_SECONDS, _ENTRY_SECONDS, _MATRIX_SECONDS = 6e-6, 2.2e-7, 3e-9
_USUAL_WORK = 1200  # segments × iterations, for one path
_SPARE_SECONDS = 1  # that may go on each kind of path that is seldom the cheapest
_ROADMAP_SECONDS = 2e-3  # for a segment, up to which a roadmap takes under ten seconds above two dimensions
_MOST_SECONDS = 600  # for one landscape. After that each path is left as it is, and is in doubt
_NEAREST = 3  # transitions that are added where there seems to be no way


class Method:
    """What the tables of one landscape and noise share."""

    def __init__(self, graph: HeteroclinicGraph) -> None:
        self.graph = graph
        self.components = Sites.of_components(graph)
        self.roadmaps: list[Roadmap] = []
        self.certificates = Certificates(graph, self.roadmaps)
        self.hard_paths: list[Array] = []  # the first that called for the strict roadmap, if any have
        self.bar: Any = None
        dim, rows = graph.landscape.dim, len(function_of(graph.landscape).rows)
        self._seconds = _SEGMENT_SECONDS + _ENTRY_SECONDS * rows * dim + _MATRIX_SECONDS * dim**3
        self.tolerance = _TOLERANCE if self.can_spare(10) else _LARGE_TOLERANCE

    @cached_property
    def continuation(self) -> Continuation:
        graph = self.graph
        return Continuation(graph.law, graph.scale, graph.usual_climb, is_gradient=graph.survey is not None)

    @cached_property
    def plane(self) -> Plane | None:
        """The one that the noise never leaves, or else one that holds the components and their orbits."""
        graph = self.graph
        if graph.landscape.dim > 2 and self._seconds > _ROADMAP_SECONDS:
            return None
        if graph.landscape.dim > 2 and graph.size:
            subspace = self.certificates.subspace(graph.components[0].point)
            if subspace.dim == 2 and subspace.holds(graph.all_samples).all():
                return Plane(subspace.origin, subspace.basis)
        return plane_of(graph)

    def roadmap(self, *, strict: bool = False) -> Roadmap:
        """The generous one may choose a slope that is just too steep, or the costlier of two narrow channels."""
        graph = self.graph
        assert self.plane is not None
        if not self.roadmaps:
            self.roadmaps.append(Roadmap(graph, self.plane, _GENEROUS_ROADMAP))
        if strict and len(self.roadmaps) == 1:
            self.roadmaps.append(Roadmap(graph, self.plane, graph.law.least_regularisation, self.hard_paths))
        return self.roadmaps[strict]

    def can_spare(self, paths: int) -> bool:
        return paths * _USUAL_WORK * self._seconds <= _SPARE_SECONDS

    @property
    def is_exhausted(self) -> bool:
        return self.continuation.work * self._seconds > _MOST_SECONDS

    @contextmanager
    def watched(self) -> Iterator[None]:
        """A context in which all the tables share one progress bar."""
        if self.bar is not None:
            yield
            return
        with progress_bar(0, "stages of paths") as self.bar:
            try:
                yield
            finally:
                self.bar = None


class _Standings(NamedTuple):
    """What the paths of some entries have shown so far. The arrays have a number for each entry."""

    contenders: list[Instanton]  # the unfinished paths that may yet be their entry's cheapest
    is_pending: Mask  # whether it has any of those
    lowest: Array  # that a finished path costs, or a contender might
    estimate: Array  # the least of its paths' estimates
    doubt: Array  # how low a finished path might be. That is below its action only if it did not converge


class CostTable:
    """One row for each start, and one column for each end."""

    def __init__(self, method: Method, starts: Sites, ends: Sites, tolerance: float | None = None) -> None:
        self.method, self.starts, self.ends = method, starts, ends
        self.graph = graph = method.graph
        self._tolerance = tolerance or method.tolerance

        # Free, or known in closed form.
        self._slides = self._between(graph.flows_to, False) & ends.is_component
        is_reversed = self._between(graph.flows_to.T, False) & starts.is_component[:, None]
        is_known = self._slides | (is_reversed & graph.reversible)

        # Worth a path.
        self._is_local = self._local_transitions()
        is_tried = self._is_local.copy()
        if graph.landscape.dim == 1:
            is_known |= is_tried & graph.reversible
        elif method.plane is not None:
            is_tried[:] = True
        if graph.landscape.dim > 1 and not ends.are_ordinary:
            is_tried &= graph.is_gate
        # An ordinary point that happens to be a component has the costs of that component.
        is_tried[starts.is_component & starts.are_ordinary] = False
        is_tried[:, ends.is_component & ends.are_ordinary] = False
        if starts is ends:
            np.fill_diagonal(is_known, False)
            np.fill_diagonal(is_tried, False)

        # No path stays below either of its ends, or below the lowest pass between them.
        tops = np.maximum(self._between(graph.passes, -np.inf), np.maximum.outer(starts.potential, ends.potential))
        self._least = np.where(self._slides, 0, tops - starts.potential[:, None])
        self._least[~is_known] += 1e-10 * self._least.max(initial=0) + 1e-300  # so that ties go to the known costs

        self.is_pending: Mask = is_tried & ~is_known
        self._was_tried = is_tried | is_known
        self.matrix = np.where(self._was_tried, self._least, np.inf)
        self.estimates = np.where(is_known, self._least, np.inf)  # the best so far, which need not be bounds
        self.version = 0  # counts the changes to the matrix
        self._paths: dict[Edge, list[Instanton]] = {}
        self._routes: dict[bool, initial_paths.Routes] = {}
        self._strictly_routed: set[Edge] = set()
        self._doubts: dict[Edge, float] = {}

    def _between(self, matrix: Any, otherwise: Any) -> Any:
        """A matrix over the components, read at the anchors of the starts and the ends. NOWHERE is the last index."""
        return np.pad(matrix, (0, 1), constant_values=otherwise)[np.ix_(self.starts.anchors, self.ends.anchors)]

    def _local_transitions(self) -> Mask:
        """Those that start from the flow or a straight line. Without a roadmap, as many as time allows."""
        graph, starts, ends = self.graph, self.starts, self.ends
        if graph.landscape.dim == 1:  # no component lies between
            places = np.sort(self.method.components.points[:, 0])
            left = np.minimum.outer(starts.points[:, 0], ends.points[:, 0])
            right = np.maximum.outer(starts.points[:, 0], ends.points[:, 0])
            return np.searchsorted(places, right, "left") <= np.searchsorted(places, left, "right")
        climbs = self._between(graph.flows_to.T, graph.landscape.dim > 2) | (starts.are_ordinary & ends.are_ordinary)
        if self.method.plane is not None:
            return climbs
        gates, is_census = int(graph.is_gate.sum()), graph.survey is not None and graph.survey.is_census
        is_local = climbs | self.method.can_spare(graph.size * gates)
        if self.method.can_spare(int(graph.is_minimum.sum()) * gates):
            is_local |= self._between(np.outer(graph.is_minimum, graph.is_gate), True)
        if is_census or self.method.can_spare(int(graph.shares_basin.sum())):
            is_local |= self._between(graph.shares_basin, True)
        return is_local

    @property
    def finished(self) -> Array:
        """The matrix without the entries that are only bounds."""
        return np.where(self.is_pending, np.inf, self.matrix)

    @property
    def optimistic(self) -> Array:
        """The matrix with each path that did not converge as low as it might be."""
        matrix = self.matrix.copy()
        for entry, lower in self._doubts.items():
            matrix[entry] = lower
        return matrix

    @property
    def has_doubts(self) -> bool:
        return bool(self._doubts)

    @property
    def has_instantons(self) -> bool:
        """Whether any answer so far has needed more than closed forms."""
        return any(self._paths.values())

    def instanton(self, entry: Edge) -> Polylines | None:
        """The path behind a finished entry, on a fine mesh, as a stack of one. None for a closed form."""
        best = _cheapest(self._paths.get(entry, ()))
        return self.method.continuation.smoothed(best, self._tolerance) if best else None

    def rivals(self, entry: Edge, slack: float) -> list[Instanton]:
        """The finished paths of a finished entry that cost at most `slack` more than it. Some may be the same."""
        if not self._paths.get(entry):  # its cost has a closed form
            self._paths[entry] = self._instantons(self._local_guesses(entry), 0)
        paths, ceiling = list(self._paths[entry]), self.matrix[entry] + slack
        best = _cheapest(paths)
        if best and self.graph.landscape.dim > 1:  # the search was for the cheapest alone, and may have missed its twin
            paths += self._instantons([initial_paths.mirrored(best.points)], _FROM_A_ROUTE)
        while unfinished := [path for path in paths if not path.is_done and path.lower <= ceiling]:
            self._advance(unfinished)
        return sorted((path for path in paths if path.is_done and path.action <= ceiling), key=lambda path: path.action)

    def is_free(self, entry: Edge) -> bool:
        """Whether the flow does it."""
        return bool(self._slides[entry])

    def widen(self, rows: Sequence[int], columns: Sequence[int]) -> None:
        """Also try straight lines, for the nearest few of these pairs that have not been tried."""
        entries = [(i, j) for i in rows for j in columns if not self._was_tried[i, j]]
        entries.sort(key=lambda entry: float(norm(np.diff(self._straight_line(entry), axis=0))[0]))
        for entry in entries[:_NEAREST]:
            self._was_tried[entry] = self._is_local[entry] = True
            self._reopen(entry)

    def start(self, entries: Iterable[Edge]) -> bool:
        """Find the initial paths of these pending entries, and say whether any still lacked them."""
        unstarted = [entry for entry in entries if entry not in self._paths]
        if unstarted:
            self._paths |= self._started(unstarted)
            self._record(unstarted)
        return bool(unstarted)

    def refine(self, entries: Iterable[Edge], ceilings: Array | None = None) -> bool:
        """Take these entries one stage nearer to their true costs, and say whether anything changed.

        `ceilings` has the shape of the table. An entry that cannot get clearly below its ceiling becomes infinite.
        """
        version = self.version
        entries = [entry for entry in dict.fromkeys(entries) if self.is_pending[entry]]
        if not self.start(entries) and entries:
            self._advance(self._standings(entries).contenders)
            self._record(entries, ceilings)
        if self.method.hard_paths:
            self._add_strict_routes()
        return self.version != version

    def _standings(self, entries: list[Edge]) -> _Standings:
        paths = [path for entry in entries for path in self._paths[entry]]
        owners = np.repeat(np.arange(len(entries)), [len(self._paths[entry]) for entry in entries])
        actions = np.array([path.action for path in paths])
        lowers = np.array([path.lower for path in paths])
        is_done = np.array([path.is_done for path in paths], bool)

        def least(values: Array, among: Mask) -> Array:
            """For each entry, over some of its paths."""
            result = np.full(len(entries), np.inf)
            np.minimum.at(result, owners[among], values[among])
            return result

        finished = least(actions, is_done)
        is_open = ~is_done & (lowers < finished[owners] * (1 - self._tolerance))
        contends = is_open & (lowers <= least(actions, is_open)[owners])
        # A path that ends unsettled at the action of one that converged has found that same way, and raises no doubt.
        has_converged = is_done & (lowers == actions)
        converged = least(actions, has_converged)[owners]
        is_twin = ~has_converged & np.isfinite(converged) & np.isclose(actions, converged, rtol=self._tolerance, atol=0)
        return _Standings(
            contenders=list(compress(paths, contends)),
            is_pending=np.bincount(owners[contends], minlength=len(entries)) > 0,
            lowest=np.minimum(finished, least(lowers, contends)),
            estimate=np.minimum(finished, least(actions, ~is_done)),
            doubt=least(lowers, is_done & ~is_twin),
        )

    def _advance(self, paths: list[Instanton]) -> None:
        if self.method.is_exhausted:
            for path in paths:
                path.is_done = True
            return
        hopeless = next((path for path in paths if path.seems_impossible), None)
        for path in paths:
            if self.method.certificates.is_walled_off(path.points[0], path.points[-1], seek=path is hopeless):
                path.give_up()
        self.method.continuation.advance([path for path in paths if not path.is_done], self._tolerance)
        if self.method.bar is not None:
            self.method.bar.update(len(paths))
        if self.method.roadmaps and self.graph.law.least_regularisation and not self.method.hard_paths:
            self.method.hard_paths = [path.points for path in paths if _is_hard(path)]

    def _record(self, entries: list[Edge], ceilings: Array | None = None) -> None:
        _, is_pending, lowest, estimate, doubt = self._standings(entries)
        cells = tuple(np.transpose(entries))
        least = self._least[cells]
        ceiling = np.inf if ceilings is None else ceilings[cells]
        is_useful = np.maximum(np.minimum(lowest, doubt), least) < ceiling * (1 - self._tolerance)
        self.matrix[cells] = np.where(is_useful, np.maximum(lowest, least), np.inf)
        self.estimates[cells] = np.where(is_useful, np.maximum(estimate, least), np.inf)
        self.is_pending[cells] = is_useful & is_pending
        self.version += 1
        for entry in self._doubts.keys() & entries:
            del self._doubts[entry]
        nothing = _NOTHING * np.nan_to_num(self.graph.usual_climb, posinf=0)
        for row in np.flatnonzero(is_useful & (doubt < lowest - nothing)):
            self._doubts[entries[row]] = max(doubt[row], least[row])

    def _reopen(self, entry: Edge) -> None:
        self.matrix[entry] = self._least[entry]
        self.is_pending[entry] = True
        self.version += 1

    def _add_strict_routes(self) -> None:
        """For every entry, since the generous roadmap may have sent any of them by a way that the noise finds hard."""
        entries = [entry for entry in self._paths if entry not in self._strictly_routed]
        self._strictly_routed.update(entries)
        for entry, more in self._from_routes(entries, strict=True).items():
            if more:
                self._paths[entry] += more
                self._reopen(entry)

    def _started(self, entries: list[Edge]) -> dict[Edge, list[Instanton]]:
        """The paths from which each entry's search starts."""
        paths: dict[Edge, list[Instanton]] = {entry: [] for entry in entries}
        entries = list(filter(self._may_stay, paths))
        if self.method.plane is not None:
            paths |= self._from_routes(entries, strict=False)
        for entry in entries:
            if self._is_local[entry] and (guesses := self._local_guesses(entry)):
                paths[entry] += self._instantons(map(initial_paths.nudged, guesses), _FROM_THE_FLOW)
        return paths

    def _from_routes(self, entries: list[Edge], *, strict: bool) -> dict[Edge, list[Instanton]]:
        if not entries:
            return {}
        if strict not in self._routes:
            self._routes[strict] = initial_paths.Routes(self.method.roadmap(strict=strict), self.starts, self.ends)
        doublings = int(strict)  # a strict route zigzags in narrow channels, which the coarsest mesh would cut or leave
        regularisation = _FROM_A_STRICT_ROUTE if strict else _FROM_A_ROUTE
        return {
            entry: self._instantons(lines, regularisation, doublings, is_route=True)
            for entry, lines in self._routes[strict].between(entries).items()
        }

    def _local_guesses(self, entry: Edge) -> list[Array]:
        graph, (start, end) = self.graph, entry
        if graph.landscape.dim == 1:
            return [self._straight_line(entry)]
        if graph.landscape.dim == 2 and (self.starts.are_ordinary or self.ends.are_ordinary):
            # The roadmap's route does, unless the ends are closer than its points, or one is a ring: moving along a
            # ring is free, so the route goes round to wherever the roadmap's own error is kindest.
            is_ring = len(self.starts.samples(start)) + len(self.ends.samples(end)) > 2
            here, there = self.starts.points[start], self.ends.points[end]
            is_close = self.starts.are_ordinary and self.ends.are_ordinary and norm(there - here) < graph.scale(here)
            if is_ring or is_close:
                return [self._straight_line(entry)]
            # A lopsided Gaussian can lead far out along a valley that is too thin there for the roadmap.
            count = max(len(sites) for sites in (self.starts, self.ends) if sites.are_ordinary)
            may_stray = not (graph.reversible or graph.law.least_regularisation) and count <= initial_paths.FEW_POINTS
            return initial_paths.reversed_flows(self.starts, start, self.ends, end) if may_stray else []
        flows = initial_paths.reversed_flows(self.starts, start, self.ends, end)
        if min(len(self.starts.samples(start)), len(self.ends.samples(end))) > 1:  # an orbit may be anywhere on a ring
            return [*flows, self._straight_line(entry)]
        if flows and (self.method.plane is not None or not self.method.can_spare(6 * len(graph.orbits))):
            return flows
        line = self._straight_line(entry)
        is_climb = self.starts.are_ordinary or self.ends.are_ordinary or graph.joined[end, start]
        if not (is_climb and self.method.can_spare(6 * len(graph.orbits) + 6)):
            return [*flows, line]
        return [*flows, line, *initial_paths.arcs(line, graph.law.moments(line.mean(axis=0))[1])]

    def _straight_line(self, entry: Edge) -> Array:
        return initial_paths.straight_line(self.starts, entry[0], self.ends, entry[1])

    def _instantons(
        self, guesses: Iterable[Array], regularisation: float, doublings: int = 0, *, is_route: bool = False
    ) -> list[Instanton]:
        """A path cannot leave the invariant subspace of its start."""
        paths = []
        for guess in guesses:
            subspace = self.method.certificates.subspace(guess[0])
            if subspace.dim and subspace.holds(guess[-1]):
                needed = self.graph.law.least_regularisation or (not is_route and subspace.dim > 2)
                points = subspace.projected(guess)
                paths.append(Instanton(points, subspace.basis, regularisation * bool(needed), doublings, is_route))
        return paths

    def _may_stay(self, entry: Edge) -> bool:
        """False if the flow from the end leaves the invariant subspace of the start, which no run from there does."""
        if self.ends.are_ordinary:
            return True
        subspace = self.method.certificates.subspace
        own = subspace(self.starts.points[entry[0]])
        if own.is_everything:
            return True
        below: Indices = np.flatnonzero(self.graph.flows_to[entry[1]])
        return all(subspace(self.graph.components[i].point).dim <= own.dim for i in below)


def _cheapest(paths: Iterable[Instanton]) -> Instanton | None:
    """An unfinished path counts as infinitely costly."""
    return min(paths, key=lambda path: path.action if path.is_done else np.inf, default=None)


def _is_hard(path: Instanton) -> bool:
    """Whether the noise can barely make a path, or it is a route that is beyond the noise or leans on added noise."""
    was_misled = path.is_route and (path.lower == np.inf or path.bias_share > _LEANING)
    return was_misled or path.may_have_kinks
