"""Everything here is worked out from the Hamiltonian alone."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from gctutor.core.errors import GCTutorError
from gctutor.core.geometry import apply, dot, flat, norm, spread
from gctutor.core.inputs import Array, Indices
from gctutor.landscapes.landscape import Landscape
from gctutor.oracles.laws.local import ROUGH, Local, Move, cheapest_move, conjugate
from gctutor.oracles.noise import round_sigma


class Law:
    """The methods take arrays of shape (..., dim), and do not check them."""

    constant_covariance: Array | None = None  # if the noise is Gaussian, and the same everywhere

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

    def move(self, x: Array, step: Array, slack: float, *, rough: bool = False) -> Move:
        """The cheapest way to make each step at each point, with Gaussian noise of variance `slack` added.

        With `rough`, the cost is right to about a thousandth.
        """
        x, step = np.broadcast_arrays(x, step)
        return cheapest_move(self.local(flat(x)), flat(step), slack, ROUGH if rough else 1e-7).shaped(x.shape)

    def force(self, x: Array, p: Array) -> Array:
        """∂H/∂x."""
        return self.across(lambda points: self.value(points, p), x)

    def bends(self, x: Array, p: Array, ways: Array) -> tuple[Array, Array, Array]:
        """∂H/∂x, ∂²H/∂x² and ∂²H/∂x∂p for x and p of shape (n, dim), all along the columns of `ways`."""
        h, k = self._shift, 1e-4 / self.scale
        twice = [(self.force(x + h * way, p) - self.force(x - h * way, p)) / (2 * h) for way in ways.T]
        mixed = [(self.force(x, p + k * way) - self.force(x, p - k * way)) / (2 * k) for way in ways.T]
        return self.force(x, p) @ ways, ways.T @ np.stack(twice, axis=-1), ways.T @ np.stack(mixed, axis=-1)

    def pushes(self, x: Array) -> Array:
        """Of shape (n, any, dim): at each point, vectors whose span holds every value of G."""
        return np.broadcast_to(np.eye(x.shape[1]), (*x.shape, x.shape[1]))

    def influence(self, x: Array, p: Array, times: Array) -> Array:
        """The derivative of the action in each sample's weight, for a path that spends these times at x and p."""
        raise GCTutorError("Samples have influence only where the noise comes from them: use a MinibatchOracle.")

    def _nudges(self, p: Array) -> tuple[Array, Array]:
        """A small shift along each p, and the factor that turns a central difference into a derivative along p."""
        sizes = norm(p)[:, None] + 1e-300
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

    def bends(self, x: Array, p: Array, ways: Array) -> tuple[Array, Array, Array]:
        """For a noise that is the same everywhere."""
        shift, factor = self._nudges(p)
        here, ahead, behind = (self.landscape.hessian(points) for points in (x, x + shift, x - shift))
        return -apply(here, p) @ ways, ways.T @ (factor * (behind - ahead)) @ ways, -ways.T @ here @ ways
