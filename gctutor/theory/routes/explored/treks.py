"""The least action from one start to any component or point, in a landscape that was searched."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from gctutor.core.display import coordinates
from gctutor.core.errors import GCTutorError
from gctutor.core.geometry import norm
from gctutor.core.inputs import Array
from gctutor.landscapes.flow import NOWHERE
from gctutor.theory.routes.costs import Costs, shortest
from gctutor.theory.routes.explored.ascent import Ascent
from gctutor.theory.routes.explored.climbs import Climbs
from gctutor.theory.routes.explored.confinement import Confinement
from gctutor.theory.routes.guesses import rounded
from gctutor.theory.routes.journeys import Journeys
from gctutor.theory.routes.relaxation import Leg
from gctutor.theory.routes.skeleton import chain

_TYPED = 50  # of the search's tolerance: a point given to four decimals is taken to mean the component
_PASSES = 4  # out of its basin, which are tried from an ordinary point


class Trek:
    """`start` is a component's index, or an ordinary point. A component as the end means any of its copies."""

    def __init__(self, climbs: Climbs, start: int | Array) -> None:
        self._climbs, self._skeleton, self._searched = climbs, climbs.skeleton, False
        self._point = self._skeleton.components[start].point if isinstance(start, int) else start
        self._home = start if isinstance(start, int) else self._component_at(start)
        self._bottom, self._slide = self._home, self._point[None]
        if self._home == NOWHERE:
            (bottom,), (self._slide,) = climbs.atlas.flow.paths(self._point[None])
            self._bottom = int(bottom)
        else:
            self._point = climbs.atlas.symmetry.nearest(self._skeleton.components[self._home].point, self._point)

    @property
    def was_searched(self) -> bool:
        return self._searched or self._climbs.was_searched

    @cached_property
    def confinement(self) -> Confinement:
        return Confinement.of(self._skeleton.law, self._point)

    def to_component(self, end: int) -> tuple[float, float]:
        return self.path(end)[1:]

    def path(self, end: int | Array) -> Leg:
        """The whole way. If there is none, the points are just its two ends."""
        if isinstance(end, int):
            leg = self._chained(end)
            return leg if np.isfinite(leg.low) else self._straight_to(end)
        if (index := self._component_at(end)) != NOWHERE:
            leg = self.path(index)
            if np.abs(leg.points[-1] - end).max() <= _TYPED * self._climbs.atlas.tolerance and leg.action < np.inf:
                return leg
        slide = self._skeleton.slides(end[None])[0]
        meet = norm(slide[-1] - self._slide[-1]) <= _TYPED * self._climbs.atlas.tolerance
        return self._direct(end, [slide] if meet else [])

    def gain(self, energies: Array) -> tuple[float, float, int]:
        """E(Q|x) from the components' energies, how high it might be, and the component that attains it."""
        skeleton, bottom = self._skeleton, self._bottom
        if bottom == NOWHERE:
            raise GCTutorError(f"The gradient flow from {coordinates(self._point)} reaches no known critical point.")
        best, high, node = energies[bottom], energies[bottom], bottom
        passes = np.flatnonzero(skeleton.flows_to[:, bottom] & (self._home == NOWHERE))
        for saddle in sorted(passes.tolist(), key=lambda i: -energies[i])[:_PASSES]:
            if energies[saddle] > best and np.isfinite((leg := self._to_pass(saddle, energies[saddle] - best)).low):
                high = max(high, energies[saddle] - leg.low)
                if np.isfinite(leg.action) and energies[saddle] - leg.action > best:
                    best, node = energies[saddle] - leg.action, saddle
        return float(best), float(high), node

    def _component_at(self, x: Array) -> int:
        atlas, sizes, near = self._climbs.atlas, np.sort(np.abs(x)), _TYPED * self._climbs.atlas.tolerance
        for i, component in enumerate(self._skeleton.components):
            alike = np.abs(np.sort(np.abs(component.point)) - sizes).max() <= near
            if alike and np.abs(atlas.symmetry.nearest(component.point, x) - x).max() <= near:
                return i
        return NOWHERE

    def _chained(self, end: int) -> Leg:
        """By way of the bottom of the start's basin, or straight to the first pass if that is cheaper."""
        climbs, first = self._climbs, np.where(np.arange(self._skeleton.size) == self._bottom, 0, np.inf)
        with climbs.watched():
            distances, before = climbs.between(first, [end])
        lows, stops = shortest(climbs.optimistic, first)[0], chain(before, end)
        action, low, points = float(distances[end]), float(lows[end]), self._slide
        if np.isinf(action):
            return Leg(np.array([self._point, self._skeleton.components[end].point]), np.inf, low)
        if self._home == NOWHERE and len(stops) > 1 and self._skeleton.flows_to[stops[1], stops[0]]:
            saved = float(distances[stops[1]])
            head = self._to_pass(stops[1], saved)
            if head.action < saved:
                points, stops = head.points, stops[1:]
                action, low = action - saved + head.action, max(low - saved, 0) + head.low
        for edge in pairwise(stops):
            points = np.vstack([points, climbs.aligned(climbs.path(*edge), points[-1])[1:]])
        return Leg(points, action, low)

    def _to_pass(self, saddle: int, ceiling: float = np.inf) -> Leg:
        orbit = self._climbs.aligned(self._climbs.ways_up(self._bottom, saddle)[0], self._slide[-1])[::-1]
        return self._direct(orbit[0], [orbit], ceiling)

    def _straight_to(self, end: int) -> Leg:
        """Where no chain of passes leads, as to a saddle that is no way out."""
        adjoins = self._bottom != NOWHERE and end != self._bottom and self._skeleton.flows_to[end, self._bottom]
        if adjoins and np.isfinite((leg := self._to_pass(end)).low):
            return leg
        point = self._climbs.atlas.symmetry.nearest(self._skeleton.components[end].point, self._point)
        inside = None if self.confinement.is_everything else self._climbs.copies_within(self.confinement, end)
        if inside is not None and len(inside):
            point = inside[norm(inside - self._point).argmin()]
        return self._direct(point, [])

    def _direct(self, end: Array, slides: Sequence[Array], ceiling: float = np.inf) -> Leg:
        """`slides` lead from the end down to where the start's own flow stops."""
        ends = np.array([self._point, end])
        if norm(end - self._point) <= self._climbs.atlas.tolerance:
            return Leg(ends, 0.0, 0.0)
        if not self.confinement.holds(end):
            return Leg(ends, np.inf, np.inf)
        flows = [rounded(self._slide, slide) for slide in slides if self.confinement.holds(slide).all()]
        ascent = Ascent(self._skeleton.law, self.confinement.basis, [*flows, ends]).finish(ceiling)
        self._searched = True
        return Leg(ascent.points if np.isfinite(ascent.action) else ends, ascent.action, ascent.low)


def journeys_from(costs: Costs, start: int | Array) -> Journeys | Trek:
    return Trek(costs, start) if isinstance(costs, Climbs) else Journeys(costs, start)
