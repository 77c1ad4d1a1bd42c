"""The multifrontal method: GTH elimination (see `gth.py`) for a sparse chain on a grid in the plane.

The order is George's nested dissection. A separator, which is a strip of the grid that no move crosses, cuts it in
two. Each half is eliminated first, in the same way, and the separator last. The states that go together make a front.
With the later states that they touch they fill a small dense matrix, so matrix products do the work:

                 own   receivers   absorbed, duration
        own       A        B              b
        senders   C        D              d

Eliminating the front's own states turns (B, b) into the exits X, which say where each leads on leaving the front. The
Schur complement (D, d) + C X is the update matrix, which is added into the parent front. As in `gth.py`, the chance of
leaving a state is the sum of the chances of going elsewhere, and never 1 − P_ii.

References
----------
George (1973), Nested dissection of a regular finite element mesh, SIAM Journal on Numerical Analysis 10, 345–363.
Duff and Reid (1983), The multifrontal solution of indefinite sparse symmetric linear equations, ACM Transactions on
Mathematical Software 9, 302–325.
Liu (1992), The multifrontal method for sparse matrix solution: theory and practice, SIAM Review 34, 82–109.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import logsumexp

from gctutor.core.compiling import cached
from gctutor.core.inputs import Array, Indices
from gctutor.solver.gth import LONGEST, MAX_ENTRIES
from gctutor.solver.lattice import TooFine

MAX_WORK = 1.8e10  # multiplications in one solution: about two seconds
MAX_MOVES = 1.2e7  # entries in the matrix of moves: 150 MB, of which there are three copies
_COST_OF_LOGS = 20  # adding two numbers by their logarithms takes as long as at least this many multiplications
_SMALLEST_CUT = 100  # states. For fewer, one dense front is quicker than a further cut
_SMALLEST_PRODUCT = 16  # rows. For fewer, plain loops are quicker than a matrix product


class Front(NamedTuple):
    """The states `first` to `last` − 1, which are eliminated together, and the later states that they then touch."""

    first: int
    last: int
    senders: Indices  # which move into the front
    receivers: Indices  # which the front moves to
    children: int  # how many earlier fronts hand their update matrices to this one

    @property
    def own(self) -> slice:
        return slice(self.first, self.last)

    @property
    def size(self) -> int:
        return self.last - self.first

    @property
    def work(self) -> float:
        """The multiplications that eliminating it takes."""
        size = self.size
        return float(size * (size / 2 + len(self.senders)) * (size / 2 + len(self.receivers)) + size**3 / 4)

    @property
    def entries(self) -> float:
        return float((self.size + len(self.senders)) * (self.size + len(self.receivers)))


class _Stage(NamedTuple):
    """What is kept of an eliminated front."""

    front: Front
    exits: Array  # the chance that each own state leads to each receiver
    entering: Array  # the weights C with which the senders enter
    stays: Array  # the visits from each own state to each other, before the front is left


class Factors(NamedTuple):
    """A chain after elimination, with the same questions as `gth.Factors`. It may hold logarithms throughout."""

    stages: list[_Stage]
    order: Indices
    rank: NDArray[np.int32]  # the inverse of the order

    def totals(self, durations: Array) -> Array:
        times = durations[self.order]
        for front, _, entering, stays in self.stages:
            times[front.own] = stays @ times[front.own]
            times[front.senders] += entering @ times[front.own]
        for front, exits, _, _ in reversed(self.stages):
            times[front.own] += exits @ times[front.receivers]
        return times[self.rank]

    def visits(self, sources: Array, logs: bool = False) -> Array:
        add, multiply = (np.logaddexp, _log_product) if logs else (np.add, np.matmul)
        visits = sources[self.order]
        for front, exits, _, _ in self.stages:
            visits[front.receivers] = add(visits[front.receivers], multiply(visits[front.own], exits))
        for front, _, entering, stays in reversed(self.stages):
            entries = add(visits[front.own], multiply(visits[front.senders], entering))
            visits[front.own] = multiply(entries, stays)
        return visits[self.rank]


def _log_product(vector: Array, matrix: Array) -> Array:
    """Of a vector and a matrix, all in logarithms."""
    return logsumexp(vector[:, None] + matrix, axis=0) if len(vector) else np.full(matrix.shape[1], -np.inf)


class Multifrontal:
    """A plan for solving a chain. Making it is cheap, and raises `TooFine` if carrying it out would not be."""

    def __init__(self, cells: Indices, moves: csr_array) -> None:
        """`cells` are the states' places on the grid. The other arguments of this class are as in `Chain`."""
        self._order, tree = _nested_dissection(moves, cells)
        self._rank = np.argsort(self._order).astype(np.int32)
        rows = moves[self._order]
        renumbered = rows.data, self._rank[rows.indices], rows.indptr.astype(np.int32)
        self._outward = csr_array(renumbered, shape=rows.shape)
        self._inward = csr_array(self._outward.T)
        self._fronts = _fronts(self._outward, self._inward, tree)
        self.work = sum(front.work for front in self._fronts)
        self._require(self.work <= MAX_WORK and max(front.entries for front in self._fronts) <= MAX_ENTRIES)

    def log_totals(self, absorbed: Array, durations: Array, overflows: bool = False) -> Array:
        """ln of the mean times: infinite where absorption is not certain, and nan where a time came out negative.

        If some time overflows, or is known to, logarithms are used: a chance too small for a float may lead there.
        """
        ends = np.column_stack([absorbed, durations])
        with np.errstate(all="ignore"):
            if not overflows:
                times = self._substitute_back([(front, exits.copy()) for front, exits, _ in self._eliminate(ends)])
                if (times < LONGEST).all() or (self._outward.data < 0).any():  # a negative weight has no logarithm
                    return np.log(np.where(np.abs(times) < LONGEST, times, np.nan))
            eliminated = [(front, exits.copy()) for front, exits, _ in self._eliminate(ends, logs=True)]
            return self._substitute_back_in_logs(eliminated)

    def factors(self, absorbed: Array, logs: bool = False) -> Factors:
        """For many questions to one chain, or for visits. It takes about twice the memory of `log_totals`."""
        ends = np.column_stack([absorbed, np.zeros(len(absorbed))])
        stages = []
        with np.errstate(all="ignore"):
            for front, rows, entering in self._eliminate(ends, logs, count_visits=True):
                exits, _, stays = np.split(rows, len(front.receivers) + np.array([0, 2]), axis=1)
                stages.append(_Stage(front, exits.copy(), entering.copy(), stays.copy()))
        return Factors(stages, self._order, self._rank)

    def _eliminate(
        self, ends: Array, logs: bool = False, count_visits: bool = False
    ) -> Iterator[tuple[Front, Array, Array]]:
        """Each front in turn, with its exits X and the weights C with which later states enter it.

        `ends` has two columns, for absorption and for the time. X has a column for each receiver, then those two, and
        if asked one for the visits to each own state.
        """
        self._require(not logs or self.work * _COST_OF_LOGS <= MAX_WORK)
        ends = ends[self._order]
        row_of = np.zeros(len(self._order), np.intp)  # in the present front's matrix, by state
        column_of = np.zeros(len(self._order), np.intp)
        outward = self._outward.indptr, self._outward.indices, self._outward.data
        inward = self._inward.indptr, self._inward.indices, self._inward.data
        updates: list[tuple[Front, Array]] = []  # a stack, since children come just before their parent
        for front in self._fronts:
            own = np.arange(front.first, front.last)
            size = front.size
            rows = np.concatenate([own, front.senders])
            columns = np.concatenate([own, front.receivers])
            row_of[rows] = np.arange(len(rows))
            column_of[columns] = np.arange(len(columns))
            width = len(columns) + 2

            # Assemble the frontal matrix from the chain's own moves and the children's updates.
            matrix = np.zeros((len(rows), width + size * count_visits))
            _scatter(matrix, *outward, front.first, front.last, front.first, column_of, False)
            _scatter(matrix, *inward, front.first, front.last, front.last, row_of, True)
            matrix[:size, width - 2 : width] = ends[front.own]
            if count_visits:
                matrix[:size, width:] = np.eye(size)
            if logs:
                matrix = np.log(matrix)
            for _ in range(front.children):
                child, update = updates.pop()
                places = np.concatenate([column_of[child.receivers], [width - 2, width - 1]])
                _extend_add(matrix, row_of[child.senders], places, update, logs)

            entering = matrix[size:, :size]
            if logs:
                entering = entering.copy()  # which this form of the elimination overwrites
                _gth_in_logs(matrix, size, width - 1)
                update = matrix[size:, size:width].copy()
            else:
                _blocked_gth(matrix, 0, size, width - 1)
                update = entering @ matrix[:size, size:width]
                update += matrix[size:, size:width]
            updates.append((front, update))
            yield front, matrix[:size, size:], entering

    def _substitute_back(self, eliminated: list[tuple[Front, Array]]) -> Array:
        times = np.empty(len(self._order))
        for front, exits in reversed(eliminated):
            chances, durations = exits[:, :-2], exits[:, -1]
            times[front.own] = chances @ times[front.receivers] + durations
        return times[self._rank]

    def _substitute_back_in_logs(self, eliminated: list[tuple[Front, Array]]) -> Array:
        times = np.empty(len(self._order))
        for front, exits in reversed(eliminated):
            chances, durations = exits[:, :-2], exits[:, -1]
            terms = np.where(chances > -np.inf, chances + times[front.receivers], -np.inf)
            times[front.own] = np.logaddexp.reduce(np.column_stack([terms, durations]), axis=1)
        return times[self._rank]

    def _require(self, affordable: bool) -> None:
        if not affordable:
            raise TooFine.of(len(self._order), self._outward.nnz / len(self._order))


# The order of elimination.


def _nested_dissection(moves: csr_array, cells: Indices) -> tuple[Indices, list[tuple[int, int]]]:
    """The states in order, and each front's number of states and of children."""
    bounds = np.tile(cells, (4, 1, 1))
    _widen(bounds, moves.indptr.astype(np.intp), moves.indices.astype(np.int32, copy=False), cells)
    lowest_end, highest_end, lowest_link, highest_link = bounds
    groups: list[tuple[Indices, int]] = []

    def separators(states: Indices) -> Iterator[tuple[Array, Array]]:
        """Ways to cut at the median of an axis: which states make the separator, and which lie to the left."""
        for axis in range(cells.shape[1]):
            places = cells[states, axis]
            middle = np.partition(places, len(places) // 2)[len(places) // 2]
            left = places < middle
            if left.any():
                moves_across = np.where(left, highest_end[states, axis] >= middle, lowest_end[states, axis] < middle)
                yield moves_across, left
                yield left & (highest_link[states, axis] >= middle), left
                yield ~left & (lowest_link[states, axis] < middle), left

    def dissect(states: Indices) -> None:
        cuts = list(separators(states)) if len(states) > _SMALLEST_CUT else []
        if not cuts:
            groups.append((states, 0))
            return
        separator, left = min(cuts, key=lambda cut: np.count_nonzero(cut[0]))
        halves = [states[side & ~separator] for side in (left, ~left) if (side & ~separator).any()]
        for half in halves:
            dissect(half)
        groups.append((states[separator], len(halves)))

    dissect(np.arange(len(cells)))
    order = np.concatenate([states for states, _ in groups])
    return order, [(len(states), children) for states, children in groups]


@cached(nogil=True)
def _widen(bounds: Indices, starts: Indices, ends: Indices, cells: Indices) -> None:
    """To the least and greatest coordinates that each state moves to, and then that it is linked to either way."""
    for i in range(len(cells)):
        for entry in range(starts[i], starts[i + 1]):
            j = np.intp(ends[entry])
            for axis in range(cells.shape[1]):
                for kind, state, other in ((0, i, j), (2, i, j), (2, j, i)):
                    bounds[kind, state, axis] = min(bounds[kind, state, axis], cells[other, axis])
                    bounds[kind + 1, state, axis] = max(bounds[kind + 1, state, axis], cells[other, axis])


def _fronts(outward: csr_array, inward: csr_array, tree: list[tuple[int, int]]) -> list[Front]:
    """The symbolic factorisation. `outward` is the matrix of moves in the new order, and `inward` its transpose."""
    fronts: list[Front] = []
    orphans: list[Front] = []
    first = 0
    for size, count in tree:
        last = first + size
        children = [orphans.pop() for _ in range(count)]
        senders = _later_states(inward, first, last, [child.senders for child in children])
        receivers = _later_states(outward, first, last, [child.receivers for child in children])
        fronts.append(Front(first, last, senders, receivers, count))
        orphans.append(fronts[-1])
        first = last
    return fronts


def _later_states(matrix: csr_array, first: int, last: int, inherited: list[Indices]) -> Indices:
    """Those from `last` on that the rows `first` to `last` − 1 touch, or that their children did."""
    touched = np.zeros(matrix.shape[0], bool)
    touched[matrix.indices[matrix.indptr[first] : matrix.indptr[last]]] = True
    for states in inherited:
        touched[states] = True
    return last + np.flatnonzero(touched[last:])


# GTH within one front.


def _blocked_gth(matrix: Array, first: int, last: int, chances: int) -> None:
    """Make the rows `first` to `last` − 1 lead straight to later columns, of which those below `chances` are moves."""
    if last - first <= _SMALLEST_PRODUCT:
        _gth(matrix, first, last, chances)
        return
    middle = (first + last) // 2
    upper, lower = slice(first, middle), slice(middle, last)
    _blocked_gth(matrix, first, middle, chances)
    matrix[lower, middle:] += matrix[lower, upper] @ matrix[upper, middle:]
    _blocked_gth(matrix, middle, last, chances)
    matrix[upper, last:] += matrix[upper, lower] @ matrix[lower, last:]


@cached(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _gth(matrix: Array, first: int, last: int, chances: int) -> None:
    for k in range(first, last):
        onward = matrix[k, k + 1 :]
        leaving = 0.0
        for j in range(chances - k - 1):
            leaving += onward[j]
        for j in range(len(onward)):
            onward[j] /= leaving
        for i in range(first, last):
            entering = matrix[i, k]
            row = matrix[i, k + 1 :]
            if i != k and entering != 0:
                for j in range(len(onward)):
                    row[j] += entering * onward[j]


@cached(nogil=True, error_model="numpy")
def _gth_in_logs(matrix: Array, size: int, chances: int) -> None:
    for k in range(size):
        onward = matrix[k, k + 1 :]
        leaving = -np.inf
        for chance in matrix[k, k + 1 : chances]:
            leaving = _log_sum(leaving, chance)
        if leaving == -np.inf:  # the state is never left, so a run ends here, and what it gathers has no limit
            matrix[k, chances - 1] = 0
            if matrix[k, chances] > -np.inf:
                matrix[k, chances] = np.inf
        else:
            for j in range(len(onward)):
                onward[j] -= leaving
        for i in range(len(matrix)):
            entering = matrix[i, k]
            row = matrix[i, k + 1 :]
            if i != k and entering > -np.inf:
                for j in range(len(onward)):
                    row[j] = _log_sum(row[j], entering + onward[j])


@cached(inline="always")
def _log_sum(a: float, b: float) -> float:
    high, gap = max(a, b), abs(a - b)
    return high + np.log(1 + np.exp(-gap)) if gap < 25 else high  # a term below e^−25 of the sum is left out


@cached(nogil=True)
def _scatter(
    matrix: Array,
    starts: Indices,
    others: Indices,
    weights: Array,
    first: int,
    last: int,
    least: int,
    place: Indices,
    transpose: bool,
) -> None:
    """Copy rows of a sparse matrix, from the column `least` on, to the front's first rows or its first columns."""
    for state in range(first, last):
        for entry in range(starts[state], starts[state + 1]):
            if others[entry] >= least:
                i, j = state - first, place[others[entry]]
                matrix[(j, i) if transpose else (i, j)] += weights[entry]


@cached(nogil=True)
def _extend_add(matrix: Array, rows: Indices, columns: Indices, update: Array, logs: bool) -> None:
    """Add a child's update matrix into these rows and columns of its parent's."""
    for i in range(len(rows)):
        row = matrix[rows[i]]
        for j in range(len(columns)):
            row[columns[j]] = _log_sum(row[columns[j]], update[i, j]) if logs else row[columns[j]] + update[i, j]
