"""The law of a noise, as the theory needs it: the Hamiltonian H(x, p), its derivatives, and the cost of a move.

`Law` works everything out from H alone. The built-in noises replace those differences by formulas.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gctutor.core.errors import GCTutorError
from gctutor.core.geometry import TINY, apply, dot, flat, norm, spread
from gctutor.core.inputs import Array, Indices
from gctutor.landscapes.landscape import Landscape
from gctutor.oracles.laws.local import Local, Move, cheapest_move, conjugate
from gctutor.oracles.noise import round_sigma


class Derivatives(NamedTuple):
    """Of H at n points: ∂H/∂x, and three of shape (n, dim, dim). The rows of `px` belong to p, and its columns to x."""

    x: Array
    xx: Array
    px: Array
    pp: Array


class Law:
    """The methods take arrays of shape (..., dim), and do not check them."""

    constant_covariance: Array | None = None  # if the noise is Gaussian, and the same everywhere
    # The least share of the noise's variance that is added to it as a Gaussian, so that a move which the noise cannot
    # make has a huge cost and not an infinite one. With less, H's curvature would be lost in rounding.
    least_regularisation = 1e-8

    def __init__(self, landscape: Landscape, hamiltonian: Callable[[Array, Array], Array]) -> None:
        self.landscape, self._hamiltonian = landscape, hamiltonian

    @property
    def sigma(self) -> float | None:
        """σ, if the noise is Gaussian, and the same in every direction and place."""
        return None if self.constant_covariance is None else round_sigma(self.constant_covariance)

    def lagrangian(self, x: Array, v: Array) -> Array:
        with np.errstate(all="ignore"):
            return conjugate(self.local(flat(x)), flat(v), self.scale).reshape(x.shape[:-1])

    def table(self, x: Array, p: Array) -> Array:
        """H at each of the points x, of shape (n, dim), for each of the momenta p, of shape (m, dim)."""
        return self.value(x[:, None], p)

    def value(self, x: Array, p: Array) -> Array:
        x, p = np.broadcast_arrays(x, p)
        with np.errstate(all="ignore"):
            value = np.asarray(self._hamiltonian(flat(x), flat(p)), float)
        if value.shape not in [(len(flat(x)),), (len(flat(x)), 1)]:
            raise GCTutorError(
                f"For x and p of shape {flat(x).shape}, hamiltonian returned shape {value.shape}. "
                "It must return one number for each point: sum over the last axis."
            )
        return value.reshape(x.shape[:-1])

    @cached_property
    def scale(self) -> float:
        """The typical size of the noise: one over the momentum at which H's even part reaches one."""
        x = spread(self.landscape.box, 16)[:, None, None]
        sizes = np.geomspace(1e12, 1e-12, 97)
        p = np.eye(self.landscape.dim) / sizes[:, None, None]
        if not (np.abs(self.value(x, 0 * p[:1])) < 1e-9).all():
            raise GCTutorError("H(x, 0) must be 0, since it is ln E exp(0). Is a logarithm or a mean missing?")
        if not np.isfinite(self.value(x, p[:1])).all():
            raise GCTutorError("H(x, p) is not finite near p = 0. With tails this heavy there is no exponent.")
        reached = ~(self.value(x, p) + self.value(x, -p) < 1).all(axis=-1)
        return float(np.median(sizes[reached.argmax(axis=1)]))

    def local(self, x: Array) -> Local:
        """H and its derivatives in p at the points x, of shape (n, dim), by central differences."""
        dim, (i, j) = x.shape[1], np.triu_indices(x.shape[1], 1)
        ways = np.vstack([np.eye(dim), np.eye(dim)[i] + np.eye(dim)[j]])
        stencil = np.vstack([np.zeros(dim), ways, -ways])[:, None]

        def evaluate(rows: Indices, p: Array) -> tuple[Array, Array, Array]:
            h = 2e-4 / self.scale + 1e-5 * np.sqrt(dot(p, p))
            values = self.value(x[rows], p + h[:, None] * stencil)
            ahead, behind = np.split(values[1:], 2)
            bends, curvature = (ahead + behind - 2 * values[0]) / h**2, np.empty((len(p), dim, dim))
            curvature[:, i, j] = curvature[:, j, i] = (bends[dim:] - bends[i] - bends[j]).T / 2
            slope = ((ahead - behind)[:dim] / (2 * h)).T.copy()
            rounding = 2e-15 * (1 + np.abs(values[0]) + np.sqrt(dot(p, p) * dot(slope, slope))) / h**2
            curvature[:, range(dim), range(dim)] = (bends[:dim] + rounding).T  # which keeps it positive
            return values[0], slope, curvature

        return evaluate

    def moments(self, x: Array) -> tuple[Array, Array]:
        """The drift −E[G] and the covariance."""
        points = flat(x)
        _, drift, covariance = self.local(points)(np.arange(len(points)), np.zeros_like(points))
        return drift.reshape(x.shape), covariance.reshape(*x.shape, x.shape[-1])

    def drift(self, x: Array) -> Array:
        return self.moments(x)[0]

    def move(
        self, x: Array, step: Array, regularisation: Array | float, near: Move | None = None, *, rough: bool = False
    ) -> Move:
        """The cheapest way to make each step at each point, with Gaussian noise of variance `regularisation` added.

        `near` is the answer to a similar problem. With `rough`, a law that integrates may use fewer nodes.
        """
        x, step = np.broadcast_arrays(x, step)
        variances = np.broadcast_to(regularisation, x.shape[:-1]).ravel()
        near = near and near.shaped(flat(x).shape)
        return cheapest_move(self.local(flat(x)), flat(step), variances, near).shaped(x.shape)

    def force(self, x: Array, p: Array) -> Array:
        """∂H/∂x."""
        return self.across(lambda points: self.value(points, p), x)

    def derivatives(self, x: Array, p: Array) -> Derivatives:
        """For x and p of shape (n, dim)."""
        axes = np.eye(x.shape[1])[:, None]
        h = self._shift
        k = 1e-4 / self.scale
        everywhere = np.broadcast_to(x, (len(axes), *x.shape))
        xx = (self.force(x + h * axes, p) - self.force(x - h * axes, p)) / (2 * h)
        px = (self.force(everywhere, p + k * axes) - self.force(everywhere, p - k * axes)) / (2 * k)
        return Derivatives(self.force(x, p), xx.swapaxes(0, 1), px.swapaxes(0, 1), self._pp(x, p))

    def _pp(self, x: Array, p: Array) -> Array:
        return self.local(x)(np.arange(len(x)), p)[2]

    def top_speed(self, x: Array, direction: Array) -> Array:
        """The greatest speed along a unit vector that any sample has: the slope of H, far out that way.

        It is infinite unless H has become straight there.
        """
        tilt = 100 / self.scale  # as far as an exponential can be taken in a plainly written H
        first, second, third = (self.value(x, times * tilt * direction) for times in (1, 2, 3))
        slope = (third - second) / tilt
        growth = slope - (second - first) / tilt
        return np.where(growth < 0.05 * self.scale, slope + 3 * np.abs(growth), np.inf)

    def stiffness(self, x: Array) -> float:
        """The greatest curvature that one step may meet at a point."""
        return float(np.linalg.eigvalsh(self.landscape.hessian(x)).max())

    def spanning_vectors(self, x: Array) -> Array:
        """Of shape (n, any, dim): at each point, vectors whose span holds every value of G."""
        return np.broadcast_to(np.eye(x.shape[1]), (*x.shape, x.shape[1]))

    def influence(self, x: Array, p: Array, times: Array) -> Array:
        """The derivative of the action in each sample's weight, for a path that spends these times at x and p."""
        raise GCTutorError("Samples have influence only where the noise comes from them: use a MinibatchOracle.")

    def _shift_along(self, p: Array) -> tuple[Array, Array]:
        """A small shift along each p, and the factor that turns a central difference into a derivative along p."""
        sizes = norm(p)[:, None] + TINY
        return self._shift * p / sizes, sizes[..., None] / (2 * self._shift)

    @cached_property
    def _shift(self) -> float:
        """For a difference that is differenced again."""
        return 1e-5 * float(np.ptp(self.landscape.box, axis=1).min())

    def across(self, function: Callable[[Array], Array], x: Array) -> Array:
        """Derivatives with respect to x by central differences, along a new last axis."""
        shifts = np.diag(1e-6 * np.ptp(self.landscape.box, axis=1))
        return np.stack([(function(x + h) - function(x - h)) / (2 * h.sum()) for h in shifts], axis=-1)

    def potential(self, values: Array) -> tuple[Array, bool]:
        """U(f) such that every climb costs at least the rise in U, and whether a reversed flow costs just that."""
        return np.zeros_like(values), False


class ExactLaw(Law):
    """A law whose `local` is a formula, and needs no differences."""

    def __init__(self, landscape: Landscape) -> None:
        self.landscape = landscape

    def table(self, x: Array, p: Array) -> Array:
        local = self.local(x)  # works out the gradients just once for each point
        return np.array([local(np.full(len(p), row), p)[0] for row in range(len(x))])

    def value(self, x: Array, p: Array) -> Array:
        x, p = np.broadcast_arrays(x, p)
        return self.local(flat(x))(np.arange(len(flat(x))), flat(p))[0].reshape(x.shape[:-1])

    @cached_property
    def scale(self) -> float:
        variances = np.trace(self.moments(spread(self.landscape.box, 64))[1], axis1=1, axis2=2)
        return float(np.sqrt(np.median(variances)))

    def drift(self, x: Array) -> Array:
        return -self.landscape.gradient(x)

    def force(self, x: Array, p: Array) -> Array:
        """For a noise that is the same everywhere."""
        return -apply(self.landscape.hessian(x), p)

    def derivatives(self, x: Array, p: Array) -> Derivatives:
        """For a noise that is the same everywhere."""
        shift, factor = self._shift_along(p)
        here, ahead, behind = self.landscape.hessian(np.array([x, x + shift, x - shift]))
        return Derivatives(-apply(here, p), factor * (behind - ahead), -here, self._pp(x, p))
