"""Gaussian gradient noise."""

import numpy as np

from gctutor import _inputs
from gctutor._inputs import Array
from gctutor.landscapes.landscape import Landscape
from gctutor.landscapes.newton import norm
from gctutor.oracles.base import Move, Oracle, Recipe
from gctutor.oracles.kinds import ISOTROPIC


class GaussianOracle(Oracle):
    """Stochastic gradients ∇f(x) + Z with Z ~ N(0, σ²I).

    `sigma` is a standard deviation: one step of SGD adds noise of size ησ to each coordinate.
    """

    def __init__(self, landscape: Landscape, sigma: float) -> None:
        super().__init__(landscape)
        self._sigma = _inputs.positive(sigma, "sigma")

    def __repr__(self) -> str:
        return f"GaussianOracle({self.landscape.title or self.landscape.formula}, sigma={self._sigma:g})"

    def _recipe(self) -> Recipe:
        f = self.landscape
        return Recipe(ISOTROPIC, f._calculus.gradient, f._constants, f._bump_table, np.empty((0, 0)), self._sigma)

    def _move(self, x: Array, step: Array) -> Move:
        gradient = self.landscape.gradient(x)
        time = np.maximum(norm(step), 1e-150) / np.maximum(norm(gradient), 1e-150)
        momentum = (step / time[..., None] + gradient) / self._sigma**2
        return Move((momentum * step).sum(axis=-1), momentum, time)

    def _force(self, x: Array, p: Array) -> Array:
        return -np.einsum("...ij,...j->...i", self.landscape.hessian(x), p)

    def _stiffness(self, x: Array, p: Array) -> tuple[Array, Array]:
        return np.eye(x.shape[-1]) / self._sigma**2, self.landscape.hessian(x)

    def _potential(self, values: Array) -> tuple[Array, bool]:
        return 2 * values / self._sigma**2, True
