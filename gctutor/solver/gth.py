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


def mean_times(moves: Band, absorbed: Array, durations: Array) -> Array:
    """T from each state. It is infinite where absorption is impossible or the number overflows."""
    below = -int(moves.offsets.min())
    above = int(moves.offsets.max())
    band = np.zeros((len(absorbed), below + 1 + above))  # elimination fills in every diagonal
    band[:, below + moves.offsets] = moves.weights
    return _gth(band, below, absorbed.copy(), durations.copy())


@cached(nogil=True, error_model="numpy")
def _gth(band: Array, below: int, absorbed: Array, durations: Array) -> Array:
    """P_ij is ``band[i, below + j - i]``. Overwrites its arguments."""
    count = len(band)
    above = band.shape[1] - below - 1

    for k in range(count):  # eliminate state k
        onward = band[k, below + 1 :]
        leaving = absorbed[k] + onward.sum()
        if leaving > 0:
            onward /= leaving
            absorbed[k] /= leaving
        durations[k] /= leaving
        for i in range(k + 1, min(k + below + 1, count)):
            entering = band[i, below + k - i]
            if entering > 0:
                row = band[i, below + k - i + 1 :]
                for j in range(uint64(above)):  # unsigned, so that the loop vectorises
                    row[j] += entering * onward[j]
                absorbed[i] += entering * absorbed[k]
                durations[i] += entering * durations[k]

    times = durations
    for k in range(count - 1, -1, -1):  # substitute back: state k now leads only to later states
        for j in range(1, min(above + 1, count - k)):
            if band[k, below + j] > 0:
                times[k] += band[k, below + j] * times[k + j]
    return times
