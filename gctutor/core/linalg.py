"""Linear algebra on stacks of small vectors and matrices."""

import math

import numpy as np

from gctutor.core.compiling import cached
from gctutor.core.inputs import Array


def flat(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1])


def norm(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def dot(a: Array, b: Array) -> Array:
    return np.einsum("...i,...i->...", a, b)


def apply(matrices: Array, vectors: Array) -> Array:
    return vectors @ matrices.T if matrices.ndim == 2 else np.einsum("...ij,...j->...i", matrices, vectors)


def eigh(matrices: Array) -> tuple[Array, Array]:
    """`numpy.linalg.eigh` for a stack of matrices. The closed form for 2×2 is what keeps the lab responsive."""
    if matrices.shape[-1] != 2:
        return tuple(np.linalg.eigh(matrices))  # type: ignore[return-value]
    return _eigh_2x2(np.array(matrices, float, order="C"))  # a fresh array is always of one type to Numba


@cached(nogil=True, error_model="numpy")
def _eigh_2x2(matrices: Array) -> tuple[Array, Array]:
    """One Jacobi rotation. The values are not sorted."""
    values = np.zeros((len(matrices), 2))
    axes = np.zeros((len(matrices), 2, 2))
    for n in range(len(matrices)):
        a, b, c = matrices[n, 0, 0], matrices[n, 0, 1], matrices[n, 1, 1]
        tangent = 0.0
        if b != 0:
            ratio = (c - a) / (2 * b)
            tangent = math.copysign(1.0, ratio) / (abs(ratio) + math.hypot(1.0, ratio))
        cosine = 1 / math.hypot(1.0, tangent)
        values[n, 0], values[n, 1] = a - tangent * b, c + tangent * b
        axes[n, 0, 0], axes[n, 0, 1] = cosine, tangent * cosine
        axes[n, 1, 0], axes[n, 1, 1] = -tangent * cosine, cosine
    return values, axes
