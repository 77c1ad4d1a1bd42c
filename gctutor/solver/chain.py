"""SGD as a Markov chain on the points of a grid, and the questions that can be put to it.

From the grid point x_i, a step of SGD ends near x_j with some chance P_ij, or in the target with the chance a_i. The
target absorbs the chain. Conditioning on the first step turns u(x) = 1 + E u(x − ηG(x)) into the linear system

    T_i = 1 + Σ_j P_ij T_j

for the mean hitting times. Since a row's chances add up to one, that is also Σ_j P_ij (T_i − T_j) + a_i T_i = 1. This
form may be multiplied by any number, so the code keeps *weights* in proportion to the chances, and calls the right side
a *duration*. Each kind of noise has its own way to work out P, and they all give a `Chain`.

Other questions have the same equations. If a move's duration is replaced by its chance of ending in a chosen part of
the target, T becomes the chance of ending there: the committor. The transposed system counts the visits to each state.
In a chain with no target, the visits between two returns to one state are in proportion to the stationary law.

References
----------
Kemeny and Snell (1960), Finite Markov Chains, chapter 3: absorbing chains.
Kushner and Dupuis (2001), Numerical Methods for Stochastic Control Problems in Continuous Time, chapters 4 and 5:
the Markov chain approximation.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from gctutor.core.errors import GCTutorError
from gctutor.core.geometry import grid
from gctutor.core.inputs import Array, Indices, Mask
from gctutor.solver import gth, multifrontal
from gctutor.solver.lattice import GridLogs, Lattice
from gctutor.solver.multifrontal import MAX_WORK, Multifrontal
from gctutor.solver.problem import Problem

REFINEMENT = 2**0.5  # each grid's spacing is the last one's divided by this, which halves a second-order error
_LEAST_REFINEMENT = 1.17  # grids that are more alike than this say too little about the error
_WORK_POWER = 5  # a sparse chain's work was seen to grow like this power of the refinement, or a little slower
_LEAST_STAYING = 1e-3  # a point from which a smaller share of the moves ends on the grid is dropped


@dataclass(frozen=True, eq=False)
class Chain:
    """A state for each point that the lattice uses. Rows hold weights, which need not sum to one."""

    lattice: Lattice
    moves: gth.Band | csr_array  # the weight of going from each state to each other
    absorbed: Array  # the weight of arriving in the target
    won: Array  # the part of that which arrives in the goal
    durations: Array  # the steps that a move takes, times the row's total weight
    dropped: Mask | bool = False  # the states for which the chain has no answer
    order: int = 2  # the error of the discretisation falls like this power of the spacing
    in_steps: bool = True  # a move is one step. If not, it comes after an exponential wait

    @cached_property
    def log_mean_times(self) -> GridLogs:
        """ln E[τ] from each point."""
        return GridLogs(self.lattice, self._log_totals(self.durations), self.order)

    def log_committor(self) -> GridLogs:
        """ln of the chance, from each point, that the run ends in the goal."""
        return GridLogs(self.lattice, self._log_totals(self.won), self.order, cubic=True)

    def long_run(self, recurrent: Mask, home: int) -> Array:
        """The share of time in each state, for a chain with no target. `home` is one of the `recurrent` states."""
        source = np.zeros(len(recurrent))
        source[home] = 1
        absorbed = np.where(recurrent, source * self.durations, 1)  # runs end where they begin, so the flow balances
        factors = self.factors(absorbed)
        with np.errstate(all="ignore"):
            times = factors.visits(source) * self.durations
            longest = max(np.abs(factors.totals(self.durations)).max(), np.abs(times).max())
            if not longest < gth.LONGEST and self.sparse_moves.min() >= 0:
                log_visits = self._multifrontal.factors(absorbed, logs=True).visits(np.log(source), logs=True)
                times = np.exp(log_visits - log_visits.max()) * self.durations
            return times / times.sum()

    def recurrent_states(self, wells: Array) -> Mask:
        """Those to which runs from these points return for ever. They must be the same for all the points."""
        links = csr_array(self.sparse_moves > 0)
        starts: Indices = self.lattice.nearest(wells)
        reached = np.isfinite(dijkstra(links, indices=starts[starts >= 0], min_only=True))
        _, classes = connected_components(links, connection="strong")
        origins, ends = (classes[states] for states in links.nonzero())
        closed = np.setdiff1d(classes[reached & ~np.asarray(self.dropped)], origins[origins != ends])
        if len(closed) != 1:
            raise GCTutorError(
                f"There is no single long-run law: the noise is bounded, and SGD can never leave any of {len(closed)} "
                "separate regions (Assumption 3 fails). So where it stays depends on where it starts."
            )
        return classes == closed[0]

    def factors(self, absorbed: Array) -> gth.Factors | multifrontal.Factors:
        """These moves after elimination, if runs end with the weights `absorbed`."""
        if isinstance(self.moves, gth.Band):
            return gth.Factors(self.moves, absorbed)
        return self._multifrontal.factors(absorbed)

    def _log_totals(self, durations: Array) -> Array:
        """Banded GTH is the quicker, but only the multifrontal form works in logarithms."""
        if isinstance(self.moves, gth.Band):
            totals = self.factors(self.absorbed).totals(durations)
            if (totals < gth.LONGEST).all():
                logs = np.log(np.maximum(totals, 1 / gth.LONGEST))
            else:
                logs = self._multifrontal.log_totals(self.absorbed, durations, overflows=True)
        else:
            logs = self._multifrontal.log_totals(self.absorbed, durations)
        return np.where(self.dropped, np.nan, logs)

    @property
    def affordable_refinement(self) -> float | None:
        """By how much to divide the spacing next, or None if too little is affordable to learn anything from."""
        most = (MAX_WORK / max(self._multifrontal.work, 1)) ** (1 / _WORK_POWER)
        return min(most, REFINEMENT) if most > _LEAST_REFINEMENT else None

    @cached_property
    def sparse_moves(self) -> csr_array:
        return self.moves.sparse() if isinstance(self.moves, gth.Band) else self.moves

    @cached_property
    def _multifrontal(self) -> Multifrontal:
        return Multifrontal(self.lattice.cells, self.sparse_moves)


def absorbing_chain(problem: Problem, lattice: Lattice, moves: csr_array, order: int = 2) -> Chain:
    """Make the target absorb these moves in the plane. A move off the grid is drawn again. Overwrites `moves`."""
    dropped = np.zeros(len(lattice.cells), bool)
    while True:  # dropping a state takes moves away from its neighbours, which may then have to go too
        staying = moves @ ~dropped
        stranded = (staying < _LEAST_STAYING) & ~dropped
        if not stranded.any():
            break
        dropped |= stranded
    kept = ~dropped

    in_target = _share_in_target(problem, lattice)
    absorbed = moves @ (in_target * kept)
    won = moves @ (in_target * kept * problem.wins(lattice.points))
    from_kept = np.repeat(kept, np.diff(moves.indptr))
    not_absorbed = ((1 - in_target) * kept)[moves.indices]
    moves.data *= not_absorbed * from_kept
    moves.eliminate_zeros()
    return Chain(lattice, moves, np.where(kept, absorbed, 1), won * kept, np.where(kept, staying, 1), dropped, order)


def _share_in_target(problem: Problem, lattice: Lattice) -> Array:
    """The share of each point's cell that lies in the target. Cells on its edge are sampled on a finer grid."""
    target, delta, spacing = problem.target, problem.delta, lattice.spacing
    if target is None:
        return np.zeros(len(lattice.cells))
    if delta < spacing.min() / 4 and not target.radii.any():
        return _share_in_tiny_discs(problem, lattice)

    outside = target.distance(lattice.points) - delta
    shares = (outside < 0).astype(float)
    on_edge = np.abs(outside) < np.hypot(*spacing) / 2
    if on_edge.any():
        width = max(min(spacing.min(), delta) / 6, spacing.max() / 32)  # of a sample: 6 to 32 of them span a cell
        counts = np.ceil(spacing / width).astype(int)
        offsets = grid(np.outer(1 - 1 / counts, [-0.5, 0.5]), tuple(counts)).reshape(-1, 2)
        distances = target.distance(lattice.position(lattice.cells[on_edge, None] + offsets))
        before_near_edge = np.clip(0.5 + (delta - distances) / width, 0, 1)
        before_far_edge = np.clip(0.5 + (-delta - distances) / width, 0, 1)
        shares[on_edge] = (before_near_edge - before_far_edge).mean(axis=1)
    return shares


def _share_in_tiny_discs(problem: Problem, lattice: Lattice) -> Array:
    """A disc that is far smaller than a cell gives its area to the four nearest points, with bilinear weights."""
    shares = np.zeros(lattice.used.shape)
    area = np.pi * problem.delta**2 / lattice.spacing.prod()
    for place, corner in itertools.product(lattice.place(problem.centers), np.ndindex(2, 2)):
        cell = np.floor(place).astype(int) + corner
        if (cell >= 0).all() and (cell < shares.shape).all():
            shares[tuple(cell)] += area * np.prod(1 - np.abs(place - cell))
    return shares[lattice.used]
