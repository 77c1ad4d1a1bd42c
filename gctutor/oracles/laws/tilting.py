"""The cheapest move under a bounded noise, in compiled code: `local.cheapest_move`, one point at a time."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gctutor.core.compiling import cached, inlined
from gctutor.core.geometry import dot
from gctutor.core.inputs import Array
from gctutor.oracles.laws.local import ROUGH, Move, pieces

_ITERATIONS = 200
_PRECISION = 1e-9  # second derivatives of the action are taken from differences of the momentum
_NEGLIGIBLE = -40.0  # the logarithm of a weight that is lost in rounding


class Bounded(NamedTuple):
    """H(p) = ln Σ w_i exp⟨p, a_i⟩ + Λ(‖p‖) + slack ‖p‖²/2, where the a_i are the pulls, such as −∇f_i."""

    shares: Array  # ln w_i
    radial: Array  # rows of ln t in even steps, ln Λ(t), its slope in ln t, and Λ''(t). With no rows, Λ = 0
    slack: float


def moves(pulls: Callable[[Array], Array], noise: Bounded, x: Array, step: Array, *, rough: bool) -> Move:
    """`pulls` takes points of shape (n, dim) to (n, terms, dim). `step` may have more leading axes than x."""
    shape, points = np.broadcast_shapes(x.shape, step.shape), x.reshape(-1, x.shape[-1])
    steps = np.broadcast_to(step, shape).reshape(-1, *points.shape)
    momentum, time = np.empty(steps.shape), np.empty(steps.shape[:-1])
    for piece in pieces(len(points), len(noise.shares)):
        momentum[:, piece], time[:, piece] = _all_moves(
            np.ascontiguousarray(pulls(points[piece])), noise, steps[:, piece].copy(), ROUGH if rough else _PRECISION
        )
    aid = noise.slack * np.sqrt(dot(momentum, momentum))
    return Move(np.maximum(dot(momentum, steps), 0), momentum, time, aid).shaped(shape)


@inlined
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inlined
def _radial(table: Array, square: float) -> tuple[float, float, float]:
    """Λ(t), Λ'(t)/t and Λ''(t) at t² = `square`, by Hermite's cubic, and as powers of t beyond the table."""
    if len(table) == 0:
        return 0.0, 0.0, 0.0
    spacing = table[1, 0] - table[0, 0]
    place = (math.log(max(square, 1e-300)) / 2 - table[0, 0]) / spacing
    if not place > 0:
        return table[0, 3] * square / 2, table[0, 3], table[0, 3]
    row = int(min(place, len(table) - 2))
    u, first, last = min(place - row, 1.0), table[row, 2] * spacing, table[row + 1, 2] * spacing
    rise = table[row + 1, 1] - table[row, 1]
    b, c = 3 * rise - 2 * first - last, first + last - 2 * rise
    value = math.exp(table[row, 1] + u * (first + u * (b + u * c)) + (place - row - u) * last)
    return value, value * (first + u * (2 * b + 3 * u * c)) / (spacing * square), table[row, 3]


@inlined
def _tilt(pulls: Array, noise: Bounded, p: Array, weights: Array) -> float:
    """H(p). Leaves the terms' tilted probabilities in `weights`."""
    top, total = -math.inf, 0.0
    for k in range(len(weights)):
        exponent = noise.shares[k]
        for i in range(len(p)):
            exponent += p[i] * pulls[k, i]
        weights[k], top = exponent, max(top, exponent)
    for k in range(len(weights)):
        weights[k] = math.exp(weights[k] - top) if weights[k] - top > _NEGLIGIBLE else 0.0
        total += weights[k]
    for k in range(len(weights)):
        weights[k] *= 1 / total
    return top + math.log(total) + _radial(noise.radial, _dot(p, p))[0] + noise.slack * _dot(p, p) / 2


@inlined
def _derivatives(pulls: Array, noise: Bounded, weights: Array, p: Array, slope: Array, factor: Array) -> None:
    """∂H/∂p, and the Cholesky factor of ∂²H/∂p²."""
    square = _dot(p, p)
    _, sideways, outward = _radial(noise.radial, square)
    for i in range(len(p)):
        mean = 0.0
        for k in range(len(weights)):
            mean += weights[k] * pulls[k, i]
        slope[i] = mean
        for j in range(i + 1):
            entry = (outward - sideways) * p[i] * p[j] / max(square, 1e-300)
            if i == j:
                entry += sideways + noise.slack
            for k in range(len(weights)):
                entry += weights[k] * (pulls[k, i] - slope[i]) * (pulls[k, j] - slope[j])
            rounding = 1e-15 * entry
            for m in range(j):
                entry -= factor[i, m] * factor[j, m]
            factor[i, j] = math.sqrt(max(entry, noise.slack, rounding)) if i == j else entry / factor[j, j]
    for i in range(len(p)):
        slope[i] += (sideways + noise.slack) * p[i]


@inlined
def _solve(factor: Array, right: Array, result: Array) -> None:
    for i in range(len(right)):
        entry = right[i]
        for j in range(i):
            entry -= factor[i, j] * result[j]
        result[i] = entry / factor[i, i]
    for i in range(len(right) - 1, -1, -1):
        entry = result[i]
        for j in range(i + 1, len(right)):
            entry -= factor[j, i] * result[j]
        result[i] = entry / factor[i, i]


@cached(error_model="numpy", _nrt=False)
def _cheapest(
    pulls: Array, noise: Bounded, step: Array, precision: float, p: Array, weights: Array, work: Array
) -> float:
    """Leaves the momentum in p, and returns the time. Both are NaN if the search does not settle."""
    dim = len(p)
    slope, to_step, to_slope, trial, factor = work[0], work[1], work[2], work[3], work[4:]
    value, rate = _tilt(pulls, noise, p, weights), 0.0
    for iteration in range(_ITERATIONS):
        _derivatives(pulls, noise, weights, p, slope, factor)
        _solve(factor, step, to_step)
        _solve(factor, slope, to_slope)
        # The rate at which a quadratic model of H would put the next momentum on H = 0.
        steepness = _dot(slope, to_slope)
        modelled = math.sqrt(max(steepness - 2 * value, 1e-280) / max(_dot(step, to_step), 1e-280))
        rate = min(max(modelled, rate / 3), rate * 3) if iteration else modelled
        gain = push = 0.0
        for i in range(dim):
            to_slope[i] = rate * to_step[i] - to_slope[i]  # now Newton's step for rate × ⟨p, step⟩ − H
            gain += to_slope[i] * (rate * step[i] - slope[i])
            push += to_slope[i] * rate * step[i]
        size = rate * math.sqrt(_dot(p, p) * _dot(step, step))
        # Where the drift is tiny the Gaussian answer is exact to rounding.
        if (gain <= precision * (size + 1e-4) and value**2 <= precision * size**2 + 1e-26) or not gain < math.inf:
            for i in range(dim):
                p[i] += to_slope[i]
            return 1 / rate
        length = 1.0
        for _ in range(60):  # Armijo's rule
            for i in range(dim):
                trial[i] = p[i] + length * to_slope[i]
            new = _tilt(pulls, noise, trial, weights)
            if length * (push - 0.2 * gain) >= new - value - 1e-14 * (1 + size):
                break
            length /= 3
        for i in range(dim):
            p[i] = trial[i]
        value = new
    for i in range(dim):
        p[i] = math.nan
    return math.nan


@cached(nogil=True, error_model="numpy")
def _all_moves(pulls: Array, noise: Bounded, steps: Array, precision: float) -> tuple[Array, Array]:
    """The momenta and times for steps of shape (any, points, dim), given pulls of shape (points, terms, dim)."""
    ways, points, dim = steps.shape
    momenta, times = np.zeros((ways, points, dim)), np.zeros((ways, points))
    weights, work = np.zeros(len(noise.shares)), np.zeros((4 + dim, dim))
    for n in range(points):
        for way in range(ways):
            if _dot(steps[way, n], steps[way, n]) != 0:
                times[way, n] = _cheapest(pulls[n], noise, steps[way, n], precision, momenta[way, n], weights, work)
    return momenta, times
