"""The geometric action of polylines, with its first and second derivatives.

The action ∫ L(x, ẋ) dt depends on a path's shape and on the speed along it. The best speed can be found at each place
separately, which leaves a number that depends on the shape alone, and needs no time horizon. To follow a short segment
Δ with midpoint x in the time t costs t L(x, Δ/t), which is the most over p of ⟨p, Δ⟩ − t H(x, p). Now take the best t.
The bracket is concave in p and linear in t, so the two may be chosen in either order:

    c(x, Δ) = max over p, min over t > 0, of ⟨p, Δ⟩ − t H(x, p).

At the optimum H(x, p) = 0 and Δ = t ∂H/∂p: p is the momentum that drives SGD along the segment, and t is the flow time
that it takes. So c = ⟨p, Δ⟩, and the action of a polyline is the sum of that over its segments. A `Law`, from
`gctutor.oracles.laws`, is a noise's H with its derivatives. Its method `move` solves those two equations for p and t.

A bounded noise cannot make every move, and a minimiser can do nothing with an infinite cost. So H is *regularised*: it
gains the term ε‖p‖²/2 of a little Gaussian noise. That only lowers the action, and `continuation` takes it away again.

References
----------
M. Heymann and E. Vanden-Eijnden, "The geometric minimum action method: a least action principle on the space of
curves", Communications on Pure and Applied Mathematics 61 (2008).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gctutor.core.geometry import apply, dot, flat
from gctutor.core.inputs import Array, Indices, Mask
from gctutor.oracles.laws.law import Derivatives, Law
from gctutor.oracles.laws.local import Move, inverted


class Polylines(NamedTuple):
    """A stack of polylines with equally many segments, and the cheapest way to follow each segment."""

    points: Array  # (paths, segments + 1, dim)
    regularisation: Array  # (paths,): the variance ε
    costs: Array  # (paths, segments)
    momenta: Array  # (paths, segments, dim)
    times: Array  # (paths, segments)

    @property
    def action(self) -> Array:
        """It is infinite for a path on which some segment could not be priced."""
        total = self.costs.sum(axis=1)
        return np.where(np.isnan(total), np.inf, total)

    @property
    def bias(self) -> Array:
        """To first order, what each action would rise by without the regularisation: ε ∫ ‖p‖²/2 dt."""
        return self.regularisation * dot(self.times, dot(self.momenta, self.momenta)) / 2

    def take(self, rows: Indices | Mask) -> Polylines:
        return Polylines(*(array[rows] for array in self))

    def put(self, rows: Indices, others: Polylines) -> None:
        for array, new in zip(self, others, strict=True):
            array[rows] = new


def midpoints(points: Array) -> Array:
    return (points[..., 1:, :] + points[..., :-1, :]) / 2


def segments(points: Array) -> Array:
    return points[..., 1:, :] - points[..., :-1, :]


def priced(law: Law, points: Array, regularisation: Array, near: Polylines | None = None) -> Polylines:
    """`near` holds similar polylines, whose momenta serve as a first guess."""
    guess = near and Move(near.costs, near.momenta, near.times)
    move = law.move(midpoints(points), segments(points), regularisation[:, None], guess)
    return Polylines(points, regularisation, *move)


def gradient(lines: Polylines, forces: Array) -> Array:
    """Of the action, in each inner corner. `forces` is ∂H/∂x at the midpoints.

    Since p and t are optimal they may be held still, so ∂c/∂Δ = p and ∂c/∂x = −t ∂H/∂x. A corner ends one segment and
    begins the next. The gradient vanishes where p changes at the rate −∂H/∂x, which is Hamilton's equation.
    """
    by_midpoint = -lines.times[..., None] * forces
    as_end = by_midpoint / 2 + lines.momenta
    as_start = by_midpoint / 2 - lines.momenta
    return as_end[:, :-1] + as_start[:, 1:]


def hessians(lines: Polylines, derivatives: Derivatives) -> Array:
    """Of each segment's cost: in its start, in its start and its end, and in its end, each (paths, segments, dim, dim).

    This only makes the search quick, so skip it on a first reading. Move the midpoint by δx and change the segment by
    δΔ. The conditions Δ = t H_p and H = 0 then give, with A = t H_pp and r = δΔ − t H_px δx,

        r = A δp + Δ δt/t,        ⟨Δ, δp⟩ + t ⟨H_x, δx⟩ = 0.

    Solve these for δp and δt. Twice the second-order change in the cost is then

        rᵀA⁻¹r − (ΔᵀA⁻¹r + t ⟨H_x, δx⟩)² / ΔᵀA⁻¹Δ − t δxᵀ H_xx δx.
    """
    paths, count, dim = lines.momenta.shape
    force, xx, px, pp = derivatives
    step = flat(segments(lines.points))
    t = lines.times.reshape(-1, 1, 1)
    inverse = inverted(pp + lines.regularisation.repeat(count)[:, None, None] * np.eye(dim)) / t

    # With corners a and b, δx = (δa + δb)/2 and δΔ = δb − δa. So r = −(I + Q) δa + (I − Q) δb, with Q = t H_px/2.
    q = px * (t / 2)
    mixed = inverse @ q
    mixed_back = mixed.swapaxes(1, 2)
    shared = q.swapaxes(1, 2) @ mixed - xx * (t / 4)  # by all three, since it comes from δx alone
    result = np.array([inverse + mixed + mixed_back, mixed - mixed_back - inverse, inverse - mixed - mixed_back])
    result += (shared + shared.swapaxes(1, 2)) / 2

    # The middle term is the square of a linear form in δa and δb.
    weighted = apply(inverse, step)
    by_midpoint = t[:, 0] * force / 2 - apply(mixed_back, step)
    forms = np.array([by_midpoint - weighted, by_midpoint + weighted]) / np.sqrt(dot(weighted, step))[:, None]
    for block, (i, j) in zip(result, [(0, 0), (0, 1), (1, 1)], strict=True):
        block -= forms[i, :, :, None] * forms[j, :, None, :]
    result[~np.isfinite(result)] = 0  # at a midpoint that is exactly at rest
    return result.reshape(3, paths, count, dim, dim)
