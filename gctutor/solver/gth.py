"""The Grassmann–Taksar–Heyman (GTH) algorithm: mean times to absorption of a Markov chain, with no subtraction.

Let P_ij be the chance of a move from state i to state j, a_i that of absorption, and d_i the steps that a move takes.
The mean times solve

    T_i = d_i + Σ_j P_ij T_j.

Gaussian elimination would divide by 1 − P_kk, which loses a chance of 1e-89 to rounding. GTH gets the same number as
a sum, s_k = a_k + Σ_{j>k} P_kj, the chance of leaving k, once the states before k have been removed. Row k then says

    T_k = (d_k + Σ_{j>k} P_kj T_j) / s_k.

Putting that into each later row i removes state k, by sending each move into k onward:

    P_ij ← P_ij + P_ik P_kj / s_k,    a_i ← a_i + P_ik a_k / s_k,    d_i ← d_i + P_ik d_k / s_k.

At the end the same formula gives the times, from the last state back to the first.

Only positive numbers are added, so every result keeps its relative accuracy. A row may be scaled by any factor, and so
the code speaks of weights and not chances. This file is for chains that move only between states with nearby numbers,
whose matrix is banded.

References
----------
Grassmann, Taksar and Heyman (1985), Regenerative analysis and steady state distributions for Markov chains,
Operations Research 33, 1107–1116.
O'Cinneide (1993), Entrywise perturbation theory and error analysis for Markov chains, Numerische Mathematik 65,
109–120.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64
from scipy.sparse import csr_array

from gctutor.core.compiling import cached
from gctutor.core.inputs import Array, Indices
from gctutor.solver.lattice import TooFine

MAX_WORK = 6e9  # multiplications in one solution: a few seconds
MAX_ENTRIES = 4e7  # numbers in one dense array: 320 MB
LONGEST = 1e280  # steps. Beside times up to this, a chance that underflows (below 1e-308) cannot matter


class Band(NamedTuple):
    """A banded matrix of moves: ``weights[i, k]`` is the weight of going from state i to state i + ``offsets[k]``."""

    weights: Array
    offsets: Indices

    def sparse(self) -> csr_array:
        count = len(self.weights)
        states, diagonals = np.nonzero(self.weights)
        ends = states + self.offsets[diagonals]
        return csr_array((self.weights[states, diagonals], (states, ends)), shape=(count, count))


def require_affordable(states: float, below: float, above: float, building: float = 0) -> None:
    """For a band that reaches so far below and above the diagonal. `building` is the work of making one row."""
    work = states * (below * above + building)
    entries = states * (below + above)
    if not (work <= MAX_WORK and entries <= MAX_ENTRIES):
        raise TooFine.of(states, below + above)


class Factors:
    """A chain after elimination. Each question to it then costs one pass over the band, forwards and back."""

    def __init__(self, moves: Band, absorbed: Array) -> None:
        self._below = -int(moves.offsets.min())
        above = int(moves.offsets.max())
        self._band = np.zeros((len(absorbed), self._below + 1 + above))  # elimination fills in every diagonal
        self._band[:, self._below + moves.offsets] = moves.weights
        _eliminate(self._band, self._below, absorbed.copy())

    def totals(self, durations: Array) -> Array:
        """T from each state. It is not finite where absorption is impossible or the number overflows."""
        return _totals(self._band, self._below, durations.copy())

    def visits(self, sources: Array) -> Array:
        """The mean number of visits to each state, over its row's total weight, by runs that start at `sources`."""
        return _visits(self._band, self._below, sources.copy())


@cached(nogil=True, error_model="numpy")
def _eliminate(band: Array, below: int, absorbed: Array) -> None:
    """P_ij is ``band[i, below + j - i]``. This leaves s_k on the diagonal, P_kj / s_k after it and P_ik before it."""
    count = len(band)
    above = band.shape[1] - below - 1
    for k in range(count):
        onward = band[k, below + 1 :]
        leaving = absorbed[k] + onward.sum()
        band[k, below] = leaving
        if leaving > 0:
            onward /= leaving
            absorbed[k] /= leaving
        for i in range(k + 1, min(k + below + 1, count)):
            entering = band[i, below + k - i]
            if entering > 0:
                row = band[i, below + k - i + 1 :]
                for j in range(uint64(above)):  # unsigned, so that the loop vectorises
                    row[j] += entering * onward[j]
                absorbed[i] += entering * absorbed[k]


@cached(nogil=True, error_model="numpy", fastmath={"reassoc"})
def _totals(band: Array, below: int, times: Array) -> Array:
    """`times` comes in as the durations."""
    count = len(band)
    above = band.shape[1] - below - 1
    for k in range(count):  # add the time spent in the states that were removed before k
        first = max(k - below, 0)
        times[k] = (times[k] + _dot(band[k, below + first - k : below], times[first:k])) / band[k, below]
    for k in range(count - 1, -1, -1):  # substitute back: state k now leads only to later states
        later = times[k + 1 : k + 1 + above]
        times[k] += _dot(band[k, below + 1 :], later)
    return times


@cached(nogil=True, fastmath={"reassoc"})
def _dot(weights: Array, values: Array) -> float:
    """A weight of zero counts for nothing, even if its value is infinite."""
    total = 0.0
    for j in range(uint64(len(values))):
        total += weights[j] * values[j] if weights[j] > 0 else 0.0
    return total


@cached(nogil=True, error_model="numpy")
def _visits(band: Array, below: int, visits: Array) -> Array:
    """The transpose of `_totals`. `visits` comes in as the sources."""
    count = len(band)
    above = band.shape[1] - below - 1
    for k in range(count):  # runs that start at k go on to later states
        for j in range(1, min(above + 1, count - k)):
            visits[k + j] += visits[k] * band[k, below + j]
    for k in range(count - 1, -1, -1):  # and come back to earlier ones
        visits[k] /= band[k, below]
        for j in range(1, min(below, k) + 1):
            visits[k - j] += visits[k] * band[k, below - j]
    return visits
