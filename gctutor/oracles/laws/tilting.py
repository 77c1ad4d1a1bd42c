"""The cheapest move under a bounded noise, in compiled code: `local.cheapest_move`, one point at a time."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gctutor.core.compiling import cached, inlined, inner
from gctutor.core.geometry import dot
from gctutor.core.inputs import Array
from gctutor.oracles.laws.local import GROWTH, Move, pieces

_ITERATIONS = 200  # a move that is all but impossible can need over a hundred
_PRECISION = 1e-6  # the relative gain at which a search stops. Its last Newton step squares that
_SHORT = 1e-3  # a step with less relative gain than this leaves H's curvature as it was, which saves finding it again
_NEGLIGIBLE = -40.0  # the logarithm of a weight that is lost in rounding


class Bounded(NamedTuple):
    """H(p) = b H₁(p/b), where H₁(p) = ln Σ w_i exp⟨p, a_i⟩ + Λ(‖p‖), and the a_i are the pulls, such as −∇f_i."""

    terms: int  # how many pulls there are at a point, roughly
    radial: Array  # rows of ln t in even steps, ln Λ(t), its slope in ln t, and Λ''(t). With no rows, Λ = 0
    batch: float  # b


def tilted_moments(pulls: Array, shares: Array, p: Array) -> tuple[Array, Array, Array]:
    """ln Σ w_i exp⟨p, a_i⟩ at each of n points, with its first and second derivatives in p. `shares` holds ln w_i."""
    exponents = (pulls @ p[:, :, None])[..., 0] + shares
    top = exponents.max(axis=1, keepdims=True)
    weights = np.exp(exponents - top)
    total = weights.sum(axis=1, keepdims=True)
    weights /= total
    mean = weights[:, None] @ pulls
    centred = pulls - mean
    covariance = np.swapaxes(centred * weights[..., None], 1, 2) @ centred
    return (top + np.log(total))[:, 0], mean[:, 0], covariance


def moves(
    pulls: Callable[[Array], tuple[Array, Array]],
    noise: Bounded,
    x: Array,
    step: Array,
    regularisation: Array | float,
    near: Move | None,
) -> Move:
    """`pulls` takes points of shape (n, dim) to the a_i, of shape (n, terms, dim), and the ln w_i.

    Those have a row for each point, or one for all. `step` may have more leading axes than x.
    """
    shape = np.broadcast_shapes(x.shape, step.shape)
    points = x.reshape(-1, x.shape[-1])
    steps = np.broadcast_to(step, shape).reshape(-1, *points.shape)
    variances = noise.batch * np.broadcast_to(regularisation, x.shape[:-1]).ravel()
    momentum = near.momentum.reshape(steps.shape) / noise.batch if near else np.zeros(steps.shape)
    time = near.time.reshape(steps.shape[:-1]).copy() if near else np.zeros(steps.shape[:-1])
    for piece in pieces(len(points), noise.terms * points.shape[1]):
        by_term, shares = pulls(points[piece])
        terms = np.ascontiguousarray(by_term.swapaxes(1, 2)), np.array(shares, ndmin=2, order="C")
        arrays = steps[:, piece].copy(), variances[piece], momentum[:, piece].copy(), time[:, piece].copy()
        momentum[:, piece], time[:, piece] = _all_moves(*terms, noise, *arrays)
    momentum *= noise.batch
    return Move(np.maximum(dot(momentum, steps), 0), momentum, time).shaped(shape)


@partial(inner, forceinline=True, fastmath={"reassoc"})  # which lets the sum be vectorised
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
def _tilt(
    pulls: Array, shares: Array, noise: Bounded, variance: float, p: Array, weights: Array
) -> tuple[float, float, float]:
    """H₁(p), with Gaussian noise of this variance added, and the curvatures of its round part across p and along it.

    Leaves the terms' tilted probabilities in `weights`.
    """
    terms = range(len(weights))
    for k in terms:
        weights[k] = shares[k]
    for i in range(len(p)):
        for k in terms:
            weights[k] += p[i] * pulls[i, k]
    top = -math.inf
    for k in terms:
        top = max(top, weights[k])
    total = 0.0
    for k in terms:
        weights[k] = math.exp(weights[k] - top) if weights[k] - top > _NEGLIGIBLE else 0.0
        total += weights[k]
    for k in terms:
        weights[k] *= 1 / total
    square = _dot(p, p)
    radial, sideways, outward = _radial(noise.radial, square)
    return top + math.log(total) + radial + variance * square / 2, sideways + variance, outward + variance


@inlined
def _curvature(
    by_term: Array, pulls: Array, mean: Array, p: Array, sideways: float, outward: float, out: Array
) -> None:
    """The upper triangle of ∂²H₁/∂p². The first row of `by_term` holds the tilted probabilities."""
    weights, weighted, centred = by_term[0], by_term[1], by_term[2:]
    extra = (outward - sideways) / max(_dot(p, p), 1e-300)
    for i in range(len(p)):
        for k in range(len(weights)):
            centred[i, k] = pulls[i, k] - mean[i]
            weighted[k] = weights[k] * centred[i, k]
        for j in range(i + 1):
            out[j, i] = _dot(weighted, centred[j]) + extra * p[i] * p[j]
        out[i, i] += sideways


@inlined
def _cholesky(matrix: Array, least: float) -> None:
    """Replace the upper triangle with U, where UᵀU is the matrix. No pivot falls below `least`, or into rounding.

    The diagonal is kept as its reciprocals, since dividing is slow.
    """
    for i in range(len(matrix)):
        row = matrix[i, i:]
        rounding = 1e-15 * row[0]
        for m in range(i):
            above, multiple = matrix[m, i:], matrix[m, i]
            for j in range(len(row)):
                row[j] -= multiple * above[j]
        row[0] = reciprocal = 1 / math.sqrt(max(row[0], least, rounding))
        for j in range(1, len(row)):
            row[j] *= reciprocal


@inlined
def _solve(factor: Array, right: Array, result: Array) -> None:
    for i in range(len(right)):
        entry = right[i]
        for j in range(i):
            entry -= factor[j, i] * result[j]
        result[i] = entry * factor[i, i]
    for i in range(len(right) - 1, -1, -1):
        entry = result[i]
        for j in range(i + 1, len(right)):
            entry -= factor[i, j] * result[j]
        result[i] = entry * factor[i, i]


@inlined  # as a call it runs a third slower, though only once it is loaded from the cache
def _cheapest(
    pulls: Array,
    shares: Array,
    noise: Bounded,
    step: Array,
    variance: float,
    p: Array,
    time: float,
    by_term: Array,
    by_axis: Array,
) -> float:
    """From a first guess at p and the time. Leaves the momentum in p and returns the time, or NaN in both.

    A guess that is no better than p = 0, or whose time is NaN, is dropped.
    """
    dim, weights = len(p), by_term[0]
    mean, slope, to_step, to_slope, trial = by_axis[0], by_axis[1], by_axis[2], by_axis[3], by_axis[4]
    factor = by_axis[5:]
    value, sideways, outward = _tilt(pulls, shares, noise, variance, p, weights)
    is_warm = time > 0 and _dot(p, step) > time * (value + 1e-14)  # it beats p = 0 by more than rounding
    if time != 0 and not is_warm:
        for i in range(dim):
            p[i] = 0.0
        value, sideways, outward = _tilt(pulls, shares, noise, variance, p, weights)
    if not is_warm:
        value = 0.0  # exactly, or where the drift is zero too the time would be set by rounding
    rate = 1 / time if is_warm else 0.0
    is_factor_stale = True
    for iteration in range(_ITERATIONS):
        for i in range(dim):
            mean[i] = _dot(weights, pulls[i])
            slope[i] = mean[i] + sideways * p[i]
        if is_factor_stale:
            _curvature(by_term, pulls, mean, p, sideways, outward, factor)
            _cholesky(factor, variance)
        _solve(factor, step, to_step)
        _solve(factor, slope, to_slope)
        # The rate at which a quadratic model of H would put the next momentum on H = 0.
        steepness = _dot(slope, to_slope)
        modelled = math.sqrt(max(steepness - 2 * value, 1e-280) / max(_dot(step, to_step), 1e-280))
        rate = min(max(modelled, rate / 3), rate * 3) if iteration or is_warm else modelled
        gain = push = 0.0
        for i in range(dim):
            to_slope[i] = rate * to_step[i] - to_slope[i]  # now Newton's step for rate × ⟨p, step⟩ − H
            gain += to_slope[i] * (rate * step[i] - slope[i])
            push += to_slope[i] * rate * step[i]
        size = rate * math.sqrt(_dot(p, p) * _dot(step, step))
        # Where the drift is tiny the Gaussian answer is exact to rounding.
        if (gain <= _PRECISION * (size + 1e-4) and value**2 <= _PRECISION * size**2 + 1e-26) or not gain < math.inf:
            for i in range(dim):
                p[i] += to_slope[i]
            return 1 / rate
        length = 1.0
        if 0 < GROWTH**2 * _dot(p, p) < _dot(to_slope, to_slope):
            length = GROWTH * math.sqrt(_dot(p, p) / _dot(to_slope, to_slope))
        for _ in range(60):  # Armijo's rule
            for i in range(dim):
                trial[i] = p[i] + length * to_slope[i]
            new, sideways, outward = _tilt(pulls, shares, noise, variance, trial, weights)
            if length * (push - 0.2 * gain) >= new - value - 1e-14 * (1 + size):
                break
            length /= 3
        for i in range(dim):
            p[i] = trial[i]
        value = new
        is_short = length == 1 and gain <= _SHORT * min(size, 1.0)
        is_factor_stale = not (is_short and is_factor_stale)  # so each serves at most twice
    for i in range(dim):
        p[i] = math.nan
    return math.nan


@cached(nogil=True, error_model="numpy")
def _all_moves(
    pulls: Array,
    shares: Array,
    noise: Bounded,
    steps: Array,
    variances: Array,
    momenta: Array,
    times: Array,
) -> tuple[Array, Array]:
    """For steps of shape (any, points, dim) and pulls of shape (points, dim, terms).

    A move whose guess is zero starts from the answer to the one before, which is usually much like it.
    """
    ways, points, dim = steps.shape
    by_term = np.zeros((2 + dim, shares.shape[1]))
    by_axis = np.zeros((5 + dim, dim))
    for n in range(points):
        own = shares[n % len(shares)]
        for way in range(ways):
            step, p, time = steps[way, n], momenta[way, n], times[way, n]
            if _dot(step, step) == 0:
                continue
            if time == 0 and n > 0 and times[way, n - 1] > 0:
                before = steps[way, n - 1]
                time = times[way, n - 1] * math.sqrt(_dot(step, step) / _dot(before, before))
                for i in range(dim):
                    p[i] = momenta[way, n - 1, i]
            for guess in (time, math.nan):  # a search that a guess leads astray starts again without it
                times[way, n] = _cheapest(pulls[n], own, noise, step, variances[n], p, guess, by_term, by_axis)
                if times[way, n] > 0:
                    break
    return momenta, times
