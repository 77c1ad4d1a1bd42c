"""The costs between the components that a search found: nothing down an orbit, and an `Ascent` up it.

Each component stands for all its copies. If the noise shares the symmetry, that is exact for the time to reach any
copy of a target.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import pairwise

import numpy as np
from tqdm.auto import tqdm

from gctutor.core.errors import warn
from gctutor.core.geometry import spread
from gctutor.core.inputs import Array
from gctutor.core.progress import progress_bar
from gctutor.landscapes.landscape import search_of
from gctutor.landscapes.stationary import StationaryPoints as Atlas
from gctutor.landscapes.stationary.symmetry import MAX_COPIES, moved
from gctutor.theory.cycles import Edge
from gctutor.theory.routes.costs import Costs, shortest
from gctutor.theory.routes.explored.ascent import Ascent
from gctutor.theory.routes.explored.confinement import Confinement
from gctutor.theory.routes.legs import Legs
from gctutor.theory.routes.skeleton import Skeleton, chain
from gctutor.theory.routes.table import LegTable

_BUDGET, _PITTANCE = 80.0, 1.5  # of work: for all the paths, and for each that is wanted once that is spent
_LIMIT = 140.0  # of work. Then every path is left as it is, and is in doubt
_STAGE = 0.05  # of work that a stage takes beside Newton's method, mostly to rebuild the graph
_SKEW = 0.3  # no climb is expected to cost less than this share of what the widest Gaussian on its way would charge


class Climbs(Costs):
    def __init__(self, skeleton: Skeleton, atlas: Atlas) -> None:
        self.atlas, self._ascents = atlas, dict[Edge, list[Ascent]]()
        self._bar: tqdm | None = None
        self._work = 0.0
        self.confinement = cache(lambda i: Confinement.of(skeleton.law, skeleton.components[i].point))
        joined, rises = skeleton.joined, skeleton.potential - skeleton.potential[:, None]
        bottoms = skeleton.flows_to & skeleton.is_minimum
        ways_out = bottoms.T & (bottoms.sum(axis=1) > 1)  # a saddle that leads only back to one minimum is none
        known, pending = joined | (joined.T & skeleton.reversible), ways_out & (not skeleton.reversible)
        LegTable.__init__(self, Legs(skeleton), np.maximum(rises, 1e-300) * ~joined, known, pending)
        self.is_symmetric = self._shares_symmetry()
        if not self.is_symmetric:
            warn(
                "The noise does not share the symmetries of f, so the copies of a trap are not equally deep. "
                "Each cost is for one copy, and an energy may be off either way."
            )

    def _shares_symmetry(self) -> bool:
        law, generators = self.skeleton.law, self.atlas.symmetry.generators
        x = spread(self.skeleton.landscape.box, 4, skip=1)
        p = np.random.default_rng(0).normal(size=x.shape) / law.scale
        return all(np.allclose(law.value(moved(x, g), moved(p, g)), law.value(x, p), rtol=1e-7) for g in generators)

    @contextmanager
    def watched(self) -> Iterator[None]:
        with progress_bar(int(self._pending.sum()), "paths") as self._bar:
            try:
                yield
            finally:
                self._bar = None

    def refine(self, edges: Iterable[Edge]) -> bool:
        todo = [edge for edge in dict.fromkeys(edges) if self._pending[edge]]
        if todo and self._work > _LIMIT:
            todo = [(i, j) for i, j in np.argwhere(self._pending).tolist()]
        for edge in todo:
            if edge in self._ascents:
                self._advance(min(self._ascents[edge], key=lambda ascent: ascent.action))
            else:
                self._ascents[edge] = self._begun(*edge)
            self._record(edge)
            if self._bar is not None:
                self._bar.update(not self._pending[edge])
        self.version += bool(todo)
        return bool(todo)

    def _advance(self, ascent: Ascent) -> None:
        before, hurried = ascent.newton.work, self._work > _BUDGET
        if hurried:
            ascent.newton.allowance = _PITTANCE if self._work <= _LIMIT else -np.inf
        ascent.advance()
        while hurried and not ascent.done:
            ascent.advance()
        self._work += ascent.newton.work - before + _STAGE

    def rule_out(self) -> None:
        """Gives every climb its first bound, which is infinite for those that leave the noise's subspace."""
        self.refine((i, j) for i, j in np.argwhere(self._pending).tolist() if (i, j) not in self._ascents)

    def lead_to(self, starts: Sequence[int], ends: Sequence[int]) -> bool:
        """Whether some end can be reached from every start. It works out only the climbs that show it."""
        while True:
            first = np.where(np.isin(range(self.skeleton.size), ends), 0, np.inf)
            distances, following = shortest(self._matrix.T, first)
            if np.isinf(distances[list(starts)]).any():
                return False
            if not self.refine(edge for start in starts for edge in pairwise(chain(following, start)[::-1])):
                return True

    def _record(self, edge: Edge) -> None:
        if not (ascents := self._ascents[edge]):
            self._matrix[edge], self._pending[edge] = np.inf, False
            return
        best, low = min(ascents, key=lambda ascent: ascent.action), min(ascent.low for ascent in ascents)
        self._matrix[edge], self._pending[edge] = max(best.action, self._floor[edge]), not best.done
        if best.done:
            self._paths[edge] = best.points
            if low < best.action:
                self._doubts[edge] = low

    def _begun(self, lower: int, upper: int) -> list[Ascent]:
        """One for each way up that the noise does not rule out."""
        skeleton, bottom, ascents = self.skeleton, self.skeleton.components[lower], []
        # A run that has rested at a minimum is held in its subspace, and a further saddle may lead out of that.
        if (skeleton.joined[upper] & ~skeleton.is_minimum).any() and not self.confinement(lower).is_everything:
            return []
        for line in self.ways_up(lower, upper):
            confinement = Confinement.of(skeleton.law, line[0]) if bottom.degenerate else self.confinement(lower)
            if confinement.holds(line).all():
                widest = np.linalg.eigvalsh(skeleton.law.moments(line[:: len(line) // 8 + 1])[1]).max()
                bound = _SKEW * 2 * (skeleton.components[upper].value - bottom.value) / widest
                ascents.append(Ascent(skeleton.law, confinement.basis, [line], bound))
        return ascents

    def ways_up(self, lower: int, upper: int) -> list[Array]:
        """The flow reversed, along each of the upper component's orbits that leads to the lower one."""
        skeleton, lines = self.skeleton, []
        for step in np.flatnonzero(skeleton.joined[upper] & skeleton.flows_to[:, lower]).tolist():
            for orbit in skeleton.orbits[upper, step]:
                below = skeleton.components[lower].point[None] if step == lower else self.ways_up(lower, step)[0]
                lines.append(np.vstack([below[:-1], self.aligned(orbit[::-1], below[-1])]))
        return lines

    def aligned(self, line: Array, start: Array) -> Array:
        """The copy of a polyline that begins nearest to `start`."""
        return moved(line, self.atlas.symmetry.towards(line[0], start))

    def path(self, i: int, j: int) -> Array:
        if (i, j) in self._paths:
            return self._paths[i, j]
        return self.skeleton.orbits[i, j][0] if self.skeleton.joined[i, j] else self.skeleton.orbits[j, i][0][::-1]

    def tilt(self, i: int, j: int) -> tuple[Array, Array, Array]:
        return min(self._ascents[i, j], key=lambda ascent: ascent.action).tilt()

    def copies_within(self, confinement: Confinement, j: int) -> Array | None:
        """The copies of a component that lie in the subspace, or None if that cannot be told."""
        component = self.skeleton.components[j]
        if component.degenerate:
            return None
        if self.is_symmetric and self.confinement(j).dim > confinement.dim:  # its own subspace would lie inside
            return component.points[:0]
        if component.copies > MAX_COPIES:
            return None
        copies = self.atlas.symmetry.copies(component.point, self.atlas.tolerance)
        return copies[confinement.holds(copies)]

    def why_sealed(self, i: int, goals: Iterable[int]) -> str:
        """The proof that no copy of any goal can be reached from a component, or "" if there is none."""
        confinement = self.confinement(i)
        if confinement.is_everything:
            return ""
        inside = (self.copies_within(confinement, j) for j in goals)
        sealed = confinement.dim == 0 or all(copies is not None and len(copies) == 0 for copies in inside)
        return confinement.explain(self.skeleton.components[i].name) if sealed else ""


def costs_for(skeleton: Skeleton) -> Costs:
    atlas = search_of(skeleton.landscape) if skeleton.components else None
    return Climbs(skeleton, atlas) if atlas else Costs(skeleton)
