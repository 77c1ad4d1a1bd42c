"""The Hamiltonian of a Gaussian that is cut off at a radius."""

from functools import cached_property

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import gammainc

from gctutor.core.geometry import dot, norm
from gctutor.core.inputs import Array, Indices
from gctutor.landscapes.landscape import Landscape
from gctutor.oracles.laws.law import ExactLaw
from gctutor.oracles.laws.local import Local, Move
from gctutor.oracles.laws.tilting import Bounded, moves

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(56)


class TruncatedLaw(ExactLaw):
    def __init__(self, landscape: Landscape, sigma: float, radius: float) -> None:
        super().__init__(landscape)
        self._sigma, self._radius = sigma, radius
        self._normaliser = self._tilted(np.zeros(1))[0][0]

    def lagrangian(self, x: Array, v: Array) -> Array:
        """L(x, v), which depends only on ‖v + ∇f‖, and is infinite once that reaches the radius."""
        needed = norm(v + self.landscape.gradient(x))
        result, possible = np.where(needed < self._radius, 0.0, np.inf), (needed > 0) & (needed < self._radius)
        mean = needed[possible]
        highest = 2 * mean / self._sigma**2 + (self.landscape.dim + 2) / (self._radius - mean)
        tilt = find_root(lambda t, mean: self._tilted(t)[1] - mean, (-highest * 1e-6, highest), args=(mean,)).x
        result[possible] = np.maximum(tilt * mean - self._tilted(tilt)[0] + self._normaliser, 0)
        return result

    def _tilted(self, tilt: Array) -> tuple[Array, Array, Array]:
        """The log-mass, mean and variance of one coordinate z of the noise, when weighted by exp(tilt × z).

        The quadrature covers only where the weight is not negligible, and z = R cos θ smooths the ball's edge.
        """
        variance, radius, dim = self._sigma**2, self._radius, self.landscape.dim
        peak = np.minimum(tilt * variance, radius)[..., None]
        excess, reach = tilt[..., None] * variance - peak, 72 * variance
        gaps = (
            radius
            - peak
            + np.concatenate([0 * peak - np.sqrt(reach), reach / (excess + np.sqrt(excess**2 + reach))], -1)
        )
        first, last = np.split(2 * np.arcsin(np.sqrt(np.clip(gaps / (2 * radius), 0, 1))), 2, axis=-1)
        angle = first + (last - first) * (_NODES + 1) / 2
        offset = (radius - peak) - 2 * radius * np.sin(angle / 2) ** 2  # z − peak
        across = radius * np.sin(angle)
        weight = _WEIGHTS * (last - first) * across * np.exp(offset * (excess - offset / 2) / variance)
        if dim > 1:  # the chance that the other coordinates keep the noise inside the ball
            weight *= gammainc((dim - 1) / 2, across**2 / (2 * variance))
        mass = weight.sum(axis=-1)
        shift = dot(weight, offset) / mass
        log_mass = np.log(mass) + peak[..., 0] * (tilt - peak[..., 0] / (2 * variance))
        return log_mass, peak[..., 0] + shift, dot(weight, (offset - shift[..., None]) ** 2) / mass

    def local(self, x: Array) -> Local:
        drift = -self.landscape.gradient(x)

        def evaluate(rows: Indices, p: Array) -> tuple[Array, Array, Array]:
            tilt = norm(p)
            log_mass, mean, variance = self._tilted(tilt)
            sideways = np.divide(mean, tilt, out=variance.copy(), where=tilt * np.sqrt(variance) > 1e-4)
            along = p / np.maximum(tilt, 1e-300)[:, None]
            outer = along[:, :, None] * along[:, None, :]
            curvature = variance[:, None, None] * outer + sideways[:, None, None] * (np.eye(x.shape[1]) - outer)
            value = dot(p, drift[rows]) + (log_mass - self._normaliser)
            return value, drift[rows] + sideways[:, None] * p, curvature

        return evaluate

    @cached_property
    def _radial(self) -> Array:
        """The noise's own part of H, as `tilting.Bounded` reads it."""
        logs = np.arange(-6, 22, 0.02) - np.log(self._tilted(np.zeros(1))[2][0]) / 2
        log_mass, mean, variance = self._tilted(tilts := np.exp(logs))
        value = log_mass - self._normaliser
        return np.column_stack([logs, np.log(value), tilts * mean / value, variance])

    def move(
        self, x: Array, step: Array, regularisation: Array | float, near: Move | None = None, *, rough: bool = False
    ) -> Move:
        def pulls(points: Array) -> tuple[Array, Array]:
            return self.drift(points)[:, None], np.zeros(1)

        return moves(pulls, Bounded(1, self._radial, 1.0), x, step, regularisation, near)

    def top_speed(self, x: Array, direction: Array) -> Array:
        return dot(self.drift(x), direction) + self._radius

    def potential(self, values: Array) -> tuple[Array, bool]:
        return 2 * values / self._sigma**2, False
