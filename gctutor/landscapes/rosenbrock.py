"""The arithmetic of one step of the gradient flow, by an adaptive exponential Rosenbrock method of order 3.

It is compiled, since a census takes about a hundred steps in turn and the lab takes a census for each edit.
Arrays have a row for each flow. `rates` and `axes` are the Hessian's eigenvalues and eigenvectors.

References
----------
M. Hochbruck, A. Ostermann and J. Schweitzer (2009), Exponential Rosenbrock-type methods, SIAM J. Numer. Anal. 47,
786-803. This is their exprb32.
"""

import numpy as np

from gctutor.core.compiling import cached
from gctutor.core.inputs import Array, Mask

ERROR = 120  # the error allowed in a step, in tolerances times the local length
_STRIDE = 0.14  # the longest step, as a fraction of the local length
_IDLE = 1e-9  # of the local length: a step too short to see
_HASTE = 1e3  # how much the time step grows after a step too short to see
_FIRST_STEP = 4e-3  # of the local length
_ON_RIDGE = 1e-10  # of the local length: a flow is this near a ridge only by symmetry, and then it stays on it
_MOST_ERROR = 0.1  # of a step's own length, however short it is
_SAFETY, _LEAST_FACTOR, _MOST_FACTOR = 0.8, 0.2, 4.0  # the customary margin and limits in resizing a time step
_INTO_BUMP = 0.3  # of its radius: how far one step may go into a bump, so that it takes several to cross it
_SERIES = 1e-3  # below this, the φ functions lose less to their series than to cancellation


@cached(nogil=True, error_model="numpy")
def predict(
    gradient: Array, rates: Array, axes: Array, grain: Array, scale: Array, units: Array, time: Array
) -> tuple[Array, Array, Array]:
    """The slopes along the axes, the moves that are exact for a quadratic f, and the weights for `correct`.

    Two arguments change in place. An infinite `time` becomes a first time step, and each is cut to two e-folds of the
    fastest growth. `rates` changes sign along a ridge.
    """
    count, dim = gradient.shape
    along, move, weights = np.zeros((count, dim)), np.zeros((count, dim)), np.zeros((count, dim))
    for n in range(count):
        finest, speed, growth = np.inf, 0.0, 0.0
        for i in range(dim):
            finest = min(finest, max(grain[n], _ON_RIDGE * scale[n]) * units[i])
            speed = max(speed, abs(gradient[n, i] / units[i]))
            for k in range(dim):
                along[n, k] += axes[n, i, k] * gradient[n, i]
        for k in range(dim):
            if abs(along[n, k]) <= -rates[n, k] * finest:  # on a ridge
                rates[n, k] = -rates[n, k]
            growth = max(growth, -rates[n, k])
        if time[n] == np.inf:
            time[n] = _FIRST_STEP * scale[n] / speed
        if growth > 0:
            time[n] = min(time[n], 2 / growth)
        for k in range(dim):
            z = -time[n] * rates[n, k]
            if abs(z) < _SERIES:
                phi1, phi3 = 1 + z / 2 + z * z / 6, 1 / 6
            else:
                phi1 = np.expm1(z) / z
                phi3 = ((phi1 - 1) / z - 0.5) / z
            weights[n, k] = 2 * time[n] * phi3
            for i in range(dim):
                move[n, i] -= axes[n, i, k] * (time[n] * phi1 * along[n, k])
    return along, move, weights


@cached(nogil=True, error_model="numpy")
def correct(change: Array, hessian: Array, axes: Array, move: Array, weights: Array) -> Array:
    """What to add to each move, given the `change` of the gradient over it. Its size estimates the move's error."""
    count, dim = move.shape
    correction = np.zeros((count, dim))
    remainder = np.zeros((count, dim))  # the part of the change that the Hessian does not foretell
    for n in range(count):
        for i in range(dim):
            for j in range(dim):
                remainder[n, i] += hessian[n, i, j] * move[n, j]
            remainder[n, i] = change[n, i] - remainder[n, i]
        for k in range(dim):
            along = 0.0
            for i in range(dim):
                along += axes[n, i, k] * remainder[n, i]
            for i in range(dim):
                correction[n, i] -= axes[n, i, k] * (weights[n, k] * along)
    return correction


@cached(nogil=True, error_model="numpy")
def judge(
    move: Array, correction: Array, stride: Array, grain: Array, scale: Array, units: Array, tolerance: float
) -> tuple[Mask, Mask, Array]:
    """Which moves are accepted, which are too short to see, and by what factor each time step should change."""
    count, dim = move.shape
    accepted, idle, factors = np.zeros(count, np.bool_), np.zeros(count, np.bool_), np.zeros(count)
    for n in range(count):
        length = error = headroom = 0.0  # headroom: how many times longer the step could have been
        for i in range(dim):
            length += (move[n, i] / units[i]) ** 2
            error += (correction[n, i] / units[i]) ** 2
        length, error = np.sqrt(length), np.sqrt(error)
        if np.isfinite(error):
            allowed = max(min(ERROR * tolerance * scale[n], _MOST_ERROR * length), grain[n])
            headroom = np.fmin(np.cbrt(allowed / error), stride[n] / length)
        accepted[n] = headroom >= 1
        idle[n] = length < max(_IDLE * scale[n], 4 * grain[n])
        factors[n] = _HASTE if accepted[n] and idle[n] else min(max(_SAFETY * headroom, _LEAST_FACTOR), _MOST_FACTOR)
    return accepted, idle, factors


@cached(nogil=True, error_model="numpy")
def strides(x: Array, scale: Array, bumps: Array) -> Array:
    """The longest step allowed at each point: none may jump over a bump."""
    longest = np.zeros(len(x))
    for n in range(len(x)):
        longest[n] = _STRIDE * scale[n]
        for bump in range(len(bumps)):
            radius, square = bumps[bump, 1], 0.0
            for i in range(x.shape[1]):
                square += (x[n, i] - bumps[bump, 2 + i]) ** 2
            outside = max(np.sqrt(square) - radius, 0.0)
            longest[n] = min(longest[n], outside + _INTO_BUMP * radius)
    return longest
