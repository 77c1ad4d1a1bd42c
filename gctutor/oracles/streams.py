"""Random numbers for the compiled kernel: one xoshiro256++ stream for each run, and a ziggurat for normals.

A run's numbers depend on its own stream alone, so not on which lane, thread or machine it is given to.
The generator is Blackman and Vigna's (2021); the ziggurat is Marsaglia and Tsang's (2000).
"""

import math

import numpy as np
from numba import njit, uint64
from numpy.typing import NDArray
from scipy.optimize import brentq

from gctutor._inputs import Array
from gctutor.landscapes.program import STRIDE

Words = NDArray[np.uint64]  # rows STRIDE apart: four of state, then one for the latest output

_LAYERS = 1024


def _ziggurat() -> Array:
    """Right edges of equal-area layers under exp(-x²/2), widest first. The first layer includes the tail."""

    def stack(tail: float) -> tuple[list[float], float]:
        height = math.exp(-(tail**2) / 2)
        area = tail * height + math.sqrt(math.pi / 2) * math.erfc(tail / math.sqrt(2))
        edges = [area / height, tail]
        while (height := height + area / edges[-1]) < 1 and len(edges) < _LAYERS:
            edges.append(math.sqrt(-2 * math.log(height)))
        return edges, height - 1 + _LAYERS - len(edges)

    return np.array([*stack(brentq(lambda tail: stack(tail)[1], 3.5, 4.5, xtol=1e-15))[0], 0.0])


_EDGES = _ziggurat()
_HEIGHTS = np.exp(-(_EDGES**2) / 2)


@njit(inline="always")
def _word(state: Words, k: int) -> int:
    a, b, c, d = state[k], state[k + STRIDE], state[k + 2 * STRIDE], state[k + 3 * STRIDE]
    total = a + d
    result = ((total << uint64(23)) | (total >> uint64(41))) + a
    c ^= a
    d ^= b
    state[k], state[k + STRIDE] = a ^ d, b ^ c
    state[k + 2 * STRIDE], state[k + 3 * STRIDE] = c ^ (b << uint64(17)), (d << uint64(45)) | (d >> uint64(19))
    return result


@njit(cache=True, error_model="numpy")
def uniform(state: Words, k: int) -> float:
    """The next number in (0, 1) from lane k."""
    return (np.int64(_word(state, k) >> uint64(12)) + 0.5) * 2.0**-52


@njit(inline="always")
def _candidate(word: int) -> tuple[int, float]:
    """A layer from the low ten bits, and a signed position in it from the high 53."""
    layer = word & uint64(_LAYERS - 1)
    return layer, (np.int64(word) >> 11) * 2.0**-52 * _EDGES[layer]


@njit(cache=True, error_model="numpy")
def _overhang(state: Words, k: int, layer: int, z: float) -> float:
    """Finish a draw that fell outside its layer's inner rectangle, as one in 230 do."""
    while abs(z) >= _EDGES[layer + uint64(1)]:
        if layer == 0:
            while True:
                excess = -math.log(uniform(state, k)) / _EDGES[1]
                if -2 * math.log(uniform(state, k)) > excess * excess:
                    return math.copysign(_EDGES[1] + excess, z)
        low, high = _HEIGHTS[layer], _HEIGHTS[layer + uint64(1)]
        if low + uniform(state, k) * (high - low) < math.exp(-z * z / 2):
            break
        layer, z = _candidate(_word(state, k))
    return z


@njit(inline="always")
def normals(state: Words, block: Array, row: int, lanes: int) -> None:
    """Fill a row of the block with one standard normal from each lane's stream."""
    for k in range(lanes):
        state[k + 4 * STRIDE] = _word(state, k)
    offset = uint64(row * STRIDE)
    for k in range(lanes):
        layer, z = _candidate(state[k + 4 * STRIDE])
        if abs(z) >= _EDGES[layer + uint64(1)]:
            z = _overhang(state, k, layer, z)
        block[offset + uint64(k)] = z
