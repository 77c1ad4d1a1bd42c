"""A Hamiltonian at fixed points, as a convex function of the momentum, and the two optimisations over it.

The Lagrangian is the Legendre transform sup_p ⟨p, v⟩ − H(p). The cost of a displacement Δ, made at whichever speed is
cheapest, is max ⟨p, Δ⟩ subject to H(p) ≤ 0. Both are found by Newton's method, with Armijo's line search.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gctutor.core.errors import warn
from gctutor.core.geometry import apply, dot, norm
from gctutor.core.inputs import Array, Indices

# Takes which of the points, and a momentum for each. Returns H, ∂H/∂p and ∂²H/∂p².
Local = Callable[[Indices, Array], tuple[Array, Array, Array]]

# The relative gain at which a search stops. Differences of H are no more exact. A loose one will not do even for
# a rough cost: where one sample outweighs the rest, the first steps gain little while the answer is still far away.
_PRECISION = 1e-7
_ITERATIONS = 100  # only a move that is all but impossible needs more than ten
# The longest step in a search for a move, in lengths of the momentum. Where one sample has all the tilted weight, H is
# straight, and Newton's step would land so far out that the search might never come back.
GROWTH = 4
_CACHED = 400_000  # numbers: three megabytes


class Move(NamedTuple):
    """The cheapest way for the noise to carry SGD through small displacements."""

    cost: Array  # the action, minimised over the time taken. It is NaN where the search did not settle
    momentum: Array  # p, with H(x, p) = 0
    time: Array  # the flow time that it takes

    def shaped(self, shape: tuple[int, ...]) -> "Move":
        """From a flat list of displacements to an array of them."""
        return Move(self.cost.reshape(shape[:-1]), self.momentum.reshape(shape), self.time.reshape(shape[:-1]))


def pieces(points: int, numbers: int) -> list[slice]:
    """Parts of a list of points, small enough for so many numbers at each to stay in the processor's cache."""
    size = _CACHED // numbers + 1
    return [slice(first, first + size) for first in range(0, points, size)]


def gaussian_move(drift: Array, precision: Array, step: Array) -> Move:
    """For H = ⟨p, drift⟩ + pᵀΣp/2, with `precision` the inverse of Σ.

    Measured by that matrix, the cheapest speed is the speed of the drift.
    """
    weighted_step = apply(precision, step)
    weighted_drift = apply(precision, drift)
    length = np.sqrt(np.maximum(dot(step, weighted_step), 1e-280))
    speed = np.sqrt(np.maximum(dot(drift, weighted_drift), 1e-280))
    time = length / speed
    momentum = weighted_step / time[..., None] - weighted_drift
    return Move(np.maximum(dot(momentum, step), 0), momentum, time)


def _regularised(local: Local, variances: Array) -> Local:
    """With isotropic Gaussian noise added, of one variance for each point."""

    def evaluate(rows: Indices, p: Array) -> tuple[Array, Array, Array]:
        value, slope, curvature = local(rows, p)
        variance = variances[rows]
        return (
            value + variance * dot(p, p) / 2,
            slope + variance[:, None] * p,
            curvature + variance[:, None, None] * np.eye(p.shape[-1]),
        )

    return evaluate


def conjugate(local: Local, v: Array, scale: float) -> Array:
    """sup over p of ⟨p, v⟩ − H(p), by Newton's method. It is infinite where the ascent never slows down."""
    rows, p = np.arange(len(v)), np.zeros_like(v)
    result, gains = np.zeros(len(v)), np.zeros((len(v), 80))
    state = local(rows, p)
    for iteration in range(gains.shape[1]):
        _, slope, curvature = state
        ridge = 1e-12 * np.maximum(scale**2, np.trace(curvature, axis1=1, axis2=2))[:, None, None] * np.eye(v.shape[1])
        step = np.linalg.solve(curvature + ridge, (v[rows] - slope)[..., None])[..., 0]
        gains[rows, iteration] = dot(step, v[rows] - slope)
        p, state = _ascend(local, rows, p, state, step, v[rows])
        result[rows] = dot(p, v[rows]) - state[0]
        going = ~(gains[rows, iteration] <= 1e-11 * np.abs(result[rows]) + 1e-18)
        going &= (gains[rows, iteration] > 1e-9 * (1 + np.abs(result[rows]))) | (iteration < 40)
        rows, p, state = rows[going], p[going], (state[0][going], state[1][going], state[2][going])
        if len(rows) == 0:
            break
    endless = gains[rows, -1] > 0.25 * gains[rows, -20:].min(axis=1) + 1e-6
    result[rows[endless]] = np.inf
    if not endless.all():
        warn(f"The Legendre transform did not converge at {np.sum(~endless)} point(s); those values may be too low.")
    return np.maximum(result, 0)


def cheapest_move(local: Local, step: Array, regularisation: Array, near: Move | None) -> Move:
    """Maximise ⟨p, step⟩ subject to H(p) ≤ 0. At the optimum, ∂H/∂p is the step divided by the time.

    `near` is the answer to a similar problem, from which the search starts.
    """
    local = _regularised(local, regularisation)
    state = local(np.arange(len(step)), np.zeros_like(step))
    inverse = inverted(state[2])
    _, momentum, time = gaussian_move(state[1], inverse, step)
    # Where the drift is tiny the Gaussian answer is exact to rounding, and Newton's method would only add noise.
    active = np.flatnonzero((dot(state[1], apply(inverse, state[1])) > 1e-10) & step.any(axis=1))
    state = (state[0][active], state[1][active], state[2][active])
    p = np.zeros_like(step[active])
    rate = 1 / time[active]
    if near is not None:
        warm = local(active, near.momentum[active])
        better = dot(near.momentum[active], step[active]) > near.time[active] * warm[0]  # than p = 0
        p[better] = near.momentum[active[better]]
        rate[better] = 1 / near.time[active[better]]
        for part, new in zip(state, warm, strict=True):
            part[better] = new[better]
    for _ in range(_ITERATIONS):
        if len(active) == 0:
            break
        value, slope, curvature = state
        v = step[active]
        inverse = inverted(curvature)
        to_step = apply(inverse, v)
        to_slope = apply(inverse, slope)
        # The rate at which a quadratic model of H would put the next momentum on H = 0.
        modelled = np.sqrt(np.maximum(dot(slope, to_slope) - 2 * value, 0) / dot(v, to_step))
        rate = np.clip(modelled, rate / 3, rate * 3)
        direction = rate[:, None] * to_step - to_slope
        gain = dot(direction, rate[:, None] * v - slope)
        longest = np.where(p.any(axis=1), GROWTH * norm(p), np.inf)
        direction /= np.maximum(norm(direction) / longest, 1)[:, None]
        before = p
        p, state = _ascend(local, active, p, state, direction, rate[:, None] * v)
        momentum[active] = p
        time[active] = 1 / rate
        size = rate * np.sqrt(dot(p, p) * dot(v, v)) + np.abs(dot(p, slope)) + 1e-7
        going = ~((gain < _PRECISION * size) & (np.abs(state[0]) < _PRECISION * size))
        going &= (p != before).any(axis=1) | (rate != modelled)  # or rounding has put an end to progress
        active, p, rate = active[going], p[going], rate[going]
        state = (state[0][going], state[1][going], state[2][going])
    cost = np.maximum(dot(momentum, step), 0)
    # A search that has not settled is excused only if the move is plainly impossible, and so already very costly.
    is_possible = regularisation * time * dot(momentum, momentum) < 0.1 * cost
    cost[active[is_possible[active]]] = np.nan
    return Move(cost, momentum, time)


def inverted(matrices: Array) -> Array:
    """The inverses of a stack of positive matrices. The closed form for 2×2 is many times quicker than LAPACK."""
    if matrices.shape[-1] != 2:
        return np.linalg.inv(matrices + 1e-14 * matrices * np.eye(matrices.shape[-1]))  # never exactly singular
    a, b, c = matrices[..., 0, 0], matrices[..., 0, 1], matrices[..., 1, 1]
    determinant = np.maximum(a * c - b * b, 1e-15 * a * c)
    return (np.stack([c, -b, -b, a], axis=-1) / determinant[..., None]).reshape(matrices.shape)


def _ascend(
    local: Local, rows: Indices, p: Array, state: tuple[Array, Array, Array], step: Array, v: Array
) -> tuple[Array, tuple[Array, Array, Array]]:
    """Go along `step` as far as still raises ⟨p, v⟩ − H enough (Armijo's rule)."""
    p, (value, slope, curvature) = p.copy(), (part.copy() for part in state)
    trying, step = np.arange(len(rows)), step.copy()
    for _ in range(24):
        trial = p[trying] + step[trying]
        new = local(rows[trying], trial)
        rise = dot(step[trying], v[trying]) - (new[0] - value[trying])
        rounding = 1e-14 * (1 + np.abs(value[trying]) + dot(np.abs(trial), np.abs(v[trying])))
        good = (rise >= 0.2 * dot(step[trying], v[trying] - slope[trying]) - rounding) & np.isfinite(
            new[2].sum(axis=(1, 2))
        )
        done, trying = trying[good], trying[~good]
        p[done], value[done], slope[done], curvature[done] = trial[good], new[0][good], new[1][good], new[2][good]
        if len(trying) == 0:
            break
        step[trying] /= 3
    return p, (value, slope, curvature)
