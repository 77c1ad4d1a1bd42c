"""H(x, p) = −⟨p, ∇f⟩ + pᵀΣp/2."""

import numpy as np

from gctutor.core.geometry import apply, dot
from gctutor.core.inputs import Array, Indices
from gctutor.landscapes.landscape import Landscape
from gctutor.oracles.laws.law import Derivatives, ExactLaw
from gctutor.oracles.laws.local import Local, Move, gaussian_move, inverted
from gctutor.oracles.noise import Variance, round_sigma


class GaussianLaw(ExactLaw):
    """Σ(x) is the matrix, times the variance formula if there is one."""

    least_regularisation = 0.0  # it can make any move

    def __init__(self, landscape: Landscape, matrix: Array, variance: Variance | None) -> None:
        super().__init__(landscape)
        self._matrix, self._inverse, self._variance = matrix, np.linalg.inv(matrix), variance
        self.constant_covariance = None if variance else matrix

    def lagrangian(self, x: Array, v: Array) -> Array:
        error = v + self.landscape.gradient(x)
        return dot(error, apply(self._precision(x), error)) / 2

    def _precision(self, x: Array) -> Array:
        if self._variance is None:
            return self._inverse
        variance = self._variance(x)
        return self._inverse / np.where(variance > 0, variance, np.nan)[..., None, None]

    def moments(self, x: Array) -> tuple[Array, Array]:
        factor = np.ones(x.shape[:-1]) if self._variance is None else self._variance(x)
        return -self.landscape.gradient(x), factor[..., None, None] * self._matrix

    def local(self, x: Array) -> Local:
        drift, covariance = self.moments(x)

        def evaluate(rows: Indices, p: Array) -> tuple[Array, Array, Array]:
            spread = apply(covariance[rows], p)
            return dot(p, drift[rows] + spread / 2), drift[rows] + spread, covariance[rows]

        return evaluate

    def move(
        self, x: Array, step: Array, regularisation: Array | float, near: Move | None = None, *, rough: bool = False
    ) -> Move:
        if not np.any(regularisation):
            return gaussian_move(self.drift(x), self._precision(x), step)
        added = np.asarray(regularisation)[..., None, None] * np.eye(x.shape[-1])
        if self._variance is None:
            return gaussian_move(self.drift(x), inverted(self._matrix + added), step)
        variance = self._variance(x)
        covariance = np.where(variance > 0, variance, np.nan)[..., None, None] * self._matrix
        return gaussian_move(self.drift(x), inverted(covariance + added), step)

    def top_speed(self, x: Array, direction: Array) -> Array:
        return np.full(x.shape[:-1], np.inf)

    def force(self, x: Array, p: Array) -> Array:
        force = super().force(x, p)
        return force if self._variance is None else force + self.across(self._variance, x) * dot(p, p)[..., None] / 2

    def derivatives(self, x: Array, p: Array) -> Derivatives:
        force, xx, px, pp = super().derivatives(x, p)
        if (variance := self._variance) is not None:
            slope = self.across(variance, x)
            curvature = self.across(lambda points: self.across(variance, points), x)
            force = force + dot(p, p)[:, None] * slope / 2
            xx = xx + dot(p, p)[:, None, None] * curvature / 2
            px = px + p[:, :, None] * slope[:, None]
        return Derivatives(force, xx, px, pp)

    def potential(self, values: Array) -> tuple[Array, bool]:
        if self._variance is None:
            return 2 * values / np.linalg.eigvalsh(self._matrix)[-1], round_sigma(self._matrix) is not None
        if self._variance.of_height_alone:
            return self._variance.potential(values), True
        return super().potential(values)
