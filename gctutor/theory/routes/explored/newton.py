"""Newton's method on the action of one polyline in many dimensions, with exact second derivatives.

A side Δ with midpoint x costs ⟨p, Δ⟩ − t H(x, p), made stationary in the momentum p and the time t. For minibatches
this is the dual of choosing a weight for each sample at the price of its relative entropy, with dim unknowns in place
of one for each sample. H gets Gaussian help of variance `slack`, so that every side has a finite cost. Weak springs
keep the sides equally long.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpbtrf, dpbtrs

from gctutor.core.geometry import dot, norm
from gctutor.core.inputs import Array, Indices
from gctutor.oracles.laws.law import Law
from gctutor.oracles.laws.local import Move, cheapest_move, softened
from gctutor.theory.routes.descent import banded

_ITERATIONS = 40
_TRIES = 12  # of ever stronger dampings in one iteration
_CORRECTIONS = 2  # steps back to the floor of a curved valley, made with the same factors before a step is refused
_SPRING = 10  # a side of twice the mean length adds half this many times a side's mean cost
_LEAST_DAMPING = 1e-4  # in units of the springs' stiffness


class Line(NamedTuple):
    """A polyline with the cheapest way to follow each side. Momenta, and H's slopes in them, are in the subspace."""

    points: Array
    slack: float
    action: float
    momenta: Array
    times: Array
    velocities: Array
    spreads: Array  # ∂²H/∂p²

    @property
    def middles(self) -> Array:
        return (self.points[1:] + self.points[:-1]) / 2

    @property
    def leaning(self) -> float:
        """To first order, what the action would rise by without the slack."""
        return float(self.slack * self.times @ dot(self.momenta, self.momenta) / 2)


class Newton:
    """Corners move only along the columns of `basis`. No iteration is begun once `work` has passed `allowance`.

    Both are in rough seconds, counted and not timed, so that every machine gives the same answer.
    """

    def __init__(self, law: Law, basis: Array, allowance: float) -> None:
        self.law, self.basis, self.allowance, self.work = law, basis, allowance, 0.0
        self._price = 1e-3 + 1.5e-8 * law.pushes(law.landscape.box.T[:1]).size * basis.shape[1]  # of a side, once

    def priced(self, points: Array, slack: float, near: Line | None = None) -> Line:
        """The action is infinite if the cheapest way along some side was not found."""
        basis, sides = self.basis, np.diff(points, axis=0) @ self.basis
        local = self.law.local((points[1:] + points[:-1]) / 2)

        def within(rows: Indices, p: Array) -> tuple[Array, Array, Array]:
            value, slope, curvature = local(rows, p @ basis.T)
            return value, slope @ basis, basis.T @ curvature @ basis

        confined = local if basis.shape[0] == basis.shape[1] else within
        guess = near and Move(near.times, near.momenta, near.times, near.times)  # only its momenta and times are read
        try:
            cost, momenta, times, _ = cheapest_move(confined, sides, slack, 1e-7, guess)
        except np.linalg.LinAlgError:  # so far out that the slack is lost in rounding
            return Line(points, slack, np.inf, sides, sides[:, 0], sides, sides)
        value, velocities, spreads = softened(confined, slack)(np.arange(len(sides)), momenta)
        solved = times @ np.abs(value) <= 1e-4 * cost.sum() + 1e-12
        action = float((cost - times * value).sum()) if solved else np.inf
        return Line(points, slack, action, momenta, times, velocities, spreads)

    def settled(self, line: Line, tolerance: float, floor: float) -> tuple[Line, float]:
        """The line at a local minimum, and how much further its action may fall.

        It stops when the gain is below `tolerance` times the action plus `floor`.
        """
        lengths, damping = norm(np.diff(line.points, axis=0)), 0.01
        history = [np.inf] * 4
        for _ in range(_ITERATIONS if np.isfinite(line.action) else 0):
            if self.work > self.allowance:
                break
            spring = _SPRING * (line.action + floor) / (len(lengths) * lengths.mean() ** 2)
            hessians, forces = self._derivatives(line)
            for _ in range(_TRIES):
                better, gain, share = self._stepped(line, hessians, forces, spring, damping)
                if gain <= tolerance * (line.action + floor) and damping <= 0.1:
                    return better if share > 0 else line, 0.0
                damping = max(damping * (0.15 if share > 0.6 else 1 if share > 0.2 else 5), _LEAST_DAMPING)
                if share > 0:
                    break
            else:
                break
            history.append(line.action)
            line, lengths = better, norm(np.diff(better.points, axis=0))
            if abs(history[-4] - line.action) <= tolerance * (line.action + floor):
                return line, 0.0
        return line, min(3 * abs(history[-4] - line.action), line.action / 2)

    def _stepped(
        self, line: Line, hessians: Array, forces: Array, spring: float, damping: float
    ) -> tuple[Line, float, float]:
        """The line after a damped step, the gain that was promised, and the share of it that came true."""
        sides = np.diff(line.points, axis=0) @ self.basis
        ways = sides / norm(sides)[:, None]
        stiffness = spring * (ways[:, :, None] * ways[:, None] + damping * np.eye(ways.shape[1]))
        factors, failed = dpbtrf(banded((hessians + np.kron([[1, -1], [-1, 1]], stiffness))[None])[0], lower=1)
        if failed:
            return line, np.inf, 0.0
        # The springs' common length is free, which takes a term of rank one from the matrix.
        stretch = np.sqrt(spring / len(ways)) * (ways[:-1] - ways[1:]).ravel()
        response = dpbtrs(factors, stretch, lower=1)[0]
        if not stretch @ response < 1:
            return line, np.inf, 0.0
        trial, start, gain, share = line, _merit(line, spring), np.inf, 0.0
        for correction in range(1 + _CORRECTIONS):
            if correction:
                forces = self.law.force(trial.middles, trial.momenta @ self.basis.T) @ self.basis
            slope = self._slope(trial, forces, spring)
            step = dpbtrs(factors, slope, lower=1)[0] + response * (response @ slope) / (1 - stretch @ response)
            gain = gain if correction else float(step @ slope / 2)
            shift = np.pad(step.reshape(len(ways) - 1, -1), ((1, 1), (0, 0))) @ self.basis.T
            following = self.priced(trial.points - shift, line.slack, line)
            if not _merit(following, spring) < (_merit(trial, spring) if correction else np.inf):
                break
            trial, share = following, (start - _merit(following, spring)) / max(gain, 1e-300)
            if share > 0.6:
                break
        return trial, gain, share

    def _slope(self, line: Line, forces: Array, spring: float) -> Array:
        """Of the action and the springs, in the inner corners."""
        sides = np.diff(line.points, axis=0) @ self.basis
        lengths = norm(sides)[:, None]
        by_side, by_middle = (
            line.momenta + spring * (1 - lengths.mean() / lengths) * sides,
            -line.times[:, None] * forces,
        )
        return (by_side[:-1] - by_side[1:] + (by_middle[:-1] + by_middle[1:]) / 2).ravel()

    def _derivatives(self, line: Line) -> tuple[Array, Array]:
        """Each side's Hessian in its two corners, and ∂H/∂x at its midpoint."""
        (count, dim), times = line.momenta.shape, line.times[:, None, None]
        self.work += count * self._price
        forces, twice, mixed = self.law.bends(line.middles, line.momenta @ self.basis.T, self.basis)
        inner = np.zeros((count, dim + 1, dim + 1))  # minus the second derivatives in (p, t)
        inner[:, :dim, :dim] = times * line.spreads
        inner[:, dim, :dim] = inner[:, :dim, dim] = line.velocities
        by_middle, by_side = -np.concatenate([times * mixed, forces[..., None]], axis=-1) / 2, np.eye(dim, dim + 1)
        coupling = np.concatenate([by_middle - by_side, by_middle + by_side], axis=1)
        inner[~line.velocities.any(axis=1), dim, dim] = 1  # a midpoint that is exactly at rest
        hessians = coupling @ np.linalg.solve(inner, np.swapaxes(coupling, 1, 2)) - np.tile(
            times * twice / 4, (1, 2, 2)
        )
        return np.nan_to_num(hessians + np.swapaxes(hessians, 1, 2)) / 2, forces


def _merit(line: Line, spring: float) -> float:
    lengths = norm(np.diff(line.points, axis=0))
    return float(line.action + spring * ((lengths - lengths.mean()) ** 2).sum() / 2)
