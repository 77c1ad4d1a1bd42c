"""H(x, p) = b ln mean_i exp(−⟨p, ∇f_i(x)⟩/b), for batches of b terms."""

from functools import cached_property

import numpy as np
from scipy.special import softmax

from gctutor.core.geometry import apply, flat
from gctutor.core.inputs import Array, Indices
from gctutor.landscapes.landscape import Landscape, function_of
from gctutor.oracles.laws.law import Derivatives, ExactLaw
from gctutor.oracles.laws.local import Local, Move, pieces
from gctutor.oracles.laws.tilting import Bounded, moves, tilted_moments
from gctutor.oracles.noise import Batches


class MinibatchLaw(ExactLaw):
    def __init__(self, landscape: Landscape, batches: Batches) -> None:
        super().__init__(landscape)
        self._batches, self._batch = batches, batches.size

    def local(self, x: Array) -> Local:
        all_pulls, batch = -self._batches.gradients(x), self._batch
        share = -np.log(all_pulls.shape[1])

        def evaluate(rows: Indices, p: Array) -> tuple[Array, Array, Array]:
            value, mean, covariance = tilted_moments(all_pulls[rows], share, p / batch)
            return batch * value, mean, covariance / batch

        return evaluate

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        """The rows without repeats, and for each the logarithm of its share."""
        rows, counts = np.unique(self._batches.rows, axis=0, return_counts=True)
        return rows, np.log(counts / counts.sum())

    def _pulls(self, x: Array) -> Array:
        """Minus the gradients of the distinct terms, at points of shape (..., dim)."""
        gradients = self._batches.gradients(x, self._distinct[0])
        return np.negative(gradients, out=gradients)

    def move(
        self, x: Array, step: Array, regularisation: Array | float, near: Move | None = None, *, rough: bool = False
    ) -> Move:
        shares = self._distinct[1]
        noise = Bounded(len(shares), np.zeros((0, 4)), float(self._batch))
        return moves(lambda points: (self._pulls(points), shares), noise, x, step, regularisation, near)

    def top_speed(self, x: Array, direction: Array) -> Array:
        points, directions = flat(x), flat(direction)
        speeds = [apply(self._pulls(points[piece]), directions[piece]).max(axis=1) for piece in self._pieces(points)]
        return np.concatenate(speeds).reshape(x.shape[:-1])

    def stiffness(self, x: Array) -> float:
        """For a batch that holds the stiffest term once."""
        hessians = -self.across(self._pulls, x)
        stiffest = np.linalg.eigvalsh(hessians + hessians.swapaxes(1, 2)).max() / 2
        return float(stiffest + (self._batch - 1) * super().stiffness(x)) / self._batch

    def spanning_vectors(self, x: Array) -> Array:
        return self._pulls(x)

    def _tilted(self, pulls: Array, p: Array) -> Array:
        """How often each distinct term is drawn by a run that has the momentum p."""
        return softmax(apply(pulls, p) / self._batch + self._distinct[1], axis=1)

    def _mean_jacobian(self, x: Array, weights: Array) -> Array:
        """Σ weight × the derivative of the pull, which is −∇²f_i, at each of the points."""
        dim, function = x.shape[1], function_of(self.landscape)
        if self._batches.every_term is None:  # the terms are the rows of the landscape's own data
            sums = function.calculus.hessian.weighted_sum(x, function.constants, self._distinct[0], weights)
            return -sums.reshape(-1, dim, dim)
        return self.across(lambda points: (weights[:, None] @ self._pulls(points))[:, 0], x)

    def _pieces(self, x: Array) -> list[slice]:
        return pieces(len(x), len(self._distinct[1]) * x.shape[1])

    def _beside(self, x: Array, p: Array) -> tuple[Array, Array]:
        """Each term's pull, and its derivative along p. By symmetry, that is also the gradient of ⟨p, pull⟩."""
        shift, factor = self._shift_along(p)
        ahead, behind = self._batches.gradients(np.array([x + shift, x - shift]), self._distinct[0])
        turns = behind - ahead
        turns *= factor
        ahead += behind  # in place, like all that follows: these arrays are large, and fresh memory is slow
        ahead *= -0.5
        return ahead, turns

    def force(self, x: Array, p: Array) -> Array:
        points, momenta = flat(x), flat(p)
        force = np.empty(points.shape)
        for piece in self._pieces(points):
            pulls, turns = self._beside(points[piece], momenta[piece])
            force[piece] = (self._tilted(pulls, momenta[piece])[:, None] @ turns)[:, 0]
        return force.reshape(x.shape)

    def derivatives(self, x: Array, p: Array) -> Derivatives:
        """Each second derivative is a tilted covariance, since the tilt changes, plus a tilted mean."""
        parts = [self._covariances(x[piece], p[piece]) for piece in self._pieces(x)]
        weights, force, xx, px, pp = map(np.concatenate, zip(*parts, strict=True))
        shift, factor = self._shift_along(p)
        ahead, behind = np.split(self._mean_jacobian(np.vstack([x + shift, x - shift]), np.tile(weights, (2, 1))), 2)
        xx += factor * (ahead - behind)
        px += (ahead + behind) / 2
        return Derivatives(force, xx, px, pp)

    def _covariances(self, x: Array, p: Array) -> tuple[Array, Array, Array, Array, Array]:
        """The tilted weights, ∂H/∂x, and the tilted covariances of turns with turns, pulls with turns, and pulls."""
        pulls, turns = self._beside(x, p)
        weights = self._tilted(pulls, p)
        force = weights[:, None] @ turns
        roots = np.sqrt(weights / self._batch)[..., None]
        pulls -= weights[:, None] @ pulls
        pulls *= roots
        turns -= force
        turns *= roots
        across = pulls.swapaxes(1, 2)
        return weights, force[:, 0], turns.swapaxes(1, 2) @ turns, across @ turns, across @ pulls

    def influence(self, x: Array, p: Array, times: Array) -> Array:
        """−∫ ∂H/∂w dt along a path, where term i is drawn with a chance in proportion to w_i, and every w_i is 1."""
        total = np.zeros(len(self._batches.rows))
        for piece in pieces(len(x), len(total) * x.shape[1]):
            tilted = softmax(-apply(self._batches.gradients(x[piece]), p[piece]) / self._batch, axis=1)
            total += times[piece] @ (1 / len(total) - tilted)
        return self._batch * total
