"""A Hamiltonian at fixed points, as a convex function of the momentum, and the optimisations over it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gctutor._inputs import Array, Indices, Mask
from gctutor.errors import warn

# Takes which of the points, and a momentum for each. Returns H, ∂H/∂p and ∂²H/∂p².
Local = Callable[[Indices, Array], tuple[Array, Array, Array]]

# Adding this fraction of the typical variance as Gaussian noise gives an impossible move a huge cost in place of an
# infinite one, which lets a path be steered out of it. A move that leans on the added noise is flagged as forced.
SOFTENING = 1e-8


class Move(NamedTuple):
    """The cheapest way for the noise to carry SGD through small displacements."""

    cost: Array  # the action, minimised over the time taken
    momentum: Array  # p, with H(x, p) = 0
    time: Array  # the flow time that it takes
    forced: Mask  # where the real noise cannot make the move at all


def dot(a: Array, b: Array) -> Array:
    return np.einsum("...i,...i->...", a, b)


def apply(matrices: Array, vectors: Array) -> Array:
    return vectors @ matrices.T if matrices.ndim == 2 else np.einsum("...ij,...j->...i", matrices, vectors)


def gaussian_move(drift: Array, precision: Array, step: Array) -> Move:
    """For H = ⟨p, drift⟩ + pᵀΣp/2, with `precision` the inverse of Σ."""
    weighted_step, weighted_drift = apply(precision, step), apply(precision, drift)
    time = np.sqrt(np.maximum(dot(step, weighted_step), 1e-280)) / np.sqrt(
        np.maximum(dot(drift, weighted_drift), 1e-280)
    )
    momentum = weighted_step / time[..., None] - weighted_drift
    return Move(np.maximum(dot(momentum, step), 0), momentum, time, np.zeros(time.shape, bool))


def softened(local: Local, variance: float) -> Local:
    def evaluate(rows: Indices, p: Array) -> tuple[Array, Array, Array]:
        value, slope, curvature = local(rows, p)
        return value + variance * dot(p, p) / 2, slope + variance * p, curvature + variance * np.eye(p.shape[-1])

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


def cheapest_move(local: Local, step: Array, scale: float) -> Move:
    """Maximise ⟨p, step⟩ subject to H(p) ≤ 0. At the optimum, ∂H/∂p is the step divided by the time."""
    local, rows = softened(local, SOFTENING * scale**2), np.arange(len(step))
    state = local(rows, np.zeros_like(step))
    precision = np.linalg.inv(state[2])
    _, momentum, time, _ = gaussian_move(state[1], precision, step)
    # Where the drift is tiny the Gaussian answer is exact to rounding, and Newton's method would only add noise.
    active = np.flatnonzero((dot(state[1], apply(precision, state[1])) > 1e-10) & step.any(axis=1))
    p, state = np.zeros_like(step[active]), (state[0][active], state[1][active], state[2][active])
    rate = 1 / time[active]
    for _ in range(100):
        if len(active) == 0:
            break
        value, slope, curvature = state
        v = step[active]
        to_step, to_slope = np.moveaxis(np.linalg.solve(curvature, np.stack([v, slope], axis=-1)), -1, 0)
        # The rate at which a quadratic model of H would put the next momentum on H = 0.
        modelled = np.sqrt(np.maximum(dot(slope, to_slope) - 2 * value, 0) / dot(v, to_step))
        rate = np.clip(modelled, rate / 3, rate * 3)
        direction = rate[:, None] * to_step - to_slope
        gain = dot(direction, rate[:, None] * v - slope)
        p, state = _ascend(local, active, p, state, direction, rate[:, None] * v)
        momentum[active], time[active] = p, 1 / rate
        size = rate * np.sqrt(dot(p, p) * dot(v, v)) + (np.abs(dot(p, slope)) + 1e-7)
        going = ~((gain < 1e-7 * size) & (np.abs(state[0]) < 1e-7 * size))
        active, p, rate = active[going], p[going], rate[going]
        state = (state[0][going], state[1][going], state[2][going])
    cost = np.maximum(dot(momentum, step), 0)
    forced = SOFTENING * scale * np.sqrt(dot(momentum, momentum)) > 1e-4
    cost[active[~forced[active]]] = np.nan  # not converged
    return Move(cost, momentum, time, forced)


def _ascend(
    local: Local, rows: Indices, p: Array, state: tuple[Array, Array, Array], step: Array, v: Array
) -> tuple[Array, tuple[Array, Array, Array]]:
    """Go along `step` as far as still raises ⟨p, v⟩ − H enough (Armijo's rule)."""
    p, (value, slope, curvature) = p.copy(), (part.copy() for part in state)
    trying, step = np.arange(len(rows)), step.copy()
    for _ in range(40):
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
