"""H(x, p) = ln E exp(−⟨p, d⟩), where d is the direction that a rule makes of the gradient G."""

from collections.abc import Callable

import numpy as np

from gctutor.core.errors import GCTutorError
from gctutor.core.geometry import TINY, apply, dot, flat, norm
from gctutor.core.inputs import Array, Indices
from gctutor.landscapes.landscape import Landscape
from gctutor.oracles.laws.law import Derivatives, ExactLaw, Law
from gctutor.oracles.laws.local import Local, Move, pieces
from gctutor.oracles.laws.tilting import Bounded, moves, tilted_moments
from gctutor.oracles.outcomes import Listing


class SteeredLaw(ExactLaw):
    """Its drift is not −∇f, and its derivatives in x are central differences."""

    def drift(self, x: Array) -> Array:
        return self.moments(x)[0]

    def force(self, x: Array, p: Array) -> Array:
        return self.across(lambda points: self.value(points, p), x)

    def derivatives(self, x: Array, p: Array) -> Derivatives:
        """From one stencil: the point, and both ways along each axis and each sum of two axes."""
        count, dim = x.shape
        axes, (i, j), h = np.eye(dim), np.triu_indices(dim, 1), self._shift
        ways = np.vstack([axes, axes[i] + axes[j]])
        stencil = h * np.vstack([np.zeros(dim), ways, -ways])[:, None]
        values, slopes, curvatures = self._at(flat(x + stencil), np.tile(p, (len(stencil), 1)))
        here, ahead, behind = np.split(values.reshape(-1, count), [1, 1 + len(ways)])
        _, slopes_ahead, slopes_behind = np.split(slopes.reshape(-1, count, dim), [1, 1 + len(ways)])

        bends = (ahead + behind - 2 * here) / h**2
        xx = np.empty((count, dim, dim))
        xx[:, range(dim), range(dim)] = bends[:dim].T
        xx[:, i, j] = xx[:, j, i] = (bends[dim:] - bends[i] - bends[j]).T / 2
        px = np.moveaxis((slopes_ahead - slopes_behind)[:dim], 0, -1) / (2 * h)
        return Derivatives((ahead - behind)[:dim].T / (2 * h), xx, px, curvatures[:count])

    def influence(self, x: Array, p: Array, times: Array) -> Array:
        raise GCTutorError(
            "The influence of samples is known for plain SGD and gc.HeavyBall. Another rule may itself depend on the "
            "samples' weights, or have a mean step that jumps with them. Repeat a row, and compare the two energies."
        )

    def _at(self, x: Array, p: Array) -> tuple[Array, Array, Array]:
        """H and its derivatives in p, with one momentum for each point."""
        return self.local(x)(np.arange(len(x)), p)


class ListedLaw(SteeredLaw):
    """H(x, p) = ln Σ w_k exp(−⟨p, d_k⟩), over a list of outcomes d_k with the chances w_k."""

    def __init__(self, landscape: Landscape, listing: Listing) -> None:
        super().__init__(landscape)
        self._listing = listing

    def local(self, x: Array) -> Local:
        pulls, shares = self._pulls(x)
        return lambda rows, p: tilted_moments(pulls[rows], shares[rows], p)

    def value(self, x: Array, p: Array) -> Array:
        x, p = np.broadcast_arrays(x, p)
        return self._at(flat(x), flat(p))[0].reshape(x.shape[:-1])

    def moments(self, x: Array) -> tuple[Array, Array]:
        _, drift, covariance = self._at(flat(x), np.zeros(flat(x).shape))
        return drift.reshape(x.shape), covariance.reshape(*x.shape, x.shape[-1])

    def move(
        self, x: Array, step: Array, regularisation: Array | float, near: Move | None = None, *, rough: bool = False
    ) -> Move:
        noise = Bounded(self._listing.count, np.zeros((0, 4)), 1.0)
        return moves(lambda points: self._pulls(points, rough), noise, x, step, regularisation, near)

    def top_speed(self, x: Array, direction: Array) -> Array:
        """The nodes of a quadrature leave out the rarest steps, so they prove no limit."""
        if not self._listing.is_exact:
            return np.full(x.shape[:-1], np.inf)
        points, directions = flat(x), flat(direction)
        speeds = [apply(self._pulls(points[piece])[0], directions[piece]).max(axis=1) for piece in self._pieces(points)]
        return np.concatenate(speeds).reshape(x.shape[:-1])

    def spanning_vectors(self, x: Array) -> Array:
        return self._pulls(x)[0] if self._listing.is_exact else super().spanning_vectors(x)

    def _at(self, x: Array, p: Array) -> tuple[Array, Array, Array]:
        values, slopes, curvatures = np.empty(len(x)), np.empty(x.shape), np.empty((*x.shape, x.shape[1]))
        for piece in self._pieces(x):
            values[piece], slopes[piece], curvatures[piece] = tilted_moments(*self._pulls(x[piece]), p[piece])
        return values, slopes, curvatures

    def _pulls(self, x: Array, rough: bool = False) -> tuple[Array, Array]:
        directions, log_chances = self._listing(x, rough=rough)
        return -directions, log_chances

    def _pieces(self, x: Array) -> list[slice]:
        return pieces(len(x), self._listing.count * x.shape[1])


class AffineLaw(SteeredLaw):
    """H(x, p) = H₀(x, Aᵀp) − ⟨p, b⟩, for d = A(x) G + b(x), where H₀ is the noise's own. `parts` gives A and b."""

    def __init__(self, law: Law, parts: Callable[[Array], tuple[Array, Array]], *, is_invertible: bool) -> None:
        super().__init__(law.landscape)
        self._law, self._parts = law, parts
        if is_invertible:
            self.least_regularisation = law.least_regularisation

    def local(self, x: Array) -> Local:
        local, (matrices, offsets) = self._law.local(x), self._parts(x)

        def evaluate(rows: Indices, p: Array) -> tuple[Array, Array, Array]:
            matrix, offset = matrices[rows], offsets[rows]
            transposed = matrix.swapaxes(1, 2)
            value, slope, curvature = local(rows, apply(transposed, p))
            return value - dot(p, offset), apply(matrix, slope) - offset, matrix @ curvature @ transposed

        return evaluate

    def top_speed(self, x: Array, direction: Array) -> Array:
        matrices, offsets = self._parts(flat(x))
        turned = apply(matrices.swapaxes(1, 2), flat(direction))
        sizes = norm(turned) + TINY
        speeds = sizes * self._law.top_speed(flat(x), turned / sizes[:, None]) - dot(flat(direction), offsets)
        return speeds.reshape(x.shape[:-1])

    def spanning_vectors(self, x: Array) -> Array:
        matrices, offsets = self._parts(x)
        return np.concatenate([self._law.spanning_vectors(x) @ matrices.swapaxes(1, 2), offsets[:, None]], axis=1)


class ScaledLaw(ExactLaw):
    """H(x, p) = H₀(x, kp), for steps that are k times the noise's own. Every path costs 1/k as much."""

    def __init__(self, law: Law, factor: float) -> None:
        super().__init__(law.landscape)
        self._law, self._factor = law, factor
        self.least_regularisation = law.least_regularisation

    def local(self, x: Array) -> Local:
        local, k = self._law.local(x), self._factor

        def evaluate(rows: Indices, p: Array) -> tuple[Array, Array, Array]:
            value, slope, curvature = local(rows, k * p)
            return value, k * slope, k * k * curvature

        return evaluate

    def drift(self, x: Array) -> Array:
        return self._factor * self._law.drift(x)

    def move(
        self, x: Array, step: Array, regularisation: Array | float, near: Move | None = None, *, rough: bool = False
    ) -> Move:
        k = self._factor
        near = near and Move(*(k * part for part in near))
        return Move(*(part / k for part in self._law.move(x, step, regularisation / k**2, near, rough=rough)))

    def force(self, x: Array, p: Array) -> Array:
        return self._law.force(x, self._factor * p)

    def derivatives(self, x: Array, p: Array) -> Derivatives:
        k = self._factor
        force, xx, px, pp = self._law.derivatives(x, k * p)
        return Derivatives(force, xx, k * px, k * k * pp)

    def top_speed(self, x: Array, direction: Array) -> Array:
        return self._factor * self._law.top_speed(x, direction)

    def spanning_vectors(self, x: Array) -> Array:
        return self._law.spanning_vectors(x)

    def influence(self, x: Array, p: Array, times: Array) -> Array:
        return self._law.influence(x, self._factor * p, times)

    def potential(self, values: Array) -> tuple[Array, bool]:
        potential, is_reversible = self._law.potential(values)
        return potential / self._factor, is_reversible
