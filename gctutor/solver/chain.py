"""SGD as a Markov chain on the points of a grid, and the questions that can be put to it.

From the grid point x_i, a step of SGD ends near x_j with some chance P_ij, or in the target with the chance a_i. The
target absorbs the chain. Conditioning on the first step turns u(x) = 1 + E u(x − ηG(x)) into the linear system

    T_i = 1 + Σ_j P_ij T_j

for the mean hitting times. Since a row's chances add up to one, that is also Σ_j P_ij (T_i − T_j) + a_i T_i = 1. This
form may be multiplied by any number, so the code keeps *weights* in proportion to the chances, and calls the right side
a *duration*. Each kind of noise has its own way to work out P, and they all give a `Chain`.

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

from gctutor.core.geometry import grid
from gctutor.core.inputs import Array, Mask
from gctutor.solver import gth
from gctutor.solver.lattice import GridTimes, Lattice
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
    durations: Array  # the steps that a move takes, times the row's total weight
    dropped: Mask | bool = False  # the states for which the chain has no answer
    order: int = 2  # the error of the discretisation falls like this power of the spacing

    @cached_property
    def log_mean_times(self) -> GridTimes:
        """ln E[τ] from each point. Banded GTH is the quicker, but only the multifrontal form works in logarithms."""
        if isinstance(self.moves, gth.Band):
            times = gth.mean_times(self.moves, self.absorbed, self.durations)
            if (times < gth.LONGEST).all():
                log_times = np.log(np.maximum(times, 1 / gth.LONGEST))
            else:
                log_times = self._multifrontal.log_times(overflows=True)
        else:
            log_times = self._multifrontal.log_times()
        return GridTimes(self.lattice, np.where(self.dropped, np.nan, log_times), self.order)

    def times_and_visits(self, sources: Array) -> tuple[Array, Array]:
        """The mean times, and the mean number of visits to each state by runs that start as `sources` says."""
        return self._multifrontal.times_and_visits(sources)

    @property
    def affordable_refinement(self) -> float | None:
        """By how much to divide the spacing next, or None if too little is affordable to learn anything from."""
        most = (MAX_WORK / max(self._multifrontal.work, 1)) ** (1 / _WORK_POWER)
        return min(most, REFINEMENT) if most > _LEAST_REFINEMENT else None

    @property
    def sparse_moves(self) -> csr_array:
        return self.moves.sparse() if isinstance(self.moves, gth.Band) else self.moves

    @cached_property
    def _multifrontal(self) -> Multifrontal:
        return Multifrontal(self.lattice.cells, self.sparse_moves, self.absorbed, self.durations)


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
    from_kept = np.repeat(kept, np.diff(moves.indptr))
    not_absorbed = ((1 - in_target) * kept)[moves.indices]
    moves.data *= not_absorbed * from_kept
    moves.eliminate_zeros()
    return Chain(lattice, moves, np.where(kept, absorbed, 1), np.where(kept, staying, 1), dropped, order)


def _share_in_target(problem: Problem, lattice: Lattice) -> Array:
    """The share of each point's cell that lies in the target. Cells on its edge are sampled on a finer grid."""
    target, delta, spacing = problem.target, problem.delta, lattice.spacing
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
    for place, corner in itertools.product(lattice.place(problem.target.centers), np.ndindex(2, 2)):
        cell = np.floor(place).astype(int) + corner
        if (cell >= 0).all() and (cell < shares.shape).all():
            shares[tuple(cell)] += area * np.prod(1 - np.abs(place - cell))
    return shares[lattice.used]
